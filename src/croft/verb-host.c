/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

static gboolean is_public, is_private, localhost, no_localhost, rotate;

static const GOptionEntry flags[] = {
    {"public", 0, 0, G_OPTION_ARG_NONE, &is_public, N_("Let anyone in, without a token")},
    {"private", 0, 0, G_OPTION_ARG_NONE, &is_private, N_("Ask for the token again")},
    {"localhost", 0, 0, G_OPTION_ARG_NONE, &localhost,
     N_("Also reach a server bound to 127.0.0.1 or ::1")},
    {"no-localhost", 0, 0, G_OPTION_ARG_NONE, &no_localhost, N_("Undo that")},
    {"rotate", 0, 0, G_OPTION_ARG_NONE, &rotate, N_("Make a new token, and end the old one")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("PORT"), "port"},
    {N_("PUBLIC"), "public"},
    {N_("LOCALHOST"), "localhost"},
    {N_("URL"), "url"},
    {NULL},
};

gboolean croft_verb_host(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    guint16 number;

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, 2, error))
        return FALSE;

    CroftTarget target = {"GET", "sandboxes", croft_cli_operand(cli, 0), "ports"};
    if (cli->operands->len == 1)
        return is_public || is_private || localhost || no_localhost || rotate
                   ? croft_cli_fail_usage(cli, error, _("The port is missing"))
                   : croft_cli_list(cli, &target, "ports", columns, error);
    if ((is_public && is_private) || (localhost && no_localhost))
        return croft_cli_fail_usage(cli, error, _("Give a flag or its opposite, not both"));
    if (!croft_flags_parse_port(cli, croft_cli_operand(cli, 1), FALSE, &number, error))
        return FALSE;

    g_variant_dict_insert(&body, "port", "q", number);
    if (is_public || is_private)
        g_variant_dict_insert(&body, "public", "b", is_public);
    if (localhost || no_localhost)
        g_variant_dict_insert(&body, "localhost", "b", localhost);
    croft_flags_add_switch(&body, "rotate", rotate);
    target.method = "POST";

    g_autoptr(GVariant) port = croft_http_call(&target, g_variant_dict_end(&body), error);
    if (port == NULL)
        return FALSE;
    if (cli->json) {
        croft_output_json("port", port);
    } else {
        croft_output_line("%s", croft_output_text(port, "url"));
        croft_output_line("%s", croft_output_flag(port, "public")
                                    ? _("It is public: anyone can open it.")
                                    : _("It is private: the token in the URL lets a visitor in."));
    }
    return TRUE;
}

gboolean croft_verb_unhost(CroftCli *cli, GError **error)
{
    guint16 number;

    /* 0 is what stands for every port that is not hosted by number. */
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) ||
        !croft_flags_parse_port(cli, croft_cli_operand(cli, 1), TRUE, &number, error))
        return FALSE;

    g_autofree char *rest = g_strdup_printf("ports/%u", number);
    g_autoptr(GVariant) answer = croft_http_call(
        &(CroftTarget){"DELETE", "sandboxes", croft_cli_operand(cli, 0), rest}, NULL, error);
    if (answer == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("unhosted", g_variant_new_parsed("{'port': <%q>}", number));
    else
        croft_output_line(_("Port %u is no longer hosted"), number);
    return TRUE;
}
