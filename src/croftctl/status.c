/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <stdlib.h>

#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

static void print_line(const char *title, const char *text)
{
    g_print("%12s: %s\n", title, text);
}

static void print_counts(GVariant *status)
{
    g_autoptr(GVariant) counts =
        g_variant_lookup_value(status, "sandboxes", G_VARIANT_TYPE_VARDICT);
    g_autoptr(GString) text = g_string_new(NULL);

    for (gsize i = 0; counts != NULL && i < g_variant_n_children(counts); i++) {
        const char *state;
        gint64 count = 0;

        g_variant_get_child(counts, i, "{&sv}", &state, NULL);
        if (g_variant_lookup(counts, state, "x", &count) && count > 0)
            g_string_append_printf(text, "%s%" G_GINT64_FORMAT " %s", text->len > 0 ? ", " : "",
                                   count, state);
    }
    print_line(_("Sandboxes"), text->len > 0 ? text->str : _("none"));
}

static void print_resource(GVariant *status, const char *field, const char *title)
{
    g_autoptr(GVariant) figures = g_variant_lookup_value(status, field, G_VARIANT_TYPE_VARDICT);

    if (figures == NULL)
        return;

    g_autofree char *available = croftctl_format_field(figures, "available", CROFTCTL_BYTES);
    g_autofree char *total = croftctl_format_field(figures, "total", CROFTCTL_BYTES);
    g_autofree char *committed = croftctl_format_field(figures, "committed", CROFTCTL_BYTES);
    g_autofree char *limit = croftctl_format_field(figures, "limit", CROFTCTL_BYTES);
    g_autofree char *text = g_strdup_printf(_("%s of %s free; %s promised, of at most %s"),
                                            available, total, committed, limit);
    print_line(title, text);
}

int croftctl_status(char **operands, GError **error)
{
    g_autoptr(GVariant) status = croftctl_call_machined("Status", "a{sv}", error);

    if (status == NULL)
        return EXIT_FAILURE;
    if (croftctl_prints_json()) {
        croftctl_print_object("status", status);
        return EXIT_SUCCESS;
    }

    g_autofree char *version = croftctl_format_field(status, "version", CROFTCTL_TEXT);
    g_autofree char *accelerator = croftctl_format_field(status, "accelerator", CROFTCTL_TEXT);
    g_autoptr(GVariant) pools = g_variant_lookup_value(status, "pools", G_VARIANT_TYPE("aa{sv}"));
    gboolean fast = FALSE, drained = FALSE;

    g_variant_lookup(status, "fastPath", "b", &fast);
    print_line(_("Version"), version);
    print_line(_("Accelerator"), accelerator);
    print_line(_("Fast path"), fast ? _("on") : _("off (\"croftctl doctor\" says why)"));
    if (g_variant_lookup(status, "drained", "b", &drained) && drained)
        print_line(_("Drained"), _("no sandbox starts until \"croftctl drain --undo\""));
    print_counts(status);
    print_resource(status, "memory", _("Memory"));
    print_resource(status, "disk", _("Disk"));
    if (pools != NULL) {
        g_print("\n");
        croftctl_pools_print(pools);
    }
    return EXIT_SUCCESS;
}
