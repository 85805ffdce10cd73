/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * http-parser splits a head, and checks its target, its status and its headers. Debian builds it
 * without HTTP_PARSER_STRICT, and 2.9.4 then accepts these, which the next parser in line could
 * read in another way. So we refuse them here, and test-proxy-http.c has a case for each:
 *
 * - a folded line, and a space in a header's name, as in "Content-Length : 1";
 * - any byte in place of the LF after some CRs;
 * - a control character in a reason, or as the first byte of a value;
 * - blank lines before the start line, more spaces in it, and any letters in place of "HTTP".
 *
 * It also refuses two things that applications use: a method that is not among its 34, such as
 * QUERY, and a repeated Content-Length. See parse_request() and on_header_value().
 */
#include <http_parser.h>
#include <string.h>

#include "proxy/http/head.h"

/* What on_headers_complete returns to stop at the end of the head. */
#define STOP_AFTER_HEAD 2
#define STATUS_MIN 100

/* The library gets the head in one piece, so each callback has a whole field. */
typedef struct {
    CroftHead *head;
    const char *name;
    gsize name_length;
    gboolean is_complete;
} Parse;

/* The library could find the end too, but fed in pieces it hands out fragments of fields. */
gsize croft_head_measure(const guint8 *bytes, gsize size, gsize searched)
{
    for (gsize i = MAX(searched, 1); i < size; i++) {
        if (bytes[i] == '\n' &&
            (bytes[i - 1] == '\n' || (i >= 2 && bytes[i - 1] == '\r' && bytes[i - 2] == '\n')))
            return i + 1;
    }
    return 0;
}

/* Whether the only control characters are tabs and line ends, and no line is folded. */
static gboolean has_clean_lines(const char *text, gsize size)
{
    for (gsize i = 0; i < size; i++) {
        if (!g_ascii_iscntrl(text[i]) || text[i] == '\t')
            continue;

        char next = i + 1 < size ? text[i + 1] : (char)'\0';
        if (text[i] == '\r' ? next != '\n' : text[i] != '\n' || next == ' ' || next == '\t')
            return FALSE;
    }
    return TRUE;
}

static int on_url(http_parser *parser, const char *at, size_t length)
{
    Parse *parse = parser->data;

    parse->head->target = g_strndup(at, length);
    return 0;
}

static int on_status(http_parser *parser, const char *at, size_t length)
{
    Parse *parse = parser->data;

    parse->head->reason = g_strndup(at, length);
    return 0;
}

static int on_header_field(http_parser *parser, const char *at, size_t length)
{
    Parse *parse = parser->data;

    parse->name = at;
    parse->name_length = length;
    return memchr(at, ' ', length) != NULL || parse->head->headers->len == CROFT_HEAD_HEADERS_MAX;
}

static int on_header_value(http_parser *parser, const char *at, size_t length)
{
    Parse *parse = parser->data;
    CroftHeader header = {g_strndup(parse->name, parse->name_length),
                          g_strchomp(g_strndup(at, length))};

    g_ptr_array_add(parse->head->headers, g_memdup2(&header, sizeof header));
    /* Lets a second Content-Length through: croft_body_init() refuses framing that disagrees. */
    parser->flags &= ~F_CONTENTLENGTH;
    return 0;
}

static int on_headers_complete(http_parser *parser)
{
    Parse *parse = parser->data;

    parse->is_complete = parser->http_major == 1 && parser->http_minor <= 1;
    parse->head->is_http_1_1 = parser->http_minor == 1;
    return STOP_AFTER_HEAD;
}

static gboolean feed(http_parser *parser, const char *text, gsize size)
{
    static const http_parser_settings callbacks = {
        .on_url = on_url,
        .on_status = on_status,
        .on_header_field = on_header_field,
        .on_header_value = on_header_value,
        .on_headers_complete = on_headers_complete,
    };

    return http_parser_execute(parser, &callbacks, text, size) == size &&
           HTTP_PARSER_ERRNO(parser) == HPE_OK;
}

/* Whether the head starts as we would write it, so that the library has skipped nothing. */
static gboolean starts_as_written(const CroftHead *head, const char *text, gsize size)
{
    g_autofree char *start = croft_head_format_start(head);
    gsize length = strlen(start);

    return length <= size && memcmp(text, start, length) == 0;
}

/* The library gets a method that it knows. Only CONNECT has another form of target. */
static gboolean parse_request(http_parser *parser, CroftHead *head, const char *text, gsize size)
{
    const char *space = memchr(text, ' ', size);

    if (space == NULL || space == text || memchr(text, '\n', space - text) != NULL)
        return FALSE;
    head->method = g_strndup(text, space - text);

    const char *known = g_str_equal(head->method, "CONNECT") ? "CONNECT" : "GET";
    return feed(parser, known, strlen(known)) && feed(parser, space, text + size - space);
}

static gboolean parse_response(http_parser *parser, CroftHead *head, const char *text, gsize size)
{
    if (!feed(parser, text, size))
        return FALSE;
    head->status = parser->status_code;
    return head->status >= STATUS_MIN;
}

CroftHead *croft_head_parse(CroftHeadKind kind, const guint8 *bytes, gsize size)
{
    const char *text = (const char *)bytes;

    if (size == 0 || size > CROFT_HEAD_BYTES_MAX || !has_clean_lines(text, size))
        return NULL;

    g_autoptr(CroftHead) head = croft_head_new();
    Parse parse = {head};
    http_parser parser = {.data = &parse};

    http_parser_init(&parser, kind == CROFT_HEAD_REQUEST ? HTTP_REQUEST : HTTP_RESPONSE);
    if (!(kind == CROFT_HEAD_REQUEST ? parse_request : parse_response)(&parser, head, text, size) ||
        !parse.is_complete || !starts_as_written(head, text, size))
        return NULL;
    return g_steal_pointer(&head);
}
