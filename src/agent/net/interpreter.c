/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/interpreter.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/net/connection.h"
#include "agent/process/spawn.h"

typedef struct {
    Connection connection;
    CroftBuffer variables; /* what is not yet sent of them */
} Interpreter;

static void pump(Stream *stream)
{
    Interpreter *interpreter = stream->data;
    CroftBuffer *variables = &interpreter->variables;

    /* Sent before the request has come, they would wake the interpreter twice. */
    while (variables->size > 0) {
        ssize_t n = stream->input.size > 0 ? watch_write(&interpreter->connection.watch,
                                                         variables->data, variables->size)
                                           : 0;
        if (n == 0)
            return;
        croft_buffer_consume(variables, n > 0 ? (size_t)n : variables->size);
    }
    connection_pump(stream);
}

static void release(Stream *stream)
{
    croft_buffer_free(&((Interpreter *)stream->data)->variables);
    connection_release(stream);
}

static bool connect_to(int fd, const char *name, uid_t user, Failure *failure)
{
    struct sockaddr_un address = {AF_UNIX};
    size_t length = name != NULL ? strlen(name) : 0;
    struct ucred peer;

    if (length == 0 || length >= sizeof address.sun_path)
        return fail(failure, "invalid_request", "The socket's name is missing, or too long");
    memcpy(address.sun_path + 1, name, length);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address,
                          offsetof(struct sockaddr_un, sun_path) + 1 + length) < 0)
        return fail(failure, errno == ECONNREFUSED ? "not_listening" : "limit_reached",
                    "Cannot connect to the interpreter: %s", strerror(errno));
    /* Any user could have taken an abstract socket's name, and would be sent the code. */
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0 ||
        peer.uid != user)
        return fail(failure, "wrong_state", "Another user of the sandbox holds the socket @%s",
                    name);
    return true;
}

bool interpreter_connect(Stream *stream, CroftFields request, Failure *failure)
{
    static const StreamHandler handler = {.pump = pump, .release = release};
    const Account *account = account_of_request(request, failure);
    AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (account == NULL ||
        !connect_to(fd, croft_fields_get(request, "socket"), account->uid, failure))
        return false;

    Interpreter *interpreter = croft_allocate(sizeof *interpreter);
    interpreter->connection.ends_with_peer = true;
    spawn_list_variables(account, &interpreter->variables);
    croft_buffer_append(&interpreter->variables, "", 1);
    stream->handler = &handler;
    stream->data = interpreter;
    connection_begin(stream, fd);
    fd = -1;
    return true;
}
