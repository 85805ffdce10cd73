/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <stdlib.h>

#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

void croftctl_pools_print(GVariant *pools)
{
    static const CroftctlColumn columns[] = {
        {N_("IMAGE"), "image"},
        {N_("SIZE"), "size"},
        {N_("STATE"), "state"},
        {N_("READY"), "ready", CROFTCTL_NUMBER},
        {N_("BLANK"), "blank", CROFTCTL_NUMBER},
        {N_("TARGET"), "target", CROFTCTL_NUMBER},
        {NULL},
    };

    if (g_variant_n_children(pools) == 0) {
        g_print(_("No machines are kept ready.\n"));
        return;
    }
    croftctl_print_table(columns, pools);
    for (gsize i = 0; i < g_variant_n_children(pools); i++) {
        g_autoptr(GVariant) pool = g_variant_get_child_value(pools, i);
        g_autofree char *image = croftctl_format_field(pool, "image", CROFTCTL_TEXT);
        g_autofree char *size = croftctl_format_field(pool, "size", CROFTCTL_TEXT);
        const char *reason;

        if (g_variant_lookup(pool, "reason", "&s", &reason))
            g_print("%s, %s: %s\n", image, size, reason);
    }
}

int croftctl_pool(char **operands, GError **error)
{
    g_autoptr(GVariant) status = croftctl_call_machined("Status", "a{sv}", error);

    if (status == NULL)
        return EXIT_FAILURE;

    g_autoptr(GVariant) pools = g_variant_lookup_value(status, "pools", G_VARIANT_TYPE("aa{sv}"));
    if (pools == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, "croft-machined did not list its pools");
    if (croftctl_prints_json())
        croftctl_print_list("pools", pools);
    else
        croftctl_pools_print(pools);
    return EXIT_SUCCESS;
}
