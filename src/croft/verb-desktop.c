/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/agents/scripts.h"
#include "croft/call.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define CAUSE_CHARACTERS_MAX 300

static char *address;

static const GOptionEntry flags[] = {
    {"open", 0, 0, G_OPTION_ARG_FILENAME, &address, N_("Show this page in its Chromium"), "URL"},
    {NULL},
};

static gboolean start(const CroftCli *cli, const char *sandbox, GError **error)
{
    const char *command[] = {
        "sh",    "-c", croft_desktop_script, "croft-desktop", address != NULL ? "open" : "start",
        address, NULL};
    g_autoptr(GVariant) result = croft_cli_call(
        cli, _("Starting the desktop"), &(CroftTarget){"POST", "sandboxes", sandbox, "exec"},
        g_variant_new_parsed("{'command': <%^as>, 'timeoutSeconds': <%i>}", command,
                             CROFT_DESKTOP_SECONDS),
        error);
    gint64 status = EXIT_FAILURE;

    if (result == NULL)
        return FALSE;
    g_variant_lookup(result, "exitCode", "x", &status);
    if (status == 0)
        return TRUE;

    g_autofree char *cause = g_strstrip(g_strdup(croft_output_text(result, "stderr")));
    if (g_utf8_strlen(cause, -1) > CAUSE_CHARACTERS_MAX)
        *g_utf8_offset_to_pointer(cause, CAUSE_CHARACTERS_MAX) = '\0';
    return croft_fail(error,
                      status == CROFT_DESKTOP_STATUS_MISSING ? CROFT_ERROR_WRONG_STATE
                                                             : CROFT_ERROR_INTERNAL,
                      "%s", *cause != '\0' ? cause : _("The desktop did not start in time"));
}

gboolean croft_verb_desktop(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, 1, error))
        return FALSE;
    if (address != NULL && !g_utf8_validate(address, -1, NULL))
        return croft_cli_fail_usage(cli, error, _("The URL must be UTF-8"));
    if (!start(cli, croft_cli_operand(cli, 0), error))
        return FALSE;

    /* Private even if the port was public before. */
    g_autoptr(GVariant) port = croft_http_call(
        &(CroftTarget){"POST", "sandboxes", croft_cli_operand(cli, 0), "ports"},
        g_variant_new_parsed("{'port': <%i>, 'localhost': <true>, 'public': <false>}",
                             CROFT_DESKTOP_PORT),
        error);
    if (port == NULL)
        return FALSE;
    if (cli->json) {
        croft_output_json("desktop", port);
    } else {
        croft_output_line("%s", croft_output_text(port, "url"));
        croft_output_line(_("Whoever has this URL controls the desktop, which is display :1."));
    }
    return TRUE;
}
