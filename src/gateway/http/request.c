/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/request.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <unistd.h>

#include "api/limits.h"
#include "common/json.h"
#include "common/names.h"
#include "common/socket.h"

#define REQUEST_ID_DIGITS 16
#define RETRY_AFTER_MARK " [Retry-After: "
#define HOST_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-_:[]"
#define HOST_MAX 261

CroftHttpRequest *croft_http_request_new(CroftBackend *backend, CroftConnectionTable *connections,
                                         CroftHttpEndpoint endpoint, int socket)
{
    struct ucred peer;

    if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0) {
        close(socket);
        return NULL;
    }

    CroftHttpRequest *request = g_new0(CroftHttpRequest, 1);
    request->backend = backend;
    request->connections = connections;
    request->socket = socket;
    /* Over TCP a half-close looks like a disconnect, so behind a proxy it must count as one. */
    request->hangup_events = endpoint == CROFT_HTTP_ENDPOINT_LOCAL ? 0 : POLLRDHUP;
    request->endpoint = endpoint;
    request->peer = peer;
    request->began = g_get_monotonic_time();
    request->body = g_string_new(NULL);
    request->id = croft_random_hex(REQUEST_ID_DIGITS);
    request->fields = g_variant_dict_new(NULL);
    return request;
}

void croft_http_request_free(CroftHttpRequest *request)
{
    if (request->state != NULL)
        request->state_free(request->state);
    for (gsize i = 0; i < G_N_ELEMENTS(request->captures); i++)
        g_free(request->captures[i]);
    g_variant_dict_unref(request->fields);
    g_clear_object(&request->message);
    g_free(request->allowed_methods);
    g_free(request->id);
    g_free(request->credential);
    g_clear_pointer(&request->caller, g_variant_unref);
    g_string_free(request->body, TRUE);
    g_clear_error(&request->failure);
    if (request->memory.amount > 0)
        croft_limiter_release(request->memory_limiter, &request->memory);
    close(request->socket);
    g_free(request);
}

gpointer croft_http_request_set_state(CroftHttpRequest *request, gpointer state,
                                      GDestroyNotify state_free)
{
    request->state = state;
    request->state_free = state_free;
    return state;
}

const char *croft_http_request_header(const CroftHttpRequest *request, const char *name)
{
    if (request->message == NULL)
        return NULL;
    return soup_message_headers_get_list(soup_server_message_get_request_headers(request->message),
                                         name);
}

/* Only the edge is trusted to set these, and its value is the last in the list. */
static const char *forwarded(const CroftHttpRequest *request, const char *name)
{
    const char *list = request->endpoint == CROFT_HTTP_ENDPOINT_EDGE
                           ? croft_http_request_header(request, name)
                           : NULL;

    if (list == NULL)
        return "";

    const char *last = strrchr(list, ',');
    return last != NULL ? last + 1 + strspn(last + 1, " ") : list;
}

static gboolean is_host(const char *text)
{
    gsize length = text != NULL ? strspn(text, HOST_CHARACTERS) : 0;

    return length > 0 && length <= HOST_MAX && text[length] == '\0';
}

const char *croft_http_request_address(const CroftHttpRequest *request)
{
    const char *address = forwarded(request, "X-Forwarded-For");

    return is_host(address) ? address : "";
}

char *croft_http_request_origin(const CroftHttpRequest *request)
{
    const char *host = forwarded(request, "X-Forwarded-Host");
    gboolean is_secure = g_str_equal(forwarded(request, "X-Forwarded-Proto"), "https");

    if (!is_host(host))
        host = croft_http_request_header(request, "Host");
    return g_strconcat(is_secure ? "https://" : "http://", is_host(host) ? host : "localhost",
                       NULL);
}

gboolean croft_http_request_idempotency_key(const CroftHttpRequest *request, const char **key,
                                            GError **error)
{
    gsize length = 0;

    *key =
        request->route->idempotent ? croft_http_request_header(request, "Idempotency-Key") : NULL;
    if (*key == NULL)
        return TRUE;
    while (g_ascii_isprint((*key)[length]))
        length++;
    return (length > 0 && length <= CROFT_IDEMPOTENCY_KEY_MAX && (*key)[length] == '\0') ||
           croft_fail(
               error, CROFT_ERROR_INVALID_REQUEST,
               _("Idempotency-Key must be 1 to %d printable ASCII characters, such as a UUID"),
               CROFT_IDEMPOTENCY_KEY_MAX);
}

gint64 croft_http_request_body_length(CroftHttpRequest *request)
{
    SoupMessageHeaders *headers = soup_server_message_get_request_headers(request->message);

    if (soup_message_headers_get_encoding(headers) == SOUP_ENCODING_CHUNKED)
        return -1;
    return soup_message_headers_get_content_length(headers);
}

void croft_http_request_reply(CroftHttpRequest *request, guint status, GVariant *body)
{
    GString *json = g_string_new(NULL);

    croft_json_append(json, body);
    g_string_append_c(json, '\n');

    gsize length = json->len;
    soup_server_message_set_status(request->message, status, NULL);
    soup_server_message_set_response(request->message, "application/json", SOUP_MEMORY_TAKE,
                                     g_string_free(json, FALSE), length);
}

void croft_http_request_reply_named(CroftHttpRequest *request, guint status, const char *name,
                                    GVariant *value)
{
    croft_http_request_reply(request, status, croft_json_object_prepend(NULL, name, value));
}

void croft_http_request_reply_bytes(CroftHttpRequest *request, guint status,
                                    const char *content_type, const void *bytes, gsize size)
{
    soup_server_message_set_status(request->message, status, NULL);
    soup_server_message_set_response(request->message, content_type, SOUP_MEMORY_COPY, bytes, size);
}

void croft_http_request_set_header(CroftHttpRequest *request, const char *name, const char *value)
{
    if (strpbrk(value, "\r\n") == NULL)
        soup_message_headers_replace(soup_server_message_get_response_headers(request->message),
                                     name, value);
}

void croft_http_request_reply_ok(CroftHttpRequest *request)
{
    croft_http_request_reply_named(request, SOUP_STATUS_OK, "ok", g_variant_new_boolean(TRUE));
}

void croft_http_request_reply_stream(CroftHttpRequest *request, const char *content_type,
                                     CroftProduceFunc produce)
{
    SoupServerMessage *message = request->message;
    SoupMessageHeaders *headers = soup_server_message_get_response_headers(message);
    gboolean knows_chunks = soup_server_message_get_http_version(message) != SOUP_HTTP_1_0;

    soup_server_message_set_status(message, SOUP_STATUS_OK, NULL);
    soup_message_headers_replace(headers, "Content-Type", content_type);
    soup_message_headers_set_encoding(headers,
                                      knows_chunks ? SOUP_ENCODING_CHUNKED : SOUP_ENCODING_EOF);
    soup_message_body_set_accumulate(soup_server_message_get_response_body(message), FALSE);
    request->produce = produce;
}

void croft_http_request_record_error(CroftHttpRequest *request, GError *error)
{
    croft_error_normalize(error);

    /* A D-Bus error has only a name and a message, so the delay travels in the message. */
    char *mark = g_strrstr(error->message, RETRY_AFTER_MARK);
    if (mark != NULL && error->code == CROFT_ERROR_RATE_LIMITED) {
        request->retry_after =
            MIN(g_ascii_strtoull(mark + strlen(RETRY_AFTER_MARK), NULL, 10), G_MAXUINT16);
        *mark = '\0';
    }
    if (request->failure == NULL)
        request->failure = g_error_copy(error);
}

GVariant *croft_http_request_describe_error(CroftHttpRequest *request, GError *error)
{
    croft_http_request_record_error(request, error);

    const CroftErrorInfo *info = croft_error_info(error);
    return g_variant_new_parsed("{'ok': <false>, 'status': <%u>, 'code': <%s>, 'message': <%s>, "
                                "'requestId': <%s>, 'retryable': <%b>}",
                                info->http_status, info->code, error->message, request->id,
                                info->retryable);
}

/* Returns the floating body, in the format of the request's site, and sets request->status. */
static GVariant *format_error(CroftHttpRequest *request, GError *error, SoupMessageHeaders *headers)
{
    const CroftErrorInfo *info = croft_error_info(error);
    GVariant *body = NULL;

    croft_http_request_record_error(request, error);
    request->status = info->http_status;
    if (info->retryable) {
        g_autofree char *seconds = g_strdup_printf("%u", MAX(request->retry_after, 1));

        soup_message_headers_replace(headers, "Retry-After", seconds);
    }
    if (request->allowed_methods != NULL)
        soup_message_headers_replace(headers, "Allow", request->allowed_methods);
    if (error->code == CROFT_ERROR_UNAUTHORIZED)
        soup_message_headers_replace(headers, "WWW-Authenticate", "Bearer realm=\"Croft\"");
    if (request->site != NULL && request->site->describe_error != NULL)
        body = request->site->describe_error(request, error, &request->status, headers);
    return body != NULL ? body : croft_http_request_describe_error(request, error);
}

void croft_http_request_reply_error(CroftHttpRequest *request, GError *error)
{
    GVariant *body =
        format_error(request, error, soup_server_message_get_response_headers(request->message));

    croft_http_request_reply(request, request->status, body);
}

void croft_http_request_linger(CroftHttpRequest *request, GTimeSpan linger)
{
    int socket = request->socket;
    g_autoptr(GByteArray) discarded = g_byte_array_new();
    gint64 deadline = g_get_monotonic_time() + linger;

    shutdown(socket, SHUT_WR);
    for (GTimeSpan left = linger; left > 0; left = deadline - g_get_monotonic_time()) {
        if (poll(&(struct pollfd){socket, POLLIN}, 1, (int)(left / 1000)) == 0 ||
            !croft_socket_fill(socket, discarded))
            return;
        g_byte_array_set_size(discarded, 0);
    }
}

static void append_header(const char *name, const char *value, gpointer answer)
{
    g_string_append_printf(answer, "%s: %s\r\n", name, value);
}

void croft_http_request_refuse(CroftHttpRequest *request, GError *error, GTimeSpan linger)
{
    g_autoptr(SoupMessageHeaders) headers = soup_message_headers_new(SOUP_MESSAGE_HEADERS_RESPONSE);
    g_autofree char *json = croft_json_format(format_error(request, error, headers));
    g_autoptr(GString) answer = g_string_new(NULL);

    g_string_printf(answer, "HTTP/1.1 %u %s\r\nConnection: close\r\nX-Request-Id: %s\r\n",
                    request->status, soup_status_get_phrase(request->status), request->id);
    soup_message_headers_foreach(headers, append_header, answer);
    g_string_append_printf(answer,
                           "Cache-Control: no-store\r\nX-Content-Type-Options: nosniff\r\n"
                           "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s\n",
                           strlen(json) + 1, json);

    if (croft_socket_send_all(request->socket, answer->str, answer->len, 0))
        croft_http_request_linger(request, linger);
    croft_http_request_abort(request);
}

void croft_http_request_abort(CroftHttpRequest *request)
{
    shutdown(request->socket, SHUT_RDWR);
    request->closed = TRUE;
}

gboolean croft_http_request_fail_client_left(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The client closed the connection"));
}
