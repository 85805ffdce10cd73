/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/output.h"
#include "croft/verbs.h"

static char *limit, *before;

static const GOptionEntry flags[] = {
    {"limit", 0, 0, G_OPTION_ARG_FILENAME, &limit, N_("Only the newest N entries"), "N"},
    {"before", 0, 0, G_OPTION_ARG_FILENAME, &before, N_("Only those before this entry"), "ID"},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("ID"), "id"},   {N_("TIME"), "time"},     {N_("ACTION"), "action"},   {N_("USER"), "user"},
    {N_("KEY"), "key"}, {N_("DETAIL"), "detail"}, {N_("COMMAND"), "command"}, {NULL},
};

gboolean croft_verb_history(CroftCli *cli, GError **error)
{
    g_autoptr(GString) query = g_string_new(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, 1, error))
        return FALSE;
    croft_query_add(query, "limit", limit);
    croft_query_add(query, "before", before);

    CroftTarget target = {"GET", "sandboxes", croft_cli_operand(cli, 0), "history", query};
    g_autoptr(GVariant) answer = croft_http_call(&target, NULL, error);
    if (answer != NULL)
        croft_output_list(cli, "history", answer, columns);
    return answer != NULL;
}
