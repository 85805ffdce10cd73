/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* OAuth, from discovery to a key. */
#include "bus/gateway-fixture.h"

#define KEY "croft_aa_secret"
#define ALICE "({'owner': <'alice'>, 'scopes': <['read', 'exec', 'manage', 'env', 'keys']>},)"
/* The example of RFC 7636. */
#define VERIFIER "dBjftJeZ4CVP-mB92K27uhbUJU1p1r_wW1gFWFOEjXk"
#define PKCE                                                                                       \
    "&code_challenge_method=S256&code_challenge=E9Melhoa2OwvFrEMTJguCHaoeK1t8URWbuGJSstw-cM"
#define ASKING "response_type=code&state=a%26%22b" PKCE
#define TOKENS "({'accessToken': <'a'>, 'refreshToken': <'r'>, 'scope': <'read exec'>},)"
#define ANSWER                                                                                     \
    "{\"access_token\":\"a\",\"token_type\":\"Bearer\",\"refresh_token\":\"r\",\"scope\":\"read "  \
    "exec\"}"

#define CODE "c0de.host"

static char *client_id;
static GVariant *kept; /* the last consent */

static char *between(const char *text, const char *before, char after)
{
    assert_holds(text, before);

    const char *start = strstr(text, before) + strlen(before);
    return g_strndup(start, strchrnul(start, after) - start);
}

static void up(void)
{
    gateway_up();
    client_use_endpoint("edge");

    int client = client_request("POST /oauth/register",
                                "{\"client_name\":\"<i>{{problem}}\",\"logo_uri\":null,"
                                "\"redirect_uris\":[\"https://app.example/cb?x=1\"]}");
    client_id = between(client_expect(client, 201, "\"none\""), "\"client_id\":\"", '"');
}

static void down(void)
{
    g_free(client_id);
    g_clear_pointer(&kept, g_variant_unref);
    gateway_down();
}

static int post(const char *start, const char *form)
{
    g_autofree char *body = g_strdup_printf("client_id=%s&%s", client_id, form);

    return client_request(start, body);
}

static int open_page(const char *query)
{
    g_autofree char *start =
        g_strdup_printf("GET /oauth/authorize?client_id=%s&%s", client_id, query);

    return client_request(start, NULL);
}

static char *consent(const char *form, const char *caller)
{
    int client = post("POST /oauth/authorize", form);

    machined_reply(machined_expect("DescribeCaller", "<'" KEY "'>"), caller);

    GDBusMessage *call = machined_expect("IssueCode", KEY);
    g_clear_pointer(&kept, g_variant_unref);
    kept = g_variant_get_child_value(g_dbus_message_get_body(call), 0);
    machined_reply(call, "('" CODE "',)");

    const char *answer = client_expect(client, 303, "&state=a%26%22b&iss=http%3A%2F%2Ftest\r\n");
    ck_assert_ptr_null(strstr(answer, KEY));
    return between(answer, "Location: https://app.example/cb?x=1&code=", '&');
}

static void expect_use(const char *options, const char *state)
{
    g_autofree char *consent = g_variant_print(kept, TRUE);
    g_autofree char *reply = g_strdup_printf("({'consent': <%s>, %s},)", consent, state);

    machined_reply(machined_expect("UseCode", options), reply);
}

static int exchange_code(const char *code, const char *rest)
{
    g_autofree char *form = g_strdup_printf("grant_type=authorization_code&code=%s&%s", code, rest);
    int client = post("POST /oauth/token", form);

    if (g_str_equal(code, CODE))
        expect_use("('" CODE "', ", "'spent': <false>");
    else
        machined_fail(machined_expect_any("UseCode"), "org.croft.Error.NotFound", "No");
    return client;
}

static void expect_key(const char *code, const char *options)
{
    int client = exchange_code(code, "code_verifier=" VERIFIER "&resource=http://test/mcp");

    machined_reply(machined_expect("DescribeCaller", KEY), ALICE);
    expect_use("'spend': <true>", "'spent': <false>");
    machined_reply(machined_expect("CreateKey", options),
                   "({'id': <'bb'>, 'key': <'croft_bb_new'>, 'scopes': <['read', 'exec']>},)");
    expect_use("'key': <'bb'>", "'spent': <true>");
    machined_reply(machined_expect("IssueTokens", "('croft_bb_new', "), TOKENS);
    client_expect(client, 200, ANSWER);
}

START_TEST(discovery_names_the_address_that_the_client_used)
{
    static const char *const forwarded =
        "X-Forwarded-Proto: https\r\nX-Forwarded-Host: api.example:8\r\n";

    client_expect(client_send_head("GET /.well-known/oauth-protected-resource/mcp", forwarded), 200,
                  "{\"resource\":\"https://api.example:8/mcp\"");
    client_expect(client_send_head("GET /.well-known/oauth-authorization-server", forwarded), 200,
                  "\"token_endpoint\":\"https://api.example:8/oauth/token\"");
    client_expect(client_request("OPTIONS /oauth/token", NULL), 200,
                  "Access-Control-Allow-Origin: *");
    client_expect(
        client_request("POST /oauth/register", "{\"redirect_uris\":[\"http://a.example\"]}"), 400,
        "{\"error\":\"invalid_redirect_uri\"");
    client_expect(client_request("POST /oauth/register", "[1]"), 400, "invalid_client_metadata");
}
END_TEST

START_TEST(the_page_keeps_the_clients_words_as_text)
{
    const char *page = client_expect(open_page(ASKING "&scope=exec&isolated=no"), 200,
                                     "<bdi>&lt;i&gt;{{problem}}</bdi>");

    assert_holds(page, "value=\"a&amp;&quot;b\"");
    assert_holds(page, "<strong>app.example</strong>");
    assert_holds(page, "frame-ancestors 'none'");
    assert_holds(page, "Run commands in them");
    ck_assert_ptr_null(strstr(page, "delete sandboxes"));
    ck_assert_ptr_null(strstr(page, "\"no\" selected"));
}
END_TEST

START_TEST(a_bad_request_sends_the_browser_nowhere)
{
    static const char *const cases[][2] = {
        {ASKING "&redirect_uri=https://other.example/cb", "redirect_uri"},
        {"response_type=token" PKCE, "response_type"},
        {"response_type=code", "PKCE"},
        {"response_type=code&code_challenge_method=plain&code_challenge=" VERIFIER, "PKCE"},
        {ASKING "&resource=http://test.example/mcp", "http://test/mcp"},
        {ASKING "&state=2", "once"},
        {ASKING "&scope=%ff", "UTF-8"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *form = g_strconcat(cases[i][0], "&key=" KEY, NULL);

        ck_assert_ptr_null(
            strstr(client_expect(open_page(cases[i][0]), 400, cases[i][1]), "<form"));
        client_expect(post("POST /oauth/authorize", form), 400, cases[i][1]);
    }
    client_expect(client_request("GET /oauth/authorize?client_id=MQ&" ASKING, NULL), 400,
                  "client_id");
    client_expect(post("POST /oauth/authorize", ASKING "&deny=1"), 303,
                  "&error=access_denied&state=");
}
END_TEST

START_TEST(a_key_that_cannot_consent_is_asked_for_again)
{
    int client = post("POST /oauth/authorize", ASKING "&key=" KEY);

    machined_fail(machined_expect("DescribeCaller", KEY), "org.croft.Error.Unauthorized",
                  "Revoked");
    ck_assert_ptr_null(strstr(client_expect(client, 403, ">Revoked</p>"), KEY));

    client = post("POST /oauth/authorize", ASKING "&access=read&key=" KEY);
    machined_reply(machined_expect("DescribeCaller", KEY), "({'scopes': <['read']>},)");
    assert_holds(client_expect(client, 403, "may not make keys"), "\"read\" selected");
}
END_TEST

START_TEST(a_code_needs_its_verifier_and_works_once)
{
    g_autofree char *code = consent(ASKING "&key=+" KEY "%0A", ALICE);

    client_expect(exchange_code(code, "code_verifier=" VERIFIER "x"), 400, "invalid_grant");
    client_expect(exchange_code(code, ""), 400, "invalid_grant");
    client_expect(exchange_code("0", "code_verifier=" VERIFIER), 400, "invalid_grant");
    client_expect(
        exchange_code(code, "code_verifier=" VERIFIER "&redirect_uri=https://app.example/"), 400,
        "invalid_grant");
    client_expect(post("POST /oauth/token", "grant_type=password"), 400, "unsupported_grant_type");
    expect_key(code, "'audience': <'mcp'>, 'scopes': <['read', 'exec', 'manage']>, "
                     "'isolated': <true>, 'expiresInSeconds': <int64 2592000>}");

    int client = exchange_code(code, "code_verifier=" VERIFIER);
    machined_reply(machined_expect("DescribeCaller", KEY), ALICE);
    expect_use("'spend': <true>", "'spent': <true>, 'key': <'bb'>");
    machined_reply(machined_expect("RevokeKey", "('bb', "), "()");
    client_expect(client, 400, "used before");
}
END_TEST

START_TEST(the_key_is_no_wider_than_what_was_asked_chosen_and_held)
{
    g_autofree char *asked = consent(ASKING "&scope=manage+keys+env&days=1&key=" KEY, ALICE);
    expect_key(asked,
               "<['read', 'manage']>, 'isolated': <true>, 'expiresInSeconds': <int64 86400>");

    g_autofree char *chosen = consent(ASKING "&access=exec&isolated=no&key=" KEY,
                                      "({'scopes': <['read', 'exec', 'manage', 'keys']>, "
                                      "'expiresAt': <'2001-01-01T00:00:00Z'>},)");
    expect_key(chosen, "<['read', 'exec']>}");

    g_autofree char *all = consent(ASKING "&reach=all&key=" KEY, ALICE);
    expect_key(all, "'allSandboxes': <true>");
}
END_TEST

START_TEST(only_a_client_that_refreshes_gets_short_lived_tokens)
{
    const char *form =
        "grant_type=refresh_token&refresh_token=old&resource=http://test/mcp?tools=a";
    int client = post("POST /oauth/token", form);

    machined_reply(machined_expect("RefreshTokens", "'lifeSeconds': <0>"), TOKENS);
    client_expect(client, 200, ANSWER);

    client = client_request("POST /oauth/register", "{\"grant_types\":[\"refresh_token\"],"
                                                    "\"redirect_uris\":[\"https://a.example\"]}");
    g_free(client_id);
    client_id = between(client_expect(client, 201, "refresh_token"), "\"client_id\":\"", '"');

    g_autofree char *arguments = g_strdup_printf("('old', '%s', ", client_id);
    client = post("POST /oauth/token", form);
    machined_reply(machined_expect("RefreshTokens", "'lifeSeconds': <3600>"), TOKENS);
    client_expect(client, 200, ANSWER);

    client = post("POST /oauth/token", form);
    machined_fail(machined_expect("RefreshTokens", arguments), "org.croft.Error.Unauthorized",
                  "No");
    client_expect(client, 400, "invalid_grant");

    /* A client forgets its tokens at invalid_grant. */
    client = post("POST /oauth/token", form);
    machined_fail(machined_expect("RefreshTokens", arguments), "org.croft.Error.Unavailable",
                  "Soon");
    client_expect(client, 503, "temporarily_unavailable");
    client_expect(client_request("POST /oauth/token", form), 400, "invalid_client");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(up, down, discovery_names_the_address_that_the_client_used,
                             the_page_keeps_the_clients_words_as_text,
                             a_bad_request_sends_the_browser_nowhere,
                             a_key_that_cannot_consent_is_asked_for_again,
                             a_code_needs_its_verifier_and_works_once,
                             the_key_is_no_wider_than_what_was_asked_chosen_and_held,
                             only_a_client_that_refreshes_gets_short_lived_tokens)
