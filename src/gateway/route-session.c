/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * GET exec: a command over a WebSocket. Each side is read only while the other has little waiting,
 * so memory stays flat whichever is slow.
 */
#include <glib/gi18n.h>
#include <poll.h>

#include "common/json.h"
#include "common/socket.h"
#include "common/websocket.h"
#include "gateway/command.h"
#include "gateway/machined.h"
#include "gateway/params.h"
#include "gateway/routes.h"

#define START_WAIT_SECONDS 30
#define PING_INTERVAL_MS (15 * 1000)
#define CLOSE_WAIT (2 * G_TIME_SPAN_SECOND)
#define TAG_STDOUT 1
#define TAG_STDERR 2

typedef struct {
    CroftRequest *request;
    CroftWebsocket *websocket;
    CroftGuest *guest; /* NULL until the first message */
    gboolean input_ended;
    gboolean ended;
} Session;

static void send_event(Session *session, const char *type, GVariant *object)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(object);

    croft_websocket_queue_json(session->websocket,
                               croft_json_object_prepend(held, "type", g_variant_new_string(type)));
}

static gboolean read_fields(GVariantDict *fields, const char *known,
                            const CroftWebsocketMessage *message, GError **error)
{
    return croft_params_read_json(fields, known, (const char *)message->data, message->size, FALSE,
                                  error);
}

static gboolean start(Session *session, const CroftWebsocketMessage *message, GError **error)
{
    GVariantDict *fields = session->request->fields;

    if (message->kind != CROFT_WEBSOCKET_TEXT)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The first message must be text: JSON with a \"command\""));
    if (!read_fields(fields, CROFT_COMMAND_FIELDS ", noStdin", message, error))
        return FALSE;
    g_variant_dict_lookup(fields, "noStdin", "b", &session->input_ended);
    session->guest = croft_command_start(session->request, error);
    return session->guest != NULL;
}

static gboolean queue_signal(Session *session, GVariantDict *fields, GError **error)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    int number = SIGTERM;

    if (!croft_params_take_signal(fields, &number, error) ||
        !croft_params_check_none(fields, error))
        return FALSE;
    croft_fields_add_number(payload, "signal", number);
    croft_guest_queue(session->guest, CROFT_RECORD_SIGNAL, payload->data, payload->len);
    return TRUE;
}

static gboolean queue_resize(Session *session, GVariantDict *fields, GError **error)
{
    static const char *const names[] = {"rows", "columns"};
    g_autoptr(GByteArray) payload = g_byte_array_new();

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        gint64 count = 0;

        if (!croft_params_take_integer(fields, names[i], 1, G_MAXUINT16, &count, error))
            return FALSE;
        if (count == 0)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is required"),
                              names[i]);
        croft_fields_add_number(payload, names[i], count);
    }
    croft_guest_queue(session->guest, CROFT_RECORD_RESIZE, payload->data, payload->len);
    return croft_params_check_none(fields, error);
}

static gboolean obey(Session *session, const CroftWebsocketMessage *message, GError **error)
{
    g_autoptr(GVariantDict) fields = g_variant_dict_new(NULL);
    g_autofree char *type = NULL;

    if (!read_fields(fields, "type, signal, rows, columns", message, error) ||
        !croft_params_take_string(fields, "type", &type, error))
        return FALSE;
    if (g_strcmp0(type, "signal") == 0)
        return queue_signal(session, fields, error);
    if (g_strcmp0(type, "resize") == 0)
        return queue_resize(session, fields, error);
    if (g_strcmp0(type, "eof") != 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"type\" must be eof, signal or resize; send input as binary"));
    if (!session->input_ended)
        croft_guest_queue(session->guest, CROFT_RECORD_EOF, NULL, 0);
    session->input_ended = TRUE;
    return croft_params_check_none(fields, error);
}

static gboolean take_message(Session *session, const CroftWebsocketMessage *message, GError **error)
{
    if (message->kind == CROFT_WEBSOCKET_CLOSE) {
        session->ended = TRUE;
        return TRUE;
    }
    if (session->guest == NULL)
        return start(session, message, error);
    if (message->kind == CROFT_WEBSOCKET_TEXT)
        return obey(session, message, error);
    if (session->input_ended)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Input came after its end"));
    if (message->size > 0)
        croft_guest_queue(session->guest, CROFT_RECORD_DATA, message->data, message->size);
    return TRUE;
}

static gboolean read_client(Session *session, GError **error)
{
    CroftWebsocketMessage message;

    if (!croft_socket_fill(session->request->socket, session->websocket->input))
        return croft_request_fail_client_left(error);
    while (!session->ended) {
        if (!croft_websocket_next(session->websocket, &message, error))
            return FALSE;
        if (message.kind == CROFT_WEBSOCKET_NONE)
            break;
        if (!take_message(session, &message, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean forward_record(Session *session, const CroftRecord *record, GError **error)
{
    g_auto(GVariantBuilder) event = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR) {
        croft_websocket_queue_tagged(session->websocket,
                                     record->type == CROFT_RECORD_DATA ? TAG_STDOUT : TAG_STDERR,
                                     record->fields.data, record->fields.size);
    } else if (record->type == CROFT_RECORD_INFO) {
        croft_guest_add_number(&event, record, "pid");
        send_event(session, "started", g_variant_builder_end(&event));
    } else if (record->type == CROFT_RECORD_END) {
        if (!croft_command_check_end(record, FALSE, error))
            return FALSE;
        croft_guest_add_result(&event, record);
        send_event(session, "exit", g_variant_builder_end(&event));
        session->ended = TRUE;
    }
    return TRUE;
}

static gboolean has_room(const Session *session)
{
    return session->websocket->output->len < CROFT_WEBSOCKET_BACKLOG_MAX;
}

/* Leaves either no room for more, or no whole record unread: poll would not tell of one. */
static gboolean read_guest(Session *session, GError **error)
{
    while (!session->ended && has_room(session)) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_guest_poll(session->guest, 0, &record, error))
            return FALSE;
        if (record == NULL)
            break;
        if (!forward_record(session, record, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean pump(Session *session, GError **error)
{
    CroftGuest *guest = session->guest;
    GByteArray *output = session->websocket->output;
    struct pollfd watched[] = {{session->request->socket, output->len > 0 ? POLLOUT : 0}, {-1}};

    if (guest == NULL || guest->output->len < CROFT_GUEST_BACKLOG_MAX)
        watched[0].events |= POLLIN;
    if (guest != NULL) {
        watched[1].events = (has_room(session) ? POLLIN : 0) | (guest->output->len ? POLLOUT : 0);
        watched[1].fd = watched[1].events != 0 ? guest->socket : -1;
    }
    if (poll(watched, G_N_ELEMENTS(watched), PING_INTERVAL_MS) == 0 && output->len == 0)
        croft_websocket_queue(session->websocket, CROFT_WEBSOCKET_PING, NULL, 0);

    if ((watched[0].revents & (POLLHUP | POLLERR)) ||
        !croft_socket_drain(session->request->socket, output))
        return croft_request_fail_client_left(error);
    if ((watched[0].revents & POLLIN) && !read_client(session, error))
        return FALSE;
    if (session->guest == NULL)
        return TRUE;
    croft_socket_drain(session->guest->socket, session->guest->output);
    return read_guest(session, error);
}

/* Goes on reading, because a client may be stuck sending input that nobody wants now. */
static void say_goodbye(Session *session)
{
    CroftWebsocket *websocket = session->websocket;
    int socket = session->request->socket;

    while (croft_socket_drain(socket, websocket->output) && websocket->output->len > 0) {
        poll(&(struct pollfd){socket, POLLIN | POLLOUT}, 1, -1);
        g_byte_array_set_size(websocket->input, 0);
        if (!croft_socket_fill(socket, websocket->input))
            return;
    }
    croft_request_linger(session->request, CLOSE_WAIT);
}

static void converse(CroftRequest *request)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(FALSE);
    g_autoptr(GError) error = NULL;
    Session session = {request, websocket};
    gint64 start_by = g_get_monotonic_time() + START_WAIT_SECONDS * G_TIME_SPAN_SECOND;

    while (!session.ended && error == NULL && pump(&session, &error)) {
        if (session.guest == NULL && g_get_monotonic_time() >= start_by)
            croft_fail(&error, CROFT_ERROR_INVALID_REQUEST, _("No command came within %d seconds"),
                       START_WAIT_SECONDS);
    }
    g_clear_pointer(&session.guest, croft_guest_free);

    guint16 code = SOUP_WEBSOCKET_CLOSE_NORMAL;
    if (error != NULL) {
        send_event(&session, "error", croft_request_describe_error(request, error));
        code = croft_error_info(error)->http_status < SOUP_STATUS_INTERNAL_SERVER_ERROR
                   ? SOUP_WEBSOCKET_CLOSE_POLICY_VIOLATION
                   : SOUP_WEBSOCKET_CLOSE_SERVER_ERROR;
    }
    croft_websocket_queue_close(websocket, code);
    say_goodbye(&session);
}

gboolean croft_route_session(CroftRequest *request, GError **error)
{
    g_autoptr(GError) cause = NULL;

    if (!soup_websocket_server_check_handshake(request->message, NULL, NULL, NULL, &cause))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s: use POST to run a command without a WebSocket"), cause->message);

    /* Finding the sandbox now makes a wrong name a 404, and costs no more than finding it later. */
    if (!croft_machined_resolve_sandbox(request, error))
        return FALSE;
    soup_message_headers_remove(soup_server_message_get_response_headers(request->message),
                                "Connection");
    soup_websocket_server_process_handshake(request->message, NULL, NULL, NULL, NULL);
    request->converse = converse;
    return TRUE;
}
