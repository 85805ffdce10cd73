/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/response.h"
#include "support/suite.h"

#define OK "HTTP/1.1 200 OK\r\n"
#define CHUNKED OK "transfer-encoding: chunked\r\n\r\n"

static const CroftHostedRequest get = {.accepts_chunked = TRUE, .is_replayable = TRUE};
static const CroftHostedRequest head = {
    .accepts_chunked = TRUE, .is_replayable = TRUE, .is_head = TRUE};
static const CroftHostedRequest upgrade = {.accepts_chunked = TRUE, .is_upgrade = TRUE};
static const CroftHostedRequest old = {0};

/* In random pieces, or without @rand in one. NULL if it is refused. */
static char *feed(CroftHostedResponse *response, const char *text, gsize size, GRand *rand)
{
    g_autoptr(GByteArray) out = g_byte_array_new();

    for (gsize done = 0, part; done < size; done += part) {
        part = rand != NULL ? (gsize)g_rand_int_range(rand, 1, 40) : size;
        part = MIN(part, size - done);
        if (!croft_hosted_response_feed(response, (const guint8 *)text + done, part, out))
            return NULL;
    }
    g_byte_array_append(out, (const guint8 *)"", 1);
    return (char *)g_byte_array_free(g_steal_pointer(&out), FALSE);
}

START_TEST(each_kind_of_response_ends_where_it_should)
{
    static const struct {
        const CroftHostedRequest *request;
        const char *in, *out;
        CroftHostedResponseState state;
        gboolean keeps_alive;
    } cases[] = {
        {&get, OK "content-length: 2\r\n\r\nab", NULL, CROFT_RESPONSE_COMPLETE, TRUE},
        {&get, "HTTP/1.1 304 \r\ncontent-length: 2\r\n\r\n", NULL, CROFT_RESPONSE_COMPLETE, TRUE},
        {&get, "HTTP/1.1 103 A\r\n\r\nHTTP/1.1 204 B\r\n\r\n", NULL, CROFT_RESPONSE_COMPLETE, TRUE},
        {&head, CHUNKED, NULL, CROFT_RESPONSE_COMPLETE, TRUE},
        {&head, OK "content-length: 2\r\n\r\nab", OK "content-length: 2\r\n\r\n",
         CROFT_RESPONSE_COMPLETE},
        {&get, OK "Connection: x, Close\r\ncontent-length: 0\r\n\r\n",
         OK "content-length: 0\r\n\r\n", CROFT_RESPONSE_COMPLETE},
        {&get, "HTTP/1.0 200 OK\ncontent-length:0\n\n", OK "content-length: 0\r\n\r\n",
         CROFT_RESPONSE_COMPLETE},
        {&get, OK "content-length: 1\r\ntransfer-encoding: chunked\r\n\r\n0\r\n\r\n",
         CHUNKED "0\r\n\r\n", CROFT_RESPONSE_COMPLETE},
        {&get, OK "\r\nabc", CHUNKED "3\r\nabc\r\n", CROFT_RESPONSE_BODY},
        {&old, OK "\r\nabc", NULL, CROFT_RESPONSE_BODY},
        {&upgrade, "HTTP/1.1 101 A\r\nconnection: upgrade\r\n\r\n\x81", NULL,
         CROFT_RESPONSE_TUNNEL},
        {&upgrade, OK "content-length: 0\r\n\r\n", NULL, CROFT_RESPONSE_COMPLETE},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftHostedResponse) response = croft_hosted_response_new(cases[i].request);
        g_autofree char *out = feed(response, cases[i].in, strlen(cases[i].in), NULL);

        ck_assert_pstr_eq(out, cases[i].out != NULL ? cases[i].out : cases[i].in);
        ck_assert_msg(response->state == cases[i].state &&
                          response->keeps_alive == cases[i].keeps_alive,
                      "%s", cases[i].in);
    }
}
END_TEST

START_TEST(cookies_lose_their_domain_and_cannot_be_ours)
{
    static const char *const cases[][2] = {
        {"a=1; Domain=x.test; Path=/", "a=1; Path=/"},
        {"domain=1;\tdOmAiN\t=x.test;Domain; Domains=y", "domain=1; Domains=y"},
        {"a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT",
         "a=1; Expires=Wed, 21 Oct 2037 07:28:00 GMT"},
        {"", ""},
        {CROFT_COOKIE_NAME "=x; Path=/; Secure", NULL},
        {"=" CROFT_COOKIE_NAME "=x", NULL},
        {"__HOST-croft_auth\t=x", NULL},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftHostedResponse) response = croft_hosted_response_new(&old);
        g_autofree char *in =
            g_strdup_printf(OK "X-Croft-Error: a\r\nSet-Cookie: %s\r\n\r\n", cases[i][0]);
        g_autofree char *out = feed(response, in, strlen(in), NULL);
        g_autofree char *wanted = cases[i][1] == NULL
                                      ? g_strdup(OK "\r\n")
                                      : g_strdup_printf(OK "Set-Cookie: %s\r\n\r\n", cases[i][1]);

        ck_assert_pstr_eq(out, wanted);
    }
}
END_TEST

static GString *make_response(GRand *rand)
{
    gboolean chunked = g_rand_boolean(rand);
    GString *text = g_string_new(g_rand_boolean(rand) ? "HTTP/1.1 100 Continue\r\n\r\n" : "");

    g_string_append(text, chunked ? CHUNKED : OK);
    for (int parts = chunked ? g_rand_int_range(rand, 0, 5) : 1; parts > 0; parts--) {
        int size = g_rand_int_range(rand, 1, 200);

        if (chunked)
            g_string_append_printf(text, "%02X%s\r\n", size, g_rand_boolean(rand) ? ";a=b" : "");
        else
            g_string_append_printf(text, "content-length: %d\r\n\r\n", size);
        while (size-- > 0)
            g_string_append_c(text, "0\r\nx"[g_rand_int_range(rand, 0, 4)]);
        g_string_append(text, chunked ? "\r\n" : "");
    }
    if (chunked)
        g_string_append(text, g_rand_boolean(rand) ? "0\r\n\r\n" : "0\r\na: b\r\n\r\n");
    return text;
}

START_TEST(in_any_pieces_a_response_is_whole_at_its_last_byte_and_no_sooner)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 3000; round++) {
        g_autoptr(GString) text = make_response(rand);
        g_autoptr(CroftHostedResponse) whole = croft_hosted_response_new(&get),
                                       cut = croft_hosted_response_new(&get);
        g_autoptr(GByteArray) rest = g_byte_array_new();
        g_autofree char *out = feed(whole, text->str, text->len, rand);
        g_autofree char *part =
            feed(cut, text->str, g_rand_int_range(rand, 0, (int)text->len), rand);

        ck_assert_pstr_eq(out, text->str);
        ck_assert(whole->state == CROFT_RESPONSE_COMPLETE && whole->keeps_alive);
        ck_assert(part != NULL && !croft_hosted_response_end(cut, rest) && rest->len == 0);

        g_autofree char *more = feed(whole, OK, strlen(OK), rand);
        ck_assert(more[0] == '\0' && !whole->keeps_alive);
    }
}
END_TEST

START_TEST(damage_has_the_same_outcome_in_any_pieces)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 10000; round++) {
        g_autoptr(GString) text = make_response(rand);
        g_autoptr(CroftHostedResponse) one = croft_hosted_response_new(&old),
                                       many = croft_hosted_response_new(&old);

        text->str[g_rand_int_range(rand, 0, (int)text->len)] = (char)g_rand_int(rand);
        g_autofree char *at_once = feed(one, text->str, text->len, NULL);
        g_autofree char *in_pieces = feed(many, text->str, text->len, rand);
        ck_assert_pstr_eq(at_once, in_pieces);
        ck_assert(at_once == NULL || one->state == many->state);
    }
}
END_TEST

START_TEST(what_is_not_http_or_has_no_end_is_refused)
{
    static const char *const cases[][2] = {
        {"HTTP/2 200 OK\r\n\r\n", ""},
        {"HTTP/1.1 099 A\r\n\r\n", ""},
        {"HTTP/1.1 101 Unasked\r\n\r\n", ""},
        {CHUNKED "1\r\nab", ""},
        {CHUNKED "-1\r\n", ""},
        {CHUNKED "1\n", ""},
        {CHUNKED, "f"},
        {OK "a: ", "b"},
        {OK, "a: b\r\n"},
        {"", "HTTP/1.1 100 Continue\r\n\r\n"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftHostedResponse) response = croft_hosted_response_new(&get);
        g_autoptr(GString) text = g_string_new(cases[i][0]);

        while (cases[i][1][0] != '\0' && text->len <= CROFT_HEAD_BYTES_MAX)
            g_string_append(text, cases[i][1]);
        ck_assert_msg(feed(response, text->str, text->len, NULL) == NULL, "case %zu", i);
    }
}
END_TEST

CROFT_TEST_MAIN(each_kind_of_response_ends_where_it_should,
                cookies_lose_their_domain_and_cannot_be_ours,
                in_any_pieces_a_response_is_whole_at_its_last_byte_and_no_sooner,
                damage_has_the_same_outcome_in_any_pieces,
                what_is_not_http_or_has_no_end_is_refused)
