/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/variables.h"

#include <glib/gi18n.h>

#include "machine/account/env.h"
#include "machine/account/secrets.h"
#include "machine/base/egress.h"
#include "machine/base/service-urls.h"
#include "machine/cluster/cluster.h"
#include "machine/node/guest.h"
#include "machine/node/nic.h"
#include "machine/records/pairs.h"
#include "machine/records/secrets.h"

#define NOT_PROXIED "localhost,127.0.0.1,::1,.croft," CROFT_GUEST_SERVICE_ADDRESS
/* Clients want a token. The guest is known by its channel, so this one opens nothing. */
#define GUEST_TOKEN_PREFIX "croft-guest-"

gboolean croft_variables_check_given(GVariant *variables, GError **error)
{
    static const char *const own[] = {"CROFT_ID", "CROFT_NAME", "CROFT_SUBDOMAIN"};

    for (gsize i = 0; variables != NULL && i < G_N_ELEMENTS(own); i++) {
        if (g_variant_lookup(variables, own[i], "&s", NULL))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("Croft sets the variable %s itself: leave it out"), own[i]);
    }
    return variables == NULL || croft_variables_check(variables, error);
}

/* A request's variables. The first value that is offered for a name stands. */
typedef struct {
    GByteArray *request;
    GHashTable *names;
} Offer;

static void offer(Offer *to, const char *name, const char *value)
{
    g_autofree char *assignment = g_strconcat(name, "=", value, NULL);

    if (g_hash_table_add(to->names, g_strdup(name)))
        croft_fields_add(to->request, "env", assignment);
}

static gboolean offer_pairs(Offer *to, const CroftSandbox *sandbox, const char *kind,
                            GError **error)
{
    g_autoptr(GVariant) pairs = croft_pairs_get(sandbox->host, sandbox->id, kind, error);
    const char *name, *value;
    GVariantIter iter;

    if (pairs == NULL)
        return FALSE;
    for (g_variant_iter_init(&iter, pairs); g_variant_iter_next(&iter, "{&s&s}", &name, &value);)
        offer(to, name, value);
    return TRUE;
}

/* Programs disagree on the case. An owner's own value, in either, stands alone. */
static void offer_in_both_cases(Offer *to, const char *lower, const char *value)
{
    g_autofree char *upper = g_ascii_strup(lower, -1);

    if (g_hash_table_contains(to->names, lower) || g_hash_table_contains(to->names, upper))
        return;
    offer(to, lower, value);
    offer(to, upper, value);
}

static gboolean offer_services(Offer *to, const CroftSandbox *sandbox, GError **error)
{
    g_auto(GStrv) secrets = croft_records_list_granted(sandbox->host, sandbox->id, error);
    g_autofree char *token = g_strconcat(GUEST_TOKEN_PREFIX, sandbox->id, NULL);

    for (char **name = secrets; name != NULL && *name != NULL; name++) {
        g_autofree char *variable = croft_secret_variable(*name), *url = croft_secret_url(*name);

        offer(to, variable, url);
    }
    if (!sandbox->isolated) {
        offer(to, "CROFT_API_URL", CROFT_GUEST_API_URL);
        offer(to, "CROFT_TOKEN", token);
    }
    return secrets != NULL;
}

/* Programs that were written for E2B look for these. */
static gboolean offer_e2b(Offer *to, const CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GVariant) labels = croft_pairs_get(sandbox->host, sandbox->id, CROFT_LABELS, error);
    const char *template;

    if (labels != NULL && g_variant_lookup(labels, CROFT_E2B_LABEL_TEMPLATE, "&s", &template)) {
        offer(to, "E2B_SANDBOX", "true");
        offer(to, "E2B_SANDBOX_ID", sandbox->id);
        offer(to, "E2B_TEMPLATE_ID", template);
    }
    return labels != NULL;
}

gboolean croft_variables_have_proxy(const CroftSandbox *sandbox)
{
    return sandbox->host->settings.guest_proxy[0] != '\0' &&
           g_str_equal(sandbox->egress, CROFT_EGRESS_OPEN);
}

gboolean croft_variables_add(GByteArray *request, const CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    Offer to = {request, names};

    croft_fields_add_flag(request, "setEnv", TRUE);
    offer(&to, "CROFT_ID", sandbox->id);
    offer(&to, "CROFT_NAME", sandbox->name);
    /* Names are unique only for one owner, and ids everywhere. */
    offer(&to, "CROFT_SUBDOMAIN", sandbox->id);
    if (!offer_pairs(&to, sandbox, CROFT_VARIABLES, error) ||
        !offer_pairs(&to, sandbox, CROFT_OWNER_VARIABLES, error) ||
        !offer_services(&to, sandbox, error) || !offer_e2b(&to, sandbox, error))
        return FALSE;
    if (croft_variables_have_proxy(sandbox)) {
        offer_in_both_cases(&to, "http_proxy", sandbox->host->settings.guest_proxy);
        offer_in_both_cases(&to, "https_proxy", sandbox->host->settings.guest_proxy);
        offer_in_both_cases(&to, "no_proxy", NOT_PROXIED);
    }
    return TRUE;
}

gboolean croft_variables_send(const CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    g_atomic_int_set(&machine->has_old_variables, TRUE);
    /* Requests to a halted guest would only pile up. */
    if (sandbox->state == CROFT_SUSPENDED)
        return TRUE;
    /* A join may have changed it. */
    if (croft_cluster_is_member(sandbox->host))
        croft_nic_add_address(request, sandbox->host, sandbox->address_index);
    if (!croft_variables_add(request, sandbox, error) || !croft_guest_send(machine, request, error))
        return FALSE;
    g_atomic_int_set(&machine->has_old_variables, FALSE);
    return TRUE;
}

gboolean croft_variables_catch_up(const CroftSandbox *sandbox, CroftMachine *machine,
                                  GError **error)
{
    return !g_atomic_int_get(&machine->has_old_variables) ||
           croft_variables_send(sandbox, machine, error);
}
