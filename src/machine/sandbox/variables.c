/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/variables.h"

#include "machine/network/egress.h"
#include "machine/owner/pairs.h"
#include "machine/vm/guest.h"

#define NOT_PROXIED "localhost,127.0.0.1,::1,.croft"

static void add(GByteArray *request, const char *name, const char *value)
{
    g_autofree char *assignment = g_strconcat(name, "=", value, NULL);

    croft_fields_add(request, "env", assignment);
}

/* Programs disagree on the case. An owner's own value, in either, stands alone. */
static void add_in_both_cases(GByteArray *request, GVariant *own, const char *lower,
                              const char *value)
{
    g_autofree char *upper = g_ascii_strup(lower, -1);

    if (g_variant_lookup(own, lower, "&s", NULL) || g_variant_lookup(own, upper, "&s", NULL))
        return;
    add(request, lower, value);
    add(request, upper, value);
}

gboolean croft_variables_have_proxy(const CroftSandbox *sandbox)
{
    return sandbox->host->settings.guest_proxy[0] != '\0' &&
           g_str_equal(sandbox->egress, CROFT_EGRESS_OPEN);
}

gboolean croft_variables_add(GByteArray *request, const CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GVariant) own = croft_pairs_get(sandbox->host, sandbox->id, CROFT_VARIABLES, error);
    const char *name, *value;
    GVariantIter iter;

    if (own == NULL)
        return FALSE;
    croft_fields_add_flag(request, "setEnv", TRUE);
    for (g_variant_iter_init(&iter, own); g_variant_iter_next(&iter, "{&s&s}", &name, &value);)
        add(request, name, value);
    if (croft_variables_have_proxy(sandbox)) {
        add_in_both_cases(request, own, "http_proxy", sandbox->host->settings.guest_proxy);
        add_in_both_cases(request, own, "https_proxy", sandbox->host->settings.guest_proxy);
        add_in_both_cases(request, own, "no_proxy", NOT_PROXIED);
    }
    add(request, "CROFT_ID", sandbox->id);
    add(request, "CROFT_NAME", sandbox->name);
    /* Names are unique only for one owner, and ids everywhere. */
    add(request, "CROFT_SUBDOMAIN", sandbox->id);
    return TRUE;
}

gboolean croft_variables_send(const CroftSandbox *sandbox, CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    return croft_variables_add(request, sandbox, error) &&
           croft_guest_tell(machine, request, error);
}
