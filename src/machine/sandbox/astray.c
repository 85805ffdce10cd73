/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/astray.h"

#include "machine/cluster/directory.h"
#include "machine/node/machine.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/shutdown.h"
#include "machine/sandbox/snapshot.h"
#include "machine/sandbox/transit.h"

#define LOG_INTERVAL (60 * G_TIME_SPAN_SECOND)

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

static gboolean set_aside(CroftSandbox *sandbox, GError **error)
{
    CroftTransit transit;

    if (!croft_transit_read(sandbox->host, sandbox->id, &transit, error) ||
        (transit.role == CROFT_ROLE_NONE && !mark_if_astray(sandbox, &transit, error)))
        return FALSE;
    if (transit.role != CROFT_ROLE_ASTRAY)
        return TRUE;
    if (sandbox->state != CROFT_STOPPED && !end_machine(sandbox, error))
        return FALSE;
    if (sandbox->disk_item != NULL)
        croft_machines_await_discarded(sandbox->host, sandbox->disk_item);

    /* Saving a snapshot releases the lock of the record that it is given. */
    g_autoptr(CroftSandbox) source = croft_sandbox_read(sandbox->host, sandbox->id, error);
    return source != NULL && (source->disk_item == NULL || save_disk(source, error)) &&
           croft_transit_drop(sandbox, error);
}

void croft_astray_set_aside(CroftHost *host, const char *id)
{
    static gint logged_at;
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftSandbox) sandbox =
        croft_sandbox_read_locked(host, id, croft_lock_wait(host->queues, id), NULL);
    gint now = (gint)(g_get_monotonic_time() / LOG_INTERVAL) + 1;

    if (sandbox != NULL && !set_aside(sandbox, &error) &&
        g_atomic_int_exchange(&logged_at, now) != now)
        croft_sandbox_log(sandbox, "another host may have it, and it could not be set aside: %s",
                          error->message);
}
