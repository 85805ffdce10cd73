/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/output.h"
#include "croft/verbs.h"

gboolean croft_verb_show(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error))
        return FALSE;

    CroftTarget target = {"GET", "sandboxes", croft_cli_operand(cli, 0)};
    g_autoptr(GVariant) sandbox = croft_http_call(&target, NULL, error);
    if (sandbox != NULL)
        croft_output_object(cli, "sandbox", sandbox);
    return sandbox != NULL;
}
