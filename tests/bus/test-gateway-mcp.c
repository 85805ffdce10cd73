/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * /mcp runs REST routes in-process: their state must not leak into its response, or the next call.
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

    const char *answer = client_expect(client, 200, "\"replacements\":1");
    assert_holds(answer, "\"output\":\"hi\"");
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
    client_expect(client, 200, "\"replacements\":1");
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

CROFT_TEST_MAIN_WITH_FIXTURE(gateway_up, gateway_down, streams_and_uploads_leave_one_plain_answer,
                             a_file_that_is_cut_off_is_not_edited,
                             an_edit_is_retried_after_a_concurrent_write,
                             a_client_that_leaves_ends_its_command_and_its_batch)
