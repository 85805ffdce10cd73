/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <fcntl.h>
#include <locale.h>
#include <unistd.h>

#include "client/active-endpoint.h"
#include "croft/names.h"
#include "croft/output.h"
#include "croft/verbs.h"

static const CroftVerb verbs[] = {
    {"run", croft_verb_run, "[FLAG...] -- COMMAND...",
     N_("Run a command in a new, isolated sandbox, then delete it"),
     "-- 'python3 -c \"print(6*7)\"'", TRUE},
    {"new", croft_verb_new, "[NAME] [FLAG...]", N_("Make a sandbox"),
     "web --size small -l project=shop --env-file .env"},
    {"list", croft_verb_list, "[-l K=V]", N_("List your sandboxes")},
    {"show", croft_verb_show, "SANDBOX", N_("Describe a sandbox")},
    {"logs", croft_verb_logs, "SANDBOX", N_("Print what a sandbox wrote to its console")},
    {"history", croft_verb_history, "SANDBOX", N_("List what was done with a sandbox")},
    {"metrics", croft_verb_metrics, "SANDBOX", N_("Measure its processors, memory and disk")},
    {"events", croft_verb_events, "[SANDBOX] [--after ID] [--follow]",
     N_("List or follow what happens to your sandboxes")},
    {"hosts", croft_verb_hosts, "", N_("List the hosts of the cluster")},
    {"limits", croft_verb_limits, "", N_("Show your limits, and how much of each is free")},
    {"usage", croft_verb_usage, "[FLAG...]", N_("Sum up running time and cost"),
     "--from 7d --by label=project --csv"},
    {"rm", croft_verb_rm, "SANDBOX... | -l K=V", N_("Delete sandboxes with their disks")},
    {"exec", croft_verb_exec, "SANDBOX [FLAG...] -- COMMAND...", N_("Run a command in a sandbox"),
     "web -t -- bash", TRUE},
    {"code", croft_verb_code, "SANDBOX [FLAG...] -- CODE",
     N_("Run Python, JavaScript or bash that keeps its variables"), "data -- 'x = 6 * 7; x'"},
    {"cp", croft_verb_cp, "SOURCE DESTINATION",
     N_("Copy a file or a folder; one side is SANDBOX:PATH or @VOLUME:PATH"), "./site web:"},
    {"suspend", croft_verb_suspend, "SANDBOX", N_("Halt a sandbox's processors")},
    {"stop", croft_verb_stop, "SANDBOX", N_("Save a sandbox's memory and free its machine")},
    {"resume", croft_verb_resume, "SANDBOX", N_("Make a sandbox run again, or resize it"),
     "web --size large"},
    {"move", croft_verb_move, "SANDBOX [HOST]",
     N_("Move a sandbox to another host, with its memory"), "web node2"},
    {"reboot", croft_verb_reboot, "SANDBOX", N_("Shut a sandbox down and boot it")},
    {"idle", croft_verb_idle, "SANDBOX TIME|off", N_("Set how long it may be idle before it stops"),
     "web 1h30m"},
    {"ttl", croft_verb_ttl, "SANDBOX TIME|off", N_("Set how long from now it stops"), "web 2d"},
    {"fork", croft_verb_fork, "SANDBOX [NAME]", N_("Copy a sandbox with its memory and processes"),
     "web trial --count 3"},
    {"rollback", croft_verb_rollback, "SANDBOX SNAPSHOT", N_("Put a sandbox back to a snapshot")},
    {"networks", croft_verb_networks, "SANDBOX [NETWORK... | --clear]",
     N_("Show or set the networks that it shares with your others"), "web jobs"},
    {"egress", croft_verb_egress, "SANDBOX [open | none | --allow DOMAIN|CIDR...]",
     N_("Show or set what it may reach on the internet"),
     "web --allow pypi.org '*.pythonhosted.org'"},
    {"host", croft_verb_host, "SANDBOX [PORT] [FLAG...]",
     N_("Give a port an HTTPS URL, or list those that have one"), "web 8000 --localhost"},
    {"unhost", croft_verb_unhost, "SANDBOX PORT", N_("Take a port's URL away")},
    {"forward", croft_verb_forward, "SANDBOX [LOCAL:]REMOTE... [--reverse]",
     N_("Join a port here to a port in a sandbox"), "db 15432:5432"},
    {"ssh", croft_verb_ssh, "[USER@]SANDBOX [SSH-OPTION...] [COMMAND...]",
     N_("Log in to a sandbox with OpenSSH"), "web -L 8000:localhost:8000"},
    {"ssh-config", croft_verb_ssh_config, "[--install | --uninstall]",
     N_("Let ssh, scp, rsync and editors reach NAME.croft")},
    {"ssh-proxy", croft_verb_ssh_proxy, "NAME.croft", N_("Serve as ssh's ProxyCommand"),
     .is_hidden = TRUE},
    {"ssh-host-key", croft_verb_ssh_host_key, "NAME.croft", N_("Serve as ssh's KnownHostsCommand"),
     .is_hidden = TRUE},
    {"env set", croft_verb_env_set, "K[=V]... | --env-file FILE",
     N_("Store variables for your new sandboxes")},
    {"env list", croft_verb_env_list, "[--values]", N_("List them")},
    {"env rm", croft_verb_env_rm, "NAME...", N_("Remove some")},
    {"secret add", croft_verb_secret_add, "NAME --upstream URL --header NAME",
     N_("Store a key, read from stdin, that sandboxes can use but never see"),
     "models --upstream https://api.example.org --header x-api-key < key.txt"},
    {"secret list", croft_verb_secret_list, "", N_("List your secrets")},
    {"secret rm", croft_verb_secret_rm, "SECRET", N_("Delete a secret")},
    {"secret grant", croft_verb_secret_grant, "SECRET SANDBOX", N_("Let a sandbox use a secret")},
    {"secret revoke", croft_verb_secret_revoke, "SECRET SANDBOX", N_("Withdraw it at once")},
    {"key create", croft_verb_key_create, "[FLAG...]", N_("Make a key for the API"),
     "--name ci --scope manage,exec --isolated --expires 30d"},
    {"key list", croft_verb_key_list, "", N_("List your keys")},
    {"key revoke", croft_verb_key_revoke, "KEY", N_("End a key, and those made with it")},
    {"login", croft_verb_login, "URL [--ca FILE] [--profile NAME]",
     N_("Save a key, read from stdin, for another host, and use that host"),
     "https://api.croft.example.org < key.txt"},
    {"logout", croft_verb_logout, "[PROFILE]", N_("Forget a host and its key")},
    {"profile list", croft_verb_profile_list, "", N_("List the hosts that you have logged in to")},
    {"profile use", croft_verb_profile_use, "PROFILE|local", N_("Choose the default host")},
    {"whoami", croft_verb_whoami, "", N_("Show your identity on the host, and what you may do")},
    {"snapshot save", croft_verb_snapshot_save, "SANDBOX NAME",
     N_("Save a sandbox's disk, or its memory too")},
    {"snapshot list", croft_verb_snapshot_list, "[-l K=V]", N_("List your snapshots")},
    {"snapshot rm", croft_verb_snapshot_rm, "SNAPSHOT", N_("Delete a snapshot")},
    {"snapshot export", croft_verb_snapshot_export, "SNAPSHOT FILE",
     N_("Write a snapshot to a file")},
    {"snapshot import", croft_verb_snapshot_import, "FILE [NAME]",
     N_("Make a snapshot from a file")},
    {"snapshot share", croft_verb_snapshot_share, "SNAPSHOT",
     N_("Make a code with which another owner can copy it")},
    {"snapshot unshare", croft_verb_snapshot_unshare, "SNAPSHOT", N_("Revoke that code")},
    {"snapshot accept", croft_verb_snapshot_accept, "CODE [NAME]",
     N_("Copy a snapshot that was shared with you")},
    {"volume create", croft_verb_volume_create, "NAME [--size BYTES]",
     N_("Make a folder that outlives sandboxes, and that they can share"), "data --size 50G"},
    {"volume list", croft_verb_volume_list, "", N_("List your volumes")},
    {"volume show", croft_verb_volume_show, "VOLUME", N_("Describe a volume, and who has it")},
    {"volume resize", croft_verb_volume_resize, "VOLUME BYTES", N_("Change how much it may hold"),
     "data 100G"},
    {"volume rm", croft_verb_volume_rm, "VOLUME", N_("Delete a volume with its files")},
    {"volume attach", croft_verb_volume_attach, "VOLUME SANDBOX /PATH [--read-only]",
     N_("Give a sandbox a volume"), "data web /data --read-only"},
    {"volume detach", croft_verb_volume_detach, "VOLUME SANDBOX", N_("Take it away at once")},
    {"image list", croft_verb_image_list, "", N_("List the images that sandboxes can start from")},
    {"image show", croft_verb_image_show, "IMAGE", N_("Describe an image")},
    {"image pull", croft_verb_image_pull, "REF [NAME] [FLAG...]",
     N_("Pull an image from a registry"), "python:3.12"},
    {"image build", croft_verb_image_build, "NAME [DIR|-] [FLAG...]",
     N_("Build an image from a Dockerfile"), "shop . --build-arg VERSION=2 --target test"},
    {"image import", croft_verb_image_import, "NAME FILE|-", N_("Make an image from an archive"),
     "shop shop.tar"},
    {"image tag", croft_verb_image_tag, "IMAGE NAME", N_("Give an image another name"),
     "shop shop:v2"},
    {"image rm", croft_verb_image_rm, "IMAGE...", N_("Delete images of yours")},
    {"image builds", croft_verb_image_builds, "", N_("List your pulls and builds")},
    {"image logs", croft_verb_image_logs, "BUILD [--follow]", N_("Print the log of one")},
    {"image cancel", croft_verb_image_cancel, "BUILD", N_("Cancel one")},
    {"image clear-cache", croft_verb_image_clear_cache, "",
     N_("Delete the steps that your builds have cached")},
    {"registry login", croft_verb_registry_login, "REGISTRY [-u USER]",
     N_("Store a password, read from stdin, for your pulls and builds"),
     "ghcr.io -u alice < token.txt"},
    {"registry logout", croft_verb_registry_logout, "REGISTRY", N_("Forget it")},
    {"registry list", croft_verb_registry_list, "",
     N_("List the registries that you have a login for")},
    {"prompt", croft_verb_prompt, "SANDBOX [--provider NAME] [FLAG...] TEXT|-",
     N_("Run a coding agent in a sandbox"), "web --provider claude-code 'Fix the tests'"},
    {"desktop", croft_verb_desktop, "SANDBOX",
     N_("Start a desktop, and print a URL that shows it")},
    {"mcp", croft_verb_mcp, "[--size SIZE] [--ttl DURATION] [--all-sandboxes]",
     N_("Serve sandboxes as MCP tools, on standard input and output"), "--size small --ttl 1h"},
};

/* What other tools call the same thing. */
static const struct {
    const char *theirs, *ours;
    gboolean is_alias; /* or else it is only suggested */
} synonyms[] = {
    {"scp", "cp", TRUE},
    {"ls", "list", TRUE},
    {"stats", "metrics", TRUE},
    {"ports", "host SANDBOX"},
    {"copy", "cp"},
    {"create", "new"},
    {"delete", "rm"},
    {"remove", "rm"},
    {"destroy", "rm"},
    {"ps", "list"},
    {"inspect", "show"},
    {"status", "show"},
    {"info", "show"},
    {"start", "resume"},
    {"pause", "suspend"},
    {"restart", "reboot"},
    {"clone", "fork"},
    {"migrate", "move"},
    {"images", "image list"},
    {"pull", "image pull"},
    {"build", "image build"},
    {"rmi", "image rm"},
    {"shell", "exec SANDBOX -t -- bash"},
};

static char *help_flag[] = {"--help", NULL};

static const char *translate(const char *word, gboolean only_aliases)
{
    for (gsize i = 0; i < G_N_ELEMENTS(synonyms); i++) {
        if (g_str_equal(synonyms[i].theirs, word) && (synonyms[i].is_alias || !only_aliases))
            return synonyms[i].ours;
    }
    return word;
}

static gboolean asks_for_help(const char *word)
{
    return word != NULL && g_strv_contains((const char *[]){"help", "--help", "-h", NULL}, word);
}

/* The verbs that start with @group. */
static void print_help(const char *group)
{
    printf(_("Usage: croft %sVERB [ARGUMENT...] [--json] [--profile NAME]\n\n"), group);
    for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_str_has_prefix(verbs[i].name, group) && !verbs[i].is_hidden)
            printf("  %-18s%s\n", verbs[i].name + strlen(group), _(verbs[i].summary));
    }
    printf(_("\nFor a verb's flags: croft %sVERB --help. For the rest: man croft.\n"), group);
    if (*group == '\0')
        printf(_("To begin: croft run -- uname -a\n"));
}

static gboolean fail_verb(const char *group, const char *word, GError **error)
{
    if (word == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A verb is missing: see croft %s--help"), group);

    g_autofree char *quoted = croft_quote(word);
    if (*group == '\0' && translate(word, FALSE) != word)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not a verb: try croft %s"),
                          quoted, translate(word, FALSE));
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not a verb: see croft %s--help"),
                      quoted, group);
}

/* "WORD " if that is how several verbs start, or else "". */
static char *find_group(const char *word)
{
    g_autofree char *group = g_strconcat(word != NULL ? word : "", " ", NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_str_has_prefix(verbs[i].name, group))
            return g_steal_pointer(&group);
    }
    return g_strdup("");
}

static const CroftVerb *find_verb(const char *group, const char *word)
{
    g_autofree char *name = g_strconcat(group, translate(word, TRUE), NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (g_str_equal(verbs[i].name, name))
            return &verbs[i];
    }
    return NULL;
}

static gboolean dispatch(CroftCli *cli, char **words, GError **error)
{
    gboolean helps = asks_for_help(words[0]);

    if (g_strcmp0(words[0], "--version") == 0) {
        puts("croft " PACKAGE_VERSION);
        return TRUE;
    }
    words += helps;

    g_autofree char *group = find_group(words[0]);
    words += *group != '\0';
    if (asks_for_help(words[0]) || (words[0] == NULL && (helps || !cli->json))) {
        print_help(group);
        if (words[0] == NULL && !helps)
            cli->status = croft_error_lookup(CROFT_ERROR_INVALID_REQUEST)->exit_status;
        return TRUE;
    }
    if (words[0] == NULL)
        return fail_verb(group, NULL, error);

    if ((cli->verb = find_verb(group, words[0])) == NULL)
        return fail_verb(group, words[0], error);
    cli->words = helps ? help_flag : words + 1;
    return cli->verb->run(cli, error);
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
static gboolean has_json_flag(char **words)
{
    for (; *words != NULL && !g_str_equal(*words, "--"); words++) {
        if (g_str_equal(*words, "--json"))
            return TRUE;
    }
    return FALSE;
}

/* The flags that every verb takes may come before it. */
static char **take_leading_flags(CroftCli *cli, char **words)
{
    for (; *words != NULL; words++) {
        if (g_str_has_prefix(*words, "--profile="))
            cli->profile = strchr(*words, '=') + 1;
        else if (g_str_equal(*words, "--profile") && words[1] != NULL)
            cli->profile = *++words;
        else if (!g_str_equal(*words, "--json"))
            break;
    }
    return words;
}

/* The next word of each verb that starts with @group. */
static void offer_verbs(const CroftCompletion *completion, const char *group)
{
    g_autofree char *previous = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(verbs); i++) {
        if (!g_str_has_prefix(verbs[i].name, group) || verbs[i].is_hidden)
            continue;

        const char *rest = verbs[i].name + strlen(group);
        g_autofree char *word = g_strndup(rest, strcspn(rest, " "));
        if (g_strcmp0(word, previous) != 0)
            croft_completion_offer(completion, word,
                                   g_str_equal(word, rest) ? _(verbs[i].summary) : NULL);
        g_free(previous);
        previous = g_steal_pointer(&word);
    }
}

/* Wherever --profile is, since the names are those of that host. */
static const char *find_profile(char **words)
{
    CroftCli flags = {0};

    for (; *words != NULL; words++)
        take_leading_flags(&flags, words);
    return flags.profile;
}

static void complete(CroftCli *cli, char **typed)
{
    static const char *const own_flags[] = {"--help", "--version", "--json", "--profile"};
    guint count = g_strv_length(typed) - 1;
    g_autofree char **finished = g_memdup2(typed, (count + 1) * sizeof *typed);
    CroftCompletion completion = {croft_names_offer, typed};

    finished[count] = NULL;
    croft_completion_begin();
    croft_active_endpoint_set_profile(find_profile(finished));

    char **words = take_leading_flags(cli, finished);
    words += asks_for_help(words[0]);
    g_autofree char *group = find_group(words[0]);
    words += *group != '\0';

    if (g_strcmp0(words[0], "--profile") == 0) {
        croft_names_offer(&completion, "PROFILE");
    } else if (words[0] == NULL && typed[count][0] == '-') {
        for (gsize i = 0; i < (*group == '\0' ? G_N_ELEMENTS(own_flags) : 1); i++)
            croft_completion_offer(&completion, own_flags[i], NULL);
    } else if (words[0] == NULL) {
        offer_verbs(&completion, group);
    } else if ((cli->verb = find_verb(group, words[0])) != NULL) {
        /* Only the verb knows its flags. As with --help, it exits in croft_cli_parse(). */
        completion.words = typed + (words + 1 - finished);
        cli->completion = &completion;
        cli->words = help_flag;
        cli->verb->run(cli, NULL);
        cli->completion = NULL;
    }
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

    CroftCli cli = {.json_by_flag = has_json_flag(words), .operands = operands};
    cli.json = cli.json_by_flag || !isatty(STDOUT_FILENO);
    if (argc > 2 && g_str_equal(words[0], CROFT_COMPLETION_FLAG))
        complete(&cli, words + 1);
    else if (dispatch(&cli, take_leading_flags(&cli, words), &error) &&
             (fflush(stdout) != 0 || ferror(stdout)))
        croft_fail_errno(&error, _("Cannot write the output"));
    return error != NULL ? croft_output_error(&cli, error) : cli.status;
}
