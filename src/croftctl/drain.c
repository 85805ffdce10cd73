/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <glib/gi18n.h>
#include <stdlib.h>

#include "common/quantity.h"
#include "common/vardict.h"
#include "croftctl/call.h"
#include "croftctl/output.h"
#include "croftctl/verbs.h"

static char *grace;
static gboolean undo, move;

const GOptionEntry croftctl_drain_flags[] = {
    {"grace", 0, 0, G_OPTION_ARG_STRING, &grace, N_("First let running sandboxes go on this long"),
     "TIME"},
    {"move", 0, 0, G_OPTION_ARG_NONE, &move, N_("Move the sandboxes to other hosts")},
    {"undo", 0, 0, G_OPTION_ARG_NONE, &undo, N_("Open the host, and resume what was stopped")},
    {NULL},
};

static GVariant *select_outcomes(GVariant *outcomes, gboolean of_volumes)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (gsize i = 0; i < g_variant_n_children(outcomes); i++) {
        g_autoptr(GVariant) outcome = g_variant_get_child_value(outcomes, i);

        if ((g_strcmp0(croft_vardict_text(outcome, "kind"), "volume") == 0) == of_volumes)
            g_variant_builder_add_value(&list, outcome);
    }
    return g_variant_ref_sink(g_variant_builder_end(&list));
}

static void print_outcomes(GVariant *outcomes, const char *heading)
{
    const CroftctlColumn columns[] = {
        {N_("OWNER"), "owner"},
        {heading, "name"},
        {N_("MOVED TO"), "host"},
        {N_("STAYS BECAUSE"), "error"},
        {NULL},
    };

    croftctl_print_table(columns, outcomes);
}

static int evacuate(GVariant *options, GError **error)
{
    g_autoptr(GVariant) outcomes =
        croftctl_call_machined_with("Manager", "Evacuate", options, "aa{sv}", error);
    gboolean have_all_moved = TRUE;

    if (outcomes == NULL)
        return EXIT_FAILURE;
    for (gsize i = 0; i < g_variant_n_children(outcomes); i++) {
        g_autoptr(GVariant) outcome = g_variant_get_child_value(outcomes, i);

        have_all_moved &= croft_vardict_text(outcome, "error") == NULL;
    }

    g_autoptr(GVariant) sandboxes = select_outcomes(outcomes, FALSE);
    g_autoptr(GVariant) volumes = select_outcomes(outcomes, TRUE);
    g_autoptr(GVariant) result = g_variant_ref_sink(g_variant_new_parsed(
        "{'drained': <true>, 'sandboxes': %v, 'volumes': %v}", sandboxes, volumes));
    if (croftctl_prints_json()) {
        croftctl_print_object("drain", result);
    } else {
        print_outcomes(sandboxes, N_("SANDBOX"));
        if (g_variant_n_children(volumes) > 0)
            print_outcomes(volumes, N_("VOLUME"));
        g_print(_("No sandbox starts here until \"croftctl drain --undo\".\n"));
    }
    return have_all_moved ? EXIT_SUCCESS : EXIT_FAILURE;
}

int croftctl_drain(char **operands, GError **error)
{
    GTimeSpan span = 0;

    if (undo && grace != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("--undo takes no --grace"));
    if (undo && move)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("--undo takes no --move"));
    if (grace != NULL && !croft_duration_parse(grace, &span, error))
        return EXIT_FAILURE;

    g_autoptr(GVariant) options = g_variant_ref_sink(
        g_variant_new_parsed("({'graceSeconds': <%x>},)", span / G_TIME_SPAN_SECOND));
    if (move)
        return evacuate(options, error);

    g_autoptr(GVariant) done =
        undo ? croftctl_call_machined("Undrain", "", error)
             : croftctl_call_machined_with("Manager", "Drain", options, "", error);
    if (done == NULL)
        return EXIT_FAILURE;

    g_autoptr(GVariant) result =
        g_variant_ref_sink(g_variant_new_parsed("{'drained': <%b>}", !undo));
    if (croftctl_prints_json())
        croftctl_print_object("drain", result);
    else if (undo)
        g_print(_("The host is open.\n"));
    else
        g_print(_("Every sandbox is saved. None starts until \"croftctl drain --undo\".\n"));
    return EXIT_SUCCESS;
}
