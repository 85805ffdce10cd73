/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/grants.h"

#include "machine/account/secrets.h"
#include "machine/sandbox/services.h"
#include "machine/sandbox/variables.h"

static gboolean tell_guest(const CroftSandbox *sandbox, GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    return machine == NULL || (croft_variables_send(sandbox, machine, error) &&
                               croft_services_announce(sandbox, machine, error));
}

gboolean croft_grant_give(CroftSandbox *sandbox, const char *name, GError **error)
{
    return croft_grant_add(sandbox->host, sandbox->owner, sandbox->id, name, error) &&
           tell_guest(sandbox, error);
}

gboolean croft_grant_withdraw(CroftSandbox *sandbox, const char *name, GError **error)
{
    return croft_grant_remove(sandbox, name, error) && tell_guest(sandbox, error);
}
