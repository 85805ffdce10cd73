/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/ssh.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/net/connection.h"
#include "agent/process/environment.h"
#include "agent/process/spawn.h"

#define KEY_MAX 8192
#define KEYS_FOLDER AGENT_RUN_DIR "/ssh"
#define SHADOW_MAX (1024 * 1024)
/* The kernel's limit on one argument is 128 KiB, and sshd's on variables 1000. */
#define VARIABLES_BYTES_MAX (120 * 1024)
#define VARIABLES_MAX 900
#define N_USERS 3

static const char *const programs[] = {"/usr/sbin/sshd", "/usr/local/sbin/sshd", "/usr/bin/sshd"};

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

typedef struct {
    Connection connection;
    Cgroup *cgroup;
    CroftBuffer key_files[N_USERS];
    char key_prefix[sizeof KEYS_FOLDER + 16]; /* a user's name follows it */
} Session;

/* One line that starts with its type, so that it can bring neither options nor a second key. */
static bool check_key(const char *key, Failure *failure)
{
    bool valid = key != NULL && strlen(key) <= KEY_MAX && strchr(key, ' ') != NULL &&
                 (text_starts_with(key, "ssh-") || text_starts_with(key, "ecdsa-") ||
                  text_starts_with(key, "sk-"));

    if (valid) {
        const char *end = key + strcspn(key, "\r\n");

        valid = end[strspn(end, "\r\n")] == '\0';
    }
    return valid || fail(failure, "invalid_request",
                         "The ssh key must be one public key, as in a file like id_ed25519.pub");
}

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

/* A PATH that depends on the user's home comes with that user's key, and not from SetEnv. */
static bool is_path_shared(const Environment *environment)
{
    CROFT_AUTO_BUFFER(one);
    CROFT_AUTO_BUFFER(other);

    return strcmp(environment_make_path(environment, "/a", &one),
                  environment_make_path(environment, "/b", &other)) == 0;
}

/* A command that ssh runs reads no profile. */
static const char *list_variables(CroftBuffer *option, const Environment *environment)
{
    CROFT_AUTO_BUFFER(path);

    text_join(option, "SetEnv", NULL);
    if (is_path_shared(environment))
        append_quoted(option, environment_make_path(environment, "", &path));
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
static bool write_keys(Session *session, const char *key, const Environment *environment,
                       Failure *failure)
{
    static const char *const users[N_USERS] = {"root", CROFT_DEFAULT_USER, NULL /* the image's */};
    CROFT_AUTO_BUFFER(text);

    for (size_t i = 0; i < N_USERS; i++) {
        const Account *account = find_account(users[i]);
        CROFT_AUTO_BUFFER(line);

        if (account == NULL)
            continue;
        const char *path = environment_make_path(environment, account->home, &text);
        if (!is_path_shared(environment) && strpbrk(path, "\"\\\n") == NULL)
            text_join(&line, "environment=\"", path, "\" ", NULL);
        croft_buffer_append(&line, key, strcspn(key, "\r\n"));

        const char *file =
            text_join(&session->key_files[i], agent_path(session->key_prefix), account->name, NULL);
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

static void make_command(CroftBuffer *command, const char *program, const Session *session,
                         const Environment *environment)
{
    const Account *account = find_account(NULL);
    const char *user = account != NULL ? account->name : "root";
    CROFT_AUTO_BUFFER(text);

    croft_buffer_add_field(command, "user", "root");
    croft_buffer_add_field(command, "arg", agent_path(program));
    croft_buffer_add_field(command, "arg", "-i");
    croft_buffer_add_field(command, "arg", "-f/dev/null");
    for (size_t i = 0; i < CROFT_COUNT(options); i++)
        add_option(command, options[i]);
    add_option(command, text_join(&text, "HostKey=", agent_path(AGENT_HOST_KEY), NULL));
    add_option(command, text_join(&text, "AuthorizedKeysFile=", agent_path(session->key_prefix),
                                  "%u", NULL));
    add_option(command, text_join(&text, "AllowUsers=root user ", user, NULL));
    if (needs_pam(user) || needs_pam("user"))
        add_option(command, "UsePAM=yes");
    add_folder_options(command);
    add_option(command, list_variables(&text, environment));
}

/* Returns our end of its connection, or -1. */
static int launch(Session *session, const char *program, const Environment *environment,
                  Failure *failure)
{
    CROFT_AUTO_BUFFER(command);
    AUTO_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    int ends[2];

    make_command(&command, program, session, environment);
    const Account *root = account_of_request(croft_buffer_fields(&command), failure);
    if (root == NULL)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        fail_errno(failure, "connect to", program);
        return -1;
    }
    session->cgroup = cgroup_acquire(false);
    if (spawn_command(croft_buffer_fields(&command), root, (int[]){ends[1], ends[1], null}, false,
                      session->cgroup, failure) > 0)
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
    else
        io_close(&ends[0]);
    close(ends[1]);
    return ends[0];
}

/* sshd ends its sessions when it loses the socket. What they left with nohup lives on. */
static void release(Stream *stream)
{
    Session *session = stream->data;

    for (size_t i = 0; i < N_USERS; i++) {
        unlink(croft_buffer_text(&session->key_files[i]));
        croft_buffer_free(&session->key_files[i]);
    }
    cgroup_release(session->cgroup);
    connection_release(stream);
}

bool ssh_start(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = connection_pump, .release = release};
    static unsigned last_number;
    const char *key = croft_fields_get(request, "authorizedKey");
    const char *program = find_program(programs, CROFT_COUNT(programs));
    Environment environment = {0};
    int fd = -1;

    if (!check_key(key, failure))
        return false;
    if (program == NULL)
        return fail(failure, "not_found",
                    "The sandbox has no sshd: install OpenSSH's server in it");

    Session *session = croft_allocate(sizeof *session);
    snprintf(session->key_prefix, sizeof session->key_prefix, KEYS_FOLDER "/%u-", ++last_number);
    session->connection.ends_with_peer = true;
    stream->data = session;
    mkdir(agent_path("/run/sshd"), 0755);
    mkdir(agent_path(KEYS_FOLDER), 0755);
    environment_load(&environment);
    if (write_keys(session, key, &environment, failure))
        fd = launch(session, program, &environment, failure);
    environment_clear(&environment);
    if (fd < 0) {
        release(stream);
        return false;
    }
    stream->handler = &handler;
    connection_begin(stream, fd);
    return true;
}
