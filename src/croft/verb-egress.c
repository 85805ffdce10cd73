/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static char **allowed;

static const GOptionEntry flags[] = {
    {"allow", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &allowed,
     N_("Only these domains, *.domains, addresses and ranges"), "DOMAIN|CIDR..."},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("REFUSED"), "target"},
    {N_("PORT"), "port"},
    {N_("KIND"), "kind"},
    {N_("COUNT"), "count"},
    {N_("TIME"), "time"},
    {N_("REASON"), "reason"},
    {NULL},
};

/* What follows the sandbox is the mode, then more entries if there is an --allow. */
static gboolean add_policy(const CroftCli *cli, GVariantDict *body, GError **error)
{
    const char *mode = croft_cli_operand(cli, 1);

    if (allowed == NULL && cli->operands->len > 2)
        return croft_cli_fail_usage(cli, error, _("Put --allow before a list of hosts"));
    if (allowed == NULL)
        return croft_flags_add_egress(cli, body, mode, NULL, error);
    if (g_strcmp0(mode, "open") != 0 && g_strcmp0(mode, "none") != 0)
        mode = NULL;

    g_auto(GStrv) more = croft_cli_operands_from(cli, mode != NULL ? 2 : 1);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)allowed);
    g_strv_builder_addv(builder, (const char **)more);

    g_auto(GStrv) entries = g_strv_builder_end(builder);
    return croft_flags_add_egress(cli, body, mode, entries, error);
}

static void print_policy(const CroftCli *cli, const char *sandbox, GVariant *answer)
{
    g_autoptr(GVariant) refused = g_variant_lookup_value(answer, "refused", G_VARIANT_TYPE("av"));
    g_autofree char *entries = croft_output_field(answer, "allow");

    if (g_str_equal(croft_output_text(answer, "egress"), "open"))
        croft_output_line(_("%s may reach the internet"), sandbox);
    else if (*entries != '\0')
        croft_output_line(_("Of the internet, %s may reach only: %s"), sandbox, entries);
    else
        croft_output_line(_("%s may not reach the internet"), sandbox);
    if (refused != NULL && g_variant_n_children(refused) > 0) {
        putchar('\n');
        croft_output_list(cli, "refused", answer, columns);
    }
}

gboolean croft_verb_egress(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, G_MAXUINT, error) ||
        !add_policy(cli, &body, error))
        return FALSE;

    gboolean changes = g_variant_dict_contains(&body, "egress");
    CroftTarget target = {changes ? "PUT" : "GET", "sandboxes", croft_cli_operand(cli, 0),
                          "egress"};
    g_autoptr(GVariant) answer =
        croft_http_call(&target, changes ? g_variant_dict_end(&body) : NULL, error);
    if (answer == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("egress", answer);
    else
        print_policy(cli, target.name, answer);
    return TRUE;
}
