/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/snapshots.h"

#include <glib/gi18n.h>

#include "machine/cluster/elsewhere.h"
#include "machine/records/copies.h"
#include "machine/records/listing.h"
#include "machine/records/records.h"

#define FORMER_NAMES "former-snapshots"

static gboolean is_missing(const GError *error)
{
    return g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND);
}

static GVariant *reply_nothing(void)
{
    return g_variant_new("a{sv}", NULL);
}

GVariant *croft_snapshot_serve_get(CroftRemoteCall *call, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot =
        croft_snapshot_read(call->host, croft_vardict_text(call->arguments, "id"), error);

    return snapshot != NULL ? croft_snapshot_pack(snapshot, error) : NULL;
}

static GVariant *ask_home(CroftHost *host, const char *home, const char *id, GError **error)
{
    CroftRemoteRequest request = {CROFT_SNAPSHOTS_GET, g_variant_new_parsed("{'id': <%s>}", id)};

    return croft_remote_call(host, home, &request, error);
}

CroftSnapshot *croft_snapshot_locate(CroftHost *host, gint64 owner, const char *name,
                                     GError **error)
{
    g_autoptr(GError) here = NULL, elsewhere = NULL;
    CroftSnapshot *snapshot = croft_snapshot_find(host, owner, name, &here);

    if (snapshot == NULL && is_missing(here) && croft_cluster_is_member(host)) {
        g_autoptr(CroftHome) home =
            croft_home_find_elsewhere(host, CROFT_KIND_SNAPSHOT, owner, name, &elsewhere);
        g_autoptr(GVariant) packed =
            home != NULL ? ask_home(host, home->host, home->id, &elsewhere) : NULL;

        if (packed != NULL)
            return croft_records_copy_snapshot(host, owner, home->host, packed, error);
    }
    if (snapshot == NULL)
        g_propagate_error(error, elsewhere == NULL || is_missing(elsewhere)
                                     ? g_steal_pointer(&here)
                                     : g_steal_pointer(&elsewhere));
    return snapshot;
}

static CroftSnapshot *find_newest_here(CroftHost *host, gint64 owner, GVariant *labels,
                                       GError **error)
{
    CroftListing newest = {&(CroftOwner){owner}, labels, .limit = 1, .newest_first = TRUE};
    g_autoptr(GPtrArray) list = croft_listing_get_snapshots(host, &newest, error);

    if (list != NULL && list->len > 0)
        return g_ptr_array_steal_index(list, 0);
    if (list != NULL)
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("No snapshot has all those labels, unless a sandbox or its key made it: "
                     "\"croft snapshot list\" shows yours"));
    return NULL;
}

GVariant *croft_snapshot_serve_newest(CroftRemoteCall *call, GError **error)
{
    gint64 owner =
        croft_records_find_owner(call->host, croft_vardict_text(call->arguments, "owner"), TRUE);
    g_autoptr(GVariant) labels =
        g_variant_lookup_value(call->arguments, "labels", G_VARIANT_TYPE("a{ss}"));
    g_autoptr(CroftSnapshot) snapshot = find_newest_here(call->host, owner, labels, error);

    return snapshot != NULL ? g_variant_new_parsed("{'id': <%s>, 'createdAt': <%x>}", snapshot->id,
                                                   snapshot->created_at)
                            : NULL;
}

/* An older snapshot must not stand in for one that a silent host may have. */
static gboolean check_has_none(CroftHost *host, const CroftRemoteAnswer *answer, const char *owner,
                               GError **error)
{
    g_autoptr(GPtrArray) homes =
        croft_directory_list(host, answer->host, owner, CROFT_ETCD_STALE_OK, error);

    for (guint i = 0; homes != NULL && i < homes->len; i++) {
        if (g_str_equal(((CroftHome *)homes->pdata[i])->kind, CROFT_KIND_SNAPSHOT))
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("Host \"%s\" has snapshots of yours, perhaps the newest, and does "
                                "not answer: give a snapshot's name, or try again later"),
                              answer->host);
    }
    return homes != NULL;
}

CroftSnapshot *croft_snapshot_locate_newest(CroftHost *host, gint64 owner, GVariant *labels,
                                            GError **error)
{
    if (!croft_cluster_is_member(host))
        return find_newest_here(host, owner, labels, error);

    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);
    if (record == NULL)
        return NULL;

    CroftRemoteRequest request = {
        CROFT_SNAPSHOTS_NEWEST,
        g_variant_new_parsed("{'owner': <%s>, 'labels': %v}", record->name, labels)};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    GVariant *newest = NULL;
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result == NULL && !is_missing(answer->error) &&
            !check_has_none(host, answer, record->name, error))
            return NULL;
        if (answer->result != NULL &&
            (newest == NULL || croft_vardict_number(answer->result, "createdAt") >
                                   croft_vardict_number(newest, "createdAt")))
            newest = answer->result;
    }
    return newest != NULL
               ? croft_snapshot_locate(host, owner, croft_vardict_text(newest, "id"), error)
               : find_newest_here(host, owner, labels, error);
}

GVariant *croft_snapshot_serve_shared(CroftRemoteCall *call, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot =
        croft_snapshot_find_shared(call->host, croft_vardict_text(call->arguments, "hash"));

    return snapshot != NULL ? g_variant_new_parsed("{'id': <%s>}", snapshot->id) : reply_nothing();
}

char *croft_snapshot_locate_shared(CroftHost *host, const char *share_hash)
{
    CroftRemoteRequest request = {CROFT_SNAPSHOTS_SHARED,
                                  g_variant_new_parsed("{'hash': <%s>}", share_hash)};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    const char *silent = NULL;

    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result != NULL && croft_vardict_text(answer->result, "id") != NULL)
            return g_strdup(answer->host);
        if (answer->result == NULL)
            silent = answer->host;
    }
    return g_strdup(silent);
}

static char *former_key(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);

    return record != NULL ? croft_etcd_key(FORMER_NAMES, record->name, name, NULL) : NULL;
}

static const char *intern_maker(CroftHost *host, const CroftHome *home, GError **error)
{
    g_autoptr(GVariant) packed = ask_home(host, home->host, home->id, error);

    return packed != NULL ? g_intern_string(croft_vardict_text(packed, "made_by")) : NULL;
}

CroftSnapshotName *croft_snapshot_look_up_name(CroftHost *host, gint64 owner, const char *name,
                                               char **home, GError **error)
{
    g_autofree CroftSnapshotName *found = croft_snapshots_look_up_name(host, owner, name, error);
    g_autoptr(GError) failure = NULL;

    if (found == NULL || found->made_by != NULL || !croft_cluster_is_member(host))
        return g_steal_pointer(&found);
    if (!croft_cluster_check_quorum(host, error))
        return NULL;

    g_autoptr(CroftHome) holder =
        croft_home_find_elsewhere(host, CROFT_KIND_SNAPSHOT, owner, name, &failure);
    if (holder != NULL && (found->made_by = intern_maker(host, holder, &failure)) != NULL) {
        *home = g_strdup(holder->host);
        return g_steal_pointer(&found);
    }
    if (is_missing(failure)) {
        g_clear_error(&failure);

        g_autofree char *key = former_key(host, owner, name, &failure);
        g_autoptr(CroftEtcdEntry) former =
            key != NULL
                ? croft_etcd_get(croft_cluster_get_etcd(host), key, CROFT_ETCD_CURRENT, &failure)
                : NULL;
        found->was_used |=
            former != NULL && croft_vardict_number(former->value, "expiresAt") > g_get_real_time();
    }
    if (failure == NULL || is_missing(failure))
        return g_steal_pointer(&found);
    g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

/* The lease only clears it away: etcd prolongs leases at each election. */
gboolean croft_snapshot_keep_name(CroftHost *host, gint64 owner, const char *name,
                                  gint64 expires_at, GError **error)
{
    if (!croft_cluster_is_member(host))
        return TRUE;

    CroftEtcd *etcd = croft_cluster_get_etcd(host);
    g_autofree char *key =
        croft_cluster_check_quorum(host, error) ? former_key(host, owner, name, error) : NULL;
    gint64 seconds = MAX((expires_at - g_get_real_time()) / G_TIME_SPAN_SECOND, 1);
    gint64 lease = key != NULL ? croft_etcd_grant_lease(etcd, seconds, error) : -1;
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    if (lease < 0)
        return FALSE;
    croft_etcd_txn_put(txn, key, g_variant_new_parsed("{'expiresAt': <%x>}", expires_at), lease);
    return croft_etcd_commit(etcd, txn, error) > 0;
}

gboolean croft_snapshots_join(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) names = croft_snapshots_list_former_names(host, error);

    for (guint i = 0; names != NULL && i < names->len; i++) {
        const CroftFormerName *former = names->pdata[i];

        if (!croft_snapshot_keep_name(host, former->owner, former->name, former->expires_at, error))
            return FALSE;
    }
    return names != NULL;
}
