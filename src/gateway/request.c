/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/request.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "common/json.h"
#include "common/names.h"
#include "common/socket.h"

#define REQUEST_ID_DIGITS 16
#define RETRY_AFTER_SECONDS "1"

CroftRequest *croft_request_new_for_socket(CroftMachined *machined, int socket,
                                           const struct ucred *peer)
{
    CroftRequest *request = g_new0(CroftRequest, 1);

    request->machined = machined;
    request->socket = socket;
    request->peer = *peer;
    request->id = croft_random_hex(REQUEST_ID_DIGITS);
    request->fields = g_variant_dict_new(NULL);
    return request;
}

void croft_request_free(CroftRequest *request)
{
    if (request->state != NULL)
        request->state_free(request->state);
    for (gsize i = 0; i < G_N_ELEMENTS(request->captures); i++)
        g_free(request->captures[i]);
    g_variant_dict_unref(request->fields);
    g_clear_object(&request->message);
    g_free(request->allowed_methods);
    g_free(request->id);
    g_free(request);
}

gpointer croft_request_keep(CroftRequest *request, gpointer state, GDestroyNotify state_free)
{
    request->state = state;
    request->state_free = state_free;
    return state;
}

gint64 croft_request_body_length(CroftRequest *request)
{
    SoupMessageHeaders *headers = soup_server_message_get_request_headers(request->message);

    if (soup_message_headers_get_encoding(headers) == SOUP_ENCODING_CHUNKED)
        return -1;
    return soup_message_headers_get_content_length(headers);
}

void croft_request_reply(CroftRequest *request, guint status, GVariant *body)
{
    GString *json = g_string_new(NULL);

    croft_json_append(json, body);
    g_string_append_c(json, '\n');

    gsize length = json->len;
    soup_server_message_set_status(request->message, status, NULL);
    soup_server_message_set_response(request->message, "application/json", SOUP_MEMORY_TAKE,
                                     g_string_free(json, FALSE), length);
}

void croft_request_reply_named(CroftRequest *request, guint status, const char *name,
                               GVariant *value)
{
    croft_request_reply(request, status, croft_json_object_prepend(NULL, name, value));
}

void croft_request_reply_ok(CroftRequest *request)
{
    croft_request_reply_named(request, SOUP_STATUS_OK, "ok", g_variant_new_boolean(TRUE));
}

void croft_request_reply_stream(CroftRequest *request, const char *content_type,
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

GVariant *croft_request_describe_error(CroftRequest *request, GError *error)
{
    croft_error_normalize(error);
    if (error->code == CROFT_ERROR_INTERNAL)
        g_message("Request %s failed: %s", request->id, error->message);

    const CroftErrorInfo *info = croft_error_info(error);
    return g_variant_new_parsed("{'ok': <false>, 'status': <%u>, 'code': <%s>, 'message': <%s>, "
                                "'requestId': <%s>, 'retryable': <%b>}",
                                info->http_status, info->code, error->message, request->id,
                                info->retryable);
}

void croft_request_reply_error(CroftRequest *request, GError *error)
{
    const CroftErrorInfo *info = croft_error_info(error);

    if (info->retryable)
        soup_message_headers_replace(soup_server_message_get_response_headers(request->message),
                                     "Retry-After", RETRY_AFTER_SECONDS);
    croft_request_reply(request, info->http_status, croft_request_describe_error(request, error));
}

void croft_request_linger(CroftRequest *request, GTimeSpan linger)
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

void croft_request_refuse(CroftRequest *request, GError *error, GTimeSpan linger)
{
    const CroftErrorInfo *info = croft_error_info(error);
    g_autofree char *json = croft_json_format(croft_request_describe_error(request, error));
    g_autofree char *allow = request->allowed_methods != NULL
                                 ? g_strdup_printf("Allow: %s\r\n", request->allowed_methods)
                                 : g_strdup("");
    g_autofree char *answer = g_strdup_printf(
        "HTTP/1.1 %u %s\r\nConnection: close\r\nX-Request-Id: %s\r\n%s%s"
        "Content-Type: application/json\r\nContent-Length: %zu\r\n\r\n%s\n",
        info->http_status, soup_status_get_phrase(info->http_status), request->id, allow,
        info->retryable ? "Retry-After: " RETRY_AFTER_SECONDS "\r\n" : "", strlen(json) + 1, json);

    if (croft_socket_send_all(request->socket, answer, strlen(answer), 0))
        croft_request_linger(request, linger);
    croft_request_cut(request);
}

void croft_request_cut(CroftRequest *request)
{
    shutdown(request->socket, SHUT_RDWR);
    request->over = TRUE;
}

gboolean croft_request_fail_client_left(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The client closed the connection"));
}
