/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Neither side is read while its last data is still unwritten, so a slow reader slows the writer
 * at the other end and memory stays flat.
 */
#include "client/tunnel.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/file.h"
#include "common/socket.h"

#define READ_SIZE (64 * 1024)
/* The gateway's pings wait behind data that we are not reading, so we send unsolicited pongs. */
#define KEEPALIVE_SECONDS 5

struct CroftTunnel {
    int socket;
    CroftWebsocket *websocket;
};

typedef struct {
    CroftTunnel *tunnel;
    int input, output;
    gboolean input_ended, output_ended, is_done;
    const guint8 *unwritten; /* in the WebSocket's input */
    gsize unwritten_size;
    gint64 next_pong;
} Relay;

void croft_tunnel_free(CroftTunnel *tunnel)
{
    croft_fd_clear(&tunnel->socket);
    croft_websocket_free(tunnel->websocket);
    g_free(tunnel);
}

static gboolean fail_disconnected(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("The tunnel was cut off: the sandbox or the gateway may have stopped"));
}

static gboolean is_of_type(GVariant *event, const char *type)
{
    const char *its = "";

    g_variant_lookup(event, "type", "&s", &its);
    return g_str_equal(its, type);
}

/* Gives the next complete message: data in @message, a JSON object in @event, or neither. */
static gboolean take(CroftTunnel *tunnel, CroftWebsocketMessage *message, GVariant **event,
                     GError **error)
{
    if (!croft_websocket_next(tunnel->websocket, message, error))
        return FALSE;
    if (message->kind == CROFT_WEBSOCKET_CLOSE)
        return fail_disconnected(error);
    if (message->kind != CROFT_WEBSOCKET_TEXT)
        return TRUE;
    *event = croft_http_parse_object(message->data, message->size, error);
    return *event != NULL &&
           (!is_of_type(*event, "error") || croft_http_fail_from_json(*event, error));
}

static GVariant *await_event(CroftTunnel *tunnel, const char *type, GError **error)
{
    CroftWebsocket *websocket = tunnel->websocket;

    for (;;) {
        g_autoptr(GVariant) event = NULL;
        CroftWebsocketMessage message;

        if (!take(tunnel, &message, &event, error))
            return NULL;
        if (event != NULL && is_of_type(event, type))
            return g_steal_pointer(&event);
        if (message.kind != CROFT_WEBSOCKET_NONE)
            continue;
        croft_socket_drain(tunnel->socket, websocket->output);
        poll(&(struct pollfd){tunnel->socket, POLLIN | (websocket->output->len > 0 ? POLLOUT : 0)},
             1, -1);
        if (!croft_socket_fill(tunnel->socket, websocket->input)) {
            fail_disconnected(error);
            return NULL;
        }
    }
}

CroftTunnel *croft_tunnel_adopt(int socket, CroftWebsocket *websocket, GError **error)
{
    g_autoptr(CroftTunnel) tunnel = g_new0(CroftTunnel, 1);

    tunnel->socket = socket;
    tunnel->websocket = websocket;

    g_autoptr(GVariant) event = await_event(tunnel, "open", error);
    return event != NULL ? g_steal_pointer(&tunnel) : NULL;
}

CroftTunnel *croft_tunnel_open(const char *sandbox, const GString *query, GError **error)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(TRUE);
    int socket = croft_http_upgrade(&(CroftTarget){"GET", "sandboxes", sandbox, "tunnel", query},
                                    websocket, error);

    return socket >= 0 ? croft_tunnel_adopt(socket, g_steal_pointer(&websocket), error) : NULL;
}

gboolean croft_tunnel_await_connection(CroftTunnel *tunnel, gint64 *id, GError **error)
{
    g_autoptr(GVariant) event = await_event(tunnel, "connection", error);

    return event != NULL && (g_variant_lookup(event, "id", "x", id) || fail_disconnected(error));
}

static gboolean fail_local_reset(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The connection was reset at this end"));
}

static void end_output(Relay *relay)
{
    if (!relay->output_ended && shutdown(relay->output, SHUT_WR) < 0 && errno == ENOTSOCK) {
        croft_autofd int null = open("/dev/null", O_WRONLY | O_CLOEXEC);

        if (null >= 0)
            dup2(null, relay->output);
    }
    relay->output_ended = TRUE;
}

/* Until the output is full, or no whole message is left. */
static gboolean deliver(Relay *relay, GError **error)
{
    while (!relay->is_done) {
        g_autoptr(GVariant) event = NULL;
        CroftWebsocketMessage message;

        if (relay->unwritten_size > 0) {
            gssize n = write(relay->output, relay->unwritten, relay->unwritten_size);

            if (n < 0)
                return errno == EAGAIN || errno == EINTR || fail_local_reset(error);
            relay->unwritten += n;
            relay->unwritten_size -= n;
            continue;
        }
        if (!take(relay->tunnel, &message, &event, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_NONE)
            break;
        if (event == NULL) {
            relay->unwritten = message.data;
            relay->unwritten_size = message.size;
            continue;
        }
        relay->is_done = is_of_type(event, "end");
        if (relay->is_done || is_of_type(event, "eof"))
            end_output(relay);
    }
    return TRUE;
}

static gboolean read_input(Relay *relay, GError **error)
{
    guint8 bytes[READ_SIZE];
    gssize n = read(relay->input, bytes, sizeof bytes);

    if (n < 0)
        return errno == EAGAIN || errno == EINTR || fail_local_reset(error);
    relay->input_ended = n == 0;
    if (n > 0)
        croft_websocket_queue(relay->tunnel->websocket, CROFT_WEBSOCKET_BINARY, bytes, n);
    else
        croft_websocket_queue_json(relay->tunnel->websocket,
                                   g_variant_new_parsed("{'type': 'eof'}"));
    return TRUE;
}

static void send_keepalive(Relay *relay)
{
    CroftWebsocket *websocket = relay->tunnel->websocket;
    gint64 now = g_get_monotonic_time();

    if (now < relay->next_pong)
        return;
    relay->next_pong = now + KEEPALIVE_SECONDS * G_TIME_SPAN_SECOND;
    if (websocket->output->len == 0)
        croft_websocket_queue(websocket, CROFT_WEBSOCKET_PONG, "", 0);
}

static gboolean wait_and_read(Relay *relay, GError **error)
{
    CroftWebsocket *websocket = relay->tunnel->websocket;
    int socket = relay->tunnel->socket;
    gboolean is_stalled = relay->unwritten_size > 0;

    if (is_stalled)
        send_keepalive(relay);
    /* If the gateway is gone, its last messages say why. */
    if (!croft_socket_drain(socket, websocket->output))
        relay->input_ended = TRUE;

    gboolean wants_input =
        !relay->input_ended && websocket->output->len < CROFT_WEBSOCKET_BACKLOG_MAX;
    short events = (short)((is_stalled ? 0 : POLLIN) | (websocket->output->len > 0 ? POLLOUT : 0));
    struct pollfd watched[] = {
        {events != 0 ? socket : -1, events},
        {wants_input ? relay->input : -1, POLLIN},
        /* Even with nothing to write: this is how a reset shows when the input is not read. */
        {relay->output_ended ? -1 : relay->output, is_stalled ? POLLOUT : 0},
    };
    if (poll(watched, G_N_ELEMENTS(watched), is_stalled ? KEEPALIVE_SECONDS * 1000 : -1) <= 0)
        return TRUE;
    if (watched[1].revents != 0) {
        if (!read_input(relay, error))
            return FALSE;
    } else if (watched[2].revents & (POLLERR | POLLHUP)) {
        return fail_local_reset(error);
    }
    return is_stalled || (watched[0].revents & ~POLLOUT) == 0 ||
           croft_socket_fill(socket, websocket->input) || fail_disconnected(error);
}

gboolean croft_tunnel_relay(CroftTunnel *tunnel, int input, int output, GError **error)
{
    Relay relay = {tunnel, input, output};

    while (deliver(&relay, error)) {
        if (relay.is_done)
            return TRUE;
        if (!wait_and_read(&relay, error))
            break;
    }
    return FALSE;
}
