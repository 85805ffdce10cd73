/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Signals are forwarded behind any queued input, and are noticed between writes of output. If
 * neither input nor output moves for a while after a signal, we disconnect, which kills the
 * command. A hung guest accepts signals and never answers, so we also disconnect if the command
 * does not exit.
 */
#include "client/session.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "client/active-endpoint.h"
#include "common/file.h"
#include "common/socket.h"
#include "common/websocket.h"

#define STUCK_SECONDS 2
/* After a signal to terminate: how long the command may be silent, and take in all. */
#define EXIT_SILENCE_MAX (5 * G_TIME_SPAN_SECOND)
#define EXIT_WAIT_MAX (30 * G_TIME_SPAN_SECOND)
#define INPUT_SIZE (128 * 1024)
#define TAG_STDERR 2
#define SIGNAL_STATUS_BASE 128

typedef struct {
    int socket;
    CroftWebsocket *websocket;
    guint8 *input;
    CroftCapture *capture;
    gboolean is_remote;
    gboolean reads_stdin;
    gboolean has_terminal;
    gboolean is_raw;
    struct termios cooked;
    int last_signal;
    gint64 last_progress;
    gboolean is_unanswered; /* no output has followed the last signal */
    gint64 terminated_at;   /* or 0 */
    gint64 silent_since;
    GVariant *result;
} Session;

static const int handled[] = {SIGINT,  SIGTERM, SIGHUP,   SIGQUIT,
                              SIGUSR1, SIGUSR2, SIGWINCH, SIGALRM};
static struct sigaction old_actions[G_N_ELEMENTS(handled)];
static volatile sig_atomic_t pending[NSIG];
static gboolean was_signalled;

GVariant *croft_session_result_of_signal(int number)
{
    return g_variant_ref_sink(
        g_variant_new_parsed("{'exitCode': <%x>}", (gint64)(SIGNAL_STATUS_BASE + number)));
}

gboolean croft_session_was_signalled(void)
{
    return was_signalled;
}

static void on_signal(int number)
{
    pending[number] = TRUE;
    /* Ends a wait that began just after this signal, and so was not interrupted by it. */
    if (number != SIGALRM)
        alarm(1);
}

static void catch_signals(void)
{
    for (gsize i = 0; i < G_N_ELEMENTS(handled); i++) {
        sigaction(handled[i], NULL, &old_actions[i]);
        if (old_actions[i].sa_handler != SIG_IGN || handled[i] == SIGALRM)
            sigaction(handled[i], &(struct sigaction){.sa_handler = on_signal}, NULL);
    }
    signal(SIGPIPE, SIG_IGN);
}

static void release_signals(void)
{
    alarm(0);
    for (gsize i = 0; i < G_N_ELEMENTS(handled); i++)
        sigaction(handled[i], &old_actions[i], NULL);
}

static gboolean add_window_size(GVariantDict *fields)
{
    struct winsize size;

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_row > 0 && size.ws_col > 0) {
            g_variant_dict_insert(fields, "rows", "q", size.ws_row);
            g_variant_dict_insert(fields, "columns", "q", size.ws_col);
            return TRUE;
        }
    }
    return FALSE;
}

/* A shell survives Ctrl-C, so that counts as terminating only if repeated with no output. */
static void note_fatal_signal(Session *session, int number)
{
    was_signalled = TRUE;
    session->last_signal = number;
    session->last_progress = g_get_monotonic_time();
    if (session->terminated_at == 0 &&
        (number == SIGTERM || number == SIGHUP || session->is_unanswered))
        session->terminated_at = session->silent_since = session->last_progress;
    session->is_unanswered = TRUE;
}

static gboolean should_give_up(const Session *session)
{
    gint64 now = g_get_monotonic_time();

    return now - session->last_progress > STUCK_SECONDS * G_TIME_SPAN_SECOND ||
           (session->terminated_at != 0 && (now - session->silent_since > EXIT_SILENCE_MAX ||
                                            now - session->terminated_at > EXIT_WAIT_MAX));
}

static void send_signal(Session *session, int number)
{
    g_auto(GVariantDict) message = G_VARIANT_DICT_INIT(NULL);

    if (number == SIGALRM)
        return;
    if (number == SIGWINCH) {
        if (!session->has_terminal || !add_window_size(&message))
            return;
        g_variant_dict_insert(&message, "type", "s", "resize");
    } else {
        g_variant_dict_insert(&message, "type", "s", "signal");
        g_variant_dict_insert(&message, "signal", "i", number);
    }
    if (number != SIGWINCH && number != SIGUSR1 && number != SIGUSR2)
        note_fatal_signal(session, number);
    croft_websocket_queue_json(session->websocket, g_variant_dict_end(&message));
}

/* @waiting says that a write to our own output is blocked. */
static void handle_signals(Session *session, gboolean waiting)
{
    for (gsize i = 0; i < G_N_ELEMENTS(handled); i++) {
        if (pending[handled[i]]) {
            pending[handled[i]] = FALSE;
            send_signal(session, handled[i]);
        }
    }

    GByteArray *output = session->websocket->output;
    guint queued = output->len;
    if (!croft_socket_drain(session->socket, output))
        session->reads_stdin = FALSE;
    if (output->len < queued)
        session->last_progress = g_get_monotonic_time();

    if (session->last_signal == 0 || session->result != NULL)
        return;
    if (!waiting && output->len == 0)
        session->last_progress = g_get_monotonic_time();
    if (should_give_up(session))
        session->result = croft_session_result_of_signal(session->last_signal);
    alarm(1);
}

static gboolean write_output(Session *session, int fd, const guint8 *bytes, gsize size,
                             GError **error)
{
    session->is_unanswered = FALSE;
    session->silent_since = g_get_monotonic_time();
    if (session->capture != NULL) {
        croft_capture_add(session->capture, fd == STDERR_FILENO, bytes, size);
        return TRUE;
    }
    for (gsize done = 0; done < size && session->result == NULL;) {
        /* The gateway drops a remote peer that is silent, and its pings wait behind this output. */
        if (session->is_remote)
            alarm(1);

        gssize n = write(fd, bytes + done, size - done);
        if (n > 0)
            done += n;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else if (errno == EPIPE)
            session->result = croft_session_result_of_signal(SIGPIPE);
        else if (errno != EINTR)
            return croft_fail_errno(error, _("Cannot write the command's output"));
        if (n <= 0 && session->is_remote && session->last_signal == 0 &&
            session->websocket->output->len == 0)
            croft_websocket_queue(session->websocket, CROFT_WEBSOCKET_PONG, "", 0);
        if (done < size)
            handle_signals(session, n <= 0);
    }
    return TRUE;
}

static gboolean take_event(Session *session, const CroftWebsocketMessage *message, GError **error)
{
    g_autoptr(GVariant) event = croft_http_parse_object(message->data, message->size, error);
    const char *type = "";

    if (event == NULL)
        return FALSE;
    g_variant_lookup(event, "type", "&s", &type);
    if (g_str_equal(type, "error"))
        return croft_http_fail_from_json(event, error);
    if (g_str_equal(type, "exit"))
        session->result = g_steal_pointer(&event);
    return TRUE;
}

static gboolean fail_disconnected(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("The command was cut off: the gateway closed the connection"));
}

static gboolean take_messages(Session *session, GError **error)
{
    CroftWebsocketMessage message;

    while (session->result == NULL) {
        if (!croft_websocket_next(session->websocket, &message, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_NONE)
            break;
        if (message.kind == CROFT_WEBSOCKET_CLOSE)
            return fail_disconnected(error);
        if (message.kind == CROFT_WEBSOCKET_TEXT && !take_event(session, &message, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_BINARY && message.size > 0 &&
            !write_output(session, message.data[0] == TAG_STDERR ? STDERR_FILENO : STDOUT_FILENO,
                          message.data + 1, message.size - 1, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean read_stdin(Session *session, GError **error)
{
    gssize n = read(STDIN_FILENO, session->input, INPUT_SIZE);

    if (n > 0) {
        croft_websocket_queue(session->websocket, CROFT_WEBSOCKET_BINARY, session->input, n);
    } else if (n == 0 || errno == EBADF || (errno == EIO && isatty(STDIN_FILENO))) {
        /* nohup leaves an input that cannot be read, and a background job may not read its own. */
        croft_websocket_queue_json(session->websocket, g_variant_new_parsed("{'type': 'eof'}"));
        session->reads_stdin = FALSE;
    } else if (errno != EINTR && errno != EAGAIN) {
        return croft_fail_errno(error, _("Cannot read the command's input"));
    }
    return TRUE;
}

static gboolean pump(Session *session, GError **error)
{
    GByteArray *output = session->websocket->output;

    handle_signals(session, FALSE);

    gboolean wants_input = session->reads_stdin && output->len < CROFT_WEBSOCKET_BACKLOG_MAX;
    struct pollfd watched[] = {
        {session->socket, POLLIN | (output->len > 0 ? POLLOUT : 0)},
        {wants_input ? STDIN_FILENO : -1, POLLIN},
    };
    if (session->result != NULL || poll(watched, G_N_ELEMENTS(watched), -1) <= 0)
        return TRUE;
    if (watched[1].revents != 0 && !read_stdin(session, error))
        return FALSE;
    if ((watched[0].revents & ~POLLOUT) == 0)
        return TRUE;
    return croft_socket_fill(session->socket, session->websocket->input)
               ? take_messages(session, error)
               : fail_disconnected(error);
}

static void enter_raw_mode(Session *session)
{
    if (tcgetattr(STDIN_FILENO, &session->cooked) < 0)
        return;

    struct termios raw = session->cooked;
    cfmakeraw(&raw);
    session->is_raw = tcsetattr(STDIN_FILENO, TCSADRAIN, &raw) == 0;
}

GVariant *croft_session_run(const char *sandbox, GVariant *fields, CroftCapture *capture,
                            GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(fields);
    g_auto(GVariantDict) start = G_VARIANT_DICT_INIT(held);
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(TRUE);
    g_autofree guint8 *input = g_malloc(INPUT_SIZE);
    Session session = {-1, websocket, input, capture};

    session.reads_stdin = !g_variant_dict_contains(&start, "noStdin");
    session.has_terminal = g_variant_dict_contains(&start, "terminal");
    session.socket =
        croft_http_upgrade(&(CroftTarget){"GET", "sandboxes", sandbox, "exec"}, websocket, error);
    if (session.socket < 0)
        return NULL;

    session.is_remote = croft_active_endpoint_get(NULL)->url != NULL;
    catch_signals();
    if (!session.has_terminal)
        signal(SIGTTIN, SIG_IGN);
    else if (session.reads_stdin)
        enter_raw_mode(&session);
    if (session.has_terminal)
        add_window_size(&start);
    croft_websocket_queue_json(websocket, g_variant_dict_end(&start));
    while (session.result == NULL && pump(&session, error))
        continue;

    if (session.is_raw)
        tcsetattr(STDIN_FILENO, TCSADRAIN, &session.cooked);
    release_signals();
    croft_fd_clear(&session.socket);
    return session.result;
}
