/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

gboolean croft_verb_idle(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) sandbox =
        croft_flags_set_duration(cli, "idleStopMinutes", G_TIME_SPAN_MINUTE, error);

    if (sandbox == NULL)
        return FALSE;

    const char *name = croft_output_text(sandbox, "name");
    gint64 minutes;

    if (cli->json)
        croft_output_json("sandbox", sandbox);
    else if (g_variant_lookup(sandbox, "idleStopMinutes", "x", &minutes) && minutes == 0)
        croft_output_line(_("%s does not stop when it is idle"), name);
    else
        croft_output_line(_("%s stops after %s without use"), name, croft_cli_operand(cli, 1));
    return TRUE;
}
