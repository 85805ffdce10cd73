/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/sshd.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/net/tools.h"
#include "agent/preload/accounts.h"
#include "agent/process/account.h"
#include "agent/process/environment.h"

#define SHADOW_MAX (1024 * 1024)
/* The kernel's limit on one argument is 128 KiB, and sshd's on variables 1000. */
#define VARIABLES_BYTES_MAX (120 * 1024)
#define VARIABLES_MAX 900

static const char *const programs[] = {"/usr/sbin/sshd", "/usr/local/sbin/sshd", "/usr/bin/sshd"};

static const char *const rsync_programs[] = {"/usr/bin/rsync", "/usr/local/bin/rsync",
                                             "/bin/rsync"};

static const char *const sftp_programs[] = {
    "/usr/lib/openssh/sftp-server", "/usr/libexec/openssh/sftp-server",
    "/usr/lib/ssh/sftp-server",     "/usr/libexec/ssh/sftp-server",
    "/usr/libexec/sftp-server",     "/usr/local/libexec/sftp-server"};

/* sshd starts a session at home, and has no option for another folder. Any shell can read this. */
static const char enter_folder[] =
    "ForceCommand=exec /bin/sh -c 'cd -- \"${" CROFT_IMAGE_FOLDER "#\"~/\"}\" 2>/dev/null; "
    "[ \"${SSH_ORIGINAL_COMMAND+set}\" ] || exec \"$SHELL\" -l; "
    "set -- \"$SSH_ORIGINAL_COMMAND\"; unset SSH_ORIGINAL_COMMAND; exec \"$SHELL\" -c \"$1\"'";

static const char *const options[] = {
    "AuthenticationMethods=publickey",
    "PasswordAuthentication=no",
    "KbdInteractiveAuthentication=no",
    "PermitRootLogin=prohibit-password",
    "StrictModes=no",
    "PrintMotd=no",
    "PrintLastLog=no",
    "X11Forwarding=yes",
    "StreamLocalBindUnlink=yes",
    "MaxSessions=100",
    "MaxAuthTries=64",        /* an ssh-agent offers all its keys */
    "ClientAliveInterval=15", /* a frozen client must not keep the sandbox awake */
    "ClientAliveCountMax=4",
    "AcceptEnv=LC_* COLORTERM NO_COLOR",
    "PermitUserEnvironment=PATH",
};

static const char *find_program(const char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (access(agent_path(paths[i]), X_OK) == 0)
            return paths[i];
    }
    return NULL;
}

/* PAM costs seconds under emulation, but only with it does sshd let a locked account in. */
static bool needs_pam(const char *user)
{
    CROFT_AUTO_BUFFER(shadow);
    CROFT_AUTO_BUFFER(locked);

    croft_buffer_append(&shadow, "\n", 1);
    io_read_file(AT_FDCWD, agent_path("/etc/shadow"), &shadow, SHADOW_MAX);
    return strstr(croft_buffer_text(&shadow), "\nroot:!") != NULL ||
           strstr(croft_buffer_text(&shadow), text_join(&locked, "\n", user, ":!", NULL)) != NULL;
}

static void append_quoted(CroftBuffer *text, const char *word)
{
    croft_buffer_append(text, " \"", 2);
    for (; *word != '\0'; word++) {
        if (*word == '"' || *word == '\\')
            croft_buffer_append(text, "\\", 1);
        croft_buffer_append(text, word, 1);
    }
    croft_buffer_append(text, "\"", 1);
}

/* The image's own rsync, once it has one, comes first. */
static const char *make_path(const Sshd *sshd, const Environment *environment, const char *home,
                             CroftBuffer *text)
{
    environment_make_path(environment, home, text);
    if (sshd->has_tools)
        croft_buffer_append(text, ":" TOOLS_BIN, strlen(":" TOOLS_BIN));
    return croft_buffer_text(text);
}

/* A PATH that depends on the user's home comes with that user's key, and not from SetEnv. */
static bool is_path_shared(const Environment *environment)
{
    CROFT_AUTO_BUFFER(one);
    CROFT_AUTO_BUFFER(other);

    return strcmp(environment_make_path(environment, "/a", &one),
                  environment_make_path(environment, "/b", &other)) == 0;
}

/* A command that ssh runs reads no profile. */
static const char *list_variables(CroftBuffer *option, const Sshd *sshd,
                                  const Environment *environment)
{
    CROFT_AUTO_BUFFER(path);

    text_join(option, "SetEnv", NULL);
    if (is_path_shared(environment))
        append_quoted(option, make_path(sshd, environment, "", &path));
    for (size_t i = 0; i < CROFT_MIN(environment->count, VARIABLES_MAX); i++) {
        size_t before = option->size;

        if (!text_starts_with(environment->entries[i], "PATH="))
            append_quoted(option, environment->entries[i]);
        if (option->size > VARIABLES_BYTES_MAX)
            option->size = before;
    }
    return croft_buffer_text(option);
}

static const Account *find_account(const char *name)
{
    CROFT_AUTO_BUFFER(request);
    Failure ignored;

    if (name != NULL)
        croft_buffer_add_field(&request, "user", name);
    return account_of_request(croft_buffer_fields(&request), &ignored);
}

/* A user without a file is not let in. */
static bool write_keys(Sshd *sshd, const char *key, const Environment *environment,
                       Failure *failure)
{
    static const char *const users[SSHD_N_USERS] = {"root", CROFT_DEFAULT_USER,
                                                    NULL /* the image's */};
    CROFT_AUTO_BUFFER(text);

    for (size_t i = 0; i < SSHD_N_USERS; i++) {
        const Account *account = find_account(users[i]);
        CROFT_AUTO_BUFFER(line);

        if (account == NULL)
            continue;
        const char *path = make_path(sshd, environment, account->home, &text);
        if (!is_path_shared(environment) && strpbrk(path, "\"\\\n") == NULL)
            text_join(&line, "environment=\"", path, "\" ", NULL);
        croft_buffer_append(&line, key, strcspn(key, "\r\n"));

        const char *file =
            text_join(&sshd->key_files[i], agent_path(sshd->key_prefix), account->name, NULL);
        if (!io_overwrite(file, line.data, line.size, 0644))
            return fail_errno(failure, "write", file);
    }
    return true;
}

static void add_option(CroftBuffer *command, const char *option)
{
    croft_buffer_add_field(command, "arg", "-o");
    croft_buffer_add_field(command, "arg", option);
}

/* A forced command rules out sshd's built-in sftp, which matters more than the folder. */
static void add_folder_options(CroftBuffer *command)
{
    const char *sftp = environment_get(environment_of_image(), CROFT_IMAGE_FOLDER) != NULL
                           ? find_program(sftp_programs, CROFT_COUNT(sftp_programs))
                           : NULL;
    CROFT_AUTO_BUFFER(text);

    add_option(command,
               text_join(&text, "Subsystem=sftp ", sftp != NULL ? sftp : "internal-sftp", NULL));
    if (sftp != NULL)
        add_option(command, enter_folder);
}

static void add_image_sshd(CroftBuffer *command, const char *user)
{
    croft_buffer_add_field(command, "arg",
                           agent_path(find_program(programs, CROFT_COUNT(programs))));
    if (needs_pam(user) || needs_pam(CROFT_DEFAULT_USER))
        add_option(command, "UsePAM=yes");
    add_folder_options(command);
}

/* @user is the account that a login as "user" gets. */
static void add_host_sshd(CroftBuffer *command, const char *user)
{
    CROFT_AUTO_BUFFER(text);
    Failure ignored;

    croft_buffer_add_field(command, "env", text_join(&text, PRELOAD_USER "=", user, NULL));
    croft_buffer_add_field(command, "env", PRELOAD_SHELL "=" TOOLS_SHELL);
    croft_buffer_add_field(command, "arg", agent_path(TOOLS_LIBEXEC "/sshd"));
    add_option(command, "Subsystem=sftp " TOOLS_SFTP_SERVER);
    if (tools_check("sshd-session", &ignored))
        add_option(command, "SshdSessionPath=" TOOLS_LIBEXEC "/sshd-session");
    if (tools_check("sshd-auth", &ignored))
        add_option(command, "SshdAuthPath=" TOOLS_LIBEXEC "/sshd-auth");
}

static void make_command(CroftBuffer *command, const Sshd *sshd, bool is_hosts,
                         const Environment *environment)
{
    const Account *account = find_account(NULL);
    const char *user = account != NULL ? account->name : "root";
    CROFT_AUTO_BUFFER(text);

    croft_buffer_add_field(command, "user", "root");
    if (is_hosts)
        add_host_sshd(command, sshd->as_image_user ? user : CROFT_DEFAULT_USER);
    else
        add_image_sshd(command, user);
    croft_buffer_add_field(command, "arg", "-i");
    croft_buffer_add_field(command, "arg", "-f/dev/null");
    for (size_t i = 0; i < CROFT_COUNT(options); i++)
        add_option(command, options[i]);
    add_option(command, text_join(&text, "HostKey=", agent_path(AGENT_HOST_KEY), NULL));
    add_option(command,
               text_join(&text, "AuthorizedKeysFile=", agent_path(sshd->key_prefix), "%u", NULL));
    add_option(command, text_join(&text, "AllowUsers=root user ", user, NULL));
    add_option(command, list_variables(&text, sshd, environment));
}

static bool image_has_sshd(void)
{
    return find_program(programs, CROFT_COUNT(programs)) != NULL;
}

/* The image's can neither give a login another account, nor let in one without a shell. */
static bool needs_host_sshd(const Sshd *sshd)
{
    const Account *account = find_account(NULL);

    return !image_has_sshd() ||
           (account != NULL &&
            (!account->has_own_shell ||
             (sshd->as_image_user && strcmp(account->name, CROFT_DEFAULT_USER) != 0)));
}

bool sshd_needs_tools(const Sshd *sshd)
{
    return needs_host_sshd(sshd) ||
           find_program(rsync_programs, CROFT_COUNT(rsync_programs)) == NULL;
}

bool sshd_prepare(Sshd *sshd, const char *key, CroftBuffer *command, Failure *failure)
{
    __attribute__((cleanup(environment_clear))) Environment environment = {0};
    static unsigned last_number;
    Failure ignored;

    /* Without the host's tools, an image with an sshd still has a way in. */
    bool is_hosts = needs_host_sshd(sshd) && tools_check("sshd", failure);
    if (!is_hosts && !image_has_sshd())
        return false;

    sshd->has_tools = sshd_needs_tools(sshd) && tools_check("rsync", &ignored);
    snprintf(sshd->key_prefix, sizeof sshd->key_prefix, SSHD_KEYS_FOLDER "/%u-", ++last_number);
    mkdir(agent_path("/run/sshd"), 0755);
    mkdir(agent_path(SSHD_KEYS_FOLDER), 0755);
    environment_load(&environment);
    make_command(command, sshd, is_hosts, &environment);
    return write_keys(sshd, key, &environment, failure);
}

void sshd_clear(Sshd *sshd)
{
    for (size_t i = 0; i < SSHD_N_USERS; i++) {
        unlink(croft_buffer_text(&sshd->key_files[i]));
        croft_buffer_free(&sshd->key_files[i]);
    }
}
