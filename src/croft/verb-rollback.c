/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/flags.h"
#include "croft/verbs.h"

gboolean croft_verb_rollback(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) &&
           croft_flags_add_text(&body, "snapshot", croft_cli_operand(cli, 1), error) &&
           croft_cli_change_sandbox(cli, _("Rolling back"), "rollback", g_variant_dict_end(&body),
                                    error);
}
