/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <stdlib.h>

#include "api/names.h"
#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

static const CroftctlColumn columns[] = {
    {N_("NAME"), "name"},
    {N_("SANDBOXES"), "sandboxes", CROFTCTL_NUMBER},
    {N_("RUNNING"), "running"},
    {N_("STARTS A MINUTE"), "startsPerMinute"},
    {N_("MEMORY"), "memory"},
    {N_("STORAGE"), "storage"},
    {N_("SNAPSHOTS"), "snapshots"},
    {N_("BUDGET"), "budget"},
    {NULL},
};

static const char *const quotas[] = {CROFT_QUOTA_NAMES};
static char *given[G_N_ELEMENTS(quotas)];

const GOptionEntry croftctl_quota_flags[] = {
    {"running", 0, 0, G_OPTION_ARG_STRING, &given[CROFT_QUOTA_RUNNING],
     N_("Sandboxes running at once"), "N"},
    {"starts-per-minute", 0, 0, G_OPTION_ARG_STRING, &given[CROFT_QUOTA_STARTS_PER_MINUTE],
     N_("Starts a minute"), "N"},
    {"memory", 0, 0, G_OPTION_ARG_STRING, &given[CROFT_QUOTA_MEMORY], N_("Their memory together"),
     "BYTES"},
    {"storage", 0, 0, G_OPTION_ARG_STRING, &given[CROFT_QUOTA_STORAGE],
     N_("Disks and snapshots together"), "BYTES"},
    {"snapshots", 0, 0, G_OPTION_ARG_STRING, &given[CROFT_QUOTA_SNAPSHOTS], N_("Snapshots kept"),
     "N"},
    {"budget", 0, 0, G_OPTION_ARG_STRING, &given[CROFT_QUOTA_BUDGET], N_("Cost a month"), "AMOUNT"},
    {NULL},
};

static char *format_amount(const char *quota, GVariant *limit, const char *field)
{
    gboolean counts_bytes = g_str_equal(quota, "memory") || g_str_equal(quota, "storage");
    double money;

    if (g_variant_lookup(limit, field, "d", &money))
        return g_strdup_printf("%.2f", money);
    return croftctl_format_field(limit, field, counts_bytes ? CROFTCTL_BYTES : CROFTCTL_NUMBER);
}

/* With "USED / LIMIT" for each quota. */
static GVariant *flatten(GVariant *owner)
{
    g_autoptr(GVariant) limits = g_variant_lookup_value(owner, "limits", G_VARIANT_TYPE_VARDICT);
    g_auto(GVariantDict) row = G_VARIANT_DICT_INIT(owner);

    for (gsize i = 0; limits != NULL && i < G_N_ELEMENTS(quotas); i++) {
        g_autoptr(GVariant) one = g_variant_lookup_value(limits, quotas[i], G_VARIANT_TYPE_VARDICT);

        if (one == NULL)
            continue;

        g_autofree char *used = format_amount(quotas[i], one, "used");
        g_autofree char *most = format_amount(quotas[i], one, "limit");
        g_variant_dict_insert_value(
            &row, quotas[i], g_variant_new_printf("%s / %s", used, *most != '\0' ? most : "-"));
    }
    return g_variant_dict_end(&row);
}

static void print_table(GVariant *owners)
{
    g_auto(GVariantBuilder) builder = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (gsize i = 0; i < g_variant_n_children(owners); i++) {
        g_autoptr(GVariant) owner = g_variant_get_child_value(owners, i);
        g_variant_builder_add_value(&builder, flatten(owner));
    }

    g_autoptr(GVariant) rows = g_variant_ref_sink(g_variant_builder_end(&builder));
    croftctl_print_table(columns, rows);
}

static int change(const char *method, const char *name, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);

    if (!g_utf8_validate(name, -1, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("An owner's name is UTF-8 text"));
    for (gsize i = 0; i < G_N_ELEMENTS(quotas); i++) {
        if (given[i] != NULL)
            g_variant_dict_insert(&options, quotas[i], "s", given[i]);
    }

    g_autoptr(GVariant) owner = croftctl_call_machined_with(
        "Fleet", method, g_variant_new("(s@a{sv})", name, g_variant_dict_end(&options)), "a{sv}",
        error);
    if (owner == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json()) {
        croftctl_print_object("owner", owner);
    } else {
        g_autoptr(GVariant) owners = g_variant_ref_sink(g_variant_new_array(NULL, &owner, 1));
        print_table(owners);
    }
    return EXIT_SUCCESS;
}

int croftctl_owner_add(char **operands, GError **error)
{
    return change("AddOwner", operands[0], error);
}

int croftctl_owner_quota(char **operands, GError **error)
{
    return change("SetQuota", operands[0], error);
}

int croftctl_owner_list(char **operands, GError **error)
{
    g_autoptr(GVariant) owners = croftctl_call_machined_with(
        "Fleet", "ListOwners", g_variant_new("(a{sv})", NULL), "aa{sv}", error);

    if (owners == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json())
        croftctl_print_list("owners", owners);
    else
        print_table(owners);
    return EXIT_SUCCESS;
}
