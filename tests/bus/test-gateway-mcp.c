/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * /mcp: its headers, origins and streams. It runs REST routes in-process, and their state must not
 * leak into its response, or the next call.
 */
#include <unistd.h>

#include "bus/gateway-fixture.h"

#define CALL(tool, arguments)                                                                      \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"" tool         \
    "\",\"arguments\":{\"sandbox\":\"" ID "\"," arguments "}}}"

static int open_stream(const char *part)
{
    return machined_reply_stream(machined_expect("OpenStream", part));
}

static void send_file(const char *contents)
{
    int guest = open_stream("file.read");

    guest_send_fields(guest, CROFT_RECORD_INFO, "size", "1", NULL);
    guest_send(guest, CROFT_RECORD_DATA, contents);
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
}

static void send_version(const char *version)
{
    guest_send_fields(open_stream("file.stat"), CROFT_RECORD_END, "version", version, NULL);
}

START_TEST(streams_and_uploads_leave_one_plain_answer)
{
    int client = client_request_with(
        "POST /mcp", "Last-Event-ID: 5\r\nIdempotency-Key: a\r\n",
        "[" CALL("edit_file", "\"path\":\"a\",\"oldText\":\"b\",\"newText\":\"xy\"") "," CALL(
            "read_job", "\"pid\":7") "," CALL("read_file", "\"path\":\"a\"") "]");

    send_version("1");
    send_file("abc");

    int guest = open_stream("'size': <int64 4>");
    g_autoptr(GString) written = guest_read_input(guest);
    ck_assert_str_eq(written->str, "axyc");
    guest_send_fields(guest, CROFT_RECORD_END, NULL);

    guest_send_fields(open_stream("process.status"), CROFT_RECORD_END, "pid", "7", "running", "1",
                      "outputBytes", "2", NULL);
    guest = open_stream("'offset': <int64 0>");
    guest_send_fields(guest, CROFT_RECORD_INFO, "offset", "0", NULL);
    guest_send(guest, CROFT_RECORD_DATA, "hi, and later");
    send_file("\x89PNG\r\n");

    const char *answer = client_expect(client, 200, "replacements\\\":1");
    assert_holds(answer, "\"hi\\n[running;");
    assert_holds(answer, "\"mimeType\":\"image/png\",\"data\":\"iVBORw0K\"");
    assert_holds(answer, "Content-Type: application/json");
    assert_holds(answer, "Content-Length: ");
    ck_assert_ptr_null(strstr(answer, "chunked"));
    ck_assert_ptr_null(strstr(answer, "Croft-File"));
}
END_TEST

START_TEST(a_file_that_is_cut_off_is_not_edited)
{
    int client = client_request(
        "POST /mcp", CALL("edit_file", "\"path\":\"a\",\"oldText\":\"b\",\"newText\":\"x\""));

    send_version("1");

    int guest = open_stream("file.read");
    guest_send_fields(guest, CROFT_RECORD_INFO, "size", "9", NULL);
    guest_send(guest, CROFT_RECORD_DATA, "abc");
    close(guest);
    client_expect(client, 200, "(interrupted)");
    machined_expect_nothing();
}
END_TEST

START_TEST(an_edit_is_retried_after_a_concurrent_write)
{
    int client = client_request(
        "POST /mcp", CALL("edit_file", "\"path\":\"a\",\"oldText\":\"b\",\"newText\":\"x\""));

    send_version("1&");
    send_file("abc");
    guest_send_fields(open_stream("'ifVersion': <'1&'>"), CROFT_RECORD_END, "error", "wrong_state",
                      NULL);
    send_version("2");
    send_file("abd");

    int guest = open_stream("'ifVersion': <'2'>");
    g_autoptr(GString) written = guest_read_input(guest);
    ck_assert_str_eq(written->str, "axd");
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
    client_expect(client, 200, "replacements\\\":1");
}
END_TEST

START_TEST(a_client_that_leaves_ends_its_command_and_its_batch)
{
    int client = client_request("POST /mcp", "[" CALL("run_command", "\"command\":\"x\"") "," CALL(
                                                 "start_job", "\"command\":\"y\"") "]");
    int guest = machined_reply_stream(machined_expect("Exec", "b'x'"));

    close(client);
    ck_assert_ptr_null(guest_read_input(guest));
    machined_expect_nothing();
}
END_TEST

#define PING "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}"
#define STATELESS(method, params)                                                                  \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"" method "\",\"params\":{" params "\"_meta\":{"    \
    "\"io.modelcontextprotocol/protocolVersion\":\"2026-07-28\","                                  \
    "\"io.modelcontextprotocol/clientCapabilities\":{}}}}"
#define REVISION "MCP-Protocol-Version: 2026-07-28\r\n"
#define CALLING REVISION "Mcp-Method: tools/call\r\n"
#define BAD_CALL STATELESS("tools/call", "\"name\":\"click\",")

START_TEST(headers_must_agree_with_the_body)
{
    static const struct {
        const char *headers, *body;
        guint status;
        const char *part;
    } cases[] = {
        {REVISION "Mcp-Method: server/discover\r\n", STATELESS("server/discover", ""), 200,
         "ttlMs"},
        {REVISION, STATELESS("server/discover", ""), 400, "\"id\":1,\"error\":{\"code\":-32020"},
        {"Mcp-Method: server/discover\r\n", STATELESS("server/discover", ""), 400, "-32020"},
        {CALLING, BAD_CALL, 400, "Mcp-Name"},
        {CALLING "Mcp-Name: list_images\r\n", BAD_CALL, 400, "-32020"},
        {CALLING "Mcp-Name: click\r\n", BAD_CALL, 200, "\"resultType\":\"complete\""},
        {CALLING "Mcp-Name: =?base64?Y2xpY2s=?=\r\n", BAD_CALL, 200, "isError"},
        {REVISION "Mcp-Method: ping\r\n", STATELESS("ping", ""), 404, "-32601"},
        {REVISION "Mcp-Method: ping\r\n", PING, 400, "-32602"},
        {REVISION, "[" PING "]", 400, "-32600"},
        {REVISION, "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/cancelled\"}", 202, ""},
        {"MCP-Protocol-Version: 1\xff\r\n", PING, 400, "\"id\":1,\"error\":{\"code\":-32022"},
        {"MCP-Protocol-Version: 2025-06-18\r\n", PING, 200, "\"result\":{}"},
        {"", "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"none\"}", 200, "-32601"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        client_expect(client_request_with("POST /mcp", cases[i].headers, cases[i].body),
                      cases[i].status, cases[i].part);
}
END_TEST

START_TEST(the_url_chooses_tools)
{
    client_expect(client_request("POST /mcp?x&tools=files%2Cports", CALL("click", "\"x\":1")), 200,
                  "There is no tool");
    client_expect(client_request("POST /mcp?tools=files,desktop", CALL("click", "\"x\":1")), 200,
                  "is required");
    client_expect(client_request("POST /mcp?tools=%ff", PING), 400, "neither a tool");
}
END_TEST

#define CORS "Access-Control-Allow-Origin: *"

static int send_from(const char *start, const char *origin, gboolean with_key)
{
    g_autofree char *headers = g_strdup_printf(
        "Origin: %s\r\n%s", origin, with_key ? "Authorization: Bearer croft_aa_secret\r\n" : "");
    int client = client_request_with(start, headers, PING);

    if (with_key)
        machined_reply(machined_expect("DescribeCaller", "croft_aa"), "({'owner': <'alice'>},)");
    return client;
}

static void expect_unreadable(int client, guint status)
{
    ck_assert_ptr_null(strstr(client_expect(client, status, ""), "Access-Control"));
}

START_TEST(pages_are_served_only_where_they_must_bring_a_key)
{
    static const char *const good[] = {"https://app.example", "http://localhost:6274",
                                       "http://[::1]:1", "chrome-extension://abc"};
    static const char *const bad[] = {"null", "http://app.example", "http://test",
                                      "http://localhost.example", "HTTP://app.example"};

    for (gsize i = 0; i < G_N_ELEMENTS(good); i++) {
        expect_unreadable(send_from("OPTIONS /mcp", good[i], FALSE), 403);
        expect_unreadable(send_from("POST /mcp", good[i], FALSE), 403);
    }
    client_use_endpoint("edge");
    for (gsize i = 0; i < G_N_ELEMENTS(good); i++) {
        assert_holds(client_expect(send_from("OPTIONS /mcp", good[i], FALSE), 204, CORS),
                     "Headers: Authorization, ");
        assert_holds(client_expect(send_from("POST /mcp", good[i], FALSE), 401, CORS),
                     "Expose-Headers: WWW-Authenticate");
        client_expect(send_from("POST /mcp", good[i], TRUE), 200, CORS);
        client_expect(send_from("GET /mcp", good[i], TRUE), 405, CORS);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++) {
        expect_unreadable(send_from("OPTIONS /mcp", bad[i], FALSE), 403);
        expect_unreadable(send_from("POST /mcp", bad[i], TRUE), 403);
    }
}
END_TEST

#define EVENTS "Accept: application/json, text/event-stream\r\n"
#define LONG_CALL(tool, arguments)                                                                 \
    "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"tools/call\",\"params\":{\"name\":\"" tool         \
    "\",\"arguments\":{" arguments "},\"_meta\":{\"progressToken\":\"t\"}}}"
#define LONG_COMMAND LONG_CALL("run_command", "\"sandbox\":\"" ID "\",\"command\":\"x\"")

static gint64 await_progress(int client)
{
    const char *event = client_await(client, "}}\n\n");
    const char *before = "\"progressToken\":\"t\",\"progress\":";

    assert_holds(event, before);
    return g_ascii_strtoll(strstr(event, before) + strlen(before), NULL, 10);
}

START_TEST(a_long_call_sends_progress_and_then_its_result)
{
    int client = client_request_with("POST /mcp", EVENTS, LONG_COMMAND);
    int guest = machined_reply_stream(machined_expect("Exec", "b'x'"));
    const char *head = client_await(client, "\r\n\r\n");

    assert_holds(head, "200 OK\r\nContent-Type: text/event-stream\r\n");
    assert_holds(head, "X-Request-Id: ");
    ck_assert_ptr_null(strstr(head, "Content-Length"));

    gint64 first = await_progress(client);
    ck_assert_int_gt(await_progress(client), first);
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "4", NULL);
    client_await(client, "[exit code 4]\"}]}}\n\n");
    ck_assert_int_eq(read(client, &(char){0}, 1), 0);
    close(client);
    close(guest);
}
END_TEST

START_TEST(closing_the_stream_ends_the_command)
{
    int client = client_request_with("POST /mcp", EVENTS, LONG_COMMAND);
    int guest = machined_reply_stream(machined_expect("Exec", "b'x'"));

    await_progress(client);
    close(client);
    ck_assert_ptr_null(guest_read_input(guest));
}
END_TEST

START_TEST(a_builds_progress_names_its_step)
{
    int client =
        client_request_with("POST /mcp", EVENTS, LONG_CALL("wait_for_build", "\"build\":\"b\""));

    machined_reply(machined_expect("GetBuildLog", "'b'"),
                   "({'build': <{'state': <'running'>, 'step': <'RUN make'>}>},)");

    GDBusMessage *again = machined_expect("GetBuildLog", "'b'");
    client_await(client, "\"message\":\"RUN make\"");
    machined_reply(again, "({'build': <{'state': <'ready'>}>},)");
    client_await(client, "ready");
    client_expect_cut(client);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(gateway_up, gateway_down, streams_and_uploads_leave_one_plain_answer,
                             a_file_that_is_cut_off_is_not_edited,
                             an_edit_is_retried_after_a_concurrent_write,
                             a_client_that_leaves_ends_its_command_and_its_batch,
                             headers_must_agree_with_the_body, the_url_chooses_tools,
                             pages_are_served_only_where_they_must_bring_a_key,
                             a_long_call_sends_progress_and_then_its_result,
                             closing_the_stream_ends_the_command, a_builds_progress_names_its_step)
