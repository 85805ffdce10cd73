/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where the proxy is stricter than http-parser, and where it accepts more. */
#include "proxy/http/body.h"
#include "support/suite.h"

#define GET "GET / HTTP/1.1\r\n"
#define OK "HTTP/1.1 200 OK\r\n"

static CroftHead *parse(CroftHeadKind kind, const char *text)
{
    const guint8 *bytes = (const guint8 *)text;

    return croft_head_parse(kind, bytes, croft_head_measure(bytes, strlen(text), 0));
}

START_TEST(a_head_that_could_be_read_in_two_ways_is_refused)
{
    static const char *const requests[] = {
        GET "a: b\r\n c\r\n",  GET "a:\r\n\tb\r\n",     GET " a: b\r\n",
        GET "a : b\r\n",       GET "a b: c\r\n",        GET "a:\rxb: c\r\n",
        GET "a: \1b\r\n",      GET "a: b\177\r\n",      "\r\n" GET,
        "GET  / HTTP/1.1\r\n", "GET /  HTTP/1.1\r\n",   "GET / HXXP/1.1\r\n",
        "GET /\r\n",           "GET / HTTP/1.2\r\n",    "GET / HTTP/2.0\r\n",
        " / HTTP/1.1\r\n",     "GET\r\n/ HTTP/1.1\r\n", "A\r\nb: / HTTP/1.1\r\n",
    };
    static const char *const responses[] = {
        "\r\n" OK,           "HXXP/1.1 200 OK\r\n", "HTTP/1.1  200 OK\r\n",
        "HTTP/1.1 0200\r\n", "HTTP/1.1 200 \1\r\n", "HTTP/1.1 200 OK\rxa: b\r\n",
        "HTTP/1.1 20\r\n",   OK "a: b\r\n\rx\r\n",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autofree char *text = g_strconcat(requests[i], "\r\n", NULL);

        ck_assert_msg(parse(CROFT_HEAD_REQUEST, text) == NULL, "request %zu", i);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(responses); i++) {
        g_autofree char *text = g_strconcat(responses[i], "\r\n", NULL);

        ck_assert_msg(parse(CROFT_HEAD_RESPONSE, text) == NULL, "response %zu", i);
    }
}
END_TEST

static void assert_unchanged(CroftHeadKind kind, const char *text)
{
    g_autoptr(CroftHead) head = parse(kind, text);
    g_autoptr(GByteArray) out = g_byte_array_new();

    ck_assert_msg(head != NULL, "%s", text);
    croft_head_write(head, out);
    g_byte_array_append(out, (const guint8 *)"", 1);
    ck_assert_str_eq((const char *)out->data, text);
}

START_TEST(any_method_and_any_path_pass_byte_for_byte)
{
    static const char *const starts[] = {
        "QUERY /",   "VERSION-CONTROL /",  "get /",
        "OPTIONS *", "CONNECT a.test:443", "GET https://a_b.test:1/c?d",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(starts); i++) {
        g_autofree char *text = g_strconcat(starts[i], " HTTP/1.0\r\nZ: \r\na: b\r\n\r\n", NULL);

        assert_unchanged(CROFT_HEAD_REQUEST, text);
    }
    for (int c = '!'; c <= G_MAXUINT8; c++) {
        g_autofree char *text = g_strdup_printf("GET /%c?%c#%c HTTP/1.1\r\n\r\n", c, c, c);

        if (!g_ascii_iscntrl(c))
            assert_unchanged(CROFT_HEAD_REQUEST, text);
    }
    assert_unchanged(CROFT_HEAD_RESPONSE, "HTTP/1.0 999  caf\xe9\t\r\na: \xe9\r\n\r\n");
}
END_TEST

START_TEST(framing_headers_may_repeat_only_if_they_agree)
{
    static const struct {
        const char *headers;
        gboolean is_valid;
    } cases[] = {
        {"content-length: 2\r\nContent-Length: 2\r\n", TRUE},
        {"content-length:\t2 \r\n", TRUE},
        {"transfer-encoding: Chunked\t\r\n", TRUE},
        {"content-length: 2\r\ncontent-length: 3\r\n", FALSE},
        {"content-length: 2, 2\r\n", FALSE},
        {"content-length:\r\n", FALSE},
        {"content-length: 9223372036854775808\r\n", FALSE},
        {"transfer-encoding: chunked\r\ncontent-length: 0\r\n", FALSE},
        {"transfer-encoding: chunked\r\ntransfer-encoding: chunked\r\n", FALSE},
        {"transfer-encoding: gzip, chunked\r\n", FALSE},
        {"transfer-encoding: gzip\r\n", FALSE},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *text = g_strconcat(OK, cases[i].headers, "\r\n", NULL);
        g_autoptr(CroftHead) head = parse(CROFT_HEAD_RESPONSE, text);
        CroftBody body;

        ck_assert_msg((head != NULL && croft_body_init(&body, head)) == cases[i].is_valid, "%s",
                      text);
    }
}
END_TEST

/* The content of a chunked body that is fed @step bytes at a time, or NULL if it is refused. */
static char *decode(const char *text, gsize step)
{
    g_autoptr(CroftHead) head = parse(CROFT_HEAD_RESPONSE, OK "transfer-encoding: chunked\r\n\r\n");
    g_autoptr(GByteArray) content = g_byte_array_new();
    gsize size = strlen(text);
    CroftBody body;

    ck_assert(croft_body_init(&body, head));
    for (gsize at = 0; at < size; at += step) {
        if (croft_body_scan(&body, (const guint8 *)text + at, MIN(step, size - at), content) < 0)
            return NULL;
    }
    ck_assert_msg(body.state == CROFT_BODY_COMPLETE, "%s", text);
    g_byte_array_append(content, (const guint8 *)"", 1);
    return g_strdup((const char *)content->data);
}

START_TEST(the_lines_of_a_chunked_body_end_in_crlf_and_nothing_else)
{
    static const char *const cases[][2] = {
        {"2;a=\"b\"\r\n\r\n\r\n01 \r\n\n\r\n0\r\na: b\r\n\r\nnext\n", "\r\n\n"},
        {"1\r\naxx0\r\n\r\n", NULL},
        {"1\r\na\rx0\r\n\r\n", NULL},
        {"1\r\nax\n0\r\n\r\n", NULL},
        {"1\rxa\r\n0\r\n\r\n", NULL},
        {"1;\nx\r\na\r\n0\r\n\r\n", NULL},
        {"1;\xe9\r\na\r\n0\r\na:\xe9\r\n\r\n", "a"},
        {"\xe9\r\n\r\n", NULL},
        {"1;a\r\na\r\n0\xe9\r\n\r\n", NULL},
        {"0\r\n\n", NULL},
        {"0\r\n\rx", NULL},
        {"0\r\na: b\n\r\n", NULL},
        {"100000000000001\r\n", NULL},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        for (gsize step = 1; step <= strlen(cases[i][0]); step++) {
            g_autofree char *content = decode(cases[i][0], step);

            ck_assert_msg(g_strcmp0(content, cases[i][1]) == 0, "case %zu, step %zu", i, step);
        }
    }
}
END_TEST

CROFT_TEST_MAIN(a_head_that_could_be_read_in_two_ways_is_refused,
                any_method_and_any_path_pass_byte_for_byte,
                framing_headers_may_repeat_only_if_they_agree,
                the_lines_of_a_chunked_body_end_in_crlf_and_nothing_else)
