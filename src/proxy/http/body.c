/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Debian's http-parser 2.9.4 takes any two bytes for the CRLF after a chunk's data, any byte for
 * the LF after its size, and any non-ASCII byte in a size for the digit 0. It also reads past a
 * bare LF in a chunk extension. Each lets two parsers disagree on where a body ends, so
 * check_framing() looks at the bytes between the content. test-proxy-http.c has a case for each.
 *
 * The library refuses a malformed trailer, and a tab after a chunk's size or a Content-Length.
 */
#include "proxy/http/body.h"

#include <string.h>

#define CHUNK_BYTES_MAX (G_GUINT64_CONSTANT(1) << 56)
#define FRAMING_HEAD_BYTES_MAX 64

/* One call of croft_body_scan(). */
typedef struct {
    CroftBody *body;
    const char *unchecked; /* the first byte that was neither checked nor content */
    GByteArray *content;
} Scan;

/* CR and LF may come only as a pair, and a chunk's data must be followed by one. */
static gboolean check_framing(Scan *scan, const char *end)
{
    CroftBody *body = scan->body;

    for (; scan->unchecked < end; scan->unchecked++) {
        char c = *scan->unchecked;

        if (body->expected != '\0' ? c != body->expected : c == '\n')
            return FALSE;
        if ((guchar)c > G_MAXINT8 && !body->allows_non_ascii)
            return FALSE;
        body->expected = c == '\r' ? '\n' : '\0';
        body->allows_non_ascii |= c == ';' || c == ' ' || c == ':';
    }
    return TRUE;
}

static int on_chunk_header(http_parser *parser)
{
    return parser->content_length > CHUNK_BYTES_MAX;
}

static int on_body(http_parser *parser, const char *at, size_t length)
{
    Scan *scan = parser->data;

    if (!check_framing(scan, at))
        return -1;
    scan->unchecked = at + length;
    scan->body->allows_non_ascii = FALSE;
    if (scan->body->state == CROFT_BODY_CHUNKED && parser->content_length == 0)
        scan->body->expected = '\r';
    if (scan->content != NULL)
        g_byte_array_append(scan->content, (const guint8 *)at, length);
    return 0;
}

static int on_message_complete(http_parser *parser)
{
    Scan *scan = parser->data;

    scan->body->state = CROFT_BODY_COMPLETE;
    http_parser_pause(parser, TRUE);
    return 0;
}

/*
 * The parser gets a head with only the framing that we have accepted. From the real one it would
 * take "gzip, chunked" for chunked, and an unknown coding for a body that lasts until the close.
 */
static void start_parser(CroftBody *body)
{
    char head[FRAMING_HEAD_BYTES_MAX] = "HTTP/1.1 200\n\n";

    if (body->state == CROFT_BODY_CHUNKED)
        g_strlcpy(head, "HTTP/1.1 200\nTransfer-Encoding: chunked\n\n", sizeof head);
    else if (body->state == CROFT_BODY_COUNTED)
        g_snprintf(head, sizeof head, "HTTP/1.1 200\nContent-Length: %" G_GUINT64_FORMAT "\n\n",
                   body->length);
    http_parser_init(&body->parser, HTTP_RESPONSE);
    http_parser_execute(&body->parser, &(http_parser_settings){0}, head, strlen(head));
}

gboolean croft_body_init(CroftBody *body, const CroftHead *head)
{
    guint codings = 0, lengths = 0;

    *body = (CroftBody){CROFT_BODY_UNTIL_CLOSE};
    for (guint i = 0; i < head->headers->len; i++) {
        const CroftHeader *header = head->headers->pdata[i];
        guint64 length;

        if (croft_header_is(header, "transfer-encoding")) {
            if (codings++ > 0 || g_ascii_strcasecmp(header->value, "chunked") != 0)
                return FALSE;
            body->state = CROFT_BODY_CHUNKED;
        } else if (croft_header_is(header, "content-length")) {
            if (!g_ascii_string_to_unsigned(header->value, 10, 0, G_MAXINT64, &length, NULL) ||
                (lengths++ > 0 && length != body->length))
                return FALSE;
            body->state = length > 0 ? CROFT_BODY_COUNTED : CROFT_BODY_COMPLETE;
            body->length = length;
        }
    }
    if (body->state != CROFT_BODY_COMPLETE)
        start_parser(body);
    return codings == 0 || lengths == 0;
}

gssize croft_body_scan(CroftBody *body, const guint8 *bytes, gsize size, GByteArray *content)
{
    static const http_parser_settings callbacks = {
        .on_chunk_header = on_chunk_header,
        .on_body = on_body,
        .on_message_complete = on_message_complete,
    };
    const char *text = (const char *)bytes;
    Scan scan = {body, text, content};

    /* To the library, no bytes mean that the connection has closed. */
    if (size == 0 || body->state == CROFT_BODY_COMPLETE)
        return 0;
    body->parser.data = &scan;

    gsize used = http_parser_execute(&body->parser, &callbacks, text, size);
    enum http_errno result = HTTP_PARSER_ERRNO(&body->parser);

    body->parser.data = NULL;
    if ((result != HPE_OK && result != HPE_PAUSED) || !check_framing(&scan, text + used))
        return -1;
    return (gssize)used;
}
