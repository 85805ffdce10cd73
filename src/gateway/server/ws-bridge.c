/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/server/ws-bridge.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "common/json.h"
#include "common/socket.h"
#include "gateway/http/memory.h"
#include "gateway/http/params.h"
#include "gateway/server/auth.h"
#include "gateway/server/connection.h"

#define CLOSE_WAIT (2 * G_TIME_SPAN_SECOND)
#define PING_INTERVAL (CROFT_WS_BRIDGE_PING_SECONDS * G_TIME_SPAN_SECOND)

/* A browser fails a connection whose answer names none of the protocols that it offered. */
static char **protocols_for(const CroftHttpRequest *request)
{
    static char *ours[] = {(char *)CROFT_WEBSOCKET_PROTOCOL, NULL};

    return croft_http_request_header(request, "Sec-WebSocket-Protocol") != NULL ? ours : NULL;
}

gboolean croft_ws_bridge_check(CroftHttpRequest *request, const char *advice, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (soup_websocket_server_check_handshake(request->message, NULL, protocols_for(request), NULL,
                                              &cause))
        return TRUE;
    if (g_error_matches(cause, SOUP_WEBSOCKET_ERROR, SOUP_WEBSOCKET_ERROR_BAD_HANDSHAKE) &&
        protocols_for(request) != NULL)
        advice = _("offer the protocol \"croft\", or none");
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s: %s", cause->message, advice);
}

void croft_ws_bridge_accept(CroftHttpRequest *request,
                            void (*run_websocket)(CroftHttpRequest *request))
{
    soup_message_headers_remove(soup_server_message_get_response_headers(request->message),
                                "Connection");
    soup_websocket_server_process_handshake(request->message, NULL, protocols_for(request), NULL,
                                            NULL);
    request->run_websocket = run_websocket;
}

void croft_ws_bridge_send_json(CroftWsBridge *bridge, const char *type, GVariant *object)
{
    g_autoptr(GVariant) held = object != NULL ? g_variant_ref_sink(object) : NULL;

    croft_websocket_queue_json(bridge->websocket,
                               croft_json_object_prepend(held, "type", g_variant_new_string(type)));
}

gboolean croft_ws_bridge_read_fields(GVariantDict *fields, const CroftParam *known,
                                     const CroftWebsocketMessage *message, GError **error)
{
    return croft_params_read_json(fields, known, (const char *)message->data, message->size, FALSE,
                                  error);
}

gboolean croft_ws_bridge_pass_input(CroftWsBridge *bridge, const CroftWebsocketMessage *message,
                                    GError **error)
{
    if (bridge->input_ended)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Input came after its end"));
    if (message->size > 0)
        croft_guest_stream_queue(bridge->guest, CROFT_RECORD_DATA, message->data, message->size);
    return TRUE;
}

void croft_ws_bridge_end_input(CroftWsBridge *bridge)
{
    if (!bridge->input_ended)
        croft_guest_stream_queue(bridge->guest, CROFT_RECORD_EOF, NULL, 0);
    bridge->input_ended = TRUE;
}

static gboolean read_client(CroftWsBridge *bridge, GError **error)
{
    CroftHttpRequest *request = bridge->request;
    CroftWebsocket *websocket = bridge->websocket;
    CroftWebsocketMessage message;

    if (!croft_socket_fill(request->socket, websocket->input))
        return croft_http_request_fail_client_left(error);

    /* Up to this size it is the ordinary buffer of a stream, which is not charged. */
    gsize held = websocket->input->len + websocket->fragments->len;
    if (held > 2 * CROFT_WEBSOCKET_BACKLOG_MAX &&
        !croft_memory_charge(request, CROFT_MEMORY_INPUT, held, error))
        return FALSE;
    while (!bridge->ended) {
        if (!croft_websocket_next(bridge->websocket, &message, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_NONE)
            break;
        if (message.kind == CROFT_WEBSOCKET_TEXT &&
            !croft_memory_charge_json(request, (const char *)message.data, message.size, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_CLOSE)
            bridge->ended = bridge->client_is_done = TRUE;
        else if (!bridge->take_message(bridge, &message, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean has_room(const CroftWsBridge *bridge)
{
    return bridge->websocket->output->len < CROFT_WEBSOCKET_BACKLOG_MAX;
}

/* Reads until the output is full or no whole record is buffered: poll() would not report one. */
static gboolean read_guest(CroftWsBridge *bridge, GError **error)
{
    while (!bridge->ended && has_room(bridge)) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_guest_stream_poll(bridge->guest, 0, &record, error))
            return FALSE;
        if (record == NULL)
            break;
        if (!bridge->take_record(bridge, record, error))
            return FALSE;
    }
    return TRUE;
}

/* Pings the client, and disconnects one that has been silent for the idle timeout. */
static gboolean check_keepalive(CroftWsBridge *bridge, GError **error)
{
    gint64 now = g_get_monotonic_time();

    if (bridge->idle_timeout_seconds > 0 &&
        now - bridge->heard_at >= bridge->idle_timeout_seconds * G_TIME_SPAN_SECOND) {
        shutdown(bridge->request->socket, SHUT_RDWR);
        return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                          _("The client answered no ping for %d seconds"),
                          bridge->idle_timeout_seconds);
    }
    if (now - bridge->pinged_at >= PING_INTERVAL) {
        if (has_room(bridge))
            croft_websocket_queue(bridge->websocket, CROFT_WEBSOCKET_PING, NULL, 0);
        bridge->pinged_at = now;
    }
    return TRUE;
}

static gboolean pump(CroftWsBridge *bridge, GError **error)
{
    CroftHttpRequest *request = bridge->request;
    CroftGuestStream *guest = bridge->guest;
    GByteArray *output = bridge->websocket->output;
    gboolean listening = guest == NULL || guest->output->len < CROFT_GUEST_BACKLOG_MAX;
    struct pollfd watched[] = {
        {request->socket,
         (listening ? POLLIN : request->hangup_events) | (output->len ? POLLOUT : 0)},
        {-1},
    };

    if (guest != NULL) {
        watched[1].events = (has_room(bridge) ? POLLIN : 0) | (guest->output->len ? POLLOUT : 0);
        watched[1].fd = watched[1].events != 0 ? guest->socket : -1;
    }

    gint64 until_ping = bridge->pinged_at + PING_INTERVAL - g_get_monotonic_time();
    gboolean was_full =
        output->len > 0 && poll(&(struct pollfd){request->socket, POLLOUT}, 1, 0) == 0;
    poll(watched, G_N_ELEMENTS(watched), (int)(MAX(until_ping, 0) / 1000 + 1));

    /*
     * A client that drains a full socket is alive. While we are not reading, silence proves
     * nothing.
     */
    if (!listening || (watched[0].revents & POLLIN) || (was_full && (watched[0].revents & POLLOUT)))
        bridge->heard_at = g_get_monotonic_time();
    if (!check_keepalive(bridge, error))
        return FALSE;
    if ((watched[0].revents & (POLLHUP | POLLERR | POLLRDHUP)) ||
        !croft_socket_drain(request->socket, output))
        return croft_http_request_fail_client_left(error);
    if ((watched[0].revents & POLLIN) && !read_client(bridge, error))
        return FALSE;
    if (bridge->guest == NULL)
        return TRUE;
    croft_socket_drain(bridge->guest->socket, bridge->guest->output);
    return read_guest(bridge, error);
}

/* Discards input. A client whose frames are invalid counts as closed. */
static void skip_input(CroftWsBridge *bridge)
{
    CroftWebsocketMessage message = {CROFT_WEBSOCKET_BINARY};

    while (!bridge->client_is_done && message.kind != CROFT_WEBSOCKET_NONE)
        bridge->client_is_done = !croft_websocket_next(bridge->websocket, &message, NULL) ||
                                 message.kind == CROFT_WEBSOCKET_CLOSE;
    if (bridge->client_is_done)
        g_byte_array_set_size(bridge->websocket->input, 0);
}

/* How long the client may be silent during the closing handshake; -1 is no limit. */
static int closing_timeout_ms(const CroftWsBridge *bridge)
{
    gboolean has_output = bridge->websocket->output->len > 0;

    if (bridge->idle_timeout_seconds == 0)
        return has_output ? -1 : CLOSE_WAIT / G_TIME_SPAN_MILLISECOND;
    return 1000 * (has_output ? CROFT_CONNECTION_STALL_SECONDS : bridge->idle_timeout_seconds);
}

/*
 * Keeps reading until the client's Close, since it may be blocked sending input. And if we
 * disconnect first, its next frame makes the edge drop output that is not yet delivered.
 */
static void finish_closing(CroftWsBridge *bridge)
{
    CroftWebsocket *websocket = bridge->websocket;
    int socket = bridge->request->socket;

    for (;;) {
        skip_input(bridge);
        if (!croft_socket_drain(socket, websocket->output) ||
            (bridge->client_is_done && websocket->output->len == 0))
            break;

        struct pollfd client = {socket, POLLIN | (websocket->output->len > 0 ? POLLOUT : 0)};
        if (poll(&client, 1, closing_timeout_ms(bridge)) == 0 ||
            !croft_socket_fill(socket, websocket->input))
            return;
    }
    croft_http_request_linger(bridge->request, CLOSE_WAIT);
}

void croft_ws_bridge_run(CroftWsBridge *bridge)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(FALSE);
    g_autoptr(GError) error = NULL;
    gint64 began = g_get_monotonic_time();

    bridge->websocket = websocket;
    bridge->heard_at = bridge->pinged_at = began;
    while (!bridge->ended && error == NULL && pump(bridge, &error)) {
        if (bridge->guest == NULL &&
            g_get_monotonic_time() >= began + CROFT_WS_BRIDGE_START_SECONDS * G_TIME_SPAN_SECOND)
            croft_fail(&error, CROFT_ERROR_INVALID_REQUEST, _("No command came within %d seconds"),
                       CROFT_WS_BRIDGE_START_SECONDS);
    }
    g_clear_pointer(&bridge->guest, croft_guest_stream_free);

    guint16 code = SOUP_WEBSOCKET_CLOSE_NORMAL;
    if (error != NULL) {
        croft_ws_bridge_send_json(bridge, "error",
                                  croft_http_request_describe_error(bridge->request, error));
        code = croft_error_info(error)->http_status < SOUP_STATUS_INTERNAL_SERVER_ERROR
                   ? SOUP_WEBSOCKET_CLOSE_POLICY_VIOLATION
                   : SOUP_WEBSOCKET_CLOSE_SERVER_ERROR;
    }
    croft_websocket_queue_close(websocket, code);
    finish_closing(bridge);
}
