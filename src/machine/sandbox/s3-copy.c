/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/s3-copy.h"

#include "common/json.h"
#include "machine/cluster/addresses.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/s3-record.h"
#include "machine/node/machine.h"
#include "machine/node/s3-items.h"
#include "machine/records/records.h"
#include "machine/records/s3-copies.h"
#include "machine/records/snapshots.h"
#include "machine/sandbox/layers.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/transit.h"

typedef struct {
    CroftHost *host;
    const char *id;
    CroftS3Copy *before, *after;
    gint64 time, address_index;
    CroftStoreItem *disk, *memory; /* if they are to be copied */
    GVariant *disk_chain, *memory_chain;
    GVariant *dump;
    gboolean is_sandbox, rests;
} Update;

static void update_clear(Update *update)
{
    g_free(update->before);
    g_free(update->after);
    g_clear_pointer(&update->disk, croft_item_unref);
    g_clear_pointer(&update->memory, croft_item_unref);
    g_clear_pointer(&update->disk_chain, g_variant_unref);
    g_clear_pointer(&update->memory_chain, g_variant_unref);
    g_clear_pointer(&update->dump, g_variant_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Update, update_clear)

static gboolean rests(const CroftSandbox *sandbox)
{
    return (sandbox->state == CROFT_STOPPED || sandbox->state == CROFT_FAILED) &&
           sandbox->cause != CROFT_CAUSE_MOVE && sandbox->disk_item != NULL;
}

static gboolean get_item(CroftHost *host, const char *id, CroftStoreItem **item, GError **error)
{
    return id == NULL || (*item = croft_store_get(host->store, id, error)) != NULL;
}

/* Leaves update->before NULL if there is nothing to do now. */
static gboolean look(Update *update, GError **error)
{
    CroftHost *host = update->host;
    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_read(host, update->id, NULL);
    g_autoptr(CroftSandbox) sandbox =
        snapshot == NULL ? croft_sandbox_try_lock(host, update->id) : NULL;

    if (snapshot == NULL && sandbox == NULL)
        return TRUE;
    if ((update->before = croft_s3_copy_begin(host, update->id, error)) == NULL)
        return FALSE;
    update->time = g_get_real_time();
    update->is_sandbox = sandbox != NULL;
    update->address_index = sandbox != NULL ? sandbox->address_index : 0;
    if (update->before->runs == update->before->copied_runs)
        return TRUE;
    if (snapshot != NULL)
        return get_item(host, snapshot->disk_item, &update->disk, error) &&
               get_item(host, snapshot->memory_item, &update->memory, error);
    return !rests(sandbox) || ((update->disk = croft_layers_get_disk(sandbox, error)) != NULL &&
                               get_item(host, sandbox->memory_item, &update->memory, error));
}

static gboolean write_items(const CroftS3 *s3, Update *update, GError **error)
{
    croft_machines_await_discarded(update->host, update->disk->id);
    return (update->disk_chain = croft_s3_write_chain(s3, update->id, update->disk, error)) !=
               NULL &&
           (update->memory == NULL || (update->memory_chain = croft_s3_write_chain(
                                           s3, update->id, update->memory, error)) != NULL);
}

static gboolean take_dump(gpointer data, GError **error)
{
    Update *update = data;

    return (update->after = croft_s3_copy_read(update->host, update->id, error)) != NULL &&
           (update->dump = croft_transit_dump(update->host, update->id, error)) != NULL &&
           (!update->rests || croft_s3_copy_set_vouched(update->host, update->id, TRUE, error));
}

/* Under the lock, so that whoever starts the sandbox afterwards sees that it is vouched for. */
static gboolean vouch(Update *update, GError **error)
{
    g_autoptr(CroftSandbox) sandbox =
        update->is_sandbox ? croft_sandbox_lock(update->host, update->id, error) : NULL;

    update->rests = sandbox != NULL && rests(sandbox);
    return (sandbox != NULL || !update->is_sandbox) &&
           croft_records_transact(update->host, CROFT_COMMIT_DURABLE, take_dump, update, error);
}

static char *format_contents(const Update *update)
{
    GVariantBuilder items = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    g_variant_builder_add(&items, "{sv}", "disk", update->disk_chain);
    if (update->memory_chain != NULL)
        g_variant_builder_add(&items, "{sv}", "memory", update->memory_chain);
    return croft_json_format(g_variant_builder_end(&items));
}

static gboolean write_record(const CroftS3 *s3, const Update *update, gint64 revision,
                             GError **error)
{
    gboolean has_new_items = update->disk != NULL;
    g_autofree char *contents =
        has_new_items ? format_contents(update) : g_strdup(update->before->contents);
    CroftS3Copy copy = {
        .copied_changes = update->after->changes,
        .copied_runs = has_new_items ? update->before->runs : update->before->copied_runs,
        .copied_at = has_new_items ? update->time : update->before->copied_at,
        .contents = contents,
    };
    gboolean is_current = update->rests && copy.copied_runs == update->after->runs;
    g_autoptr(GVariant) items = croft_json_parse(contents, strlen(contents), G_MAXINT, error);
    g_autofree char *name =
        g_strconcat(croft_cluster_get_name(s3->host), "/" CROFT_S3_RECORDS, update->id, NULL);

    return items != NULL &&
           croft_s3_put(s3, name,
                        g_variant_new_parsed("{'version': <%i>, 'time': <%x>, 'revision': <%x>,"
                                             " 'items': %v, 'record': %v}",
                                             CROFT_S3_RECORD_VERSION, copy.copied_at,
                                             is_current ? revision : 0, items, update->dump),
                        error) &&
           croft_s3_copy_finish(s3->host, update->id, &copy, error);
}

static gboolean has_run_since(const Update *update)
{
    g_autofree CroftS3Copy *now = croft_s3_copy_read(update->host, update->id, NULL);

    return now != NULL && now->runs != update->before->runs;
}

/* Returns the revision of its entry, 0 if there is no record to write, or -1. */
static gint64 prepare(const CroftS3 *s3, Update *update, GError **error)
{
    CroftHost *host = s3->host;
    g_autoptr(CroftHome) home = NULL;

    if (!croft_cluster_check_quorum(host, error) ||
        !croft_addresses_pin(host, update->id, update->address_index, error) ||
        (update->disk != NULL && !write_items(s3, update, error)) ||
        (home = croft_directory_get(host, update->id, CROFT_ETCD_CURRENT, error)) == NULL ||
        !vouch(update, error))
        return -1;
    return g_str_equal(home->host, croft_cluster_get_name(host)) &&
                   (update->disk == NULL || update->after->runs == update->before->runs)
               ? home->revision
               : 0;
}

gboolean croft_s3_copy_update(const CroftS3 *s3, const char *id, GError **error)
{
    g_auto(Update) update = {s3->host, id};
    g_autoptr(GError) failure = NULL;

    if (!look(&update, error))
        return FALSE;
    if (update.before == NULL || (update.disk == NULL && update.before->contents == NULL))
        return TRUE;

    gint64 revision = prepare(s3, &update, &failure);
    if (revision > 0)
        return write_record(s3, &update, revision, error);
    /* A snapshot's items will do for the next try. */
    if (update.is_sandbox && update.disk_chain != NULL)
        croft_s3_abandon_chain(s3->host, id, update.disk_chain);
    if (update.is_sandbox && update.memory_chain != NULL && has_run_since(&update))
        croft_s3_abandon_chain(s3->host, id, update.memory_chain);
    if (revision == 0 || has_run_since(&update) ||
        g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}
