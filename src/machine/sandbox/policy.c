/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/policy.h"

#include <glib/gi18n.h>

#include "machine/account/history.h"
#include "machine/base/egress.h"
#include "machine/base/peer.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/network-watch.h"
#include "machine/records/sandbox-spec.h"
#include "machine/sandbox/variables.h"

gboolean croft_policy_has_default(CroftHost *host, gboolean isolated)
{
    return host->settings.default_network && !isolated;
}

gboolean croft_policy_check_access(gboolean owner_access, gboolean isolated, const char *egress,
                                   GError **error)
{
    return !owner_access || (!isolated && g_str_equal(egress, CROFT_EGRESS_OPEN)) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A sandbox with its owner's rights could lift any limit, so it can be "
                        "neither isolated nor limited in egress: make one with access \"self\""));
}

GVariant *croft_policy_list_networks(const CroftSandbox *sandbox)
{
    gboolean in_default = croft_policy_has_default(sandbox->host, sandbox->isolated);

    return g_variant_ref_sink(croft_networks_list(sandbox->networks, in_default));
}

static GVariant *describe(const CroftSandbox *sandbox, gint64 address_index, const char *mac,
                          const char *egress)
{
    g_autoptr(GVariant) networks = croft_policy_list_networks(sandbox);

    return g_variant_new_parsed(
        "{'sandbox': <%s>, 'name': <%s>, 'mac': <%s>, 'owner': <%x>, 'place': <%x>,"
        " 'isolated': <%b>, 'networks': %v, 'egress': <%s>, 'allow': %v}",
        sandbox->id, sandbox->name, mac, sandbox->owner, address_index, sandbox->isolated, networks,
        croft_egress_kind(egress), croft_egress_entries(egress));
}

gboolean croft_policy_apply(const CroftSandbox *sandbox, CroftMachine *machine,
                            gint64 address_index, const char *mac, GError **error)
{
    /* Its peers on other hosts are fetched while it starts. */
    if (croft_cluster_is_member(sandbox->host)) {
        g_autoptr(GVariant) networks = croft_policy_list_networks(sandbox);

        croft_network_watch_count(sandbox->owner_name, sandbox->owner, networks, 0);
    }
    return croft_peer_do(sandbox->host->networkd, "Apply",
                         g_variant_new("(s@a{sv})", machine->id,
                                       describe(sandbox, address_index, mac, sandbox->egress)),
                         error);
}

gboolean croft_policy_set_sleeper(const CroftSandbox *sandbox, GError **error)
{
    GVariant *policy =
        describe(sandbox, sandbox->address_index, sandbox->identity.mac, CROFT_EGRESS_NONE);

    return croft_peer_do(sandbox->host->networkd, "SetSleeper",
                         g_variant_new("(s@a{sv})", sandbox->id, policy), error);
}

gboolean croft_policy_change(CroftSandbox *sandbox, const char *networks, const char *egress,
                             GError **error)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    gboolean had_proxy = croft_variables_have_proxy(sandbox);

    if ((egress != NULL &&
         !croft_policy_check_access(sandbox->owner_access, sandbox->isolated, egress, error)) ||
        !croft_sandbox_set_policy(sandbox, networks, egress, error))
        return FALSE;
    if (networks != NULL) {
        croft_history_add(sandbox->host, sandbox->id, "networks", networks);
        sandbox->host->on_sandbox_changed(sandbox->host, sandbox->id);
    }
    if (egress != NULL)
        croft_history_add(sandbox->host, sandbox->id, "egress", egress);
    if (machine == NULL)
        return TRUE;

    if (!croft_policy_apply(sandbox, machine, sandbox->address_index, sandbox->identity.mac,
                            error)) {
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
        g_prefix_error(error, _("The change is recorded, but is not enforced yet: "));
        return FALSE;
    }
    return had_proxy == croft_variables_have_proxy(sandbox) ||
           croft_variables_send(sandbox, machine, error);
}

GVariant *croft_policy_get_refusals(const CroftSandbox *sandbox, GError **error)
{
    return croft_peer_get(sandbox->host->networkd, "GetRefusals", g_variant_new("(s)", sandbox->id),
                          "aa{sv}", error);
}
