/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The start of the service, after another that may have crashed. */
#include "machine/account/events.h"
#include "machine/account/keys.h"
#include "machine/admin/admin.h"
#include "machine/admin/hosts.h"
#include "machine/image/build.h"
#include "machine/node/files.h"
#include "machine/node/machine.h"
#include "machine/records/sandbox-spec.h"
#include "machine/records/sandbox-status.h"
#include "machine/records/usage.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/volumes.h"

/* Undoes what an earlier croft-machined left half done. No failure here stops the start. */
static void repair_records(CroftHost *host)
{
    g_autoptr(GError) error = NULL;

    if (!croft_events_recover(host, &error) || !croft_batch_recover(host, &error) ||
        !croft_builds_recover(host, &error) || !croft_keys_note_members(host, &error) ||
        !croft_records_release_sizes(host, &error))
        g_message("The records were not repaired: %s", error->message);
}

static void adopt(const CroftSandbox *sandbox)
{
    g_autoptr(CroftMachine) machine = croft_machine_adopt(
        sandbox->host, sandbox->machine, &sandbox->size, sandbox->disk_item, sandbox->base_item);
    g_autoptr(GError) error = NULL;

    if (!croft_machine_is_alive(machine) &&
        !croft_usage_cut_short(sandbox->host, sandbox->id, &error))
        croft_sandbox_log(sandbox, "its usage runs on: %s", error->message);
}

gboolean croft_admin_recover(CroftHost *host, GError **error)
{
    g_autoptr(GError) unpriced = NULL;

    repair_records(host);
    croft_machine_files_remove_stray_logs();

    g_autoptr(GPtrArray) sandboxes = croft_sandbox_list(host, NULL, error);
    g_autoptr(GPtrArray) machines = sandboxes != NULL ? croft_machine_files_list(error) : NULL;
    if (machines == NULL)
        return FALSE;
    for (guint i = 0; i < sandboxes->len; i++) {
        const CroftSandbox *sandbox = sandboxes->pdata[i];

        if (sandbox->machine != NULL)
            adopt(sandbox);
    }
    if (!croft_usage_apply_prices(host, &unpriced))
        g_message("The old prices still hold: %s", unpriced->message);

    for (guint i = 0; i < machines->len; i++) {
        g_autoptr(CroftMachine) known = croft_machines_find(host, machines->pdata[i]);

        if (known == NULL)
            croft_machine_discard(croft_machine_adopt(host, machines->pdata[i], NULL, NULL, NULL));
    }

    for (guint i = 0; i < sandboxes->len; i++) {
        const CroftSandbox *sandbox = sandboxes->pdata[i];

        if (sandbox->state != CROFT_STOPPED && sandbox->state != CROFT_FAILED)
            croft_host_defer(host, croft_sandbox_reconcile, sandbox->id);
    }
    croft_host_defer(host, croft_volumes_collect, NULL);
    croft_hosts_finish_leave(host);
    return TRUE;
}
