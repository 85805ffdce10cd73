/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/verbs.h"

gboolean croft_verb_reboot(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error) &&
           croft_cli_change_sandbox(cli, _("Rebooting"), "reboot", NULL, error);
}
