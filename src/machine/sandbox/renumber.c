/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/renumber.h"

#include <glib/gi18n.h>

#include "common/network.h"
#include "machine/cluster/addresses.h"
#include "machine/node/address.h"
#include "machine/records/selection.h"
#include "machine/sandbox/reconcile.h"

#define NOTES_MAX 20

/* A start that is under way may have chosen its address as on a host that is alone. */
static gboolean await_starts(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) starting =
        croft_records_select(host, CROFT_SELECT_STARTING_OR_STOPPING, error);

    for (guint i = 0; starting != NULL && i < starting->len; i++)
        croft_lock_release(
            croft_lock_wait(host->queues, ((const CroftSandboxSummary *)starting->pdata[i])->id));
    return starting != NULL;
}

/* A guest that runs learns of it by being reconciled, as after a crash; any other when it resumes.
 */
static gboolean renumber(CroftHost *host, const char *id, GPtrArray *notes, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, &failure);

    if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    if (sandbox == NULL) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }

    g_autofree char *before = croft_network_address(&host->settings, sandbox->address_index);
    if (!croft_address_replace(sandbox, error))
        return FALSE;

    g_autofree char *after = croft_network_address(&host->settings, sandbox->address_index);
    g_autoptr(CroftMachine) machine = croft_machines_find(host, sandbox->machine);
    if (machine != NULL) {
        g_atomic_int_set(&machine->has_old_variables, TRUE);
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    }
    host->on_sandbox_changed(host, id);
    croft_sandbox_log(sandbox, "its address is now %s, since %s is the cluster's", after, before);
    if (notes != NULL)
        g_ptr_array_add(notes, g_strdup_printf(_("Sandbox \"%s\" of %s now has the address %s, "
                                                 "since another host gives out %s"),
                                               sandbox->name, sandbox->owner_name, after, before));
    return TRUE;
}

gboolean croft_renumber_for_join(CroftHost *host, GPtrArray *notes, GError **error)
{
    g_autoptr(GPtrArray) clashes = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) records = NULL;

    croft_address_join();
    if (!await_starts(host, error) ||
        (records = croft_records_list_addresses(host, error)) == NULL ||
        !croft_addresses_import(host, records, clashes, error))
        return FALSE;
    for (guint i = 0; i < clashes->len; i++) {
        if (!renumber(host, clashes->pdata[i], i < NOTES_MAX ? notes : NULL, error))
            return FALSE;
        croft_sandbox_reconcile(host, clashes->pdata[i]);
    }
    if (clashes->len > NOTES_MAX)
        g_ptr_array_add(notes, g_strdup_printf(_("In all, %u sandboxes have new addresses: the "
                                                 "journal of croft-machined names them"),
                                               clashes->len));
    return TRUE;
}
