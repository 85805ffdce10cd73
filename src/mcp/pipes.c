/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Each tool call runs in a child process, which sends its notifications and its result through a
 * pipe. Cancelling a call kills the child: its connection closes, and so the gateway ends the
 * command.
 */
#include "mcp/pipes.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/local.h"
#include "common/json.h"
#include "common/members.h"
#include "mcp/server.h"

#define READ_SIZE (64 * 1024)
/* What precedes a child's line that is not its last. */
#define NOTIFICATION_MARK " "

typedef struct {
    pid_t pid;
    int pipe;
    GVariant *id;     /* NULL for a batch */
    GString *pending; /* the start of a line */
    gboolean answered;
} Call;

typedef struct {
    const CroftMcpHost *host;
    GPtrArray *calls;
    GString *input;
    gboolean skipping; /* the rest of a line that is too long */
    GError *error;     /* of the output */
} Server;

static void call_free(gpointer data)
{
    Call *call = data;

    kill(call->pid, SIGKILL);
    waitpid(call->pid, NULL, 0);
    close(call->pipe);
    g_clear_pointer(&call->id, g_variant_unref);
    g_string_free(call->pending, TRUE);
    g_free(call);
}

/* Consumes @answer, which may be NULL. */
static GString *format(GVariant *answer)
{
    GString *line = g_string_new(NULL);

    if (answer != NULL) {
        croft_json_append(line, answer);
        g_string_append_c(line, '\n');
    }
    return line;
}

static void send_line(Server *server, const char *line, gsize length)
{
    if (server->error == NULL && !croft_local_write_all(STDOUT_FILENO, line, length))
        croft_fail_errno(&server->error, _("Cannot write the output"));
}

static void send_answer(Server *server, GVariant *answer)
{
    g_autoptr(GString) line = format(answer);

    send_line(server, line->str, line->len);
}

/* In a child, its pipe. */
static int to_parent = -1;

static void notify(const CroftMcpHost *host, GVariant *notification)
{
    g_autoptr(GString) line = g_string_prepend(format(notification), NOTIFICATION_MARK);

    if (!croft_local_write_all(to_parent, line->str, line->len))
        _exit(EXIT_FAILURE);
}

static G_NORETURN void answer_and_exit(Server *server, GVariant *message, pid_t parent, int pipe)
{
    /* Only the parent may use the client's stdin and stdout. */
    int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);

    if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent || nothing < 0 ||
        dup2(nothing, STDIN_FILENO) < 0 || dup2(nothing, STDOUT_FILENO) < 0)
        _exit(EXIT_FAILURE);

    CroftMcpHost host = *server->host;
    host.notify = notify;
    to_parent = pipe;

    const GString *line = format(croft_mcp_answer(&host, message));
    _exit(croft_local_write_all(pipe, line->str, line->len) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static gboolean start_call(Server *server, GVariant *message, GVariant *id, GError **error)
{
    pid_t parent = getpid();
    int ends[2];

    if (server->calls->len >= CROFT_MCP_CALLS_MAX)
        return croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                          _("%d calls are under way: try again when one has finished"),
                          CROFT_MCP_CALLS_MAX);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return croft_fail_errno(error, _("Cannot start the call"));

    pid_t pid = fork();
    if (pid == 0)
        answer_and_exit(server, message, parent, ends[1]);
    if (pid < 0) {
        croft_fail_errno(error, _("Cannot start the call"));
        close(ends[0]);
    } else {
        Call call = {pid, ends[0], id != NULL ? g_variant_ref(id) : NULL, g_string_new(NULL)};

        g_ptr_array_add(server->calls, g_memdup2(&call, sizeof call));
    }
    close(ends[1]);
    return pid > 0;
}

static void cancel(Server *server, GVariant *id)
{
    for (guint i = server->calls->len; id != NULL && i-- > 0;) {
        const Call *call = server->calls->pdata[i];

        if (call->id != NULL && g_variant_equal(call->id, id))
            g_ptr_array_remove_index(server->calls, i);
    }
}

static void take_line(Server *server, const char *line, gsize length)
{
    g_auto(CroftMembers) read = {0};
    g_autoptr(GError) error = NULL;

    if (strspn(line, " \t\r") >= length)
        return;

    GVariant *message = croft_members_hold(&read, croft_mcp_parse(line, length, &error));
    const char *method = croft_members_text(&read, message, "method");
    GVariant *id = croft_members_any(&read, message, "id");

    if (message == NULL) {
        send_answer(server, croft_mcp_error(NULL, CROFT_MCP_PARSE_ERROR, error->message));
    } else if (g_strcmp0(method, "notifications/cancelled") == 0) {
        cancel(server,
               croft_members_any(&read, croft_members_any(&read, message, "params"), "requestId"));
    } else if (g_strcmp0(method, "tools/call") == 0 || g_strcmp0(method, "tools/list") == 0 ||
               g_variant_is_of_type(message, G_VARIANT_TYPE("av"))) {
        if (!start_call(server, message, id, &error))
            send_answer(server, croft_mcp_error(id, CROFT_MCP_INTERNAL_ERROR, error->message));
    } else {
        send_answer(server, croft_mcp_answer(server->host, message));
    }
}

/* Returns FALSE at the end. */
static gboolean read_some(int fd, GString *into)
{
    gsize had = into->len;
    gssize size = read(fd, g_string_set_size(into, had + READ_SIZE)->str + had, READ_SIZE);
    gboolean more = size > 0 || (size < 0 && (errno == EINTR || errno == EAGAIN));

    g_string_truncate(into, had + MAX(size, 0));
    return more;
}

static gboolean read_input(Server *server)
{
    GString *input = server->input;
    gsize searched = input->len, start = 0;
    gboolean more = read_some(STDIN_FILENO, input);

    if (!more)
        g_string_append_c(input, '\n');
    for (const char *end; (end = memchr(input->str + searched, '\n', input->len - searched));) {
        if (!server->skipping)
            take_line(server, input->str + start, end - (input->str + start));
        server->skipping = FALSE;
        start = searched = end + 1 - input->str;
    }
    g_string_erase(input, 0, (gssize)start);
    if (input->len > CROFT_MCP_MESSAGE_MAX && !server->skipping) {
        g_autofree char *text =
            g_strdup_printf(_("A message may have %d MiB"), CROFT_MCP_MESSAGE_MAX >> 20);

        send_answer(server, croft_mcp_error(NULL, CROFT_MCP_INVALID_REQUEST, text));
        server->skipping = TRUE;
    }
    if (server->skipping)
        g_string_truncate(input, 0);
    return more;
}

static void read_answer(Server *server, guint index)
{
    Call *call = server->calls->pdata[index];
    GString *pending = call->pending;
    gsize searched = pending->len;
    gboolean more = read_some(call->pipe, pending);

    /* Only whole lines, or those of two calls would mix. */
    for (const char *end; (end = strchr(pending->str + searched, '\n')) != NULL; searched = 0) {
        const char *line = pending->str + strspn(pending->str, NOTIFICATION_MARK);

        call->answered = line == pending->str;
        send_line(server, line, end + 1 - line);
        g_string_erase(pending, 0, end + 1 - pending->str);
    }
    if (more)
        return;
    if (!call->answered && call->id != NULL)
        send_answer(server, croft_mcp_error(call->id, CROFT_MCP_INTERNAL_ERROR,
                                            _("The call was cut off: see whether it took effect")));
    g_ptr_array_remove_index(server->calls, index);
}

gboolean croft_mcp_serve_stdio(const CroftMcpHost *host, GError **error)
{
    g_autoptr(GPtrArray) calls = g_ptr_array_new_with_free_func(call_free);
    g_autoptr(GString) input = g_string_new(NULL);
    Server server = {host, calls, input};

    /* If SIGCHLD were ignored, a pid could be reused before we kill it. */
    signal(SIGCHLD, SIG_DFL);
    for (gboolean reading = TRUE; (reading || calls->len > 0) && server.error == NULL;) {
        struct pollfd watched[2 + CROFT_MCP_CALLS_MAX] = {{reading ? STDIN_FILENO : -1, POLLIN},
                                                          {STDOUT_FILENO, 0}};

        for (guint i = 0; i < calls->len; i++)
            watched[2 + i] = (struct pollfd){((Call *)calls->pdata[i])->pipe, POLLIN};
        if (poll(watched, 2 + calls->len, -1) < 0 && errno != EINTR)
            return croft_fail_errno(error, _("Cannot wait for input"));
        /* The client has closed our output. */
        if (watched[1].revents != 0)
            break;
        for (guint i = calls->len; i-- > 0;) {
            if (watched[2 + i].revents != 0)
                read_answer(&server, i);
        }
        if (watched[0].revents != 0)
            reading = read_input(&server);
    }
    if (server.error != NULL)
        g_propagate_error(error, server.error);
    return server.error == NULL;
}
