/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/upkeep.h"

#include "machine/account/budget.h"
#include "machine/account/key-hosts.h"
#include "machine/account/replica.h"
#include "machine/account/slices.h"
#include "machine/base/cache.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/repeater.h"
#include "machine/records/owners.h"

#define TICK G_TIME_SPAN_SECOND
#define TICKS_FOR_EACH_MEMBERSHIP 5

static CroftRepeater *repeater;

static gboolean note_owner(CroftChange *change, gpointer unused, GError **error)
{
    croft_change_note(change, CROFT_SHARED_OWNER, CROFT_SHARED_ONLY);
    return TRUE;
}

/* A Unix user becomes an owner at their first call, which does not wait for etcd. */
static gboolean share_owners(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) owners = croft_records_list_unshared_owners(host, error);

    for (guint i = 0; owners != NULL && i < owners->len; i++) {
        if (!croft_replica_change(host, ((const CroftOwnerRecord *)owners->pdata[i])->id,
                                  note_owner, NULL, error))
            return FALSE;
    }
    return owners != NULL;
}

static gboolean settle_slices(CroftHost *host, GError **error)
{
    /* What a shutdown saves needs its slices again at the boot, perhaps before etcd is back. */
    if (croft_host_is_closed(host, CROFT_CLOSED_FOR_SHUTDOWN) ||
        g_atomic_int_get(&host->restoring) > 0)
        return TRUE;

    g_autoptr(GPtrArray) owners = croft_records_list_present_owners(host, error);
    for (guint i = 0; owners != NULL && i < owners->len; i++) {
        if (!croft_slices_settle(host, ((const CroftOwnerRecord *)owners->pdata[i])->id, error))
            return FALSE;
    }
    return owners != NULL;
}

static void attempt(CroftHost *host, gboolean (*task)(CroftHost *host, GError **error))
{
    static CroftCache logged;
    g_autoptr(GError) error = NULL;

    if (g_cancellable_is_cancelled(host->exiting) || !croft_cluster_check_quorum(host, NULL) ||
        task(host, &error) || croft_error_is_transient(error) ||
        croft_cache_is_fresh(&logged, error->message))
        return;
    g_message("Cannot bring the cluster's accounts up to date: %s", error->message);
    croft_cache_refresh(&logged, error->message, G_TIME_SPAN_HOUR);
}

static gboolean tick(gpointer host, GTimeSpan *pause, GError **error)
{
    static guint ticks;

    attempt(host, croft_keys_follow_departures);
    attempt(host, settle_slices);
    attempt(host, croft_budget_share);
    attempt(host, share_owners);
    if (ticks++ % TICKS_FOR_EACH_MEMBERSHIP == 0)
        attempt(host, croft_keys_share_membership);
    return TRUE;
}

void croft_accounts_upkeep_start(CroftHost *host)
{
    repeater = croft_repeater_new("accounts", TICK, tick, host);
}

void croft_accounts_upkeep_stop(void)
{
    g_clear_pointer(&repeater, croft_repeater_free);
}
