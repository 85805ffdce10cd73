/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An sshd for one connection and one key. The image's own sshd_config has no say in it. */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/connection.h"
#include "agent/environment.h"
#include "agent/io.h"
#include "agent/operations.h"
#include "agent/spawn.h"

#define KEY_MAX 8192
#define KEYS_FOLDER AGENT_RUN_DIR "/ssh"
#define SHADOW_MAX (1024 * 1024)
/* The kernel's limit on one argument is 128 KiB, and sshd's on variables 1000. */
#define VARIABLES_BYTES_MAX (120 * 1024)
#define VARIABLES_MAX 900

static const char *const programs[] = {"/usr/sbin/sshd", "/usr/local/sbin/sshd", "/usr/bin/sshd"};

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
    "Subsystem=sftp internal-sftp",
};

typedef struct {
    Connection connection;
    Cgroup *cgroup;
    char key_file[sizeof KEYS_FOLDER + 16];
} Session;

/* One line that starts with its type, so that it can bring neither options nor a second key. */
static bool check_key(const char *key, Failure *failure)
{
    bool sound = key != NULL && strlen(key) <= KEY_MAX && strchr(key, ' ') != NULL &&
                 (text_starts_with(key, "ssh-") || text_starts_with(key, "ecdsa-") ||
                  text_starts_with(key, "sk-"));

    if (sound) {
        const char *end = key + strcspn(key, "\r\n");

        sound = end[strspn(end, "\r\n")] == '\0';
    }
    return sound || fail(failure, "invalid_request",
                         "The ssh key must be one public key, as in a file like id_ed25519.pub");
}

static const char *find_program(Failure *failure)
{
    for (size_t i = 0; i < CROFT_COUNT(programs); i++) {
        if (access(agent_path(programs[i]), X_OK) == 0)
            return programs[i];
    }
    fail(failure, "not_found", "The sandbox has no sshd: install OpenSSH's server in it");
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

/* A command that ssh runs reads no profile. */
static const char *list_variables(CroftBuffer *option, const char *home)
{
    Environment environment = {0};
    CROFT_AUTO_BUFFER(path);

    /* The user's folder is last, since root gets the same. */
    environment_set(&environment,
                    text_join(&path, "PATH=" SPAWN_SYSTEM_PATH ":", home, "/.local/bin", NULL));
    environment_set(&environment, "LANG=C.UTF-8");
    environment_load(&environment);
    text_join(option, "SetEnv", NULL);
    for (size_t i = 0; i < CROFT_MIN(environment.count, VARIABLES_MAX); i++) {
        size_t before = option->size;

        append_quoted(option, environment.entries[i]);
        if (option->size > VARIABLES_BYTES_MAX)
            option->size = before;
    }
    environment_clear(&environment);
    return croft_buffer_text(option);
}

static void add_option(CroftBuffer *command, const char *option)
{
    croft_buffer_add_field(command, "arg", "-o");
    croft_buffer_add_field(command, "arg", option);
}

static void make_command(CroftBuffer *command, const char *program, const char *key_file)
{
    Failure ignored;
    const Account *account = account_of_request((CroftFields){0}, &ignored);
    const char *user = account != NULL ? account->name : "root";
    CROFT_AUTO_BUFFER(text);

    croft_buffer_add_field(command, "user", "root");
    croft_buffer_add_field(command, "arg", agent_path(program));
    croft_buffer_add_field(command, "arg", "-i");
    croft_buffer_add_field(command, "arg", "-f/dev/null");
    for (size_t i = 0; i < CROFT_COUNT(options); i++)
        add_option(command, options[i]);
    add_option(command, text_join(&text, "HostKey=", agent_path(AGENT_HOST_KEY), NULL));
    add_option(command, text_join(&text, "AuthorizedKeysFile=", agent_path(key_file), NULL));
    add_option(command, text_join(&text, "AllowUsers=root user ", user, NULL));
    if (needs_pam(user) || needs_pam("user"))
        add_option(command, "UsePAM=yes");
    add_option(command, list_variables(&text, account != NULL ? account->home : "/root"));
}

/* Returns our end of its connection, or -1. */
static int launch(Session *session, const char *program, Failure *failure)
{
    CROFT_AUTO_BUFFER(command);
    AUTO_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    int ends[2];

    make_command(&command, program, session->key_file);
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

    unlink(agent_path(session->key_file));
    cgroup_release(session->cgroup);
    connection_release(stream);
}

bool ssh_start(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = connection_pump, .release = release};
    static unsigned last_number;
    const char *key = croft_fields_get(request, "authorizedKey");
    const char *program =
        connection_check_link(failure) && check_key(key, failure) ? find_program(failure) : NULL;
    int fd = -1;

    if (program == NULL)
        return false;

    Session *session = croft_allocate(sizeof *session);
    snprintf(session->key_file, sizeof session->key_file, KEYS_FOLDER "/%u", ++last_number);
    session->connection.ends_with_peer = true;
    stream->data = session;
    mkdir(agent_path("/run/sshd"), 0755);
    mkdir(agent_path(KEYS_FOLDER), 0755);
    if (io_overwrite(agent_path(session->key_file), key, strcspn(key, "\r\n"), 0644))
        fd = launch(session, program, failure);
    else
        fail_errno(failure, "write", session->key_file);
    if (fd < 0) {
        release(stream);
        return false;
    }
    stream->handler = &handler;
    connection_begin(stream, fd);
    return true;
}
