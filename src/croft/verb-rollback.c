/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static gboolean yes;

static const GOptionEntry flags[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {NULL},
};

gboolean croft_verb_rollback(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 2, 2, error) ||
        !croft_flags_add_text(&body, "snapshot", croft_cli_operand(cli, 1), error))
        return FALSE;

    g_autofree char *question = g_strdup_printf(
        _("Delete all that %s has now for good, and put the snapshot %s in its place?"),
        croft_cli_operand(cli, 0), croft_cli_operand(cli, 1));
    return (yes || croft_output_confirm(cli, question, error)) &&
           croft_cli_change_sandbox(cli, _("Rolling back"), "rollback", g_variant_dict_end(&body),
                                    error);
}
