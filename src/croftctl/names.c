/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croftctl/names.h"

#include "croftctl/call.h"

#define RECIPE_SUFFIX ".recipe"

/* Images come from croft-machined, since a shell completes "sudo croftctl" without being root. */
static const struct {
    const char *placeholder, *interface_suffix, *method;
} lists[] = {
    {"HOST", "Manager", "ListMembers"},
    {"IMAGE", "Manager", "ListImages"},
    {"OWNER", "Fleet", "ListOwners"},
};

static void offer_recipes(const CroftCompletion *completion)
{
    g_autoptr(GDir) folder = g_dir_open(PKGDATADIR "/images", 0, NULL);

    for (const char *file; folder != NULL && (file = g_dir_read_name(folder)) != NULL;) {
        if (!g_str_has_suffix(file, RECIPE_SUFFIX))
            continue;

        g_autofree char *name = g_strndup(file, strlen(file) - strlen(RECIPE_SUFFIX));
        croft_completion_offer(completion, name, NULL);
    }
    croft_completion_offer_files();
}

void croftctl_names_offer(CroftCompletion *completion, const char *placeholder)
{
    if (g_str_equal(placeholder, "RECIPE"))
        offer_recipes(completion);
    for (gsize i = 0; i < G_N_ELEMENTS(lists); i++) {
        if (!g_str_equal(lists[i].placeholder, placeholder))
            continue;

        g_autoptr(GVariant) rows =
            croftctl_call_machined_with(lists[i].interface_suffix, lists[i].method,
                                        g_variant_new("(a{sv})", NULL), "aa{sv}", NULL);
        croft_completion_offer_rows(completion, rows, "name", NULL);
    }
}
