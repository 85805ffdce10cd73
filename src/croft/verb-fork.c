/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static char *count;
static gboolean disk_only, isolated, no_env;

static const GOptionEntry flags[] = {
    {"count", 0, 0, G_OPTION_ARG_FILENAME, &count, N_("Make this many, from one instant"), "N"},
    {"disk-only", 0, 0, G_OPTION_ARG_NONE, &disk_only, N_("Copy the disk, and boot it fresh")},
    {"isolated", 0, 0, G_OPTION_ARG_NONE, &isolated, N_("Isolate the copies; needs --disk-only")},
    {"no-env", 0, 0, G_OPTION_ARG_NONE, &no_env, N_("Leave out the variables; needs --disk-only")},
    {NULL},
};

gboolean croft_verb_fork(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GVariantIter) copies = NULL;
    GVariant *copy;

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, 2, error) ||
        !croft_flags_add_text(&body, "name", croft_cli_operand(cli, 1), error) ||
        !croft_flags_add_count(&body, "count", count, error))
        return FALSE;
    croft_flags_add_switch(&body, "diskOnly", disk_only);
    croft_flags_add_switch(&body, "isolated", isolated);
    croft_flags_add_switch(&body, "noEnv", no_env);

    CroftTarget target = {"POST", "sandboxes", croft_cli_operand(cli, 0), "fork"};
    g_autoptr(GVariant) answer =
        croft_cli_call(cli, _("Forking"), &target, g_variant_dict_end(&body), error);
    if (answer != NULL && g_variant_lookup(answer, "sandboxes", "av", &copies)) {
        while (g_variant_iter_loop(copies, "v", &copy))
            croft_output_sandbox(cli, "ready", copy);
    }
    return answer != NULL;
}
