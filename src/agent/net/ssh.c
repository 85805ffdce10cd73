/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/ssh.h"

#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/net/connection.h"
#include "agent/net/sshd.h"
#include "agent/net/tools.h"
#include "agent/process/spawn.h"

#define KEY_MAX 8192

typedef struct {
    Connection connection;
    Sshd sshd;
    Cgroup *cgroup;
    CroftBuffer key;
    bool needs_tools;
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

/* Returns our end of its connection, or -1. */
static int launch(Session *session, Failure *failure)
{
    CROFT_AUTO_BUFFER(command);
    AUTO_FD null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    const Account *root;
    int ends[2];

    if (!sshd_prepare(&session->sshd, croft_buffer_text(&session->key), &command, failure) ||
        (root = account_of_request(croft_buffer_fields(&command), failure)) == NULL)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        fail_errno(failure, "connect to", "sshd");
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

static void pump(Stream *stream)
{
    Session *session = stream->data;
    Failure failure;

    if (!session->connection.watch.open) {
        if (session->needs_tools && tools_are_coming())
            return;

        int fd = launch(session, &failure);
        if (fd < 0) {
            stream_fail(stream, &failure);
            return;
        }
        connection_begin(stream, fd);
    }
    connection_pump(stream);
}

/* sshd ends its sessions when it loses the socket. What they left with nohup lives on. */
static void release(Stream *stream)
{
    Session *session = stream->data;

    sshd_clear(&session->sshd);
    croft_buffer_free(&session->key);
    cgroup_release(session->cgroup);
    connection_release(stream);
}

bool ssh_start(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = pump, .release = release};
    const char *key = croft_fields_get(request, "authorizedKey");

    if (!check_key(key, failure))
        return false;

    Session *session = croft_allocate(sizeof *session);
    text_join(&session->key, key, NULL);
    session->connection.ends_with_peer = true;
    session->sshd.as_image_user = croft_fields_get_flag(request, "imageUser");
    session->needs_tools = sshd_needs_tools(&session->sshd);
    if (session->needs_tools)
        tools_fetch();
    stream->data = session;
    stream->handler = &handler;
    stream->input_wanted = true;
    return true;
}
