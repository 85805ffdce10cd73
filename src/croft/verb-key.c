/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/input.h"
#include "common/key.h"
#include "common/quantity.h"
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define PUBLIC_KEY_BYTES_MAX (16 * 1024)

static char *name, **scopes, *sandbox, *expires, *ssh_key;
static gboolean isolated, for_mcp, all_sandboxes;

static const GOptionEntry flags[] = {
    {"name", 0, 0, G_OPTION_ARG_FILENAME, &name, N_("A note of what it is for"), "TEXT"},
    {"scope", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &scopes,
     N_("read, exec, ssh, manage, ports, env or keys; all unless given"), "SCOPE"},
    {"sandbox", 0, 0, G_OPTION_ARG_FILENAME, &sandbox, N_("Let it reach only this sandbox"),
     "SANDBOX"},
    {"expires", 0, 0, G_OPTION_ARG_FILENAME, &expires, N_("End it after this long"), "TIME"},
    {"isolated", 0, 0, G_OPTION_ARG_NONE, &isolated, N_("Isolate the sandboxes that it makes")},
    {"mcp", 0, 0, G_OPTION_ARG_NONE, &for_mcp, N_("Make it good only at /mcp")},
    {"all-sandboxes", 0, 0, G_OPTION_ARG_NONE, &all_sandboxes,
     N_("At /mcp, let it reach more than it made")},
    {"ssh-key", 0, 0, G_OPTION_ARG_FILENAME, &ssh_key,
     N_("Let it only open ssh to --sandbox, for this public key"), "FILE"},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("ID"), "id"},
    {N_("NAME"), "name"},
    {N_("SCOPES"), "scopes"},
    {N_("SANDBOX"), "sandbox"},
    {N_("ISOLATED"), "isolated"},
    {N_("EXPIRES"), "expiresAt"},
    {N_("LAST USED"), "lastUsedAt"},
    {NULL},
};

static gboolean add_ssh_key(const CroftCli *cli, GVariantDict *body, GError **error)
{
    if (ssh_key == NULL)
        return TRUE;
    if (sandbox == NULL)
        return croft_cli_fail_usage(cli, error, _("--ssh-key goes with --sandbox"));

    g_autofree char *text = croft_input_read_file(ssh_key, PUBLIC_KEY_BYTES_MAX, error);
    if (text == NULL)
        return FALSE;
    /* Checked here, so that a private key never leaves this machine. */
    if (*g_strstrip(text) == '\0' || strstr(text, "PRIVATE KEY") != NULL ||
        strpbrk(text, "\r\n") != NULL)
        return croft_cli_fail_usage(cli, error,
                                    _("--ssh-key takes one public key, such as id_ed25519.pub"));
    return croft_flags_add_text(body, "sshKey", text, error);
}

gboolean croft_verb_key_create(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    GTimeSpan lifetime;

    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 0, 0, error) ||
        !croft_flags_add_text(&body, "name", name, error) ||
        !croft_flags_add_list(&body, "scopes", scopes, error) ||
        !croft_flags_add_text(&body, "sandbox", sandbox, error) ||
        !croft_flags_add_duration(&body, "expiresInSeconds", expires, G_TIME_SPAN_SECOND, error) ||
        !add_ssh_key(cli, &body, error))
        return FALSE;
    /* To the API, 0 is never. */
    if (expires != NULL && croft_duration_parse(expires, &lifetime, NULL) && lifetime == 0)
        return croft_cli_fail_usage(cli, error, _("--expires takes a time longer than 0"));
    croft_flags_add_switch(&body, "isolated", isolated || (for_mcp && !all_sandboxes));
    croft_flags_add_switch(&body, "allSandboxes", all_sandboxes);
    if (for_mcp)
        g_variant_dict_insert(&body, "audience", "s", "mcp");

    g_autoptr(GVariant) key =
        croft_http_call(&(CroftTarget){"POST", "keys"}, g_variant_dict_end(&body), error);
    if (key == NULL)
        return FALSE;
    if (cli->json) {
        croft_output_json("key", key);
    } else {
        croft_output_line(_("The key %s is shown only this once:"), croft_output_text(key, "id"));
        croft_output_line("%s", croft_output_text(key, "key"));
    }
    return TRUE;
}

gboolean croft_verb_key_list(CroftCli *cli, GError **error)
{
    return croft_cli_parse(cli, CROFT_FLAGS(NULL), 0, 0, error) &&
           croft_cli_list(cli, &(CroftTarget){"GET", "keys"}, "keys", columns, error);
}

gboolean croft_verb_key_revoke(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(NULL), 1, 1, error))
        return FALSE;

    /* A whole key, as found in a leak, starts with its id. The rest stays out of the URL. */
    g_autofree char *given = croft_key_normalize(croft_cli_operand(cli, 0));
    g_auto(GStrv) parts = g_strsplit(given, "_", 3);
    const char *id = g_strv_length(parts) == 3 && g_str_equal(parts[0], "croft") ? parts[1] : given;
    g_autoptr(GVariant) answer = croft_http_call(&(CroftTarget){"DELETE", "keys", id}, NULL, error);
    if (answer != NULL)
        croft_output_done(cli, "revoked", "id", id, _("Revoked"));
    return answer != NULL;
}
