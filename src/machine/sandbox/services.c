/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/services.h"

#include <glib/gi18n.h>

#include "machine/account/hmac.h"
#include "machine/node/guest.h"
#include "machine/records/secrets.h"

static char *make_ticket(CroftHost *host, const char *machine)
{
    g_autofree char *hmac = croft_hmac_make(host, "ticket", machine);

    return g_strconcat(machine, "_", hmac, NULL);
}

static GByteArray *make_request(const CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_auto(GStrv) secrets = croft_records_list_granted(sandbox->host, sandbox->id, error);
    g_autofree char *ticket = make_ticket(sandbox->host, machine->id);

    if (secrets == NULL)
        return NULL;

    GByteArray *request = croft_request_new("link.services");
    croft_fields_add(request, "ticket", ticket);
    if (!sandbox->isolated)
        croft_fields_add(request, "service", "api");
    if (secrets[0] != NULL)
        croft_fields_add(request, "service", "secrets");
    return request;
}

gboolean croft_services_announce(const CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = make_request(sandbox, machine, error);

    return request != NULL && croft_guest_send_to_link(machine, request, error);
}

void croft_services_restore(CroftHost *host, const char *machine_id)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find_by_machine(host, machine_id);
    g_autoptr(CroftMachine) machine = croft_machines_find(host, machine_id);
    g_autoptr(GError) error = NULL;

    if (sandbox != NULL && machine != NULL && !croft_services_announce(sandbox, machine, &error))
        croft_sandbox_log(sandbox, "it cannot reach the API or its secrets: %s", error->message);
}

CroftSandbox *croft_ticket_authenticate(CroftHost *host, const char *ticket, GError **error)
{
    g_autofree char *machine = g_strndup(ticket, strcspn(ticket, "_"));
    g_autofree char *right = make_ticket(host, machine);
    CroftSandbox *sandbox =
        croft_hmac_equal(ticket, right) ? croft_sandbox_find_by_machine(host, machine) : NULL;

    if (sandbox == NULL)
        croft_fail(error, CROFT_ERROR_UNAUTHORIZED, _("This channel is not a running sandbox's"));
    return sandbox;
}
