/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/transit.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/account/history.h"
#include "machine/account/mounts.h"
#include "machine/cluster/verdict.h"
#include "machine/node/console.h"
#include "machine/node/store.h"
#include "machine/records/dump.h"
#include "machine/records/listing.h"
#include "machine/records/records.h"
#include "machine/records/s3-copies.h"

typedef struct {
    CroftSandbox *sandbox;
    const CroftTransit *transit;
} Keeping;

static gboolean record_keeping(gpointer data, GError **error)
{
    const CroftSandbox *sandbox = ((Keeping *)data)->sandbox;
    const CroftTransit *transit = ((Keeping *)data)->transit;
    gboolean has_moved = transit->role == CROFT_ROLE_ARRIVING;
    g_autofree char *detail = g_strconcat("from ", transit->peer, NULL);

    if (!croft_transit_end(sandbox->host, sandbox->id, error))
        return FALSE;
    /* After the fence, its copy in S3 names an old revision. */
    if (transit->role == CROFT_ROLE_LEAVING)
        return croft_s3_copy_note_change(sandbox->host, sandbox->id, error);
    croft_history_add(sandbox->host, sandbox->id, has_moved ? "move" : "recover", detail);
    return croft_transit_add_event(sandbox->host, sandbox->id,
                                   has_moved ? "sandbox.moved" : "sandbox.recovered", transit->peer,
                                   error);
}

gboolean croft_transit_keep(CroftSandbox *sandbox, const CroftTransit *transit, GError **error)
{
    CroftHost *host = sandbox->host;

    if (!croft_records_transact(host, CROFT_COMMIT_DURABLE, record_keeping,
                                &(Keeping){sandbox, transit}, error))
        return FALSE;
    host->on_sandbox_changed(host, sandbox->id);
    return TRUE;
}

static gboolean erase(gpointer data, GError **error)
{
    const CroftSandbox *sandbox = data;

    return croft_dump_erase(sandbox->host, sandbox->id, error) &&
           croft_transit_end(sandbox->host, sandbox->id, error);
}

/* Unlike a deletion, this leaves its locks on volumes, which the other copy's processes hold. */
gboolean croft_transit_drop(CroftSandbox *sandbox, GError **error)
{
    CroftHost *host = sandbox->host;

    croft_listing_note_departure();
    if (!croft_records_transact(host, CROFT_COMMIT_DURABLE, erase, sandbox, error))
        return FALSE;
    croft_console_remove(sandbox->id);
    croft_store_note_release(host->store);
    host->on_sandbox_changed(host, sandbox->id);
    return TRUE;
}

GVariant *croft_transit_dump(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(GVariant) rows = croft_dump_make(host, id, error);
    g_autoptr(GVariant) mounts = rows != NULL ? croft_mounts_export(host, id, error) : NULL;

    return mounts != NULL ? g_variant_ref_sink(croft_json_object_prepend(rows, "mounts", mounts))
                          : NULL;
}

gboolean croft_sandbox_fail_moved(const CroftSandbox *sandbox, GError **error)
{
    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("Sandbox \"%s\" is not on this host any more"), sandbox->name);
}

/* From etcd itself: a watched copy may not show a forget yet, when the directory does. */
static gboolean check_member(CroftHost *host, const char *name, gboolean *is_member, GError **error)
{
    g_autofree char *key = croft_etcd_key("members", name, NULL);
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftEtcdEntry) entry =
        croft_etcd_get(croft_cluster_get_etcd(host), key, CROFT_ETCD_CURRENT, &failure);

    *is_member &= entry != NULL;
    if (entry != NULL || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean fence(CroftHost *host, const CroftHome *home, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    croft_directory_add_touch(txn, home);
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error) >= 0;
}

static gboolean ask_directory(CroftSandbox *sandbox, const CroftTransit *transit,
                              CroftVerdict *verdict, GError **error)
{
    CroftHost *host = sandbox->host;
    const char *self = croft_cluster_get_name(host);
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftHome) home =
        croft_directory_get(host, sandbox->id, CROFT_ETCD_CURRENT, &failure);
    gboolean are_members = TRUE;

    if (home == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    /* What is recovering still has its copy in S3, whatever became of it. */
    if (transit->role != CROFT_ROLE_RECOVERING &&
        !(check_member(host, self, &are_members, error) &&
          check_member(host, transit->peer, &are_members, error)))
        return FALSE;
    *verdict = croft_verdict_reach(transit, self, home, are_members);
    return *verdict != CROFT_VERDICT_FENCE || fence(host, home, error);
}

/* Always fails. */
static gboolean set_aside(const CroftSandbox *sandbox, const char *peer, GError **error)
{
    CroftHost *host = sandbox->host;

    if (!croft_transit_begin(host, sandbox->id, CROFT_ROLE_ASTRAY, peer, 0, error))
        return FALSE;
    croft_host_defer(host, host->on_home_elsewhere, sandbox->id);
    return croft_sandbox_fail_moved(sandbox, error);
}

gboolean croft_sandbox_settle(CroftSandbox *sandbox, GError **error)
{
    CroftHost *host = sandbox->host;
    CroftTransit transit;

    if (!croft_transit_read(host, sandbox->id, &transit, error))
        return FALSE;
    if (transit.role == CROFT_ROLE_NONE)
        return TRUE;

    gboolean may_ask = croft_cluster_is_member(host) && transit.role != CROFT_ROLE_ASTRAY;
    CroftVerdict verdict = may_ask ? CROFT_VERDICT_FENCE : CROFT_VERDICT_SET_ASIDE;
    while (verdict == CROFT_VERDICT_FENCE) {
        g_autoptr(GError) failure = NULL;

        if (!croft_cluster_check_quorum(host, &failure) ||
            !ask_directory(sandbox, &transit, &verdict, &failure))
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("Sandbox \"%s\" was being moved, and stays stopped until the "
                                "cluster can tell which host has it: %s"),
                              sandbox->name, failure->message);
    }
    if (verdict == CROFT_VERDICT_KEEP)
        return croft_transit_keep(sandbox, &transit, error);
    if (verdict == CROFT_VERDICT_DROP)
        return croft_transit_drop(sandbox, error) && croft_sandbox_fail_moved(sandbox, error);
    return set_aside(sandbox, transit.peer, error);
}

gboolean croft_sandbox_check_home(const CroftSandbox *sandbox, GError **error)
{
    CroftHost *host = sandbox->host;
    g_autoptr(CroftHome) home =
        croft_cluster_is_member(host) && croft_cluster_check_quorum(host, NULL)
            ? croft_directory_get(host, sandbox->id, CROFT_ETCD_CURRENT, NULL)
            : NULL;

    if (home == NULL || g_str_equal(home->host, croft_cluster_get_name(host)))
        return TRUE;
    return set_aside(sandbox, home->host, error);
}
