/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/dialogue.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "common/json.h"
#include "common/socket.h"
#include "gateway/caller.h"
#include "gateway/connection.h"
#include "gateway/memory.h"
#include "gateway/params.h"

#define CLOSE_WAIT (2 * G_TIME_SPAN_SECOND)
#define PING_INTERVAL (CROFT_DIALOGUE_PING_SECONDS * G_TIME_SPAN_SECOND)

/* A browser fails a connection whose answer names none of the protocols that it offered. */
static char **protocols_for(const CroftRequest *request)
{
    static char *ours[] = {(char *)CROFT_WEBSOCKET_PROTOCOL, NULL};

    return croft_request_header(request, "Sec-WebSocket-Protocol") != NULL ? ours : NULL;
}

gboolean croft_dialogue_check(CroftRequest *request, const char *advice, GError **error)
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

void croft_dialogue_accept(CroftRequest *request, void (*converse)(CroftRequest *request))
{
    soup_message_headers_remove(soup_server_message_get_response_headers(request->message),
                                "Connection");
    soup_websocket_server_process_handshake(request->message, NULL, protocols_for(request), NULL,
                                            NULL);
    request->converse = converse;
}

void croft_dialogue_say(CroftDialogue *dialogue, const char *type, GVariant *object)
{
    g_autoptr(GVariant) held = object != NULL ? g_variant_ref_sink(object) : NULL;

    croft_websocket_queue_json(dialogue->websocket,
                               croft_json_object_prepend(held, "type", g_variant_new_string(type)));
}

gboolean croft_dialogue_read_fields(GVariantDict *fields, const char *known,
                                    const CroftWebsocketMessage *message, GError **error)
{
    return croft_params_read_json(fields, known, (const char *)message->data, message->size, FALSE,
                                  error);
}

gboolean croft_dialogue_pass_input(CroftDialogue *dialogue, const CroftWebsocketMessage *message,
                                   GError **error)
{
    if (dialogue->input_ended)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Input came after its end"));
    if (message->size > 0)
        croft_guest_queue(dialogue->guest, CROFT_RECORD_DATA, message->data, message->size);
    return TRUE;
}

void croft_dialogue_end_input(CroftDialogue *dialogue)
{
    if (!dialogue->input_ended)
        croft_guest_queue(dialogue->guest, CROFT_RECORD_EOF, NULL, 0);
    dialogue->input_ended = TRUE;
}

static gboolean read_client(CroftDialogue *dialogue, GError **error)
{
    CroftRequest *request = dialogue->request;
    CroftWebsocket *websocket = dialogue->websocket;
    CroftWebsocketMessage message;

    if (!croft_socket_fill(request->socket, websocket->input))
        return croft_request_fail_client_left(error);

    /* Less than this is one of the buffers that every stream has. */
    gsize held = websocket->input->len + websocket->fragments->len;
    if (held > 2 * CROFT_WEBSOCKET_BACKLOG_MAX &&
        !croft_memory_charge(request, CROFT_MEMORY_INPUT, held, error))
        return FALSE;
    while (!dialogue->ended) {
        if (!croft_websocket_next(dialogue->websocket, &message, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_NONE)
            break;
        if (message.kind == CROFT_WEBSOCKET_TEXT &&
            !croft_memory_charge_json(request, (const char *)message.data, message.size, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_CLOSE)
            dialogue->ended = dialogue->client_is_done = TRUE;
        else if (!dialogue->take_message(dialogue, &message, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean has_room(const CroftDialogue *dialogue)
{
    return dialogue->websocket->output->len < CROFT_WEBSOCKET_BACKLOG_MAX;
}

/* Leaves either no room for more, or no whole record unread: poll would not tell of one. */
static gboolean read_guest(CroftDialogue *dialogue, GError **error)
{
    while (!dialogue->ended && has_room(dialogue)) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_guest_poll(dialogue->guest, 0, &record, error))
            return FALSE;
        if (record == NULL)
            break;
        if (!dialogue->take_record(dialogue, record, error))
            return FALSE;
    }
    return TRUE;
}

/* Pings a client that has been quiet, and gives up on one that stays so. */
static gboolean check_pulse(CroftDialogue *dialogue, GError **error)
{
    gint64 now = g_get_monotonic_time();

    if (dialogue->patience_seconds > 0 &&
        now - dialogue->heard_at >= dialogue->patience_seconds * G_TIME_SPAN_SECOND) {
        shutdown(dialogue->request->socket, SHUT_RDWR);
        return croft_fail(error, CROFT_ERROR_INTERRUPTED,
                          _("The client answered no ping for %d seconds"),
                          dialogue->patience_seconds);
    }
    if (now - dialogue->pinged_at >= PING_INTERVAL) {
        if (has_room(dialogue))
            croft_websocket_queue(dialogue->websocket, CROFT_WEBSOCKET_PING, NULL, 0);
        dialogue->pinged_at = now;
    }
    return TRUE;
}

static gboolean pump(CroftDialogue *dialogue, GError **error)
{
    CroftRequest *request = dialogue->request;
    CroftGuest *guest = dialogue->guest;
    GByteArray *output = dialogue->websocket->output;
    gboolean listening = guest == NULL || guest->output->len < CROFT_GUEST_BACKLOG_MAX;
    struct pollfd watched[] = {
        {request->socket, (listening ? POLLIN : request->departure) | (output->len ? POLLOUT : 0)},
        {-1},
    };

    if (guest != NULL) {
        watched[1].events = (has_room(dialogue) ? POLLIN : 0) | (guest->output->len ? POLLOUT : 0);
        watched[1].fd = watched[1].events != 0 ? guest->socket : -1;
    }

    gint64 until_ping = dialogue->pinged_at + PING_INTERVAL - g_get_monotonic_time();
    gboolean was_full =
        output->len > 0 && poll(&(struct pollfd){request->socket, POLLOUT}, 1, 0) == 0;
    poll(watched, G_N_ELEMENTS(watched), (int)(MAX(until_ping, 0) / 1000 + 1));

    /* One who empties a full socket is alive, and one whom we do not hear cannot be blamed. */
    if (!listening || (watched[0].revents & POLLIN) || (was_full && (watched[0].revents & POLLOUT)))
        dialogue->heard_at = g_get_monotonic_time();
    if (!check_pulse(dialogue, error))
        return FALSE;
    if ((watched[0].revents & (POLLHUP | POLLERR | POLLRDHUP)) ||
        !croft_socket_drain(request->socket, output))
        return croft_request_fail_client_left(error);
    if ((watched[0].revents & POLLIN) && !read_client(dialogue, error))
        return FALSE;
    if (dialogue->guest == NULL)
        return TRUE;
    croft_socket_drain(dialogue->guest->socket, dialogue->guest->output);
    return read_guest(dialogue, error);
}

/* A client whose frames cannot be followed counts as done. */
static void skip_input(CroftDialogue *dialogue)
{
    CroftWebsocketMessage message = {CROFT_WEBSOCKET_BINARY};

    while (!dialogue->client_is_done && message.kind != CROFT_WEBSOCKET_NONE)
        dialogue->client_is_done = !croft_websocket_next(dialogue->websocket, &message, NULL) ||
                                   message.kind == CROFT_WEBSOCKET_CLOSE;
    if (dialogue->client_is_done)
        g_byte_array_set_size(dialogue->websocket->input, 0);
}

/* How long the client may now be silent; -1 is without end. */
static int parting_patience_ms(const CroftDialogue *dialogue)
{
    gboolean has_output = dialogue->websocket->output->len > 0;

    if (dialogue->patience_seconds == 0)
        return has_output ? -1 : CLOSE_WAIT / G_TIME_SPAN_MILLISECOND;
    return 1000 * (has_output ? CROFT_CONNECTION_STALL_SECONDS : dialogue->patience_seconds);
}

/*
 * Goes on reading until the client's Close: it may be stuck sending input that nobody wants now.
 * And if we hang up first, its next word makes the edge drop what it has yet to deliver.
 */
static void say_goodbye(CroftDialogue *dialogue)
{
    CroftWebsocket *websocket = dialogue->websocket;
    int socket = dialogue->request->socket;

    for (;;) {
        skip_input(dialogue);
        if (!croft_socket_drain(socket, websocket->output) ||
            (dialogue->client_is_done && websocket->output->len == 0))
            break;

        struct pollfd client = {socket, POLLIN | (websocket->output->len > 0 ? POLLOUT : 0)};
        if (poll(&client, 1, parting_patience_ms(dialogue)) == 0 ||
            !croft_socket_fill(socket, websocket->input))
            return;
    }
    croft_request_linger(dialogue->request, CLOSE_WAIT);
}

void croft_dialogue_run(CroftDialogue *dialogue)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(FALSE);
    g_autoptr(GError) error = NULL;
    gint64 began = g_get_monotonic_time();

    dialogue->websocket = websocket;
    dialogue->heard_at = dialogue->pinged_at = began;
    while (!dialogue->ended && error == NULL && pump(dialogue, &error)) {
        if (dialogue->guest == NULL &&
            g_get_monotonic_time() >= began + CROFT_DIALOGUE_START_SECONDS * G_TIME_SPAN_SECOND)
            croft_fail(&error, CROFT_ERROR_INVALID_REQUEST, _("No command came within %d seconds"),
                       CROFT_DIALOGUE_START_SECONDS);
    }
    g_clear_pointer(&dialogue->guest, croft_guest_free);

    guint16 code = SOUP_WEBSOCKET_CLOSE_NORMAL;
    if (error != NULL) {
        croft_dialogue_say(dialogue, "error",
                           croft_request_describe_error(dialogue->request, error));
        code = croft_error_info(error)->http_status < SOUP_STATUS_INTERNAL_SERVER_ERROR
                   ? SOUP_WEBSOCKET_CLOSE_POLICY_VIOLATION
                   : SOUP_WEBSOCKET_CLOSE_SERVER_ERROR;
    }
    croft_websocket_queue_close(websocket, code);
    say_goodbye(dialogue);
}
