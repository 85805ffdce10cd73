/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/output.h"
#include "croft/verbs.h"

static void print_console(GVariant *answer)
{
    g_autoptr(GVariant) logs = g_variant_lookup_value(answer, "logs", NULL);

    if (logs == NULL)
        return;

    /* Text that holds a NUL is parsed as bytes, which have no terminator. */
    gsize length = g_variant_get_size(logs) - g_variant_is_of_type(logs, G_VARIANT_TYPE_STRING);
    g_autofree char *text = croft_output_safe_console(g_variant_get_data(logs), length);
    printf("%s%s", text, *text == '\0' || g_str_has_suffix(text, "\n") ? "" : "\n");
}

gboolean croft_verb_logs(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error))
        return FALSE;

    CroftTarget target = {"GET", "sandboxes", croft_cli_operand(cli, 0), "logs"};
    g_autoptr(GVariant) answer = croft_http_call(&target, NULL, error);
    if (answer == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("logs", answer);
    else
        print_console(answer);
    return TRUE;
}
