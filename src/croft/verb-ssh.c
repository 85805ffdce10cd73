/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* ssh and ssh-config, and the two verbs that OpenSSH runs for them. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/active-endpoint.h"
#include "client/local.h"
#include "client/ssh-config.h"
#include "client/tunnel.h"
#include "croft/output.h"
#include "croft/verbs.h"

#define CONFIG_BYTES_MAX (16 * 1024 * 1024)
#define HOST_KEY_TYPE "ssh-ed25519 "

static char *user;
static gboolean terminal, install, uninstall, image_user;

static const GOptionEntry ssh_flags[] = {
    {"user", 'u', 0, G_OPTION_ARG_FILENAME, &user,
     N_("The image's user, the default, or user or root"), "USER"},
    {"tty", 't', 0, G_OPTION_ARG_NONE, &terminal, N_("Give the command a terminal")},
    {NULL},
};

static const GOptionEntry config_flags[] = {
    {"install", 0, 0, G_OPTION_ARG_NONE, &install, N_("Add it to ~/.ssh/config, or renew it")},
    {"uninstall", 0, 0, G_OPTION_ARG_NONE, &uninstall, N_("Take it out again")},
    {NULL},
};

static const GOptionEntry proxy_flags[] = {
    {"image-user", 0, 0, G_OPTION_ARG_NONE, &image_user,
     N_("A login as user gets the image's user")},
    {NULL},
};

static char **make_settings(const CroftCli *cli, gboolean names_user, GError **error)
{
    g_autofree char *key = croft_ssh_public_key(error);
    /* As it was called, and not where a link leads: the link outlives an upgrade. */
    g_autofree char *called = g_find_program_in_path(program_invocation_name);
    g_autofree char *program =
        g_canonicalize_filename(called != NULL ? called : BINDIR "/croft", NULL);

    return key != NULL ? croft_ssh_settings(program, cli->profile, !names_user, error) : NULL;
}

/* The sandbox and our flags come first. From the first other word on, all is ssh's. */
static guint count_our_words(char **words)
{
    static const char *const take_values[] = {"-u", "--user", "--profile", NULL};
    gboolean has_sandbox = FALSE;
    guint count = 0;

    for (const char *word; (word = words[count]) != NULL && !g_str_equal(word, "--"); count++) {
        if (g_strv_contains(take_values, word) && words[count + 1] != NULL)
            count++;
        else if (!has_sandbox)
            has_sandbox = *word != '-';
        else if (!g_str_has_prefix(word, "--") && !g_str_equal(word, "-t"))
            break;
    }
    return count;
}

/* ssh joins its words with spaces. Several after -- are an exact list, as for exec. */
static void add_ssh_words(GStrvBuilder *argv, char **words)
{
    gboolean is_exact = g_strcmp0(words[0], "--") == 0 && g_strv_length(words) > 2;

    for (char **word = words; *word != NULL; word++) {
        g_autofree char *quoted = g_shell_quote(*word);

        g_strv_builder_add(argv, is_exact && word > words ? quoted : *word);
    }
}

gboolean croft_verb_ssh(CroftCli *cli, GError **error)
{
    guint count = count_our_words(cli->words);
    char **theirs = cli->words + count;
    g_autofree char **ours = g_memdup2(cli->words, (count + 1) * sizeof *ours);

    ours[count] = NULL;
    cli->words = ours;
    if (!croft_cli_parse(cli, CROFT_FLAGS(ssh_flags), 1, 1, error))
        return FALSE;

    g_auto(GStrv) parts = g_strsplit(croft_cli_operand(cli, 0), "@", 2);
    gboolean names_user = g_strv_length(parts) == 2;
    g_autofree char *name = g_strdup(names_user ? parts[1] : croft_cli_operand(cli, 0));
    if (g_str_has_suffix(name, CROFT_SSH_SUFFIX))
        name[strlen(name) - strlen(CROFT_SSH_SUFFIX)] = '\0';

    /* So that a mistake gets our own error and status, and not ssh's 255. */
    g_autoptr(GVariant) sandbox =
        croft_http_call(&(CroftTarget){"GET", "sandboxes", name}, NULL, error);
    g_auto(GStrv) settings =
        sandbox != NULL ? make_settings(cli, names_user || user != NULL, error) : NULL;
    if (settings == NULL)
        return FALSE;

    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add_many(builder, "ssh", "-o", "ControlPath none", NULL);
    for (char **setting = settings; *setting != NULL; setting++)
        g_strv_builder_add_many(builder, "-o", *setting, NULL);
    if (terminal)
        g_strv_builder_add(builder, "-tt");

    g_autofree char *host = g_strconcat(user != NULL ? user
                                        : names_user ? parts[0]
                                                     : "user",
                                        "@", name, CROFT_SSH_SUFFIX, NULL);
    if (!g_ascii_isalnum(*host) || !g_str_is_ascii(name) || strpbrk(name, "'\\") != NULL)
        return croft_cli_fail_usage(cli, error, _("That is not a user and a sandbox"));
    g_strv_builder_add(builder, host);
    add_ssh_words(builder, theirs);

    g_auto(GStrv) argv = g_strv_builder_end(builder);
    execvp(argv[0], argv);
    return croft_fail(error, CROFT_ERROR_INTERNAL, _("Cannot run ssh (%s): install openssh-client"),
                      g_strerror(errno));
}

/* NULL on failure. */
static GString *read_config(const char *path, gboolean *is_new, GError **error)
{
    g_autofree char *bytes = NULL;
    struct stat status;
    gsize size;

    *is_new = lstat(path, &status) < 0 && errno == ENOENT;
    if (*is_new)
        return g_string_new(NULL);
    if (stat(path, &status) < 0 || access(path, R_OK | W_OK) < 0) {
        croft_local_fail(error, _("Cannot change"), path);
        return NULL;
    }
    if (!S_ISREG(status.st_mode) || status.st_size > CONFIG_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_WRONG_STATE, _("%s is not a file of up to %d MiB"), path,
                   CONFIG_BYTES_MAX >> 20);
        return NULL;
    }
    return g_file_get_contents(path, &bytes, &size, error) ? g_string_new_len(bytes, (gssize)size)
                                                           : NULL;
}

static gboolean edit_config(const char *path, const char *section, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    gboolean is_new;
    g_autoptr(GString) before = read_config(path, &is_new, error);

    if (before == NULL)
        return FALSE;

    g_autoptr(GString) after = g_string_new_len(before->str, (gssize)before->len);
    if (!croft_ssh_edit(after, section, &is_new, error)) {
        g_prefix_error(error, "%s: ", path);
        return FALSE;
    }
    if (g_string_equal(before, after))
        return TRUE;
    if (is_new && after->len == 0)
        return unlink(path) == 0 || croft_local_fail(error, _("Cannot remove"), path);
    mkdir(folder, S_IRWXU);

    g_autoptr(CroftLocalFile) file = croft_local_file_create(path, S_IRUSR | S_IWUSR, error);
    return file != NULL && croft_local_file_write(file, after->str, after->len, error) &&
           croft_local_file_commit(file, error);
}

gboolean croft_verb_ssh_config(CroftCli *cli, GError **error)
{
    g_autofree char *section = NULL;

    if (!croft_cli_parse(cli, CROFT_FLAGS(config_flags), 0, 0, error))
        return FALSE;
    if (install && uninstall)
        return croft_cli_fail_usage(cli, error, _("Give --install or --uninstall, not both"));
    if (!uninstall) {
        g_auto(GStrv) settings = NULL;

        if ((cli->profile != NULL && croft_active_endpoint_get(error) == NULL) ||
            (settings = make_settings(cli, FALSE, error)) == NULL)
            return FALSE;
        section = croft_ssh_section(settings);
    }
    if (!install && !uninstall) {
        fputs(section, stdout);
        return TRUE;
    }

    g_autofree char *path = g_build_filename(g_get_home_dir(), ".ssh", "config", NULL);
    if (!edit_config(path, section, error))
        return FALSE;
    /* A comment is ssh's syntax too. */
    croft_output_line(install ? _("# %s now leads to your sandboxes: try ssh NAME.croft")
                              : _("# %s has nothing of Croft's now"),
                      path);
    return TRUE;
}

/* The operand is SANDBOX[.PROFILE].croft. Returns the sandbox. */
static char *parse_host(CroftCli *cli, const GOptionEntry *flags, GError **error)
{
    /* stdout is ssh's, but a person reads stderr. */
    cli->json = FALSE;
    if (!croft_cli_parse(cli, CROFT_FLAGS(flags), 1, 1, error))
        return NULL;

    char *host = cli->operands->pdata[0];
    if (g_str_has_suffix(host, CROFT_SSH_SUFFIX))
        host[strlen(host) - strlen(CROFT_SSH_SUFFIX)] = '\0';

    const char *dot = strchrnul(host, '.');
    if (*dot == '.')
        croft_active_endpoint_set_profile(dot + 1);
    return g_strndup(host, dot - host);
}

gboolean croft_verb_ssh_proxy(CroftCli *cli, GError **error)
{
    g_autofree char *sandbox = parse_host(cli, proxy_flags, error);
    g_autofree char *key = sandbox != NULL ? croft_ssh_public_key(error) : NULL;
    g_autoptr(GString) query = g_string_new("ssh=true");
    struct stat output;

    if (key == NULL)
        return FALSE;
    croft_query_add(query, "publicKey", key);
    if (image_user)
        croft_query_add(query, "imageUser", "true");

    g_autoptr(CroftTunnel) tunnel = croft_tunnel_open(sandbox, query, error);
    if (tunnel == NULL)
        return FALSE;
    signal(SIGPIPE, SIG_IGN);
    if (fstat(STDOUT_FILENO, &output) == 0 && !S_ISCHR(output.st_mode))
        fcntl(STDOUT_FILENO, F_SETFL, fcntl(STDOUT_FILENO, F_GETFL) | O_NONBLOCK);
    if (croft_tunnel_relay(tunnel, STDIN_FILENO, STDOUT_FILENO, error))
        return TRUE;

    /* ssh leaves without waiting for sshd to. If it was cut off, it says so itself. */
    if (!g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_INTERRUPTED))
        return FALSE;
    g_clear_error(error);
    cli->status = EXIT_FAILURE;
    return TRUE;
}

gboolean croft_verb_ssh_host_key(CroftCli *cli, GError **error)
{
    g_autofree char *name = parse_host(cli, NULL, error);
    g_autoptr(GVariant) sandbox =
        name != NULL ? croft_http_call(&(CroftTarget){"GET", "sandboxes", name}, NULL, error)
                     : NULL;

    if (sandbox == NULL)
        return FALSE;

    const char *key = croft_output_text(sandbox, "hostKey");
    if (!g_str_has_prefix(key, HOST_KEY_TYPE))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The sandbox has no host key yet: resume it, and try again"));
    key += strlen(HOST_KEY_TYPE);
    /* ssh asks about one host, under whatever alias and port, and keeps nothing. */
    printf("* " HOST_KEY_TYPE "%.*s\n",
           (int)strspn(key, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/="), key);
    return TRUE;
}
