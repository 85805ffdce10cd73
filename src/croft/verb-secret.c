/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/input.h"
#include "common/names.h"
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define VALUE_BYTES_MAX (16 * 1024)

static char *upstream, *header, *prefix;
static gboolean replace, yes;

static const GOptionEntry flags[] = {
    {"upstream", 0, 0, G_OPTION_ARG_FILENAME, &upstream, N_("The only place that it goes to"),
     "URL"},
    {"header", 0, 0, G_OPTION_ARG_FILENAME, &header, N_("The header that carries it"), "NAME"},
    {"prefix", 0, 0, G_OPTION_ARG_FILENAME, &prefix, N_("What comes before it, such as 'Bearer '"),
     "TEXT"},
    {"replace", 0, 0, G_OPTION_ARG_NONE, &replace, N_("Replace the one of that name; grants stay")},
    {NULL},
};

static const GOptionEntry rm_flags[] = {
    {"yes", 'y', 0, G_OPTION_ARG_NONE, &yes, N_("Ask no question")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},         {N_("UPSTREAM"), "upstream"},    {N_("HEADER"), "header"},
    {N_("VARIABLE"), "variable"}, {N_("GRANTED TO"), "sandboxes"}, {NULL},
};

gboolean croft_verb_secret_add(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, G_MAXUINT, error))
        return FALSE;
    if (cli->operands->len > 1)
        return croft_cli_fail_usage(
            cli, error, _("Give the value at the prompt or on stdin: others can see arguments"));
    if (upstream == NULL || header == NULL)
        return croft_cli_fail_usage(cli, error, _("Give --upstream and --header"));

    const char *name = croft_cli_operand(cli, 0);
    if (!croft_name_check(_("secret"), name, error) ||
        !croft_flags_add_text(&body, "name", name, error) ||
        !croft_flags_add_text(&body, "upstream", upstream, error) ||
        !croft_flags_add_text(&body, "header", header, error) ||
        !croft_flags_add_text(&body, "prefix", prefix, error))
        return FALSE;

    g_autofree char *prompt = g_strdup_printf(_("Value of %s: "), name);
    g_autofree char *value = croft_input_read_secret(prompt, VALUE_BYTES_MAX, error);
    if (value == NULL)
        return FALSE;
    if (*g_strstrip(value) == '\0')
        return croft_cli_fail_usage(cli, error, _("The value is empty: give it on stdin"));
    g_variant_dict_insert(&body, "value", "s", value);
    croft_flags_add_switch(&body, "replace", replace);

    g_autoptr(GVariant) secret =
        croft_http_call(&(CroftTarget){"POST", "secrets"}, g_variant_dict_end(&body), error);
    if (secret == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("secret", secret);
    else
        croft_output_line(_("Added. Let a sandbox use it with: croft secret grant %s SANDBOX"),
                          name);
    return TRUE;
}

gboolean croft_verb_secret_list(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) &&
           croft_cli_list(cli, &(CroftTarget){"GET", "secrets"}, "secrets", columns, error);
}

gboolean croft_verb_secret_rm(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(rm_flags), 1, 1, error) ||
        (!yes && !croft_output_confirm_deletion(cli, croft_cli_operand(cli, 0), error)))
        return FALSE;

    const char *name = croft_cli_operand(cli, 0);
    g_autoptr(GVariant) answer =
        croft_http_call(&(CroftTarget){"DELETE", "secrets", name}, NULL, error);
    if (answer != NULL)
        croft_output_done(cli, "deleted", "secret", name, _("Deleted"));
    return answer != NULL;
}

static GVariant *change_grant(CroftCli *cli, const char *method, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 2, 2, error) ||
        !croft_name_check(_("secret"), croft_cli_operand(cli, 0), error))
        return NULL;

    g_autofree char *rest = g_strconcat("secrets/", croft_cli_operand(cli, 0), NULL);
    return croft_http_call(&(CroftTarget){method, "sandboxes", croft_cli_operand(cli, 1), rest},
                           NULL, error);
}

gboolean croft_verb_secret_grant(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) secret = change_grant(cli, "PUT", error);

    if (secret == NULL)
        return FALSE;
    if (cli->json)
        croft_output_json("secret", secret);
    else
        croft_output_line(_("In %s, use the base URL %s, which is also in $%s"),
                          croft_cli_operand(cli, 1), croft_output_text(secret, "url"),
                          croft_output_text(secret, "variable"));
    return TRUE;
}

gboolean croft_verb_secret_revoke(CroftCli *cli, GError **error)
{
    g_autoptr(GVariant) answer = change_grant(cli, "DELETE", error);

    if (answer != NULL)
        croft_output_done(cli, "revoked", "secret", croft_cli_operand(cli, 0), _("Withdrew"));
    return answer != NULL;
}
