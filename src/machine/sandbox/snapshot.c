/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/snapshot.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/history.h"
#include "machine/account/quota.h"
#include "machine/account/snapshot-admission.h"
#include "machine/base/egress.h"
#include "machine/base/signals.h"
#include "machine/cluster/s3-record.h"
#include "machine/cluster/snapshots.h"
#include "machine/node/capacity.h"
#include "machine/node/fetch.h"
#include "machine/records/copies.h"
#include "machine/records/lineage.h"
#include "machine/records/pairs.h"
#include "machine/sandbox/capture.h"

GVariant *croft_snapshot_describe(const CroftSnapshot *snapshot, GError **error)
{
    g_autoptr(GVariant) labels = croft_pairs_get(snapshot->host, snapshot->id, CROFT_LABELS, error);
    g_autofree char *created_at = croft_time_format(snapshot->created_at);
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (labels == NULL)
        return NULL;
    g_variant_builder_add_parsed(&fields, "{'id', <%s>}", snapshot->id);
    g_variant_builder_add_parsed(&fields, "{'name', <%s>}", snapshot->name);
    g_variant_builder_add_parsed(&fields, "{'madeBy', <%s>}", snapshot->made_by);
    g_variant_builder_add_parsed(&fields, "{'image', <%s>}", snapshot->image);
    g_variant_builder_add_parsed(&fields, "{'size', <%s>}", croft_size_name(&snapshot->size));
    g_variant_builder_add_parsed(&fields, "{'cpus', <%x>}", snapshot->size.cpus);
    g_variant_builder_add_parsed(&fields, "{'memory', <%x>}", snapshot->size.memory);
    g_variant_builder_add_parsed(&fields, "{'disk', <%x>}", snapshot->size.disk);
    g_variant_builder_add_parsed(&fields, "{'diskUsed', <%x>}", snapshot->disk_used);
    g_variant_builder_add_parsed(&fields, "{'hasMemory', <%b>}", snapshot->memory_item != NULL);
    g_variant_builder_add_parsed(&fields, "{'isolated', <%b>}", snapshot->isolated);
    g_variant_builder_add_parsed(&fields, "{'egress', <%s>}", croft_egress_kind(snapshot->egress));
    g_variant_builder_add_parsed(&fields, "{'shared', <%b>}", snapshot->share_hash != NULL);
    g_variant_builder_add_parsed(&fields, "{'createdAt', <%s>}", created_at);
    g_variant_builder_add(&fields, "{sv}", "labels", labels);
    if (croft_cluster_is_member(snapshot->host))
        croft_vardict_add_text(&fields, "host", croft_cluster_get_name(snapshot->host));
    if (snapshot->sandbox != NULL)
        g_variant_builder_add_parsed(&fields, "{'sandbox', <%s>}", snapshot->sandbox);
    croft_s3_record_describe(snapshot->host, snapshot->id, &fields);
    return g_variant_builder_end(&fields);
}

GVariant *croft_snapshots_describe(CroftHost *host, const CroftListing *listing, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GPtrArray) page = croft_listing_get_snapshots(host, listing, error);

    for (guint i = 0; page != NULL && i < page->len; i++) {
        const CroftSnapshot *snapshot = page->pdata[i];
        GVariant *entry = croft_snapshot_describe(snapshot, error);

        if (entry == NULL)
            return NULL;
        croft_listing_add(&list, listing, entry, snapshot->created_at, snapshot->id);
    }
    return page != NULL ? g_variant_builder_end(&list) : NULL;
}

typedef struct {
    const char *id;
    const CroftSnapshot *spec;
    GVariant *labels;
    GVariant *variables;
    const CroftSandbox *source;
    const CroftIdempotency *idempotency;
} Addition;

static gboolean insert(gpointer data, GError **error)
{
    const Addition *work = data;
    const CroftSnapshot *spec = work->spec;
    CroftHost *host = spec->host;

    return croft_snapshot_admit(spec, error) && croft_snapshot_clear_name(spec, error) &&
           croft_snapshot_insert(spec, work->id, error) &&
           croft_quota_admit(host, spec->owner, (CroftGrowth){.storage = TRUE}, error) &&
           croft_idempotency_record(work->idempotency, work->id, error) &&
           croft_pairs_add(host, work->id, CROFT_LABELS, work->labels, error) &&
           croft_pairs_add(host, work->id, CROFT_VARIABLES, work->variables, error) &&
           (work->source == NULL || croft_lineage_set(host, work->id, "sandbox", work->source->id,
                                                      work->source->name, error));
}

CroftSnapshot *croft_snapshot_add(const CroftSnapshot *spec, GVariant *labels, GVariant *variables,
                                  const CroftSandbox *source, const CroftIdempotency *idempotency,
                                  GError **error)
{
    g_autofree char *id = croft_id_new();
    /* Variables go only where memory holds them anyway. */
    Addition work = {id,     spec,       labels, spec->memory_item != NULL ? variables : NULL,
                     source, idempotency};
    g_autoptr(CroftReservation) reservation = croft_snapshot_reserve_name(spec, id, error);

    if (reservation == NULL ||
        !croft_quota_transact(spec->host, CROFT_COMMIT_DURABLE, insert, &work, error))
        return NULL;
    croft_signal_events_added(spec->host);
    return croft_snapshot_find(spec->host, spec->owner, id, error);
}

CroftSnapshot *croft_snapshot_save(CroftSandbox *sandbox, const char *name, const char *made_by,
                                   gboolean with_memory, GVariant *labels,
                                   const CroftIdempotency *idempotency, GError **error)
{
    CroftHost *host = sandbox->host;
    g_autoptr(GVariant) variables = NULL;
    g_auto(CroftCopy) copy = {0};
    CroftSnapshot spec = {
        .host = host,
        .owner = sandbox->owner,
        .name = name,
        .sandbox = sandbox->id,
        .made_by = made_by,
        .image = sandbox->image,
        .size = sandbox->size,
        .isolated = sandbox->isolated,
        .no_env = sandbox->no_env,
        .egress = sandbox->egress,
    };

    if (!croft_snapshot_check(&spec, error) || !croft_capacity_check_disk(host, error) ||
        (variables = croft_pairs_get(host, sandbox->id, CROFT_VARIABLES, error)) == NULL ||
        !croft_copy_take(&copy, sandbox, with_memory, error))
        return NULL;
    g_clear_pointer(&sandbox->lock, croft_lock_release);
    if (with_memory && copy.memory == NULL) {
        croft_fail(
            error, CROFT_ERROR_WRONG_STATE,
            _("Sandbox \"%s\" has no memory to save: resume it first, or save only its disk"),
            sandbox->name);
        return NULL;
    }
    if (!croft_copy_seal(&copy, &sandbox->size, error))
        return NULL;

    spec.disk_item = copy.disk->id;
    spec.memory_item = with_memory ? copy.memory->id : NULL;
    spec.disk_used =
        copy.disk->disk_used + copy.disk->layers_used + (with_memory ? copy.memory->disk_used : 0);

    CroftSnapshot *snapshot =
        croft_snapshot_add(&spec, labels, variables, sandbox, idempotency, error);
    if (snapshot != NULL)
        croft_history_add(host, sandbox->id, "snapshot", name);
    return snapshot;
}

gboolean croft_snapshot_check_exists(const CroftSnapshot *snapshot, GError **error)
{
    g_autofree char *copy = snapshot->home != NULL
                                ? croft_records_get_snapshot_copy(snapshot->host, snapshot->id)
                                : NULL;

    if (copy != NULL)
        return TRUE;

    g_autoptr(CroftSnapshot) still =
        croft_snapshot_find(snapshot->host, snapshot->owner, snapshot->id, error);

    return still != NULL;
}

/* A shared snapshot and its accepted copies have one disk, and one template. */
static void forget_if_unused(CroftHost *host, const char *disk_item)
{
    if (!croft_snapshots_use_disk(host, disk_item))
        croft_pools_forget(host->pools, disk_item);
}

gboolean croft_snapshot_delete(const CroftSnapshot *snapshot, GError **error)
{
    CroftHost *host = snapshot->host;
    CROFT_HOLD_LOCK(host->queues, snapshot->id);

    if (!croft_snapshot_check_exists(snapshot, error) ||
        (croft_snapshot_is_owners(snapshot) &&
         !croft_snapshot_keep_name(host, snapshot->owner, snapshot->name,
                                   g_get_real_time() + CROFT_FORMER_NAME_LIFE, error)) ||
        !croft_snapshot_delete_record(snapshot, error))
        return FALSE;
    forget_if_unused(host, snapshot->disk_item);
    croft_directory_settle(host, snapshot->id);
    croft_remote_notify_all(host, CROFT_SNAPSHOTS_DELETED,
                            g_variant_new_parsed("{'id': <%s>}", snapshot->id));
    return TRUE;
}

static gboolean drop_copy(CroftHost *host, const char *id, GError **error)
{
    CROFT_HOLD_LOCK(host->queues, id);
    g_autofree char *disk_item = croft_records_get_snapshot_copy(host, id);

    if (disk_item == NULL)
        return TRUE;
    if (!croft_records_delete_snapshot_copy(host, id, error))
        return FALSE;
    forget_if_unused(host, disk_item);
    return TRUE;
}

GVariant *croft_snapshot_serve_deleted(CroftRemoteCall *call, GError **error)
{
    return drop_copy(call->host, croft_vardict_text(call->arguments, "id"), error)
               ? g_variant_new("a{sv}", NULL)
               : NULL;
}

gboolean croft_snapshot_copies_collect(CroftHost *host, GTimeSpan span, GError **error)
{
    g_auto(GStrv) ids = croft_records_list_snapshot_copies(host, g_get_real_time() - span, error);

    for (char **id = ids; id != NULL && *id != NULL; id++) {
        if (!drop_copy(host, *id, error))
            return FALSE;
    }
    return ids != NULL;
}

static CroftStoreItem *get_item(const CroftSnapshot *snapshot, const char *id, GError **error)
{
    return snapshot->home != NULL ? croft_fetch_item(snapshot->host, snapshot->home, id, error)
                                  : croft_store_get(snapshot->host->store, id, error);
}

gboolean croft_snapshot_get_items(const CroftSnapshot *snapshot, CroftStoreItem **disk,
                                  CroftStoreItem **memory, GError **error)
{
    /* A fetch takes long, and holds the items itself. */
    g_autoptr(CroftLock) lock =
        snapshot->home == NULL ? croft_lock_wait(snapshot->host->queues, snapshot->id) : NULL;

    return croft_snapshot_check_exists(snapshot, error) &&
           (*disk = get_item(snapshot, snapshot->disk_item, error)) != NULL &&
           (snapshot->memory_item == NULL ||
            (*memory = get_item(snapshot, snapshot->memory_item, error)) != NULL);
}

CroftPool *croft_snapshot_get_pool(const CroftSnapshot *snapshot, const CroftSize *size,
                                   GError **error)
{
    g_autofree char *label = g_strconcat("snapshot ", snapshot->id, NULL);
    CroftPoolSource source = {label, snapshot->disk_item, snapshot->memory_item, *size};
    g_autoptr(CroftStoreItem) disk = NULL, memory = NULL;

    if (snapshot->home != NULL && !croft_snapshot_get_items(snapshot, &disk, &memory, error))
        return NULL;

    CROFT_HOLD_LOCK(snapshot->host->queues, snapshot->id);
    if (!croft_snapshot_check_exists(snapshot, error))
        return NULL;
    return croft_pools_get(snapshot->host->pools, &source, error);
}
