/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static gboolean clear;

static const GOptionEntry flags[] = {
    {"clear", 0, 0, G_OPTION_ARG_NONE, &clear, N_("Leave all the named networks")},
    {NULL},
};

static void print_networks(const char *sandbox, GVariant *answer)
{
    g_autofree char *named = croft_output_field(answer, "networks");

    if (croft_output_flag(answer, "default"))
        croft_output_line(_("%s is on: default%s%s"), sandbox, *named != '\0' ? ", " : "", named);
    else if (*named != '\0')
        croft_output_line(_("%s is on: %s"), sandbox, named);
    else
        croft_output_line(_("%s shares no network with other sandboxes"), sandbox);
}

gboolean croft_verb_networks(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, G_MAXUINT, error))
        return FALSE;

    g_auto(GStrv) names = croft_cli_operands_from(cli, 1);
    if (clear && names[0] != NULL)
        return croft_cli_fail_usage(cli, error, _("Give networks or --clear, not both"));
    if (!croft_flags_add_list(&body, "networks", names, error))
        return FALSE;

    gboolean changes = clear || names[0] != NULL;
    CroftTarget target = {changes ? "PUT" : "GET", "sandboxes", croft_cli_operand(cli, 0),
                          "networks"};
    g_autoptr(GVariant) answer =
        croft_http_call(&target, changes ? g_variant_dict_end(&body) : NULL, error);
    if (answer == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("networks", answer);
    else
        print_networks(target.name, answer);
    return TRUE;
}
