/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

gboolean croft_verb_ttl(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) sandbox =
        croft_flags_set_duration(cli, "ttlSeconds", G_TIME_SPAN_SECOND, error);

    if (sandbox == NULL)
        return FALSE;

    const char *name = croft_output_text(sandbox, "name");
    g_autofree char *deadline = croft_output_field(sandbox, "expiresAt");

    if (cli->json)
        croft_output_json("sandbox", sandbox);
    else if (*deadline == '\0')
        croft_output_line(_("%s has no deadline"), name);
    else
        croft_output_line(_("%s stops at %s"), name, deadline);
    return TRUE;
}
