/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/mcp/stream.h"

#include "common/socket.h"
#include "gateway/http/event-stream.h"

static void append_header(const char *name, const char *value, gpointer head)
{
    if (!g_str_has_prefix(name, "Content-"))
        g_string_append_printf(head, "%s: %s\r\n", name, value);
}

gboolean croft_mcp_stream_init(CroftMcpStream *stream, CroftHttpRequest *request)
{
    const char *accepted = croft_http_request_header(request, "Accept");
    /* Closing the connection ends the body. The last header turns off buffering in nginx. */
    GString *head = g_string_new(
        "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nX-Accel-Buffering: no\r\n");

    soup_message_headers_foreach(soup_server_message_get_response_headers(request->message),
                                 append_header, head);
    *stream = (CroftMcpStream){request, g_string_append(head, "\r\n")};
    return accepted != NULL && strcasestr(accepted, "text/event-stream") != NULL;
}

void croft_mcp_stream_clear(CroftMcpStream *stream)
{
    if (stream->unsent != NULL)
        g_string_free(g_steal_pointer(&stream->unsent), TRUE);
}

void croft_mcp_stream_send(CroftMcpStream *stream, GVariant *message)
{
    int socket = stream->request->socket;

    croft_event_stream_append(stream->unsent, -1, "message", message);
    if (!croft_socket_send_all(socket, stream->unsent->str, stream->unsent->len,
                               CROFT_CONNECTION_STALL_SECONDS * 1000))
        shutdown(socket, SHUT_RDWR);
    g_string_truncate(stream->unsent, 0);
    stream->has_begun = TRUE;
}

void croft_mcp_stream_finish(CroftMcpStream *stream, GVariant *message)
{
    croft_mcp_stream_send(stream, message);
    stream->request->status = SOUP_STATUS_OK;
    croft_http_request_abort(stream->request);
}
