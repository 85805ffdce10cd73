/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "api/limits.h"
#include "client/input.h"
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/verbs.h"

#define INPUT_BYTES_MAX (CROFT_REGISTRY_SECRET_BYTES_MAX + strlen("\r\n"))

static char *username;
static gboolean password_stdin;

static const GOptionEntry flags[] = {
    {"username", 'u', 0, G_OPTION_ARG_FILENAME, &username, N_("Your user name there"), "USER"},
    {"password-stdin", 0, 0, G_OPTION_ARG_NONE, &password_stdin,
     N_("Read the password from stdin, as without a terminal")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},
    {N_("USER"), "username"},
    {N_("CREATED"), "createdAt"},
    {NULL},
};

static char *read_username(const CroftCli *cli, GError **error)
{
    if (username != NULL)
        return g_strdup(username);
    if (isatty(STDIN_FILENO) && !password_stdin)
        return croft_input_read_line(_("User name: "), INPUT_BYTES_MAX, error);
    croft_cli_fail_usage(cli, error, _("Give the user name with -u"));
    return NULL;
}

gboolean croft_verb_registry_login(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, G_MAXUINT, error))
        return FALSE;
    if (cli->operands->len > 1)
        return croft_cli_fail_usage(
            cli, error, _("Give the password at the prompt or on stdin: others can see arguments"));

    g_autofree char *user = read_username(cli, error);
    if (user == NULL || !croft_flags_add_text(&body, "username", user, error))
        return FALSE;

    g_autofree char *password = croft_input_read_secret(_("Password: "), INPUT_BYTES_MAX, error);
    if (password == NULL)
        return FALSE;
    if (*password == '\0')
        return croft_cli_fail_usage(cli, error, _("The password is empty: give it on stdin"));
    g_variant_dict_insert(&body, "password", "s", password);

    CroftTarget target = {"PUT", "registries", croft_cli_operand(cli, 0)};
    g_autoptr(GVariant) registry = croft_http_call(&target, g_variant_dict_end(&body), error);
    if (registry != NULL && cli->json)
        croft_output_json("registry", registry);
    else if (registry != NULL)
        croft_output_line(_("Saved the login for %s. Your next pull from there will try it."),
                          croft_output_text(registry, "name"));
    return registry != NULL;
}

gboolean croft_verb_registry_logout(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error))
        return FALSE;

    const char *host = croft_cli_operand(cli, 0);
    g_autoptr(GVariant) answer =
        croft_http_call(&(CroftTarget){"DELETE", "registries", host}, NULL, error);
    if (answer != NULL)
        croft_output_done(cli, "logout", "registry", host, _("Forgot the login for"));
    return answer != NULL;
}

gboolean croft_verb_registry_list(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) &&
           croft_cli_list(cli, &(CroftTarget){"GET", "registries"}, "registries", columns, error);
}
