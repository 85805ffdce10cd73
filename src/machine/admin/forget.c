/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/admin/forget.h"

#include <glib/gi18n.h>

#include "machine/account/owner.h"
#include "machine/base/parallel.h"
#include "machine/cluster/s3-record.h"
#include "machine/node/capacity.h"
#include "machine/node/s3-items.h"
#include "machine/records/dump.h"
#include "machine/records/records.h"
#include "machine/records/snapshots.h"
#include "machine/sandbox/arrival.h"

#define RECOVERIES_AT_ONCE 4
#define TARGETS_ASKED_MAX 3

static gboolean recover_sandbox(CroftHost *host, const CroftArrival *arrival, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_arrival_record(host, arrival, error);

    return sandbox != NULL && croft_arrival_commit(sandbox, arrival->home, error);
}

typedef struct {
    CroftHost *host;
    const CroftArrival *arrival;
    CroftOwner owner;
} Loading;

static gboolean load_snapshot(gpointer data, GError **error)
{
    const Loading *work = data;
    const CroftArrival *arrival = work->arrival;
    const char *id = arrival->home->id;

    /* In transit, it has no event of being created. */
    return croft_transit_begin(work->host, id, CROFT_ROLE_RECOVERING, "", 0, error) &&
           croft_dump_load(work->host, arrival->dump, id, work->owner.id, 0, arrival->disk->id,
                           NULL, error) &&
           croft_transit_end(work->host, id, error);
}

/* It never changes, so a record that an earlier try left here is as good. */
static gboolean recover_snapshot(CroftHost *host, const CroftArrival *arrival, GError **error)
{
    const CroftHome *home = arrival->home;
    CROFT_HOLD_LOCK(host->queues, home->id);
    g_autoptr(CroftSnapshot) earlier = croft_snapshot_read(host, home->id, NULL);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    Loading loading = {host, arrival};

    if (earlier == NULL &&
        !(croft_owner_for_name(host, home->owner, &loading.owner, error) &&
          croft_records_transact(host, CROFT_COMMIT_DURABLE, load_snapshot, &loading, error)))
        return FALSE;
    croft_directory_add_move(txn, home, croft_cluster_get_name(host));

    gint64 revision = croft_etcd_commit(croft_cluster_get_etcd(host), txn, error);
    if (revision == 0)
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("The move was called off: try again"));
    return revision > 0;
}

static gboolean read_chain(const CroftS3 *s3, const char *source, GVariant *items, const char *name,
                           CroftStoreItem **item, GError **error)
{
    g_autoptr(GVariant) chain = g_variant_lookup_value(items, name, G_VARIANT_TYPE("av"));

    return chain == NULL || (*item = croft_s3_read_chain(s3, source, chain, error)) != NULL;
}

GVariant *croft_forget_recover(CroftRemoteCall *call, GError **error)
{
    CroftHost *host = call->host;
    CroftS3 s3 = {host, call->caller_left};
    const char *id = croft_vardict_text(call->arguments, "id");
    const char *source = croft_vardict_text(call->arguments, "host");
    g_autofree char *name = g_strconcat(source, "/" CROFT_S3_RECORDS, id, NULL);
    g_autoptr(CroftHome) home = croft_directory_get(host, id, CROFT_ETCD_CURRENT, error);
    g_autoptr(GVariant) copy = NULL;

    if (home == NULL || !croft_capacity_check_disk(host, error) ||
        (copy = croft_s3_get(&s3, name, error)) == NULL)
        return NULL;

    g_autoptr(GVariant) items = g_variant_lookup_value(copy, "items", G_VARIANT_TYPE_VARDICT);
    g_autoptr(GVariant) dump = g_variant_lookup_value(copy, "record", G_VARIANT_TYPE_VARDICT);
    if (croft_vardict_number(copy, "version") != CROFT_S3_RECORD_VERSION || items == NULL ||
        dump == NULL) {
        croft_fail(error, CROFT_ERROR_WRONG_STATE,
                   _("The record is of a later release of Croft: upgrade this host"));
        return NULL;
    }

    gboolean is_sandbox = g_str_equal(home->kind, CROFT_KIND_SANDBOX);
    gboolean is_current = !is_sandbox || croft_vardict_number(copy, "revision") == home->revision;
    g_autoptr(CroftStoreItem) disk = NULL, memory = NULL;
    /* An earlier try, whose answer was lost, may have brought it to any host. */
    if (g_str_equal(home->host, source)) {
        if (!read_chain(&s3, source, items, "disk", &disk, error) ||
            (is_current && !read_chain(&s3, source, items, "memory", &memory, error)))
            return NULL;

        CroftArrival arrival = {CROFT_ROLE_RECOVERING, home, dump, disk, memory, !is_current};
        if (!(is_sandbox ? recover_sandbox : recover_snapshot)(host, &arrival, error))
            return NULL;
    }
    return g_variant_new_parsed("{'host': <%s>, 'time': <%x>, 'outdated': <%b>}",
                                disk != NULL ? croft_cluster_get_name(host) : home->host,
                                croft_vardict_number(copy, "time"), disk != NULL && !is_current);
}

typedef struct {
    CroftHost *host;
    const char *name;
    GPtrArray *homes;
    GHashTable *copied; /* the ids that have a record in the store, or NULL */
    GPtrArray *targets; /* names */
    char **notes;       /* one for each home */
    gint failures;
} Round;

static char *describe_recovery(const char *what, GVariant *answer)
{
    g_autofree char *time = croft_time_format(croft_vardict_number(answer, "time"));
    const char *target = croft_vardict_text(answer, "host");
    gboolean is_outdated = FALSE;

    g_variant_lookup(answer, "outdated", "b", &is_outdated);
    return is_outdated
               ? g_strdup_printf(_("%s is back on %s with only its disk of %s: it ran later, "
                                   "and what it did then is lost"),
                                 what, target, time)
               : g_strdup_printf(_("%s is back on %s, whole, as of %s"), what, target, time);
}

static gboolean recover_one(guint index, gpointer data, GError **unused)
{
    Round *round = data;
    const CroftHome *home = round->homes->pdata[index];
    gboolean is_sandbox = g_str_equal(home->kind, CROFT_KIND_SANDBOX);
    g_autofree char *what =
        g_strdup_printf(is_sandbox ? _("Sandbox \"%s\" of %s") : _("Snapshot \"%s\" of %s"),
                        home->name, home->owner);
    g_autoptr(GError) error = NULL;

    if (!is_sandbox && !g_str_equal(home->kind, CROFT_KIND_SNAPSHOT))
        return TRUE;
    if (round->copied == NULL || !g_hash_table_contains(round->copied, home->id)) {
        round->notes[index] =
            g_strdup_printf(_("%s had no copy: it is lost, and its name is free"), what);
        return TRUE;
    }
    for (guint i = 0; i < MIN(round->targets->len, TARGETS_ASKED_MAX); i++) {
        CroftRemoteRequest request = {
            CROFT_OPERATION_RECOVER,
            g_variant_new_parsed("{'id': <%s>, 'host': <%s>}", home->id, round->name),
            CROFT_REMOTE_NO_TIMEOUT};
        const char *target = round->targets->pdata[(index + i) % round->targets->len];
        g_autoptr(GVariant) answer =
            croft_remote_call(round->host, target, &request, error == NULL ? &error : NULL);

        if (answer != NULL) {
            round->notes[index] = describe_recovery(what, answer);
            return TRUE;
        }
    }
    round->notes[index] = g_strdup_printf(_("%s (%s) is not back yet: %s"), what, home->id,
                                          error != NULL ? error->message : "");
    g_atomic_int_inc(&round->failures);
    return TRUE;
}

/* Those that are up and have a store. */
static GPtrArray *list_targets(CroftHost *host, const char *forgotten)
{
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);
    GPtrArray *names = g_ptr_array_new_with_free_func(g_free);

    for (guint i = 0; i < hosts->len; i++) {
        const CroftClusterHost *member = hosts->pdata[i];
        gboolean has_s3 = FALSE;

        if (g_str_equal(member->name, croft_cluster_get_name(host)))
            has_s3 = croft_s3_is_configured(host);
        else if (member->is_up && !g_str_equal(member->name, forgotten))
            g_variant_lookup(member->status, CROFT_STATUS_HAS_S3, "b", &has_s3);
        if (has_s3)
            g_ptr_array_add(names, g_strdup(member->name));
    }
    return names;
}

gboolean croft_forget_recover_all(CroftHost *host, const char *name, GPtrArray *notes,
                                  GError **error)
{
    CroftS3 s3 = {host, host->exiting};
    g_autofree char *prefix = g_strconcat(name, "/", NULL);
    g_autofree char *records = g_strconcat(prefix, CROFT_S3_RECORDS, NULL);
    g_autoptr(GPtrArray) targets = list_targets(host, name);
    g_autoptr(GPtrArray) homes = NULL;
    g_autoptr(GHashTable) copied = NULL;

    if (targets->len > 0 && !croft_s3_is_configured(host))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("This host has no S3 store to bring sandboxes back from: run the "
                            "command again on %s"),
                          (const char *)targets->pdata[0]);
    if ((homes = croft_directory_list(host, name, NULL, CROFT_ETCD_CURRENT, error)) == NULL ||
        (targets->len > 0 && (copied = croft_s3_list(&s3, records, error)) == NULL))
        return FALSE;

    g_autofree char **texts = g_new0(char *, homes->len + 1);
    Round round = {host, name, homes, copied, targets, texts};
    gboolean is_done = croft_parallel(homes->len, RECOVERIES_AT_ONCE, recover_one, &round, error);
    for (guint i = 0; i < homes->len; i++) {
        if (texts[i] != NULL) {
            g_message("%s", texts[i]);
            g_ptr_array_add(notes, texts[i]);
        }
    }
    if (round.failures > 0)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("%d of the copies could not be brought back, and the journal of "
                            "croft-machined says why: run the command again, or give one up by "
                            "deleting %sID from the S3 store"),
                          round.failures, records);
    return is_done && (copied == NULL || croft_s3_delete(&s3, prefix, error));
}
