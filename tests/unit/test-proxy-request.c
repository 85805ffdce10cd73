/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/hosted/request.h"
#include "support/suite.h"

#define ID "0123456789abcdef0123"
#define HOST ID "-80.croft.localhost:7443"
#define TOKEN "feedfacefeedfacefeedfacefeedfacefeedface"
/* An application's own, in the form of ours. */
#define THEIRS "da39a3ee5e6b4b0d3255bfef95601890afd80709"
#define COOKIE CROFT_COOKIE_NAME "=" TOKEN
#define PICK(rand, words) (words)[g_rand_int_range(rand, 0, G_N_ELEMENTS(words))]

static CroftHostedRequest *read_bytes(const char *text, gsize size)
{
    gsize length = croft_head_measure((const guint8 *)text, size, 0);
    g_autoptr(CroftHead) head = croft_head_parse(CROFT_HEAD_REQUEST, (const guint8 *)text, length);
    CroftHostedRequest *request = head != NULL ? croft_hosted_request_from_head(head) : NULL;

    if (request != NULL) {
        croft_hosted_request_finish(request, head, (const char *const[]){THEIRS, NULL});
        g_byte_array_append(request->forwarded, (const guint8 *)"", 1);
    }
    return request;
}

static CroftHostedRequest *read_request(const char *start, const char *host, const char *headers)
{
    g_autofree char *text =
        g_strdup_printf("%s HTTP/1.1\r\nhost: %s\r\n%s\r\n", start, host, headers);

    return read_bytes(text, strlen(text));
}

static const char *forwarded(const CroftHostedRequest *request)
{
    return (const char *)request->forwarded->data;
}

START_TEST(a_name_gives_its_sandbox_and_port_in_either_order)
{
    static const struct {
        const char *host;
        guint port;
    } cases[] = {
        {ID "-1.a.test", 1},
        {"65535-" ID ".a.test", 65535},
        {"0123456789ABCDEF0123-8.a", 8},
        {ID "-0.a.test", 0},
        {ID "-080.a.test", 0},
        {ID "-65536.a.test", 0},
        {ID "-+80.a.test", 0},
        {ID "-80-80.a.test", 0},
        {ID ".a-80.test", 0},
        {"web-80.a.test", 0},
        {"-", 0},
        {"", 0},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftHostedRequest) request = read_request("GET /", cases[i].host, "");

        ck_assert_msg(request->port == cases[i].port, "%s", cases[i].host);
        ck_assert_str_eq(request->subdomain, cases[i].port != 0 ? ID : "");
    }
}
END_TEST

/* Adds one of @pieces to both lists or, now and then, one of @secrets to the first alone. */
static guint fill_lists(GRand *rand, GString *with, GString *without, const char *const secrets[2],
                        const char *const pieces[6], const char *first, const char *separator)
{
    guint secret_count = 0;

    for (int left = g_rand_int_range(rand, 0, 6), kept = 0, all = 0; left > 0; left--) {
        gboolean is_secret = g_rand_int_range(rand, 0, 4) == 0;
        const char *piece = is_secret ? secrets[g_rand_int_range(rand, 0, 2)]
                                      : pieces[g_rand_int_range(rand, 0, 6)];

        g_string_append_printf(with, "%s%s", all++ > 0 ? separator : first, piece);
        if (!is_secret)
            g_string_append_printf(without, "%s%s", kept++ > 0 ? separator : first, piece);
        secret_count += is_secret;
    }
    return secret_count;
}

START_TEST(tokens_go_and_everything_else_stays_byte_for_byte)
{
    static const char *const paths[] = {"/", "//a/../%2f", "/a;b=c", "/_token=1", "/\xe9"};
    static const char *const url_secrets[] = {"_token=" TOKEN, "%5Ftoken=" TOKEN};
    static const char *const pairs[] = {"_token=x", "x_token=2",  "_token",
                                        "%zz=%",    "b=_token=3", "?"};
    static const char *const cookie_secrets[] = {COOKIE, "__host-CROFT_auth = " TOKEN};
    static const char *const cookies[] = {"a=1",  "b=\"x y\"", CROFT_COOKIE_NAME "2=x",
                                          "flag", "c=d=e",     "x" CROFT_COOKIE_NAME "=y"};
    static const char *const header_secrets[] = {"X-Croft-Token: " TOKEN,
                                                 "e2b-traffic-access-token:" TOKEN " "};
    static const char *const headers[] = {"Authorization: Bearer a", "x-a: 1", "X-A: 2",
                                          "x-croft-tokens: b",       "y: ",    "z: caf\xe9\t:"};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) with = g_string_new("GET "), without = g_string_new("GET ");
        const char *path = PICK(rand, paths);

        g_string_append(with, path);
        g_string_append(without, path);
        guint in_url = fill_lists(rand, with, without, url_secrets, pairs, "?", "&");
        g_string_append(with, " HTTP/1.1\r\nhost: " HOST);
        g_string_append(without, " HTTP/1.1\r\nhost: " HOST);
        guint shown =
            in_url + fill_lists(rand, with, without, header_secrets, headers, "\r\n", "\r\n");
        shown += fill_lists(rand, with, without, cookie_secrets, cookies, "\r\ncookie: ", "; ");
        g_string_append(with, "\r\n\r\n");
        g_string_append(without, "\r\n\r\n");

        g_autoptr(CroftHostedRequest) request = read_bytes(with->str, with->len);
        ck_assert_str_eq(forwarded(request), without->str);
        ck_assert_int_eq(request->tokens->len, shown > 0);
        ck_assert(shown == 0 || g_str_equal(request->tokens->pdata[0], TOKEN));
        ck_assert_int_eq(request->location != NULL, in_url > 0);
    }
}
END_TEST

START_TEST(the_cookie_counts_only_from_its_own_origin_or_a_link)
{
#define FETCH(site, mode, dest)                                                                    \
    "sec-fetch-site: " site "\r\nsec-fetch-mode: " mode "\r\nsec-fetch-dest: " dest "\r\n"
    static const struct {
        const char *start, *headers;
        gboolean counts;
    } cases[] = {
        {"POST /", "", TRUE},
        {"POST /", "origin: https://" HOST "\r\n", TRUE},
        {"POST /", "origin: null\r\n" FETCH("same-origin", "navigate", "document"), TRUE},
        {"GET /", FETCH("none", "navigate", "document"), TRUE},
        {"GET /", FETCH("cross-site", "navigate", "document"), TRUE},
        {"GET /", FETCH("same-origin", "no-cors", "image"), TRUE},
        {"GET /", "origin: null\r\n", FALSE},
        {"GET /", "origin: http://" HOST "\r\n", FALSE},
        {"GET /", "origin: https://" HOST ".a.test\r\n", FALSE},
        {"GET /", "origin: https://" ID "-81.croft.localhost:7443\r\n", FALSE},
        {"GET /", "origin: https://" ID "-80.croft.localhost\r\n", FALSE},
        {"GET /", FETCH("same-site", "no-cors", "script"), FALSE},
        {"GET /", FETCH("same-site", "navigate", "iframe"), FALSE},
        {"POST /", FETCH("same-site", "navigate", "document"), FALSE},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *headers = g_strconcat(cases[i].headers, "cookie: " COOKIE "\r\n", NULL);
        g_autoptr(CroftHostedRequest) request = read_request(cases[i].start, HOST, headers);

        ck_assert_msg((int)request->tokens->len == cases[i].counts &&
                          request->cookie_refused != cases[i].counts,
                      "%s", headers);
        ck_assert_ptr_null(strstr(forwarded(request), TOKEN));
    }
}
END_TEST

START_TEST(only_a_plain_get_is_redirected_and_never_to_another_host)
{
    static const char *const cases[][3] = {
        {"GET /a?_token=" TOKEN "&b", "", "/a?b"},
        {"HEAD /?_token=" TOKEN ").", "", "/"},
        {"GET //a.test/?_token=" TOKEN, "", "/.//a.test/"},
        {"GET /\\a.test/?_token=" TOKEN, "", "/./\\a.test/"},
        {"GET https://" HOST "?_token=" TOKEN, "", "/"},
        {"POST /?_token=" TOKEN, "", NULL},
        {"GET /?_token=" TOKEN, "connection: keep-alive, Upgrade\r\nupgrade: websocket\r\n", NULL},
        {"GET /?_token=" TOKEN, "origin: https://a.test\r\n", NULL},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftHostedRequest) request = read_request(cases[i][0], HOST, cases[i][1]);

        ck_assert_pstr_eq(request->location, cases[i][2]);
        ck_assert_ptr_null(strstr(forwarded(request), "_token"));
    }
}
END_TEST

START_TEST(an_application_keeps_its_own_token)
{
    static const char *const cases[][3] = {
        {"POST /upload?_token=x", "POST /upload?_token=x "},
        {"GET /?_token=" THEIRS, "GET /?_token=" THEIRS " "},
        {"GET /?_token=" TOKEN "00", "GET /?_token=" TOKEN "00 "},
        {"POST /?_token=" TOKEN "&_token=" THEIRS, "POST /?_token=" THEIRS " "},
        {"GET /?_token=x&_token=" TOKEN, "GET /?_token=x ", "/?_token=x"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftHostedRequest) request = read_request(
            cases[i][0], HOST, "referer: /?_token=y&_token=" TOKEN "&_token=" THEIRS "\r\n");

        ck_assert_msg(g_str_has_prefix(forwarded(request), cases[i][1]), "%s", forwarded(request));
        ck_assert_ptr_nonnull(
            strstr(forwarded(request), "referer: /?_token=y&_token=" THEIRS "\r"));
        ck_assert_pstr_eq(request->location, cases[i][2]);
        ck_assert_uint_eq(request->candidates->len, 2);
    }
}
END_TEST

START_TEST(only_what_has_no_body_and_no_effect_is_replayable)
{
    static const char *const cases[][3] = {
        {"GET /", "connection: close\r\n", NULL},
        {"OPTIONS *", "content-length: 0\r\n", NULL},
        {"DELETE /", "", "connection: close"},
        {"GET /", "content-length: 1\r\n", "connection: close"},
        {"GET /", "transfer-encoding: chunked\r\n", "connection: close"},
        {"GET /", "connection: upgrade\r\nupgrade: websocket\r\n", "connection: Upgrade"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftHostedRequest) request = read_request(cases[i][0], HOST, cases[i][1]);
        const char *connection = strstr(forwarded(request), "connection");

        ck_assert_int_eq(request->is_replayable, cases[i][2] == NULL);
        ck_assert(cases[i][2] == NULL ? connection == NULL
                                      : g_str_has_prefix(connection, cases[i][2]));
    }
}
END_TEST

START_TEST(what_could_be_read_in_two_ways_is_refused)
{
    static const char *const cases[] = {
        "content-length: 1\r\ntransfer-encoding: chunked\r\n",
        "content-length: 1\r\ncontent-length: 2\r\n",
        "content-length: +1\r\n",
        "content-length: 99999999999999999999\r\n",
        "transfer-encoding: chunked, gzip\r\n",
        "a : b\r\n",
        "a: b\r\n folded\r\n",
        "a: b\rc: d\r\n",
        ": b\r\n",
    };
    g_autoptr(GString) many = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        ck_assert_msg(read_request("POST /", HOST, cases[i]) == NULL, "%s", cases[i]);
    for (int i = 1; i < CROFT_HEAD_HEADERS_MAX; i++)
        g_string_append_printf(many, "x-croft-token: t%d\r\n", i);

    g_autoptr(CroftHostedRequest) request = read_request("GET /", HOST, many->str);
    ck_assert_int_eq(request->tokens->len, CROFT_PORT_TOKENS_MAX);
    ck_assert_ptr_null(read_request("GET /", HOST, g_string_append(many, "a: b\r\n")->str));
}
END_TEST

START_TEST(a_damaged_head_is_refused_or_passed_on_as_one_head_without_tokens)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    static const char marks[] = "\0\r\n \t:;=&?%/";

    for (int round = 0; round < 20000; round++) {
        char text[] =
            "GET /a?b&_token=" TOKEN " HTTP/1.1\r\nhost: " HOST "\r\ncookie: a=b; " COOKIE
            "\r\nreferer: /?_token=" TOKEN "\r\nx-croft-token: u\r\ncontent-length: 0\r\n\r\n";

        for (int hits = g_rand_int_range(rand, 1, 4); hits > 0; hits--)
            PICK(rand, text) =
                (char)(g_rand_boolean(rand) ? PICK(rand, marks) : (char)g_rand_int(rand));

        g_autoptr(CroftHostedRequest) request = read_bytes(text, sizeof text - 1);
        if (request == NULL)
            continue;

        GByteArray *out = request->forwarded;
        ck_assert_int_eq(croft_head_measure(out->data, out->len, 0), out->len - 1);
        g_autoptr(CroftHostedRequest) again = read_bytes(forwarded(request), out->len - 1);
        ck_assert_msg(again != NULL && again->tokens->len == 0, "%s", forwarded(request));
    }
}
END_TEST

CROFT_TEST_MAIN(a_name_gives_its_sandbox_and_port_in_either_order,
                tokens_go_and_everything_else_stays_byte_for_byte,
                the_cookie_counts_only_from_its_own_origin_or_a_link,
                only_a_plain_get_is_redirected_and_never_to_another_host,
                an_application_keeps_its_own_token,
                only_what_has_no_body_and_no_effect_is_replayable,
                what_could_be_read_in_two_ways_is_refused,
                a_damaged_head_is_refused_or_passed_on_as_one_head_without_tokens)
