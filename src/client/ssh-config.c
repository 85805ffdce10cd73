/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/ssh-config.h"

#include <glib/gi18n.h>
#include <stdio.h>
#include <unistd.h>

#include "client/input.h"
#include "client/local.h"
#include "client/profiles.h"
#include "common/file.h"

#define KEY_NAME "id_ed25519"
#define PUBLIC_KEY_BYTES_MAX 1024

#define BEGIN "# BEGIN croft 1"
#define BEGIN_NOTE ": croft ssh-config --uninstall removes these lines"
#define BEGIN_NEW_NOTE ": croft ssh-config made this file, and --uninstall undoes that"
#define END "# END croft"

static gboolean make_key(const char *path, const char *public_path, GError **error)
{
    const char *argv[] = {"ssh-keygen", "-q",    "-t", "ed25519", "-N", "",
                          "-C",         "croft", "-f", path,      NULL};
    g_autofree char *errors = NULL;
    int status;

    /* Half a key pair is useless, and ssh-keygen would ask before overwriting it. */
    unlink(path);
    unlink(public_path);
    if (!g_spawn_sync(NULL, (char **)argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL,
                      NULL, NULL, NULL, &errors, &status, NULL))
        return croft_fail(error, CROFT_ERROR_INTERNAL,
                          _("Cannot run ssh-keygen: install openssh-client"));
    return status == 0 || croft_fail(error, CROFT_ERROR_INTERNAL, _("Cannot make an ssh key: %s"),
                                     g_strstrip(errors));
}

char *croft_ssh_public_key(GError **error)
{
    g_autofree char *path = croft_profiles_path(KEY_NAME);
    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
    croft_autofd int lock = croft_profiles_lock_folder(error);

    if (lock < 0 || ((access(path, F_OK) < 0 || access(public_path, F_OK) < 0) &&
                     !make_key(path, public_path, error)))
        return NULL;

    char *key = croft_input_read_file(public_path, PUBLIC_KEY_BYTES_MAX, error);
    return key != NULL ? g_strstrip(key) : NULL;
}

/* ssh's configuration cannot escape these characters. */
static gboolean check_path(const char *path, GError **error)
{
    g_autofree char *quoted = croft_quote(path);

    return (strpbrk(path, "\r\n\\") == NULL && strstr(path, "${") == NULL) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("ssh cannot be given the path %s: use one without line ends, \\ and ${"),
                      quoted);
}

/* Both a shell and ssh's own parser take this. Most settings also expand % tokens. */
static char *quote(const char *word, gboolean has_tokens)
{
    gboolean is_plain = word[strspn(word, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-+")] == '\0';
    g_autofree char *quoted = is_plain ? g_strdup(word) : g_shell_quote(word);
    GString *text = g_string_new(quoted);

    if (has_tokens)
        g_string_replace(text, "%", "%%", 0);
    return g_string_free(text, FALSE);
}

static void add_identities(GPtrArray *settings, const char *ours)
{
    static const char *const usual[] = {"id_ed25519", "id_ecdsa", "id_rsa", "id_ed25519_sk",
                                        "id_ecdsa_sk"};
    g_autofree char *quoted = quote(ours, TRUE);

    g_ptr_array_add(settings, g_strconcat("IdentityFile ", quoted, NULL));
    /* Any IdentityFile turns off these defaults, which a user invited by --ssh-key needs. */
    for (gsize i = 0; i < G_N_ELEMENTS(usual); i++) {
        g_autofree char *path = g_build_filename(g_get_home_dir(), ".ssh", usual[i], NULL);
        g_autofree char *theirs = quote(path, TRUE);

        if (access(path, R_OK) == 0 && check_path(path, NULL))
            g_ptr_array_add(settings, g_strconcat("IdentityFile ", theirs, NULL));
    }
}

char **croft_ssh_settings(const char *program, const char *profile, gboolean image_user,
                          GError **error)
{
    static const char *const fixed[] = {
        /* The host key comes only from the API, so a sandbox's name can be reused. */
        "StrictHostKeyChecking yes",
        "UserKnownHostsFile /dev/null",
        "GlobalKnownHostsFile /dev/null",
        "HostKeyAlgorithms ssh-ed25519",
        "UpdateHostKeys no",
        "CanonicalizeHostname no",
        "ProxyUseFdpass no",
        "PreferredAuthentications publickey",
        /* A sandbox is untrusted, whatever the user set for other hosts. */
        "ForwardAgent no",
        "ForwardX11 no",
        "ServerAliveInterval 15",
        "ServerAliveCountMax 8",
    };
    g_autofree char *key = croft_profiles_path(KEY_NAME);

    if (!check_path(program, error) || !check_path(key, error) ||
        (profile != NULL && !croft_profiles_check_name(profile, error)))
        return NULL;

    GPtrArray *settings = g_ptr_array_new();
    g_autofree char *expanded = quote(program, TRUE);
    /* ssh expands the arguments of KnownHostsCommand, but not its first word. */
    g_autofree char *literal = quote(program, FALSE);
    g_autofree char *flag =
        profile != NULL ? g_strconcat(" --profile ", profile, NULL) : g_strdup("");
    g_ptr_array_add(settings, g_strdup_printf("ProxyCommand %s ssh-proxy%s%s -- '%%h'", expanded,
                                              flag, image_user ? " --image-user" : ""));
    g_ptr_array_add(settings,
                    g_strdup_printf("KnownHostsCommand %s ssh-host-key%s -- %%h", literal, flag));
    add_identities(settings, key);
    for (gsize i = 0; i < G_N_ELEMENTS(fixed); i++)
        g_ptr_array_add(settings, g_strdup(fixed[i]));
    g_ptr_array_add(settings, NULL);
    return (char **)g_ptr_array_free(settings, FALSE);
}

char *croft_ssh_section(char **settings)
{
    GString *section = g_string_new("Host *" CROFT_SSH_SUFFIX "\n    User user\n");

    for (; *settings != NULL; settings++)
        g_string_append_printf(section, "    %s\n", *settings);
    return g_string_free(section, FALSE);
}

static gsize line_after(const GString *text, gsize offset)
{
    const char *end = memchr(text->str + offset, '\n', text->len - offset);

    return end != NULL ? (gsize)(end + 1 - text->str) : text->len;
}

/* The offset of the first line from @offset on that starts with @mark, or else the length. */
static gsize find_line(const GString *text, gsize offset, const char *mark)
{
    while (offset < text->len && strncmp(text->str + offset, mark, strlen(mark)) != 0)
        offset = line_after(text, offset);
    return offset;
}

gboolean croft_ssh_edit(GString *config, const char *section, gboolean *is_new, GError **error)
{
    gsize start = find_line(config, 0, BEGIN);
    gsize end = find_line(config, 0, END);

    if (start == config->len && end == config->len) {
        /* On top, because ssh takes the first value that it finds. */
        start = 0;
    } else if (start < end && end < config->len &&
               find_line(config, line_after(config, start), BEGIN) == config->len) {
        *is_new = g_str_has_prefix(config->str + start, BEGIN BEGIN_NEW_NOTE);
        g_string_erase(config, (gssize)start, (gssize)(line_after(config, end) - start));
    } else {
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The lines \"%s\" and \"%s\" are not one pair: remove Croft's part by "
                            "hand"),
                          BEGIN, END);
    }
    if (section != NULL) {
        /* "Host *" gives the lines that follow the meaning that they have on top of a file. */
        g_autofree char *ours = g_strconcat(BEGIN, *is_new ? BEGIN_NEW_NOTE : BEGIN_NOTE, "\n",
                                            section, "Host *\n" END "\n", NULL);
        g_string_insert(config, (gssize)start, ours);
    }
    return TRUE;
}
