/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/cli.h"

#include <unistd.h>

#include "client/active-endpoint.h"

gboolean croft_cli_fail_usage(const CroftCli *cli, GError **error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *problem = g_strdup_vprintf(format, args);
    va_end(args);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s. Usage: croft %s %s"), problem,
                      cli->verb->name, cli->verb->usage);
}

gboolean croft_cli_check_archive(const CroftCli *cli, const char *path, GError **error)
{
    return !g_str_equal(path, "-") || !isatty(STDIN_FILENO) ||
           croft_cli_fail_usage(cli, error, _("Standard input is a terminal: give it an archive"));
}

static void print_flags(const GOptionEntry *flags)
{
    for (const GOptionEntry *flag = flags; flag->long_name != NULL; flag++) {
        g_autofree char *name = g_strjoin(" ", flag->long_name, flag->arg_description, NULL);
        const char letter[] = {'-', flag->short_name, ',', '\0'};

        if (!(flag->flags & G_OPTION_FLAG_HIDDEN))
            printf("  %3s --%-20s%s\n", flag->short_name != '\0' ? letter : "", name,
                   _(flag->description));
    }
}

/* GLib's help would put the flags before the sandbox, under two useless headings. */
static void print_help(const CroftVerb *verb, const GOptionEntry *const *groups,
                       const GOptionEntry *shared)
{
    printf(_("Usage: croft %s %s\n\n%s.\n\n"), verb->name, verb->usage, _(verb->summary));
    for (; *groups != NULL; groups++)
        print_flags(*groups);
    print_flags(shared);
    if (verb->runs_command)
        printf(_("\nOne word after -- is a shell command; several are an exact argument list.\n"));
    if (verb->example != NULL)
        printf(_("\nExample: croft %s %s\n"), verb->name, verb->example);
}

static void complete(const CroftCli *cli, const GOptionEntry *const *groups,
                     const GOptionEntry *shared)
{
    g_autoptr(GPtrArray) all = g_ptr_array_new_null_terminated(0, NULL, TRUE);

    for (; *groups != NULL; groups++)
        g_ptr_array_add(all, (gpointer)*groups);
    g_ptr_array_add(all, (gpointer)shared);
    croft_completion_offer_arguments(cli->completion, cli->verb->usage,
                                     (const GOptionEntry *const *)all->pdata);
}

static gboolean parse_flags(CroftCli *cli, const GOptionEntry *const *groups, int *argc,
                            char ***argv, GError **error)
{
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_autoptr(GError) cause = NULL;
    static char *profile;
    gboolean helps = FALSE;
    const GOptionEntry shared[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, &cli->json, N_("Print JSON, even on a terminal")},
        {"profile", 0, 0, G_OPTION_ARG_FILENAME, &profile, N_("The saved host to use, or local"),
         "NAME"},
        {"help", 'h', G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &helps},
        {NULL},
    };

    g_option_context_set_help_enabled(context, FALSE);
    for (const GOptionEntry *const *group = groups; *group != NULL; group++)
        g_option_context_add_main_entries(context, *group, NULL);
    g_option_context_add_main_entries(context, shared, NULL);
    if (!g_option_context_parse(context, argc, argv, &cause)) {
        gboolean lacks_dashes = cli->verb->runs_command &&
                                cause->code == G_OPTION_ERROR_UNKNOWN_OPTION &&
                                !g_strv_contains((const char *const *)cli->words, "--");

        return croft_cli_fail_usage(cli, error, "%s%s", cause->message,
                                    lacks_dashes ? _(": put -- before the command") : "");
    }
    if (cli->completion != NULL) {
        complete(cli, groups, shared);
        exit(EXIT_SUCCESS);
    }
    if (helps) {
        print_help(cli->verb, groups, shared);
        exit(EXIT_SUCCESS);
    }
    if (profile != NULL)
        cli->profile = profile;
    croft_active_endpoint_set_profile(cli->profile);
    return TRUE;
}

gboolean croft_cli_parse(CroftCli *cli, const GOptionEntry *const *groups, guint min, guint max,
                         GError **error)
{
    g_autofree char *program = g_strconcat("croft ", cli->verb->name, NULL);
    g_autofree char **argv = g_new0(char *, g_strv_length(cli->words) + 2);
    char **word = cli->words;
    int argc = 0;

    argv[argc++] = program;
    for (; *word != NULL && !g_str_equal(*word, "--"); word++)
        argv[argc++] = *word;
    if (!parse_flags(cli, groups, &argc, &argv, error))
        return FALSE;

    for (int i = 1; i < argc; i++)
        g_ptr_array_add(cli->operands, argv[i]);
    if (*word != NULL && cli->verb->runs_command)
        cli->command = word + 1;
    while (!cli->verb->runs_command && *word != NULL && *++word != NULL)
        g_ptr_array_add(cli->operands, *word);

    if (cli->operands->len < min)
        return croft_cli_fail_usage(cli, error, _("An argument is missing"));
    if (cli->operands->len > max) {
        g_autofree char *quoted = croft_quote(croft_cli_operand(cli, max));
        return croft_cli_fail_usage(cli, error,
                                    cli->verb->runs_command ? _("Put -- before the command %s")
                                                            : _("%s is one argument too many"),
                                    quoted);
    }
    return TRUE;
}

const char *croft_cli_operand(const CroftCli *cli, guint index)
{
    return index < cli->operands->len ? cli->operands->pdata[index] : NULL;
}

char **croft_cli_operands_from(const CroftCli *cli, guint index)
{
    g_autoptr(GStrvBuilder) operands = g_strv_builder_new();

    for (; index < cli->operands->len; index++)
        g_strv_builder_add(operands, cli->operands->pdata[index]);
    return g_strv_builder_end(operands);
}
