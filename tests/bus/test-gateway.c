/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Requests as D-Bus calls, and what HTTP can do wrong. */
#include <unistd.h>

#include "bus/gateway-fixture.h"
#include "common/socket.h"
#include "gateway/http/request.h"

#define NO_SANDBOXES "(@aa{sv} [],)"

START_TEST(create_passes_fields_on_and_waits)
{
    int client =
        client_request("POST /api/v1/sandboxes",
                       "{\"name\":\"a\",\"labels\":{\"k\":\"v\"},\"cpus\":2,\"size\":null}");
    GDBusMessage *call = machined_expect("CreateSandbox", "('a', {");
    g_autofree char *arguments = g_variant_print(g_dbus_message_get_body(call), FALSE);
    g_autofree char *pid = g_strdup_printf("uint32 %d)>", getpid());

    assert_holds(arguments, pid);
    assert_holds(arguments, "'wait': <true>");
    assert_holds(arguments, "'labels': <{'k': 'v'}>");
    assert_holds(arguments, "'cpus': <int64 2>");
    ck_assert_ptr_null(strstr(arguments, "size"));
    machined_reply(call, "({'name': <'a'>},)");
    assert_holds(client_expect(client, 201, "\r\n\r\n{\"name\":\"a\"}\n"), "Connection: close");
}
END_TEST

START_TEST(routes_are_one_call_each)
{
    /* NOLINTBEGIN(bugprone-suspicious-missing-comma): the URLs are joined on purpose. */
    static const char *const cases[][6] = {
        {"GET /api/v1/sandboxes/?labels=a%3D1,b=x%5C,y+z", NULL, "ListSandboxes",
         "{'a': '1', 'b': 'x,y z'}", NO_SANDBOXES, "{\"sandboxes\":[]}"},
        {"DELETE " SANDBOX_URL, NULL, "Delete", "", "()", "{\"ok\":true}"},
        {"PATCH " SANDBOX_URL, "{\"ttlSeconds\":1.5}", "Update", "<1.5>", "(@a{sv} {},)", "{}"},
        {"GET " SANDBOX_URL "/logs", NULL, "GetLogs", "", "([byte 27, 255],)",
         "{\"logs\":\"\\u001b\xef\xbf\xbd\"}"},
        {"GET /api/v1/sandboxes/gone/history?limit=5", NULL, "GetHistory", "('gone', {",
         NO_SANDBOXES, "{\"history\":[]}"},
        {"POST " SANDBOX_URL "/stop", "{\"noWait\":true}", "Stop", "'wait': <false>",
         "(@a{sv} {},)", "{}"},
        {"POST " SANDBOX_URL "/resume", NULL, "Resume", "", "({'memoryRestored': <true>},)",
         "{\"resumeReason\":null,\"memoryRestored\":true}"},
        {"DELETE /api/v1/snapshots/a%2Fb/share", NULL, "UnshareSnapshot", "('a/b', ", "()", "ok"},
    };
    /* NOLINTEND(bugprone-suspicious-missing-comma) */

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        int client = client_request(cases[i][0], cases[i][1]);

        machined_reply(machined_expect(cases[i][2], cases[i][3]), cases[i][4]);
        client_expect(client, 200, cases[i][5]);
    }
}
END_TEST

START_TEST(a_name_is_looked_up_first)
{
    int client = client_request("GET /api/v1/sandboxes/web", NULL);

    machined_reply(machined_expect("GetSandbox", "('web', "), "(objectpath '" SANDBOX_PATH "',)");

    GDBusMessage *call = machined_expect("Describe", "");
    ck_assert_str_eq(g_dbus_message_get_path(call), SANDBOX_PATH);
    machined_reply(call, "({'id': <'x'>},)");
    client_expect(client, 200, "{\"id\":\"x\"}");
}
END_TEST

START_TEST(errors_keep_their_codes)
{
    static const struct {
        const char *name;
        guint status;
        const char *part;
    } cases[] = {
        {"org.croft.Error.NameTaken", 409,
         "{\"ok\":false,\"status\":409,\"code\":\"name_taken\",\"message\":\"Why\",\"requestId\":"
         "\""},
        {"org.croft.Error.RateLimited", 429, "Retry-After: 1"},
        {"org.freedesktop.DBus.Error.UnknownMethod", 404, "no sandbox"},
        {"org.freedesktop.DBus.Error.ServiceUnknown", 503, "croftctl doctor"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        int client = client_request("POST " SANDBOX_URL "/fork", NULL);

        machined_fail(machined_expect("Fork", ""), cases[i].name, "Why");
        client_expect(client, cases[i].status, cases[i].part);
    }
}
END_TEST

START_TEST(bad_requests_never_reach_the_bus)
{
    static const char *const cases[][3] = {
        {"POST /api/v1/sandboxes", "{\"caller\":\"0\"}", "Unknown field \\\"caller"},
        {"GET /api/v1/sandboxes?%63aller=0", NULL, "Unknown field \\\"caller"},
        {"POST " SANDBOX_URL "/stop", "{\"wait\":false}", "Unknown field \\\"wait"},
        {"POST /api/v1/sandboxes", "{\"name\":", "Invalid JSON"},
        {"POST /api/v1/sandboxes", "[]", "an object"},
        {"POST /api/v1/sandboxes", "{\"name\":5}", "a string"},
        {"POST /api/v1/sandboxes", "{\"name\":\"a\\u0000\"}", "NUL"},
        {"POST /api/v1/sandboxes", "{\"env\":{\"A\":1}}", "env.A"},
        {"POST /api/v1/sandboxes?name=a", "{\"name\":\"b\"}", "only once"},
        {"PATCH " SANDBOX_URL, "{\"ttlSeconds\":null}", "0 means never"},
        {"GET /api/v1/sandboxes?labels=a", NULL, "KEY=VALUE"},
        {"GET /api/v1/sandboxes?labels=%ff", NULL, "KEY=VALUE"},
        {"GET " SANDBOX_URL "/files?path=a&user=%ff", NULL, "UTF-8"},
        {"GET " SANDBOX_URL "/files?path=a&offset=5", NULL, "\\\"offset\\\": use path, user\""},
        {"POST " SANDBOX_URL "/exec", "{\"cmd\":\"a\"}", "\\\"cmd\\\": use command, "},
        {"POST /api/v1/sandboxes", "{\"colour\":null}", "Unknown field \\\"colour"},
        {"GET /api/v1/sandboxes/%ff", NULL, "UTF-8"},
        {"GET /api/v1/sandboxes/a%00", NULL, "invalid_request"},
        {"GET " SANDBOX_URL "/files", NULL, "path"},
        {"GET " SANDBOX_URL "/files?path=a%00b", NULL, "NUL"},
        {"PUT " SANDBOX_URL "/files?path=a&mode=999", "x", "octal"},
        {"GET " SANDBOX_URL "/processes/x", NULL, "process id"},
        {"DELETE " SANDBOX_URL "/processes/1?signal=NOPE", NULL, "not a signal"},
        {"POST " SANDBOX_URL "/exec", "{\"command\":[]}", "command"},
        {"POST " SANDBOX_URL "/exec", "{\"command\":\"a\",\"encoding\":\"hex\"}", "base64"},
        {"POST " SANDBOX_URL "/exec",
         "{\"command\":\"a\",\"stdin\":\"a*b=\",\"stdinEncoding\":\"base64\"}", "base64"},
        {"GET " SANDBOX_URL "/exec", NULL, "WebSocket"},
    };
    g_autofree char *brackets = g_strnfill(200000, '[');

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        client_expect(client_request(cases[i][0], cases[i][1]), 400, cases[i][2]);
    client_expect(client_request("POST /api/v1/sandboxes", brackets), 400, "nested");
    client_expect(client_request("PUT /api/v1/sandboxes", NULL), 405, "Allow: POST, GET");
    client_expect(client_request("PUT /console/xterm.js", NULL), 405, "Allow: GET\r\n");
    client_expect(client_request("GET /api/v1/sandboxes//logs", NULL), 404, "no route");
    client_expect(
        client_send_head("PUT " SANDBOX_URL "/files?path=a", "Content-Encoding: gzip\r\n"), 400,
        "Content-Encoding");
}
END_TEST

START_TEST(what_is_not_http_is_answered_in_json)
{
    static const char *const cases[] = {
        "nonsense\r\n\r\n",
        "GET /api/v1/sandboxes HTTP/1.1\r\n\r\n",
        "GET /%zz HTTP/1.1\r\nHost: a b\r\n\r\n",
        "OPTIONS * HTTP/1.1\r\nHost: a/b\r\n\r\n",
        "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: -1\r\n\r\n",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        int client = client_connect();

        client_send(client, cases[i]);
        client_expect(client, 400, "invalid_request");
    }
}
END_TEST

START_TEST(a_made_up_method_is_refused_and_a_slow_one_is_not)
{
    client_expect(client_request("GETS /api/v1/images", NULL), 400, "must start with GET");

    int client = client_connect();
    client_send(client, "GE");
    /* Gives the gateway time to see the first part alone. */
    client_expect(client_request("GET /api", NULL), 404, "no route");
    client_send(client, "T /api HTTP/1.1\r\nHost: a\r\n\r\n");
    client_expect(client, 404, "no route");
}
END_TEST

START_TEST(a_head_without_end_is_not_kept)
{
    g_autofree char *filler = g_strnfill(1 << 20, 'a');
    int client = client_connect();
    int sent = 0;

    client_send(client, "GET /api/v1/sandboxes HTTP/1.1\r\nHost: a\r\nLong: ");
    while (sent < 64 && croft_socket_send_all(client, filler, strlen(filler), -1))
        sent++;
    client_expect(client, 400, "invalid_request");
}
END_TEST

START_TEST(a_huge_body_is_refused_before_it_has_come)
{
    g_autofree char *filler = g_strnfill(1 << 20, ' ');

    client_expect(client_send_head("POST /api/v1/sandboxes", "Content-Length: 99999999999\r\n"),
                  413, "too_large");

    int client = client_send_head("POST /api/v1/sandboxes", "Transfer-Encoding: chunked\r\n");
    for (int i = 0; i <= CROFT_HTTP_JSON_MAX >> 20; i++) {
        client_send(client, "100000\r\n");
        client_send(client, filler);
        client_send(client, "\r\n");
    }
    client_expect(client, 413, "too_large");
}
END_TEST

START_TEST(a_range_and_an_old_client_get_the_whole_answer)
{
    int client = client_send_head("GET /api/v1/images", "Range: bytes=900-999\r\n");

    machined_reply(machined_expect("ListImages", ""), NO_SANDBOXES);
    client_expect(client, 200, "{\"images\":[]}");

    client = client_connect();
    client_send(client, "GET /api/v1/images HTTP/1.0\r\n\r\n");
    machined_reply(machined_expect("ListImages", ""), NO_SANDBOXES);
    client_expect(client, 200, "{\"images\":[]}");
}
END_TEST

START_TEST(clients_that_leave_cost_nothing)
{
    for (int i = 0; i < 20; i++) {
        int client = client_connect();

        client_send(client, (const char *[]){"", "GE", "GET /api"}[i % 3]);
        close(client);
        close(client_send_head("POST /api/v1/sandboxes", "Content-Length: 5\r\n"));

        client = client_request("GET /api/v1/sandboxes", NULL);

        GDBusMessage *call = machined_expect("ListSandboxes", "");
        close(client);
        machined_reply(call, NO_SANDBOXES);
    }
}
END_TEST

START_TEST(calls_go_on_after_machined_restarts)
{
    int looker = client_request("GET /api/v1/sandboxes", NULL);
    g_autoptr(GDBusMessage) lost_look = machined_expect("ListSandboxes", "");
    int changer = client_request("POST " SANDBOX_URL "/reboot", NULL);
    g_autoptr(GDBusMessage) lost_change = machined_expect("Reboot", "");

    machined_restart();
    client_expect(changer, 502, "interrupted");
    machined_reply(machined_expect("ListSandboxes", ""), NO_SANDBOXES);
    client_expect(looker, 200, "[]");
}
END_TEST

START_TEST(calls_beyond_the_limit_are_queued)
{
    GDBusMessage *held[CROFT_LIMIT_OWNER_CALLS];
    int clients[2 * CROFT_LIMIT_OWNER_CALLS];

    for (gsize i = 0; i < G_N_ELEMENTS(clients); i++)
        clients[i] = client_request("GET /api/v1/sandboxes", NULL);
    for (int round = 0; round < 2; round++) {
        for (gsize i = 0; i < G_N_ELEMENTS(held); i++)
            held[i] = machined_expect("ListSandboxes", "");
        client_expect(client_request("GET /api", NULL), 404, "not_found");
        machined_expect_nothing();
        for (gsize i = 0; i < G_N_ELEMENTS(held); i++)
            machined_reply(held[i], NO_SANDBOXES);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(clients); i++)
        client_expect(clients[i], 200, "[]");
}
END_TEST

START_TEST(a_user_has_only_so_many_connections)
{
    int idle[CROFT_LIMIT_OWNER_CONNECTIONS + 1];

    for (gsize i = 0; i < G_N_ELEMENTS(idle); i++)
        idle[i] = client_connect();
    client_expect(client_connect(), 429, "rate_limited");
    for (gsize i = 0; i < G_N_ELEMENTS(idle); i++)
        close(idle[i]);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(gateway_up, gateway_down, create_passes_fields_on_and_waits,
                             routes_are_one_call_each, a_name_is_looked_up_first,
                             errors_keep_their_codes, bad_requests_never_reach_the_bus,
                             what_is_not_http_is_answered_in_json,
                             a_made_up_method_is_refused_and_a_slow_one_is_not,
                             a_head_without_end_is_not_kept,
                             a_huge_body_is_refused_before_it_has_come,
                             a_range_and_an_old_client_get_the_whole_answer,
                             clients_that_leave_cost_nothing, calls_go_on_after_machined_restarts,
                             calls_beyond_the_limit_are_queued, a_user_has_only_so_many_connections)
