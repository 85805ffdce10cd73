/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static gboolean shows_values, yes;

static const GOptionEntry rm_flags[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {NULL},
};

static const GOptionEntry list_flags[] = {
    {"values", 0, 0, G_OPTION_ARG_NONE, &shows_values, N_("Show the values on a terminal too")},
    {NULL},
};

gboolean croft_verb_env_set(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    g_auto(GVariantBuilder) names = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    if (!croft_cli_parse(cli, CROFT_FLAGS(croft_flags_env), 0, G_MAXUINT, error))
        return FALSE;

    g_auto(GStrv) assignments = croft_cli_operands_from(cli, 0);
    if (!croft_flags_add_env_with(&body, assignments, error))
        return FALSE;

    g_autoptr(GVariant) variables = g_variant_dict_lookup_value(&body, "env", NULL);
    if (variables == NULL)
        return croft_cli_fail_usage(cli, error, _("Give at least one variable"));

    g_autoptr(GVariant) answer =
        croft_http_call(&(CroftTarget){"PATCH", "env"}, g_variant_dict_end(&body), error);
    if (answer == NULL)
        return FALSE;
    for (gsize i = 0; i < g_variant_n_children(variables); i++) {
        const char *name;

        g_variant_get_child(variables, i, "{&s&s}", &name, NULL);
        g_variant_builder_add(&names, "s", name);
        if (!cli->json)
            croft_output_line(_("Set %s for new sandboxes"), name);
    }
    if (cli->json)
        croft_output_json("set",
                          g_variant_new_parsed("{'variables': %v}", g_variant_builder_end(&names)));
    return TRUE;
}

gboolean croft_verb_env_list(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) answer = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(list_flags), 0, 0, error) ||
        (answer = croft_http_call(&(CroftTarget){"GET", "env"}, NULL, error)) == NULL)
        return FALSE;
    if (cli->json) {
        croft_output_json("env", answer);
        return TRUE;
    }

    g_autoptr(GVariant) variables = g_variant_lookup_value(answer, "env", G_VARIANT_TYPE_VARDICT);
    gsize count = variables != NULL ? g_variant_n_children(variables) : 0;
    if (count == 0)
        croft_output_line(_("Nothing to list."));
    for (gsize i = 0; i < count; i++) {
        const char *name;

        g_variant_get_child(variables, i, "{&sv}", &name, NULL);
        croft_output_line("%s=%s", name, shows_values ? croft_output_text(variables, name) : "***");
    }
    return TRUE;
}

gboolean croft_verb_env_rm(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(rm_flags), 1, G_MAXUINT, error))
        return FALSE;

    g_auto(GStrv) names = croft_cli_operands_from(cli, 0);
    g_autofree char *listed = g_strjoinv(", ", names);
    if (!yes && !croft_output_confirm_deletion(cli, listed, error))
        return FALSE;
    for (char **name = names; *name != NULL; name++) {
        g_autoptr(GVariant) answer =
            croft_http_call(&(CroftTarget){"DELETE", "env", *name}, NULL, error);

        if (answer == NULL)
            return FALSE;
        if (!cli->json)
            croft_output_line(_("Deleted %s"), *name);
    }
    if (cli->json)
        croft_output_json("deleted", g_variant_new_parsed("{'variables': <%^as>}", names));
    return TRUE;
}
