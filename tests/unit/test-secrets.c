/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Secrets, short of TLS and the bus: the guest and the upstream are pairs of sockets. */
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/network.h"
#include "proxy/secrets/blocked.h"
#include "proxy/secrets/exchange.h"
#include "proxy/secrets/mask.h"
#include "proxy/secrets/vault.h"
#include "support/suite.h"

#define KEY "sk-abc/123"
#define STARS "**********"
#define ADDED                                                                                      \
    "Host: api.test\r\nX-Key: K " KEY "\r\nAccept-Encoding: identity\r\nConnection: close\r\n"
#define EMPTY_REPLY "HTTP/1.1 204 No Content\r\n\r\n"

typedef struct {
    char *request, *reply; /* as the upstream and the guest got them */
    GError *error;
} Seen;

static void seen_clear(Seen *seen)
{
    g_free(seen->request);
    g_free(seen->reply);
    g_clear_error(&seen->error);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Seen, seen_clear)

/* A stream that gives @text, one byte to a read if it is short, and whose far end is @peer. */
static GIOStream *stream_of(const char *text, int *peer)
{
    gsize step = strlen(text) < 200 ? 1 : strlen(text);
    int ends[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends), 0);
    for (; *text != '\0'; text += step)
        ck_assert_int_eq(send(ends[1], text, step, MSG_DONTWAIT), step);
    shutdown(ends[1], SHUT_WR);
    *peer = ends[1];

    g_autoptr(GSocket) socket = g_socket_new_from_fd(ends[0], NULL);
    return G_IO_STREAM(g_socket_connection_factory_create_connection(socket));
}

static char *drain(int fd)
{
    GString *text = g_string_new(NULL);
    char bytes[4096];

    for (gssize n; (n = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;)
        g_string_append_len(text, bytes, n);
    close(fd);
    return g_string_free(text, FALSE);
}

static Seen play(const char *base, const char *request, const char *reply)
{
    g_autoptr(CroftSecret) secret = croft_secret_new(base, "X-Key", "K ", KEY, NULL);
    gsize length = croft_head_measure((const guint8 *)request, strlen(request), 0);
    g_autoptr(CroftHead) head =
        croft_head_parse(CROFT_HEAD_REQUEST, (const guint8 *)request, length);
    g_autoptr(GByteArray) unread = g_byte_array_new();
    int guest_end, upstream_end;
    g_autoptr(GIOStream) guest = stream_of(request + length, &guest_end);
    g_autoptr(GIOStream) upstream = stream_of(reply, &upstream_end);
    CroftExchange exchange = {guest, NULL, head, unread};
    Seen seen = {0};
    g_autofree char *name = head != NULL ? croft_exchange_begin(&exchange, &seen.error) : NULL;

    /* As the service answers a head that it cannot parse. */
    if (head == NULL)
        croft_fail(&seen.error, CROFT_ERROR_INVALID_REQUEST, "malformed");

    gboolean done = name != NULL && croft_exchange_run(&exchange, secret, upstream, &seen.error);
    ck_assert(done == (seen.error == NULL));
    seen.request = drain(upstream_end);
    seen.reply = drain(guest_end);
    return seen;
}

static void check_request(const char *base, const char *request, const char *expected)
{
    g_auto(Seen) seen = play(base, request, EMPTY_REPLY);

    croft_assert_ok(seen.error == NULL, seen.error);
    ck_assert_str_eq(seen.request, expected);
}

START_TEST(a_request_gets_the_key_and_stays_under_the_upstream)
{
    check_request("https://api.test", "GET /n HTTP/1.0\n\n", "GET / HTTP/1.1\r\n" ADDED "\r\n");
    check_request("https://api.test/v1", "GET /n?a=../b HTTP/1.1\n\n",
                  "GET /v1?a=../b HTTP/1.1\r\n" ADDED "\r\n");
    check_request("https://api.test/v1/",
                  "GET /n/a%2Fb/..c/1...2 HTTP/1.1\nHost: other.test\nx-key: mine\nA: b\n"
                  "Connection: X-Key\nAccept-Encoding: gzip\nRange: bytes=0-1\n\n"
                  "GET /second HTTP/1.1\n\n",
                  "GET /v1/a%2Fb/..c/1...2 HTTP/1.1\r\nA: b\r\n" ADDED "\r\n");
    check_request("https://api.test", "PUT /n/a HTTP/1.1\nContent-Length: 2\n\nabGET",
                  "PUT /a HTTP/1.1\r\n" ADDED "Content-Length: 2\r\n\r\nab");
    check_request(
        "https://api.test",
        "PUT /n/a HTTP/1.1\nTransfer-Encoding: chunked\n\n1;x\r\na\r\n0\r\nX-Key: b\r\n\r\n",
        "PUT /a HTTP/1.1\r\n" ADDED "Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n");
}
END_TEST

START_TEST(a_bad_request_sends_nothing)
{
    static const char *const requests[] = {
        "GET /n/../x HTTP/1.1",
        "GET /n/a/.. HTTP/1.1",
        "GET /n/%2e%2E/x HTTP/1.1",
        "GET /n/%252e%252e%252fx HTTP/1.1",
        "GET /n/..;a/x HTTP/1.1",
        "GET /n/a\\..\\x HTTP/1.1",
        "GET /n/..%00/x HTTP/1.1",
        "GET /n/..%20/x HTTP/1.1",
        "GET /n/%c0%ae%c0%ae/x HTTP/1.1",
        "GET /n/a#b HTTP/1.1",
        "GET http://other.test/n HTTP/1.1",
        "GET /n/a b HTTP/1.1",
        "TRACE /n HTTP/1.1",
        "trace /n HTTP/1.1",
        "GET /n HTTP/1.1\nUpgrade: websocket",
        "PUT /n HTTP/1.1\nContent-Length: 1\nTransfer-Encoding: chunked",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(requests); i++) {
        g_autofree char *request = g_strconcat(requests[i], "\n\n", NULL);
        g_auto(Seen) seen = play("https://api.test/v1", request, EMPTY_REPLY);

        ck_assert_msg(seen.request[0] == '\0', "%s", requests[i]);
        croft_assert_error(seen.error, CROFT_ERROR_INVALID_REQUEST, "");
    }

    g_auto(Seen) cut =
        play("https://api.test", "PUT /n HTTP/1.1\nTransfer-Encoding: chunked\n\n1\r\na\r\n",
             EMPTY_REPLY);
    ck_assert(g_str_has_suffix(cut.request, "\r\n1\r\na\r\n"));
    croft_assert_error(cut.error, CROFT_ERROR_INVALID_REQUEST, "too early");
}
END_TEST

static void check_reply(const char *request, const char *reply, const char *expected,
                        const char *failure)
{
    g_auto(Seen) seen = play("https://api.test", request, reply);

    ck_assert_str_eq(seen.reply, expected);
    if (failure != NULL)
        croft_assert_error(seen.error, CROFT_ERROR_INTERRUPTED, failure);
    ck_assert_ptr_null(seen.error);
}

START_TEST(a_reply_is_passed_on_without_the_key)
{
    const char *get = "GET /n HTTP/1.1\n\n";

    check_reply(get,
                "HTTP/1.1 103 Early\n\nHTTP/1.1 302 " KEY "\nLocation: /?k=sk-abc%2F123\n"
                "X-Croft-Error: no\nContent-Length: 13\n\nsk-abc\\/123sk",
                "HTTP/1.1 302 " STARS "\r\nLocation: /?k=**" STARS "\r\nConnection: close\r\n"
                "Content-Length: 13\r\n\r\n*" STARS "sk",
                NULL);
    check_reply(get,
                "HTTP/1.1 200 OK\nTransfer-Encoding: chunked\n\n"
                "4\r\nask-\r\n7\r\nabc/123\r\n0\r\nT: " KEY "\r\n\r\n",
                "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n"
                "1\r\na\r\na\r\n" STARS "\r\n0\r\n\r\n",
                NULL);
    check_reply("GET /n HTTP/1.0\n\n", "HTTP/1.0 200 OK\n\n" KEY "!",
                "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\n" STARS "!", NULL);
    check_reply("HEAD /n HTTP/1.1\n\n", "HTTP/1.1 200 OK\nContent-Length: 9\n\n",
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 9\r\n\r\n", NULL);
    check_reply("PUT /n HTTP/1.1\nExpect: 100-continue\nContent-Length: 1\n\na", EMPTY_REPLY,
                "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 204 No Content\r\nConnection: close\r\n\r\n",
                NULL);

    check_reply(get, "HTTP/1.1 200 OK\nContent-Length: 20\n\nask-abc",
                "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 20\r\n\r\na", "too early");
    check_reply(get, "HTTP/1.1 200 OK\nContent-Encoding: gzip\n\nx", "", "compressed");
    check_reply(get, "SSH-2.0 " KEY "\n\n", "", "not valid HTTP");
}
END_TEST

START_TEST(the_mask_does_not_depend_on_how_a_reply_is_cut)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 3000; round++) {
        char key[8] = "", text[64] = "";
        g_autoptr(GByteArray) held = g_byte_array_new();
        g_autoptr(GString) out = g_string_new(NULL);

        for (int i = g_rand_int_range(rand, 0, sizeof key - 1); i >= 0; i--)
            key[i] = "ab"[g_rand_int_range(rand, 0, 2)];
        for (gsize i = 0; i < sizeof text - 2; i++)
            text[i] = "ab"[g_rand_int_range(rand, 0, 2)];
        text[sizeof text - 2] = '\n';

        g_autoptr(CroftMask) mask = croft_mask_new(key);
        for (gsize at = 0, size; at < strlen(text); at += size) {
            size = g_rand_int_range(rand, 1, strlen(text) - at + 1);
            g_byte_array_append(held, (const guint8 *)text + at, size);

            gsize safe = croft_mask_bytes(mask, held->data, held->len);
            g_string_append_len(out, (const char *)held->data, safe);
            g_byte_array_remove_range(held, 0, safe);
        }
        /* A whole line never waits. */
        ck_assert_uint_eq(held->len, 0);
        ck_assert_ptr_null(strstr(out->str, key));
        croft_mask_text(mask, text);
        ck_assert_str_eq(out->str, text);
    }
}
END_TEST

START_TEST(a_secret_is_checked_and_never_repeated)
{
    static const char *const bad[][5] = {
        {"http://a.test", "A", "", KEY, "https"},
        {"https://a.test:x/sk-abc/123", "A", "", KEY, "https"},
        {"https://me@a.test", "A", "", KEY, "https"},
        {"https://a.test/?k=sk-abc/123", "A", "", KEY, "https"},
        {"https://a.test/a/%2e%2e/b", "A", "", KEY, "https"},
        {"https://a.test/a\r\nB: c", "A", "", KEY, "https"},
        {"https://a.test:0", "A", "", KEY, "https"},
        {"https:///a", "A", "", KEY, "https"},
        {"a.test", "A", "", KEY, "https"},
        {"https://a.test", "Host", "", KEY, "header"},
        {"https://a.test", "A: sk-abc/123", "", KEY, "header"},
        {"https://a.test", "", "", KEY, "header"},
        {"https://a.test", "A", "a\n", KEY, "prefix"},
        {"https://a.test", "A", "", "sk-abc/123\r\nB: c", "one line"},
        {"https://a.test", "A", "", "", "one line"},
    };
    g_autoptr(GError) error = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        ck_assert_msg(croft_secret_new(bad[i][0], bad[i][1], bad[i][2], bad[i][3], &error) == NULL,
                      "%s", bad[i][0]);
        ck_assert_ptr_null(strstr(error->message, KEY));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, bad[i][4]);
    }

    g_autoptr(CroftSecret) v6 = croft_secret_new("HTTPS://[2001:db8::1]:8443", "A", "", KEY, NULL);
    g_autoptr(CroftSecret) idn = croft_secret_new("https://B\u00fccher.test", "A", "", KEY, NULL);
    ck_assert_str_eq(v6->authority, "[2001:db8::1]:8443");
    ck_assert_str_eq(idn->authority, "xn--bcher-kva.test");
}
END_TEST

START_TEST(the_vault_keeps_what_it_is_told_to)
{
    static const char *const ids[] = {"0123456789abcdef0123", "0123456789abcdef0124", NULL};
    g_autofree char *root = g_dir_make_tmp("croft-XXXXXX", NULL);
    g_autofree char *folder = g_build_filename(root, "var/lib/croft/secrets", NULL);
    g_autofree char *file = g_build_filename(folder, ids[1], NULL);
    g_autoptr(CroftSecret) secret = croft_secret_new("https://a.test", "A", "B ", "\"\\k", NULL);
    g_autoptr(GError) error = NULL;
    struct stat status;

    g_setenv("CROFT_ROOT", root, TRUE);
    g_mkdir_with_parents(folder, 0700);
    ck_assert(!croft_vault_store("../x", secret, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "id");
    croft_assert_ok(croft_vault_store(ids[0], secret, &error) &&
                        croft_vault_store(ids[1], secret, &error) &&
                        croft_vault_keep(ids + 1, &error),
                    error);
    ck_assert(stat(file, &status) == 0 && (status.st_mode & ALLPERMS) == 0600);
    ck_assert_ptr_null(croft_vault_load(ids[0], NULL));

    g_autoptr(CroftSecret) loaded = croft_vault_load(ids[1], &error);
    ck_assert_str_eq(loaded->prefix, "B ");
    ck_assert_str_eq(loaded->value, secret->value);
    croft_assert_ok(croft_file_remove_tree(root, &error), error);
}
END_TEST

/* These are only checked: nothing is connected to. */
START_TEST(the_blocked_ranges_are_those_of_the_firewall)
{
    static const struct {
        const char *address;
        guint16 port;
        gboolean blocked;
    } cases[] = {
        {"203.0.113.10", 443, FALSE}, {"2001:db8::10", 443, FALSE},      {"203.0.113.10", 25, TRUE},
        {"203.0.113.1", 443, TRUE},   {"203.0.113.1", 8443, FALSE},      {"192.168.0.1", 443, TRUE},
        {"10.99.0.10", 443, FALSE},   {"10.99.0.10", 25, TRUE},          {"127.0.0.2", 443, TRUE},
        {"::1", 443, TRUE},           {"::ffff:203.0.113.1", 443, TRUE}, {"fd99::10", 443, TRUE},
    };
    g_autoptr(GArray) host = g_array_new(FALSE, FALSE, sizeof(CroftRange));
    CroftSettings settings;
    CroftRange address;

    croft_settings_init(&settings);
    ck_assert(croft_destinations_parse("10.0.0.0/8 127.0.0.0/8 203.0.113.0/24 203.0.113.1:8443",
                                       &settings.exceptions, NULL));
    ck_assert(croft_range_parse("203.0.113.1", &address, NULL));
    g_array_append_val(host, address);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        ck_assert(croft_range_parse(cases[i].address, &address, NULL));
        ck_assert_msg(croft_is_blocked(&settings, host, &address, cases[i].port) ==
                          cases[i].blocked,
                      "%s:%u", cases[i].address, cases[i].port);
    }
    address = croft_range_at(&settings.subnet, 3);
    ck_assert(croft_is_blocked(&settings, host, &address, 443));

    settings.exceptions.count = 0;
    for (const char *const *text = croft_private_ranges; *text != NULL; text++) {
        CroftRange range;

        ck_assert(croft_range_parse(*text, &range, NULL));
        address = croft_range_last(&range);
        ck_assert_msg(croft_is_blocked(&settings, host, &address, 443), "%s", *text);
    }
}
END_TEST

CROFT_TEST_MAIN(a_request_gets_the_key_and_stays_under_the_upstream, a_bad_request_sends_nothing,
                a_reply_is_passed_on_without_the_key,
                the_mask_does_not_depend_on_how_a_reply_is_cut,
                a_secret_is_checked_and_never_repeated, the_vault_keeps_what_it_is_told_to,
                the_blocked_ranges_are_those_of_the_firewall)
