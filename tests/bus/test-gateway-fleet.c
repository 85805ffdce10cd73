/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pages, events and retries. */
#include <unistd.h>

#include "bus/gateway-fixture.h"
#include "common/json.h"

#define KEYED "Idempotency-Key: k1\r\n"
#define REPLAYED "Idempotency-Replayed: true"
#define RUN "({'state': <'run'>, 'sandbox': <'" ID "'>},)"
#define REJOIN "({'state': <'rejoin'>, 'errand': <'e1'>, 'sandbox': <'" ID "'>},)"
#define NOTHING "', {}, {"
#define PORTS 40

static GVariant *body_of(const char *answer)
{
    const char *json = strstr(answer, "\r\n\r\n") + 4;

    return croft_json_parse(json, strlen(json), G_MAXUINT, NULL);
}

START_TEST(a_long_list_is_paged_by_machined)
{
    int client = client_request("GET /api/v1/sandboxes?limit=1&cursor=a", NULL);

    machined_reply(machined_expect("ListSandboxes", "'limit': <int64 2>"),
                   "([{'id': <'1'>, 'cursor': <'b'>}, {'id': <'2'>, 'cursor': <'c'>}],)");
    client_expect(client, 200, "{\"sandboxes\":[{\"id\":\"1\"}],\"next\":\"b\"}");

    client = client_request("GET /api/v1/sandboxes?limit=1&cursor=b", NULL);
    machined_reply(machined_expect("ListSandboxes", "'cursor': <'b'>"),
                   "([{'id': <'2'>, 'cursor': <'c'>}],)");
    client_expect(client, 200, "{\"sandboxes\":[{\"id\":\"2\"}]}");

    client_expect(client_request("GET /api/v1/sandboxes?limit=1001", NULL), 400, "limit");
    client_expect(client_request("GET /api/v1/keys?limit=0", NULL), 400, "limit");
    client_expect(client_request("GET /api/v1/keys?cursor=MTo*", NULL), 400, "cursor");
}
END_TEST

/* Even ports are there throughout, and odd ones come and go. Returns the next cursor. */
static char *read_ports(GRand *random, const char *cursor, int seen[PORTS])
{
    g_autofree char *start = g_strdup_printf("GET " SANDBOX_URL "/ports?limit=%d&cursor=%s",
                                             g_rand_int_range(random, 1, 8), cursor);
    g_autoptr(GString) rows = g_string_new("([{'port': <int64 0>}");
    int client = client_request(start, NULL);
    char *next = NULL;

    for (int port = PORTS - 1; port > 0; port--) {
        if (port % 2 == 0 || g_rand_boolean(random))
            g_string_append_printf(rows, ", {'port': <int64 %d>}", port);
    }
    machined_reply(machined_expect("ListPorts", ""), g_string_append(rows, "],)")->str);

    g_autoptr(GVariant) page = body_of(client_expect(client, 200, ""));
    g_autoptr(GVariant) ports = g_variant_lookup_value(page, "ports", NULL);
    for (gsize i = 0; i < g_variant_n_children(ports); i++) {
        g_autoptr(GVariant) row = NULL;
        gint64 port;

        g_variant_get_child(ports, i, "v", &row);
        ck_assert(g_variant_lookup(row, "port", "x", &port));
        seen[port]++;
    }
    g_variant_lookup(page, "next", "s", &next);
    return next;
}

START_TEST(pages_neither_skip_nor_repeat_while_a_list_changes)
{
    g_autoptr(GRand) random = croft_test_rand_new();

    for (int round = 0; round < 10; round++) {
        int seen[PORTS] = {0};

        for (char *cursor = g_strdup(""); cursor != NULL;) {
            g_autofree char *used = cursor;

            cursor = read_ports(random, used, seen);
        }
        for (int port = 0; port < PORTS; port++)
            ck_assert(seen[port] == 1 || (port % 2 == 1 && seen[port] == 0));
    }
}
END_TEST

START_TEST(events_go_on_from_where_a_client_was)
{
    int client = client_send_head("GET /api/v1/events?sandbox=a", "Accept: text/event-stream\r\n");

    machined_reply(machined_expect("ListEvents", "'newest': <true>"),
                   "({'events': <@aa{sv} []>, 'last': <int64 4>},)");
    client_await(client, "id: 4\n\n");

    machined_emit("Fleet", "EventsAdded", "()");
    machined_reply(machined_expect("ListEvents", "'after': <int64 4>"),
                   "({'events': <[{'id': <int64 5>}]>, 'last': <int64 5>, 'next': <'5'>},)");
    client_await(client, "id: 5\ndata: {\"id\":5}\n\n");
    machined_fail(machined_expect("ListEvents", "'after': <int64 5>"),
                  "org.croft.Error.Unavailable", "Away");

    machined_restart();
    machined_fail(machined_expect("ListEvents", "'sandbox': <'a'>"), "org.croft.Error.NotFound",
                  "Gone");
    client_await(client, "event: error\ndata: {\"ok\":false,\"status\":404");
    client_expect_cut(client);

    client = client_send_head("GET /api/v1/events?follow=true&after=1", "Last-Event-ID: 5\r\n");
    machined_reply(machined_expect("ListEvents", "'after': <int64 5>"),
                   "({'events': <[{'id': <int64 9>}]>, 'last': <int64 9>},)");
    client_await(client, "id: 9\n");
    close(client);
}
END_TEST

START_TEST(a_replay_and_a_retry_delay_become_headers)
{
    int client = client_request_with("POST /api/v1/sandboxes", KEYED, NULL);

    machined_reply(machined_expect("CreateSandbox", "'idempotencyKey': <'k1'>"),
                   "({'id': <'x'>, 'replayed': <true>},)");
    assert_holds(client_expect(client, 201, REPLAYED), "{\"id\":\"x\"}");

    client = client_request_with("POST /api/v1/sandboxes/gone/fork", KEYED, "{\"count\":1}");
    machined_fail(machined_expect("GetSandbox", ""), "org.croft.Error.NotFound", "No");
    machined_reply(machined_expect("Replay", "('gone', 'Fork', {"),
                   "(<[{'id': <'x'>, 'replayed': <true>}]>,)");
    assert_holds(client_expect(client, 201, REPLAYED), "{\"sandboxes\":[{\"id\":\"x\"}]}");

    client = client_request("POST /api/v1/sandboxes", NULL);
    machined_fail(machined_expect("CreateSandbox", ""), "org.croft.Error.RateLimited",
                  "Slow down [Retry-After: 17]");
    assert_holds(client_expect(client, 429, "Retry-After: 17\r\n"), "\"message\":\"Slow down\"");

    client_expect(client_request_with("POST /api/v1/sandboxes", "Idempotency-Key: \xff\r\n", NULL),
                  400, "ASCII");
}
END_TEST

static int exec_idempotent(const char *answer)
{
    int client =
        client_request_with("POST /api/v1/sandboxes/web/exec", KEYED, "{\"command\":\"x\"}");

    machined_reply(machined_expect("BeginExec", "('web', {'command': <'x'>"), answer);
    return client;
}

static void run_to_end(int guest)
{
    guest_send(guest, CROFT_RECORD_DATA, "hi");
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "3", NULL);
}

static void expect_finish(const char *part)
{
    machined_reply(machined_expect("FinishExec", part), "()");
}

START_TEST(an_idempotent_command_outlives_its_client_and_is_replayed)
{
    int client = exec_idempotent(RUN);
    int guest = machined_reply_stream(machined_expect("Exec", "'errand': <'"));

    close(client);
    client = exec_idempotent("({'state': <'pending'>},)");

    GDBusMessage *again = machined_expect("BeginExec", "");
    run_to_end(guest);
    machined_fail(machined_expect("FinishExec", ""), "org.croft.Error.Unavailable", "Away");
    expect_finish("'stdout': <[byte 0x68, 0x69]>");
    machined_reply(again, "({'state': <'done'>, 'result': <{'exitCode': <int64 3>, "
                          "'stdout': <[byte 0x68, 0x69]>}>},)");
    assert_holds(client_expect(client, 200, REPLAYED), "\"stdout\":\"hi\",\"stderr\":\"\"");
}
END_TEST

START_TEST(an_outcome_is_offered_again_after_a_fault_in_machined)
{
    int client = exec_idempotent(RUN);

    run_to_end(machined_reply_stream(machined_expect("Exec", "")));
    machined_fail(machined_expect("FinishExec", ""), "org.croft.Error.Internal", "I/O error");
    client_expect(client, 200, "\"stdout\":\"hi\"");
    expect_finish("'stdout': <[byte 0x68, 0x69]>");
}
END_TEST

START_TEST(an_idempotency_key_is_used_up_only_if_its_command_may_have_run)
{
    int client = exec_idempotent(RUN);

    machined_fail(machined_expect("Exec", ""), "org.croft.Error.WrongState", "Stopped");
    expect_finish(NOTHING);
    client_expect(client, 409, "wrong_state");

    client = exec_idempotent(RUN);
    guest_send_fields(machined_reply_stream(machined_expect("Exec", "")), CROFT_RECORD_END, "error",
                      "invalid_request", "message", "No such user", NULL);
    expect_finish(NOTHING);
    client_expect(client, 400, "No such user");

    client = exec_idempotent(RUN);
    close(machined_reply_stream(machined_expect("Exec", "")));
    expect_finish("'error': <'interrupted'>");
    client_expect(client, 502, "interrupted");

    client = exec_idempotent("({'state': <'done'>, 'result': <{'error': <'interrupted'>}>},)");
    assert_holds(client_expect(client, 502, "interrupted"), REPLAYED);
}
END_TEST

START_TEST(an_idempotent_command_outlives_the_gateway)
{
    int client = exec_idempotent(RUN);
    int guest = machined_reply_stream(machined_expect("Exec", ""));

    gateway_restart();
    client_expect_cut(client);
    client_expect_cut(guest);

    client = exec_idempotent(REJOIN);
    machined_fail(machined_expect("OpenStream", ""), "org.croft.Error.WrongState", "Stopped");
    expect_finish(NOTHING);
    client_expect(client, 409, "wrong_state");

    client = exec_idempotent(REJOIN);
    run_to_end(machined_reply_stream(machined_expect("OpenStream", "'errand': <'e1'>}")));
    expect_finish("'exitCode': <int64 3>");
    client_expect(client, 200, "\"stdout\":\"hi\"");

    client = exec_idempotent(REJOIN);
    guest_send_fields(machined_reply_stream(machined_expect("OpenStream", "process.rejoin")),
                      CROFT_RECORD_END, "error", "not_found", "message", "No", NULL);
    expect_finish("'error': <'interrupted'>");
    client_expect(client, 502, "will not run again");
}
END_TEST

START_TEST(an_idempotent_command_outlives_machined)
{
    int client = client_request_with("POST " SANDBOX_URL "/exec", KEYED, "{\"command\":\"x\"}");
    g_autoptr(GDBusMessage) lost_claim = machined_expect("BeginExec", "");
    g_autofree char *arguments = g_variant_print(g_dbus_message_get_body(lost_claim), FALSE);
    g_autofree char *claim = g_strndup(strstr(arguments, "'claim': <'") + 11, 32);

    machined_restart();
    machined_reply(machined_expect("BeginExec", claim), RUN);

    g_autoptr(GDBusMessage) lost_start = machined_expect("Exec", claim);
    machined_restart();
    run_to_end(machined_reply_stream(machined_expect("OpenStream", claim)));
    expect_finish(claim);
    client_expect(client, 200, "\"exitCode\":3");
}
END_TEST

START_TEST(health_is_told_by_the_status)
{
    int client = client_request("GET /health", NULL);

    machined_reply(machined_expect("GetHealth", ""), "({'ok': <false>},)");
    client_expect(client, 503, "{\"ok\":false}");

    client_use_endpoint("edge");
    client = client_request("GET /api/v1/health", NULL);
    machined_reply(machined_expect("GetHealth", ""), "({'ok': <true>},)");
    client_expect(client, 200, "{\"ok\":true}");
    client_expect(client_request("GET /metrics", NULL), 401, "key");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(gateway_up, gateway_down, a_long_list_is_paged_by_machined,
                             pages_neither_skip_nor_repeat_while_a_list_changes,
                             events_go_on_from_where_a_client_was,
                             a_replay_and_a_retry_delay_become_headers,
                             an_idempotent_command_outlives_its_client_and_is_replayed,
                             an_outcome_is_offered_again_after_a_fault_in_machined,
                             an_idempotency_key_is_used_up_only_if_its_command_may_have_run,
                             an_idempotent_command_outlives_the_gateway,
                             an_idempotent_command_outlives_machined, health_is_told_by_the_status)
