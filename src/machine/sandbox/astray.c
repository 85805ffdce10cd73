/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/astray.h"

#include "machine/cluster/directory.h"
#include "machine/node/machine.h"
#include "machine/records/records.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/shutdown.h"
#include "machine/sandbox/snapshot.h"
#include "machine/sandbox/transit.h"

#define RETRY_SECONDS 60

/* In monotonic seconds. Saving a disk costs much, and may keep failing for its owner's quota. */
static gint next_try;

static gboolean mark_if_astray(CroftSandbox *sandbox, CroftTransit *transit, GError **error)
{
    CroftHost *host = sandbox->host;
    g_autoptr(CroftHome) home = croft_directory_get(host, sandbox->id, CROFT_ETCD_CURRENT, error);

    if (home == NULL || g_str_equal(home->host, croft_cluster_get_name(host)))
        return home != NULL;
    return croft_transit_begin(host, sandbox->id, CROFT_ROLE_ASTRAY, home->host, 0, error) &&
           croft_transit_read(host, sandbox->id, transit, error);
}

/* A stop syncs the guest's writes to its disk. If there is no room for one, it still must end. */
static gboolean end_machine(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    if (machine != NULL && croft_machine_is_alive(machine) &&
        croft_sandbox_stop_machine(sandbox, CROFT_CAUSE_HOST, NULL))
        return TRUE;
    if (!croft_sandbox_clear_machine(sandbox, CROFT_STOPPED, CROFT_CAUSE_HOST, NULL, error))
        return FALSE;
    if (machine != NULL)
        croft_machine_discard(g_steal_pointer(&machine));
    return TRUE;
}

static gboolean save_disk(CroftSandbox *sandbox, GError **error)
{
    /* One name for one disk, so that a second try finds the first one's. */
    g_autofree char *name =
        g_strdup_printf("%.40s-rescued-%.8s", sandbox->name, sandbox->disk_item);
    g_autoptr(CroftSnapshot) snapshot =
        croft_snapshot_find(sandbox->host, sandbox->owner, name, NULL);

    if (snapshot == NULL)
        snapshot =
            croft_snapshot_save(sandbox, name, CROFT_MADE_BY_OWNER, FALSE, NULL, NULL, error);
    if (snapshot != NULL)
        croft_sandbox_log(sandbox, "another host has it, and its disk here is now the snapshot %s",
                          name);
    return snapshot != NULL;
}

static gboolean rescue(CroftSandbox *sandbox, GError **error)
{
    gint now = (gint)(g_get_monotonic_time() / G_TIME_SPAN_SECOND);

    if (now < g_atomic_int_get(&next_try))
        return TRUE;
    croft_machines_await_discarded(sandbox->host, sandbox->disk_item);
    if (save_disk(sandbox, error))
        return croft_transit_drop(sandbox, error);
    g_atomic_int_set(&next_try, now + RETRY_SECONDS);
    return FALSE;
}

static gboolean set_sandbox_aside(CroftSandbox *sandbox, GError **error)
{
    CroftTransit transit;

    if (!croft_transit_read(sandbox->host, sandbox->id, &transit, error) ||
        (transit.role == CROFT_ROLE_NONE && !mark_if_astray(sandbox, &transit, error)))
        return FALSE;
    if (transit.role != CROFT_ROLE_ASTRAY)
        return TRUE;
    if (sandbox->state != CROFT_STOPPED && !end_machine(sandbox, error))
        return FALSE;
    return sandbox->disk_item != NULL ? rescue(sandbox, error) : croft_transit_drop(sandbox, error);
}

/* Without an event, since the snapshot lives on. */
static gboolean erase_snapshot(gpointer data, GError **error)
{
    const CroftSnapshot *snapshot = data;

    return croft_transit_begin(snapshot->host, snapshot->id, CROFT_ROLE_ASTRAY, "", 0, error) &&
           croft_snapshot_delete_record(snapshot, error) &&
           croft_transit_end(snapshot->host, snapshot->id, error);
}

static gboolean drop_if_duplicate(CroftSnapshot *snapshot, GError **error)
{
    CroftHost *host = snapshot->host;
    g_autoptr(CroftHome) home = croft_directory_get(host, snapshot->id, CROFT_ETCD_CURRENT, error);
    /* One whose home is a forgotten host is being brought back here. */
    g_autoptr(CroftClusterHost) member =
        home != NULL ? croft_cluster_find_host(host, home->host, NULL) : NULL;

    if (member == NULL || !member->is_up || g_str_equal(home->host, croft_cluster_get_name(host)))
        return home != NULL;
    if (!croft_records_transact(host, CROFT_COMMIT_DURABLE, erase_snapshot, snapshot, error))
        return FALSE;
    croft_store_note_release(host->store);
    return TRUE;
}

void croft_astray_set_aside(CroftHost *host, const char *id)
{
    CROFT_HOLD_LOCK(host->queues, id);
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(host, id, NULL);
    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_read(host, id, NULL);
    g_autoptr(GError) error = NULL;

    if ((sandbox != NULL && !set_sandbox_aside(sandbox, &error)) ||
        (snapshot != NULL && !drop_if_duplicate(snapshot, &error)))
        g_message("Another host may have %s, and it could not be set aside here: %s", id,
                  error->message);
}
