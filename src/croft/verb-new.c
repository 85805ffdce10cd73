/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/create.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

gboolean croft_verb_new(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(croft_flags_size, croft_flags_create, croft_flags_env), 0,
                         1, error) ||
        !croft_flags_add_text(&body, "name", croft_cli_operand(cli, 0), error) ||
        !croft_flags_add_create(cli, &body, error))
        return FALSE;

    g_autoptr(GVariant) sandbox = croft_create_sandbox(cli, &body, error);
    if (sandbox != NULL)
        croft_output_sandbox(cli, "ready", sandbox);
    return sandbox != NULL;
}
