/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Authentication and limits at each endpoint, and the revocation and expiry of keys. */
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bus/gateway-fixture.h"
#include "gateway/http/request.h"

#define KEY "croft_aa_secret"
#define OTHER_KEY "croft_bb_secret"
#define BEARER(key) "Authorization: Bearer " key "\r\n"
#define ALICE "({'owner': <'alice'>},)"
#define ALICES_SANDBOX "({'owner': <'alice'>, 'sandbox': <'" ID "'>},)"
#define UNAUTHORIZED "org.croft.Error.Unauthorized"
#define WHOAMI "GET /api/v1/whoami"

static void authenticate_as(const char *part, const char *caller)
{
    machined_reply(machined_expect("DescribeCaller", part), caller);
}

/* A request that stays open for as long as the gateway lets it. */
static int hold(const char *headers, const char *caller, int *guest)
{
    int client = client_request_with("POST " SANDBOX_URL "/exec", headers, "{\"command\":\"x\"}");

    authenticate_as("", caller);
    *guest = machined_reply_stream(machined_expect("Exec", ""));
    return client;
}

static void finish(int client, int guest)
{
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "0", NULL);
    client_expect(client, 200, "exitCode");
}

START_TEST(the_local_socket_ignores_keys_and_tickets)
{
    int client = client_request_with(WHOAMI, BEARER(KEY), NULL);
    GDBusMessage *call = machined_expect("DescribeCaller", "'requestId': <'");
    g_autofree char *arguments = g_variant_print(g_dbus_message_get_body(call), FALSE);
    g_autofree char *id = g_strndup(strstr(arguments, "'requestId': <'") + 15, 16);

    ck_assert_ptr_null(strstr(arguments, KEY));
    machined_reply(call, ALICE);
    client_expect(client, 200, id);

    client = client_connect();
    client_send(client, "croft1 abc\n" WHOAMI " HTTP/1.1\r\nHost: a\r\n\r\n");
    client_expect(client, 400, "must start with GET");
}
END_TEST

START_TEST(the_edge_takes_a_key_and_nothing_else)
{
    static const char *const refused[] = {
        "",
        "Cookie: __Host-croft_auth=" KEY "; key=" KEY "\r\n",
        "Authorization: Basic " KEY "\r\n",
        "Authorization: Bearer\r\n",
        BEARER("nonsense"),
        BEARER("croft_aa_\xff"),
    };

    client_use_endpoint("edge");
    for (gsize i = 0; i < G_N_ELEMENTS(refused); i++)
        client_expect(client_request_with(WHOAMI, refused[i], NULL), 401,
                      "WWW-Authenticate: Bearer");

    int client = client_request_with("GET /api/v1/env", "authorization: bearer  " KEY "\r\n", NULL);
    authenticate_as("{'callerKey': <'" KEY "'>, 'requestId'", ALICE);
    machined_reply(machined_expect("GetVariables", "{'callerKey': <'" KEY "'>"), "({'env': <1>},)");
    client_expect(client, 200, "{\"env\":1}");

    client = client_request_with("GET /api/v1/env?callerAudience=mcp", BEARER(KEY), NULL);
    authenticate_as("", ALICE);
    client_expect(client, 400, "Unknown field");
}
END_TEST

START_TEST(a_bad_key_is_refused_before_its_body)
{
    client_use_endpoint("edge");

    int client =
        client_send_head("POST /api/v1/sandboxes",
                         BEARER(KEY) "Content-Length: 9999999\r\nExpect: 100-continue\r\n");
    machined_fail(machined_expect("DescribeCaller", KEY), UNAUTHORIZED, "No");
    client_expect(client, 401, "unauthorized");
    client_expect(client_send_head("GET /health", "Content-Length: 20000\r\n"), 413, "16 KiB");
}
END_TEST

START_TEST(a_browser_offers_its_key_as_a_protocol)
{
    client_use_endpoint("edge");

    int client = client_send_head("GET " SANDBOX_URL "/exec",
                                  UPGRADE "Sec-WebSocket-Protocol: croft, bearer." KEY "\r\n");
    authenticate_as("<'" KEY "'>", ALICE);

    const char *head = client_await(client, "\r\n\r\n");
    assert_holds(head, "HTTP/1.1 101 ");
    assert_holds(head, "Sec-WebSocket-Protocol: croft\r\n");
    ck_assert_ptr_null(strstr(head, KEY));
    close(client);
}
END_TEST

START_TEST(the_guest_socket_takes_a_ticket_and_nothing_else)
{
    g_autofree char *longest = g_strnfill(128, 'a');
    g_autofree char *too_long = g_strdup_printf("croft1 %sa\n", longest);
    const char *const refused[] = {"GET / HTTP/1.1\r\n", "croft1 \n", "croft1 A\n",
                                   "croft2 a\n",         "\n",        too_long};

    client_use_endpoint("guest");
    for (gsize i = 0; i < G_N_ELEMENTS(refused); i++) {
        int client = client_connect();

        client_send(client, refused[i]);
        client_expect(client, 401, "links");
    }

    int client = client_connect();
    client_send(client, "croft1 ");
    client_send(client, longest);
    client_send(client, "\n" WHOAMI " HTTP/1.1\r\nHost: a\r\n" BEARER(KEY) "\r\n");
    authenticate_as("{'callerTicket': <'aaaa", ALICES_SANDBOX);
    authenticate_as("aaaa'>, 'requestId'", ALICES_SANDBOX);
    client_expect(client, 200, ID);
}
END_TEST

START_TEST(a_half_close_at_the_edge_is_a_client_that_left)
{
    int guest;

    client_use_endpoint("edge");

    int client = hold(BEARER(KEY), ALICE, &guest);
    shutdown(client, SHUT_WR);
    ck_assert_ptr_null(guest_read_input(guest));
    client_expect_cut(client);
}
END_TEST

START_TEST(revoking_a_key_cuts_its_requests_and_no_others)
{
    int guest, other_guest;

    client_use_endpoint("edge");

    int client = hold(BEARER(KEY), ALICE, &guest);
    int other = hold(BEARER(OTHER_KEY), ALICE, &other_guest);

    /* One request is being verified when the key is revoked, and another revokes it. */
    int late = client_request_with(WHOAMI, BEARER(KEY), NULL);
    GDBusMessage *judgement = machined_expect("DescribeCaller", KEY);
    int revoker = client_request_with("DELETE /api/v1/keys/aa", BEARER(KEY), NULL);
    authenticate_as(KEY, ALICE);
    GDBusMessage *revocation = machined_expect("RevokeKey", "('aa', ");

    machined_emit("Manager", "Revoked", "(['zz', 'aa'],)");
    client_expect_cut(client);
    ck_assert_ptr_null(guest_read_input(guest));
    machined_reply(judgement, ALICE);
    client_expect(late, 401, "revoked");
    machined_reply(revocation, "()");
    client_expect(revoker, 200, "\"ok\":true");
    finish(other, other_guest);
}
END_TEST

START_TEST(keys_are_verified_again_when_machined_restarts)
{
    int guest, other_guest;

    client_use_endpoint("edge");

    int client = hold(BEARER(KEY), ALICE, &guest);
    int other = hold(BEARER(OTHER_KEY), ALICE, &other_guest);
    machined_restart();
    for (int i = 0; i < 2; i++) {
        GDBusMessage *call = machined_expect("DescribeCaller", "");
        g_autofree char *arguments = g_variant_print(g_dbus_message_get_body(call), FALSE);

        if (strstr(arguments, KEY) != NULL)
            machined_fail(call, UNAUTHORIZED, "No");
        else
            machined_reply(call, ALICE);
    }
    client_expect_cut(client);
    ck_assert_ptr_null(guest_read_input(guest));
    finish(other, other_guest);
}
END_TEST

START_TEST(a_key_expires_while_machined_is_down)
{
    int guest, other_guest;

    client_use_endpoint("edge");

    int client = hold(BEARER(KEY), "({'expiresAt': <'2001-01-01T00:00:00.000Z'>},)", &guest);
    int other =
        hold(BEARER(OTHER_KEY), "({'expiresAt': <'2999-01-01T00:00:00.000Z'>},)", &other_guest);
    machined_down();
    client_expect_cut(client);
    close(guest);
    finish(other, other_guest);
}
END_TEST

/* It counts once the gateway has asked for its body. */
static int occupy(const char *start, const char *headers, const char *caller)
{
    g_autofree char *all =
        g_strconcat(headers, "Content-Length: 1\r\nExpect: 100-continue\r\n", NULL);
    int client = client_send_head(start, all);

    if (caller != NULL)
        authenticate_as("", caller);
    client_await(client, " 100 ");
    return client;
}

START_TEST(a_sandboxs_keys_leave_room_for_its_owners)
{
    int held[CROFT_LIMIT_SANDBOX_CONNECTIONS];

    client_use_endpoint("edge");
    for (gsize i = 0; i < G_N_ELEMENTS(held); i++)
        held[i] = occupy(WHOAMI, BEARER(KEY), ALICES_SANDBOX);

    int client = client_request_with(WHOAMI, BEARER(OTHER_KEY), NULL);
    authenticate_as("", ALICES_SANDBOX);
    client_expect(client, 429, "one sandbox may have 128");
    close(occupy(WHOAMI, BEARER(OTHER_KEY), ALICE));
    for (gsize i = 0; i < G_N_ELEMENTS(held); i++)
        close(held[i]);
}
END_TEST

START_TEST(one_owners_calls_do_not_hold_up_anothers)
{
    GDBusMessage *held[CROFT_LIMIT_OWNER_CALLS];
    int clients[CROFT_LIMIT_OWNER_CALLS + 1];

    client_use_endpoint("edge");
    for (gsize i = 0; i < G_N_ELEMENTS(clients); i++) {
        clients[i] = client_request_with("GET /api/v1/env", BEARER(KEY), NULL);
        authenticate_as(KEY, ALICE);
        if (i < G_N_ELEMENTS(held))
            held[i] = machined_expect("GetVariables", KEY);
    }

    int bobs = client_request_with("GET /api/v1/env", BEARER(OTHER_KEY), NULL);
    authenticate_as(OTHER_KEY, "({'owner': <'bob'>},)");
    machined_reply(machined_expect("GetVariables", OTHER_KEY), "()");
    client_expect(bobs, 200, "ok");

    for (gsize i = 0; i < G_N_ELEMENTS(held); i++)
        machined_reply(held[i], "()");
    machined_reply(machined_expect("GetVariables", KEY), "()");
    for (gsize i = 0; i < G_N_ELEMENTS(clients); i++)
        client_expect(clients[i], 200, "ok");
}
END_TEST

START_TEST(anonymous_callers_are_limited_by_address)
{
    int held[CROFT_LIMIT_ADDRESS_CONNECTIONS];

    client_use_endpoint("edge");
    for (gsize i = 0; i < G_N_ELEMENTS(held); i++)
        held[i] = occupy("GET /health", "X-Forwarded-For: 192.0.2.1\r\n", NULL);
    client_expect(client_request_with("GET /health", "X-Forwarded-For: a, 192.0.2.1\r\n", NULL),
                  429, "an address");
    close(occupy("GET /health", "X-Forwarded-For: 192.0.2.2\r\n", NULL));
    close(occupy(WHOAMI, "X-Forwarded-For: 192.0.2.1\r\n" BEARER(KEY), ALICE));
    for (gsize i = 0; i < G_N_ELEMENTS(held); i++)
        close(held[i]);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    gateway_up, gateway_down, the_local_socket_ignores_keys_and_tickets,
    the_edge_takes_a_key_and_nothing_else, a_bad_key_is_refused_before_its_body,
    a_browser_offers_its_key_as_a_protocol, the_guest_socket_takes_a_ticket_and_nothing_else,
    a_half_close_at_the_edge_is_a_client_that_left, revoking_a_key_cuts_its_requests_and_no_others,
    keys_are_verified_again_when_machined_restarts, a_key_expires_while_machined_is_down,
    a_sandboxs_keys_leave_room_for_its_owners, one_owners_calls_do_not_hold_up_anothers,
    anonymous_callers_are_limited_by_address)
