/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/command.h"

#include <sys/stat.h>
#include <unistd.h>

#include "client/session.h"
#include "croft/flags.h"
#include "croft/output.h"

static char *user, *directory, *timeout;
static gboolean terminal, no_stdin, interactive;

const GOptionEntry croft_command_flags[] = {
    {"tty", 't', 0, G_OPTION_ARG_NONE, &terminal, N_("Give the command a terminal")},
    {"no-stdin", 'n', 0, G_OPTION_ARG_NONE, &no_stdin, N_("Give it no input, and read none")},
    /* Accepts docker's -it. Input is passed on anyway. */
    {"interactive", 'i', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &interactive},
    {"user", 'u', 0, G_OPTION_ARG_FILENAME, &user, N_("Run it as this user"), "USER"},
    {"cwd", 0, 0, G_OPTION_ARG_FILENAME, &directory, N_("Run it in this folder"), "FOLDER"},
    {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout,
     N_("Kill it and all that it started after this long"), "TIME"},
    {NULL},
};

static void add_words(GVariantDict *body, char **words)
{
    g_autoptr(GPtrArray) sent = g_ptr_array_new_with_free_func(g_free);
    gboolean is_text = TRUE;

    for (char **word = words; *word != NULL; word++)
        is_text &= g_utf8_validate(*word, -1, NULL);
    for (char **word = words; *word != NULL; word++)
        g_ptr_array_add(sent, is_text ? g_strdup(*word)
                                      : g_base64_encode((const guchar *)*word, strlen(*word)));
    if (!is_text)
        g_variant_dict_insert(body, "commandEncoding", "s", "base64");
    g_variant_dict_insert_value(
        body, "command",
        sent->len == 1 ? g_variant_new_string(sent->pdata[0])
                       : g_variant_new_strv((const char *const *)sent->pdata, sent->len));
}

/* Adds TERM, unless the user set it. */
static void add_terminal_type(GVariantDict *body)
{
    g_autoptr(GVariant) given = g_variant_dict_lookup_value(body, "env", NULL);
    const char *type = g_getenv("TERM");
    GVariantBuilder variables;

    if (type == NULL || !g_str_is_ascii(type) ||
        (given != NULL && g_variant_lookup(given, "TERM", "&s", NULL)))
        return;
    g_variant_builder_init(&variables, G_VARIANT_TYPE("a{ss}"));
    g_variant_builder_add(&variables, "{ss}", "TERM", type);
    for (gsize i = 0; given != NULL && i < g_variant_n_children(given); i++) {
        g_autoptr(GVariant) variable = g_variant_get_child_value(given, i);
        g_variant_builder_add_value(&variables, variable);
    }
    g_variant_dict_insert_value(body, "env", g_variant_builder_end(&variables));
}

gboolean croft_command_add(const CroftCli *cli, GVariantDict *body, GError **error)
{
    if (cli->command == NULL || cli->command[0] == NULL)
        return croft_cli_fail_usage(cli, error, _("Give a command after --"));
    add_words(body, cli->command);
    croft_flags_add_switch(body, "terminal", terminal);
    if (terminal)
        add_terminal_type(body);
    return croft_flags_add_text(body, "user", user, error) &&
           croft_flags_add_text(body, "cwd", directory, error) &&
           croft_flags_add_duration(body, "timeoutSeconds", timeout, G_TIME_SPAN_SECOND, error);
}

static gboolean stdin_is_null(void)
{
    struct stat input, null;

    return fstat(STDIN_FILENO, &input) == 0 && S_ISCHR(input.st_mode) &&
           stat("/dev/null", &null) == 0 && input.st_rdev == null.st_rdev;
}

gboolean croft_command_run(CroftCli *cli, const char *sandbox, GVariantDict *body, GError **error)
{
    croft_flags_add_switch(body, "noStdin", no_stdin || stdin_is_null());

    g_autoptr(CroftCapture) capture = cli->json_by_flag ? croft_capture_new() : NULL;
    g_autoptr(GVariant) result =
        croft_session_run(sandbox, g_variant_dict_end(body), capture, error);
    if (result != NULL)
        croft_command_set_result(cli, result, capture);
    return result != NULL;
}

void croft_command_set_result(CroftCli *cli, GVariant *result, const CroftCapture *capture)
{
    gint64 exit_code = EXIT_FAILURE;

    g_variant_lookup(result, "exitCode", "x", &exit_code);
    cli->status = (int)exit_code;

    if (capture != NULL) {
        croft_output_json("result", croft_capture_describe(capture, result));
        return;
    }
    if (croft_output_flag(result, "timedOut"))
        fprintf(stderr, "croft: %s\n", _("The command ran out of time"));
    if (croft_output_flag(result, "outOfMemory"))
        fprintf(stderr, "croft: %s\n", _("The command ran out of memory: try a larger --size"));
}
