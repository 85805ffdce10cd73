/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Sandbox's methods for what it may reach. */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "machine/base/egress.h"
#include "machine/bus/methods.h"
#include "machine/sandbox/policy.h"
#include "machine/sandbox/reconcile.h"

static GVariant *reply_networks(const CroftSandbox *sandbox)
{
    return g_variant_new_parsed("({'networks': %v, 'default': <%b>},)",
                                croft_networks_list(sandbox->networks, FALSE),
                                croft_policy_has_default(sandbox->host, sandbox->isolated));
}

static GVariant *reply_egress(const CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GVariant) refused = croft_policy_get_refusals(sandbox, error);

    if (refused == NULL)
        return NULL;
    return g_variant_new_parsed("({'egress': <%s>, 'allow': %v, 'refused': %v},)",
                                croft_egress_kind(sandbox->egress),
                                croft_egress_entries(sandbox->egress), refused);
}

GVariant *croft_handle_get_networks(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(request->host, request->sandbox, error);

    return sandbox != NULL ? reply_networks(sandbox) : NULL;
}

GVariant *croft_handle_set_networks(CroftBusRequest *request,
                                    const CroftSetNetworksOptions *options, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(request->host, request->sandbox, error);

    if (sandbox == NULL)
        return NULL;
    g_autofree char *networks = croft_networks_from_option(
        options->networks, croft_policy_has_default(request->host, sandbox->isolated), error);
    return networks != NULL && croft_policy_change(sandbox, networks, NULL, error)
               ? reply_networks(sandbox)
               : NULL;
}

GVariant *croft_handle_get_egress(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(request->host, request->sandbox, error);

    return sandbox != NULL ? reply_egress(sandbox, error) : NULL;
}

GVariant *croft_handle_set_egress(CroftBusRequest *request, const CroftSetEgressOptions *options,
                                  GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(request->host, request->sandbox, error);
    g_autofree char *egress =
        sandbox != NULL ? croft_egress_from_option(options->egress, error) : NULL;

    return egress != NULL && croft_policy_change(sandbox, NULL, egress, error)
               ? reply_egress(sandbox, error)
               : NULL;
}
