/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static char **labels;

static const GOptionEntry flags[] = {
    {"label", 'l', 0, G_OPTION_ARG_FILENAME_ARRAY, &labels, N_("Only those with this label"),
     "K=V"},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},       {N_("ID"), "id"},           {N_("STATE"), "state"},
    {N_("SIZE"), "size"},       {N_("ADDRESS"), "address"}, {N_("LAST USED"), "lastActivityAt"},
    {N_("HOST"), "host", TRUE}, {N_("LABELS"), "labels"},   {NULL},
};

gboolean croft_verb_list(CroftCli *cli, GError **error)
{
    g_autoptr(GString) query = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 0, 0, error) ||
        (query = croft_flags_labels_query(labels, error)) == NULL)
        return FALSE;

    return croft_cli_list(cli, &(CroftTarget){"GET", "sandboxes", .query = query}, "sandboxes",
                          columns, error);
}
