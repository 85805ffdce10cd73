/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "croft/verbs.h"

static const CroftVerb verbs[] = {
    {"run", croft_verb_run, "[FLAG...] -- COMMAND...",
     N_("Run a command in a new, isolated sandbox, then delete it"), TRUE},
    {"new", croft_verb_new, "[NAME]", N_("Make a sandbox")},
    {"list", croft_verb_list, "[-l K=V]", N_("List your sandboxes")},
    {"show", croft_verb_show, "SANDBOX", N_("Describe a sandbox")},
    {"logs", croft_verb_logs, "SANDBOX", N_("Print what a sandbox wrote to its console")},
    {"history", croft_verb_history, "SANDBOX", N_("List what was done with a sandbox")},
    {"rm", croft_verb_rm, "SANDBOX... | -l K=V", N_("Delete sandboxes with their disks")},
    {"exec", croft_verb_exec, "SANDBOX [FLAG...] -- COMMAND...", N_("Run a command in a sandbox"),
     TRUE},
    {"cp", croft_verb_cp, "SOURCE DESTINATION",
     N_("Copy a file or a folder; one side is SANDBOX:PATH")},
    {"suspend", croft_verb_suspend, "SANDBOX", N_("Halt a sandbox's processors")},
    {"stop", croft_verb_stop, "SANDBOX", N_("Save a sandbox's memory and free its machine")},
    {"resume", croft_verb_resume, "SANDBOX", N_("Make a sandbox run again, or resize it")},
    {"reboot", croft_verb_reboot, "SANDBOX", N_("Shut a sandbox down and boot it")},
    {"idle", croft_verb_idle, "SANDBOX TIME|off",
     N_("Set how long it may be idle before it stops")},
    {"ttl", croft_verb_ttl, "SANDBOX TIME|off", N_("Set how long from now it stops")},
    {"fork", croft_verb_fork, "SANDBOX [NAME]", N_("Copy a sandbox with its memory and processes")},
    {"rollback", croft_verb_rollback, "SANDBOX SNAPSHOT", N_("Put a sandbox back to a snapshot")},
    {"snapshot save", croft_verb_snapshot_save, "SANDBOX NAME",
     N_("Save a sandbox's disk, or its memory too")},
    {"snapshot list", croft_verb_snapshot_list, "[-l K=V]", N_("List your snapshots")},
    {"snapshot rm", croft_verb_snapshot_rm, "NAME", N_("Delete a snapshot")},
    {"snapshot export", croft_verb_snapshot_export, "NAME FILE", N_("Write a snapshot to a file")},
    {"snapshot import", croft_verb_snapshot_import, "FILE [NAME]",
     N_("Make a snapshot from a file")},
    {"snapshot share", croft_verb_snapshot_share, "NAME",
     N_("Make a code with which another owner can copy it")},
    {"snapshot unshare", croft_verb_snapshot_unshare, "NAME", N_("Revoke that code")},
    {"snapshot accept", croft_verb_snapshot_accept, "CODE [NAME]",
     N_("Copy a snapshot that was shared with you")},
};

static const char *resolve_alias(const char *word)
{
    if (g_str_equal(word, "scp"))
        return "cp";
    return g_str_equal(word, "ls") ? "list" : word;
}

static gboolean asks_for_help(const char *word)
{
    return word != NULL && g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, word);
}

static void print_help(void)
{
    printf("%s\n\n", _("Usage: croft VERB [ARGUMENT...] [--json]"));
    for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++)
        printf("  %-18s%s\n", verbs[i].name, _(verbs[i].summary));
    printf("\n%s\n", _("See croft VERB --help, and man croft."));
}

static gboolean dispatch(CroftCli *cli, char **words, GError **error)
{
    if (g_strcmp0(words[0], "--version") == 0) {
        puts("croft " PACKAGE_VERSION);
        return TRUE;
    }
    if (words[0] == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A verb is missing: see croft --help"));

    gboolean has_two_words = g_str_equal(words[0], "snapshot") && words[1] != NULL;
    if (asks_for_help(words[has_two_words])) {
        print_help();
        return TRUE;
    }

    g_autofree char *name =
        g_strconcat(has_two_words ? "snapshot " : "", resolve_alias(words[has_two_words]), NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_str_equal(verbs[i].name, name)) {
            cli->verb = &verbs[i];
            cli->words = words + 1 + has_two_words;
            return verbs[i].run(cli, error);
        }
    }

    g_autofree char *quoted = croft_quote(name);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not a verb: see croft --help"),
                      quoted);
}

/* Otherwise our socket could get the number of a closed stdout, and be sent the output. */
static void open_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

/* Before parsing, so that a mistake in the other flags is reported as asked. */
static gboolean wants_json(char **words)
{
    for (; *words != NULL && !g_str_equal(*words, "--"); words++) {
        if (g_str_equal(*words, "--json"))
            return TRUE;
    }
    return !isatty(STDOUT_FILENO);
}

int main(int argc, char **argv)
{
    g_autoptr(GPtrArray) operands = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    char **words = argv + (argc > 0);

    open_standard_streams();
    setlocale(LC_ALL, "");
    bindtextdomain(GETTEXT_PACKAGE, LOCALEDIR);
    bind_textdomain_codeset(GETTEXT_PACKAGE, "UTF-8");
    textdomain(GETTEXT_PACKAGE);

    CroftCli cli = {.json = wants_json(words), .operands = operands};
    if (dispatch(&cli, words + (g_strcmp0(words[0], "--json") == 0), &error) &&
        (fflush(stdout) != 0 || ferror(stdout)))
        croft_fail_errno(&error, _("Cannot write the output"));
    return error != NULL ? croft_cli_report(&cli, error) : cli.status;
}
