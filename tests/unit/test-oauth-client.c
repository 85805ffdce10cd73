/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/base64url.h"
#include "gateway/oauth/client.h"
#include "support/suite.h"

#define ROUNDS 2000

static CroftOauthClient *client_for(const char *name, const char *redirect)
{
    return croft_oauth_client_new(name, (const char *[]){redirect, NULL}, FALSE, NULL);
}

START_TEST(base64url_gives_back_any_bytes_and_takes_one_spelling)
{
    g_autoptr(GRand) random = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        guint8 bytes[40];
        gsize size = g_rand_int_range(random, 0, sizeof bytes), decoded_size;

        for (gsize i = 0; i < size; i++)
            bytes[i] = g_rand_int(random);

        g_autofree char *text = croft_base64url_encode(bytes, size);
        g_autofree void *decoded = croft_base64url_decode(text, &decoded_size);
        ck_assert_ptr_null(strpbrk(text, "+/="));
        ck_assert_uint_eq(decoded_size, size);
        ck_assert_int_eq(memcmp(decoded, bytes, size), 0);
    }
    for (const char *const *bad = (const char *[]){"A", "AB", "AA==", "+/AA", "A A", NULL}; *bad;
         bad++)
        ck_assert_ptr_null(croft_base64url_decode(*bad, NULL));
}
END_TEST

START_TEST(a_redirect_is_https_or_on_the_users_own_computer)
{
    static const char *const good[][2] = {
        {"https://app.example/cb?a=1", "app.example"},
        {"http://127.0.0.1:8080/cb", "a program on this computer (port 8080)"},
        {"http://[::1]/cb", "a program on this computer (port 80)"},
        {"com.example.app:/cb", "the program that opens com.example.app: links"},
    };
    static const char *const bad[] = {
        "",
        "/cb",
        "http://app.example/",
        "http://127.0.0.1.example/",
        "https:app.example",
        "https:///a",
        "https://a.example/#x",
        "https://good.example@bad.example/",
        "https://bad.example\\.good.example/",
        "https://bad.example%2f.good.example/",
        "JavaScript:alert(1)",
        "data:text/html,x",
        "https://a.example/\r\nX: y",
        "https://ä.example/",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(good); i++) {
        g_autoptr(CroftOauthClient) client = client_for("", good[i][0]);

        ck_assert_msg(client != NULL, "%s was refused", good[i][0]);
        g_autofree char *words = croft_oauth_describe_redirect(good[i][0]);
        ck_assert_str_eq(words, good[i][1]);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(client_for("", bad[i]) == NULL, "%s was taken", bad[i]);
    ck_assert_ptr_null(client_for("a\nhttps://b.example/", good[0][0]));
    ck_assert_ptr_null(client_for("a\xe2\x80\xae\xe2\x80\xac", good[0][0]));
}
END_TEST

START_TEST(only_a_loopback_port_may_differ)
{
    g_autoptr(CroftOauthClient) client = croft_oauth_client_new(
        "", (const char *[]){"https://a.example/cb", "http://127.0.0.1:1/cb", NULL}, FALSE, NULL);
    static const char *const others[] = {"https://a.example:8/cb",  "https://a.example/cb/",
                                         "https://a.example/cb?x",  "http://127.0.0.1:2/other",
                                         "http://localhost:1/cb",   "http://u@127.0.0.1:1/cb",
                                         "http://127.0.0.1:1/cb#x", ""};

    ck_assert(croft_oauth_client_allows(client, "https://a.example/cb"));
    ck_assert(croft_oauth_client_allows(client, "http://127.0.0.1:2/cb"));
    for (gsize i = 0; i < G_N_ELEMENTS(others); i++)
        ck_assert_msg(!croft_oauth_client_allows(client, others[i]), "%s is allowed", others[i]);
}
END_TEST

START_TEST(a_changed_id_is_refused_or_is_another_that_could_be_registered)
{
    g_autoptr(GRand) random = croft_test_rand_new();
    g_autoptr(CroftOauthClient) client = client_for("日本 <b>", "https://app.example/cb");
    g_autoptr(CroftOauthClient) same = croft_oauth_client_from_id(client->id, NULL);

    ck_assert_str_eq(same->name, "日本 <b>");
    for (int round = 0; round < ROUNDS; round++) {
        gsize size;
        g_autofree char *bytes = croft_base64url_decode(client->id, &size);

        bytes[g_rand_int_range(random, 0, (gint32)size)] = (char)g_rand_int(random);

        g_autofree char *id = croft_base64url_encode(bytes, size);
        g_autoptr(CroftOauthClient) other = croft_oauth_client_from_id(id, NULL);
        if (other == NULL)
            continue;
        ck_assert_str_eq(other->id, id);
        ck_assert(g_utf8_validate(other->name, -1, NULL) && g_str_is_ascii(other->redirects[0]));
        ck_assert_ptr_null(strpbrk(other->redirects[0], "\r\n \"<\\#"));
    }
}
END_TEST

CROFT_TEST_MAIN(base64url_gives_back_any_bytes_and_takes_one_spelling,
                a_redirect_is_https_or_on_the_users_own_computer, only_a_loopback_port_may_differ,
                a_changed_id_is_refused_or_is_another_that_could_be_registered)
