/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Each connection has a thread, a main context and a SoupServer of its own, and carries one
 * request. So libsoup never listens or keeps a connection alive (it leaks and stops for good when
 * it does), what it holds is freed with the server, and its callbacks may block.
 */
#include "gateway/server/connection.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <glib/gi18n.h>
#include <poll.h>

#include "common/json.h"
#include "gateway/http/memory.h"
#include "gateway/http/params.h"
#include "gateway/server/auth.h"
#include "gateway/server/router.h"

#define PEEK_INTERVAL_MS 10

typedef struct {
    const CroftSite *const *sites;
    CroftHttpRequest *request;
    GSource *watchdog;
    gint64 received;
    gboolean answered;
    gboolean switched; /* to the WebSocket protocol */
} Connection;

static void reset_timeout(Connection *connection, int seconds)
{
    /* In whole seconds, because each change costs a system call, and chunks are only 8 KiB. */
    gint64 now = g_get_monotonic_time() / G_TIME_SPAN_SECOND + 1;

    g_source_set_ready_time(connection->watchdog, (now + seconds) * G_TIME_SPAN_SECOND);
}

static void refuse(CroftHttpRequest *request, GError *error)
{
    gboolean may_linger = croft_auth_count_refused(request);

    croft_http_request_refuse(
        request, error, may_linger ? CROFT_CONNECTION_LINGER_SECONDS * G_TIME_SPAN_SECOND : 0);
}

/* @size is -1 if it is not known yet. */
static gboolean admit_body(CroftHttpRequest *request, gint64 size, GError **error)
{
    if (request->route->keyless && size > CROFT_HTTP_KEYLESS_BODY_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE, _("A body may have %d KiB here"),
                          (int)(CROFT_HTTP_KEYLESS_BODY_MAX >> 10));
    if (size > CROFT_HTTP_JSON_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("A JSON body may have %d MiB: send large input as a file"),
                          (int)(CROFT_HTTP_JSON_MAX >> 20));
    return croft_memory_charge(request, CROFT_MEMORY_INPUT, MAX(size, 0), error);
}

/* Ignoring any of these would store other bytes than the client means. */
static gboolean check_headers(const CroftHttpRequest *request, GError **error)
{
    const char *coding = croft_http_request_header(request, "Content-Encoding");
    const char *length = croft_http_request_header(request, "Content-Length");
    gboolean is_raw = request->route != NULL && request->route->fields == NULL;

    if (coding != NULL && !is_raw && g_ascii_strcasecmp(coding, "identity") != 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Content-Encoding is not supported: send the bytes as they are"));
    if (croft_http_request_header(request, "Content-Range") != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Content-Range is not supported: send the whole body"));
    if (length != NULL && !g_ascii_string_to_unsigned(length, 10, 0, G_MAXINT64, NULL, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Content-Length must be one whole number"));
    return TRUE;
}

static gboolean begin(const CroftSite *const *sites, CroftHttpRequest *request, GError **error)
{
    const char *query = g_uri_get_query(soup_server_message_get_uri(request->message));
    g_autoptr(GError) no_route = NULL;
    gboolean found = croft_router_match(sites, request, &no_route);

    if (!check_headers(request, error))
        return FALSE;
    if (!found) {
        g_propagate_error(error, g_steal_pointer(&no_route));
        return FALSE;
    }

    const CroftHttpRoute *route = request->route;
    if (!croft_auth_identify(request, error) ||
        (route->fields != NULL &&
         !croft_params_read_query(request->fields, route->fields, query, error)))
        return FALSE;
    if (route->takes_bytes)
        return route->handle(request, error);
    return admit_body(request, croft_http_request_body_length(request), error);
}

/* An anonymous caller's small body has one deadline, however slowly it arrives. */
static void reset_stall_timeout(Connection *connection)
{
    const CroftHttpRequest *request = connection->request;

    if (request->groups[0].kind != &croft_limit_group_anonymous)
        reset_timeout(connection, CROFT_CONNECTION_STALL_SECONDS);
}

static void on_got_headers(SoupServerMessage *message, Connection *connection)
{
    CroftHttpRequest *request = connection->request;
    g_autoptr(GError) error = NULL;

    soup_server_message_set_response(message, NULL, SOUP_MEMORY_STATIC, NULL, 0);
    /* libsoup would apply it to any answer, and log criticals if it lies past the end. */
    soup_message_headers_remove(soup_server_message_get_request_headers(message), "Range");

    if (soup_server_message_get_status(message) != SOUP_STATUS_NONE)
        croft_fail(&error, CROFT_ERROR_INVALID_REQUEST, _("The request's URL is not valid"));
    if (error != NULL || !begin(connection->sites, request, &error))
        refuse(request, error);
    reset_stall_timeout(connection);
}

static void on_got_chunk(SoupServerMessage *message, GBytes *chunk, Connection *connection)
{
    CroftHttpRequest *request = connection->request;
    gssize size = (gssize)g_bytes_get_size(chunk);
    g_autoptr(GError) error = NULL;

    if (request->closed || request->route == NULL)
        return;
    connection->received += size;
    if (request->consume != NULL)
        request->consume(request, chunk, &error);
    else if (admit_body(request, connection->received, &error))
        g_string_append_len(request->body, g_bytes_get_data(chunk, NULL), size);
    if (error != NULL)
        refuse(request, error);
    reset_stall_timeout(connection);
}

/*
 * libsoup takes the end of the connection at a chunk's boundary for the end of the body. A client
 * that sent its last chunk is still there, waiting for the answer.
 */
static gboolean body_is_complete(Connection *connection)
{
    CroftHttpRequest *request = connection->request;
    gint64 length = croft_http_request_body_length(request);

    if (length >= 0)
        return connection->received == length;
    return poll(&(struct pollfd){request->socket, POLLRDHUP}, 1, 0) == 0;
}

static gboolean finish(Connection *connection, GError **error)
{
    CroftHttpRequest *request = connection->request;
    GString *json = request->body;

    if (!body_is_complete(connection))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The body was cut off: keep the connection open until the answer"));
    if (request->finish != NULL)
        return request->finish(request, error);
    if (!croft_memory_charge_json(request, json->str, json->len, error))
        return FALSE;

    /* In a PATCH some mean "remove it" by null, and others "leave it". */
    gboolean null_is_error = g_str_equal(request->route->method, "PATCH");
    if (request->route->fields != NULL && json->len > 0 &&
        !croft_params_read_json(request->fields, request->route->fields, json->str, json->len,
                                null_is_error, error))
        return FALSE;
    return request->route->handle(request, error);
}

static void on_got_body(SoupServer *server, SoupServerMessage *message, const char *path,
                        GHashTable *query, gpointer data)
{
    Connection *connection = data;
    g_autoptr(GError) error = NULL;

    if (connection->request->closed)
        return;
    if (!finish(connection, &error))
        croft_http_request_reply_error(connection->request, error);
    reset_timeout(connection, CROFT_CONNECTION_STALL_SECONDS);
}

/* Only one chunk is ever queued: the next is asked for when the last has been written. */
static void on_ready_for_chunk(SoupServerMessage *message, Connection *connection)
{
    CroftHttpRequest *request = connection->request;
    SoupMessageBody *body = soup_server_message_get_response_body(message);
    g_autoptr(GError) error = NULL;

    connection->answered = TRUE;
    request->status = soup_server_message_get_status(message);
    if (request->produce == NULL)
        return;

    g_autoptr(GBytes) chunk = request->produce(request, &error);
    if (chunk == NULL) {
        croft_http_request_record_error(request, error);
        croft_http_request_abort(request);
    }
    if (chunk != NULL && g_bytes_get_size(chunk) > 0) {
        soup_message_body_append_bytes(body, chunk);
    } else {
        request->produce = NULL;
        soup_message_body_complete(body);
    }
    reset_timeout(connection, CROFT_CONNECTION_STALL_SECONDS);
}

static void on_wrote_informational(SoupServerMessage *message, Connection *connection)
{
    if (soup_server_message_get_status(message) == SOUP_STATUS_SWITCHING_PROTOCOLS) {
        g_autoptr(GIOStream) copy = soup_server_message_steal_connection(message);
        connection->switched = TRUE;
        connection->request->status = SOUP_STATUS_SWITCHING_PROTOCOLS;
    }
}

static GError *not_http_error_new(void)
{
    return g_error_new_literal(CROFT_ERROR, CROFT_ERROR_INVALID_REQUEST,
                               _("The request is not valid HTTP/1.1, or its head is too long"));
}

/* libsoup answers a head that it cannot parse without telling us, so the body must be ready. */
static void prepare_for_bad_head(CroftHttpRequest *request)
{
    g_autoptr(GError) error = not_http_error_new();
    char *json = croft_json_format(croft_http_request_describe_error(request, error));

    g_clear_error(&request->failure);
    soup_server_message_set_response(request->message, "application/json", SOUP_MEMORY_TAKE, json,
                                     strlen(json));
}

static void on_request_started(SoupServer *server, SoupServerMessage *message,
                               Connection *connection)
{
    SoupMessageHeaders *headers = soup_server_message_get_response_headers(message);

    if (connection->request->message != NULL)
        return;
    connection->request->message = g_object_ref(message);
    soup_message_body_set_accumulate(soup_server_message_get_request_body(message), FALSE);
    soup_message_headers_replace(headers, "Connection", "close");
    soup_message_headers_replace(headers, "Cache-Control", "no-store");
    soup_message_headers_replace(headers, "X-Content-Type-Options", "nosniff");
    soup_message_headers_replace(headers, "X-Request-Id", connection->request->id);
    prepare_for_bad_head(connection->request);

    g_signal_connect_after(message, "got-headers", G_CALLBACK(on_got_headers), connection);
    g_signal_connect(message, "got-chunk", G_CALLBACK(on_got_chunk), connection);
    g_signal_connect(message, "wrote-headers", G_CALLBACK(on_ready_for_chunk), connection);
    g_signal_connect(message, "wrote-chunk", G_CALLBACK(on_ready_for_chunk), connection);
    g_signal_connect(message, "wrote-informational", G_CALLBACK(on_wrote_informational),
                     connection);
}

static gboolean on_timeout_or_hangup(int fd, GIOCondition condition, gpointer data)
{
    Connection *connection = data;

    croft_http_request_abort(connection->request);
    return G_SOURCE_REMOVE;
}

/* On a copy of the descriptor, since libsoup closes it whenever it is done. */
static GIOStream *stream_for(int fd, GError **error)
{
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 0);

    if (copy < 0) {
        croft_fail_errno(error, _("Cannot make a socket"));
        return NULL;
    }

    g_autoptr(GSocket) socket = g_socket_new_from_fd(copy, error);
    return socket != NULL ? G_IO_STREAM(g_socket_connection_factory_create_connection(socket))
                          : NULL;
}

/*
 * libsoup interns every method name that it sees, so unknown ones must not reach it. The bytes are
 * only peeked at, so poll() cannot wait for more of them.
 */
static gboolean await_method(int socket, GError **error)
{
    static const char *const methods[] = {"GET ",   "POST ", "PUT ",    "DELETE ",
                                          "PATCH ", "HEAD ", "OPTIONS "};
    gint64 deadline = g_get_monotonic_time() + CROFT_CONNECTION_HEAD_SECONDS * G_TIME_SPAN_SECOND;
    gboolean may_match;

    poll(&(struct pollfd){socket, POLLIN}, 1, CROFT_CONNECTION_HEAD_SECONDS * 1000);
    do {
        char start[sizeof "OPTIONS "];
        gssize size = recv(socket, start, sizeof start, MSG_PEEK | MSG_DONTWAIT);

        may_match = FALSE;
        for (gsize i = 0; size > 0 && i < G_N_ELEMENTS(methods); i++) {
            gsize length = strlen(methods[i]);

            if (memcmp(start, methods[i], MIN((gsize)size, length)) != 0)
                continue;
            if ((gsize)size >= length)
                return TRUE;
            may_match = TRUE;
        }
    } while (may_match && g_get_monotonic_time() < deadline &&
             poll(&(struct pollfd){socket, POLLRDHUP}, 1, PEEK_INTERVAL_MS) == 0);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A request must start with GET, POST, PUT, PATCH or DELETE"));
}

static gboolean serve_http(Connection *connection, GMainContext *context, GError **error)
{
    CroftHttpRequest *request = connection->request;
    g_autoptr(GIOStream) stream = stream_for(request->socket, error);

    if (stream == NULL)
        return FALSE;

    /* libsoup makes the URL of a request without a Host from an address that it takes for IP. */
    g_autoptr(GInetAddress) loopback = g_inet_address_new_loopback(G_SOCKET_FAMILY_IPV4);
    g_autoptr(GSocketAddress) address = g_inet_socket_address_new(loopback, 80);
    g_autoptr(SoupServer) server = soup_server_new("raw-paths", TRUE, NULL);

    soup_server_add_handler(server, NULL, on_got_body, connection, NULL);
    g_signal_connect(server, "request-started", G_CALLBACK(on_request_started), connection);
    if (!soup_server_accept_iostream(server, stream, address, address, error))
        return FALSE;
    /*
     * Even after an abort, libsoup must notice the dead socket and close it itself. It finishes a
     * chunked body on another thread, and would leak the message and the context if we returned
     * before that.
     */
    while (!connection->switched && !g_io_stream_is_closed(stream))
        g_main_context_iteration(context, TRUE);
    soup_server_disconnect(server);
    if (request->closed || connection->switched || connection->answered)
        return TRUE;
    g_propagate_error(error, not_http_error_new());
    return FALSE;
}

void croft_http_connection_serve(const CroftSite *const *sites, CroftHttpRequest *request)
{
    g_autoptr(GMainContext) context = g_main_context_new();
    g_autoptr(GSource) watchdog = g_unix_fd_source_new(request->socket, G_IO_HUP | G_IO_ERR);
    g_autoptr(GError) error = NULL;
    Connection connection = {sites, request, watchdog};

    g_source_set_callback(watchdog, G_SOURCE_FUNC(on_timeout_or_hangup), &connection, NULL);
    g_source_attach(watchdog, context);
    reset_timeout(&connection, CROFT_CONNECTION_HEAD_SECONDS);

    g_main_context_push_thread_default(context);
    if ((request->endpoint == CROFT_HTTP_ENDPOINT_GUEST &&
         !croft_auth_read_ticket(request, &error)) ||
        !await_method(request->socket, &error) || !serve_http(&connection, context, &error))
        refuse(request, error);
    g_source_destroy(watchdog);
    while (g_main_context_iteration(context, FALSE))
        continue;
    g_main_context_pop_thread_default(context);

    if (connection.switched)
        request->run_websocket(request);
}
