/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/verbs.h"

static gboolean cold, no_wait;

static const GOptionEntry flags[] = {
    {"cold", 0, 0, G_OPTION_ARG_NONE, &cold, N_("Shut it down, and keep no memory")},
    {"no-wait", 0, 0, G_OPTION_ARG_NONE, &no_wait, N_("Return while it is still stopping")},
    {"wait", 0, G_OPTION_FLAG_REVERSE | G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &no_wait},
    {NULL},
};

gboolean croft_verb_stop(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(flags), 1, 1, error) &&
           croft_cli_change_sandbox(
               cli, _("Stopping"), "stop",
               g_variant_new_parsed("{'cold': %b, 'noWait': %b}", cold, no_wait), error);
}
