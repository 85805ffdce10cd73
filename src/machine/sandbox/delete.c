/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/delete.h"

#include "machine/account/history.h"
#include "machine/cluster/directory.h"
#include "machine/node/console.h"
#include "machine/node/machine.h"
#include "machine/records/sandbox-spec.h"
#include "machine/sandbox/attach.h"
#include "machine/sandbox/transit.h"

CroftSandbox *croft_sandbox_lock_for_delete(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read_locked(
        host, id, croft_lock_acquire(host->queues, id, CROFT_PRIORITY_DELETE, error), error);

    return sandbox != NULL && croft_sandbox_settle(sandbox, error) ? g_steal_pointer(&sandbox)
                                                                   : NULL;
}

gboolean croft_sandbox_remove(CroftSandbox *sandbox, GError **error)
{
    CroftHost *host = sandbox->host;
    g_autoptr(CroftMachine) machine = croft_machines_find(host, sandbox->machine);

    croft_sandbox_keep_locks(sandbox, FALSE);
    if (!croft_sandbox_delete_record(sandbox, error))
        return FALSE;
    if (machine != NULL) {
        if (!croft_machine_pause(machine, NULL))
            croft_machine_kill(machine);
        croft_machine_discard(g_steal_pointer(&machine));
    }
    croft_console_remove(sandbox->id);
    croft_store_note_release(host->store);
    host->on_sandbox_changed(host, sandbox->id);
    croft_directory_settle(host, sandbox->id);
    return TRUE;
}

gboolean croft_sandbox_delete(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock_for_delete(host, id, error);

    if (sandbox == NULL)
        return FALSE;
    croft_history_add(host, id, "delete", NULL);
    return croft_sandbox_remove(sandbox, error);
}
