/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The routes that move a guest's or an archive's bytes. */
#include <gio/gunixfdlist.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "bus/gateway-fixture.h"
#include "common/socket.h"
#include "common/websocket.h"

#define MIB (1024 * 1024)
#define CHUNKED "Transfer-Encoding: chunked\r\n"
#define LAST_CHUNK "\r\n0\r\n\r\n"
#define FILE_URL SANDBOX_URL "/files?path=a"
/* How long a socket must stay full to count as stalled. Too short a time only tests less. */
#define STALL_MS 200

static int open_stream(const char *part)
{
    return machined_reply_stream(machined_expect("OpenStream", part));
}

static void end_command(int guest)
{
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "0", NULL);
}

START_TEST(exec_keeps_every_byte)
{
    int client = client_request("POST " SANDBOX_URL "/exec",
                                "{\"command\":\"cat\",\"stdin\":\"a\\u0000b\"}");
    int guest = machined_reply_stream(machined_expect("Exec", "([b'cat'], "));
    g_autoptr(GString) input = guest_read_input(guest);

    ck_assert_uint_eq(input->len, 3);
    ck_assert_mem_eq(input->str, "a\0b", 3);
    guest_send(guest, CROFT_RECORD_DATA, "\xff");
    guest_send(guest, CROFT_RECORD_STDERR, "oh");
    guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "137", "signal", "9", NULL);
    client_expect(client, 200,
                  "{\"exitCode\":137,\"signal\":9,\"timedOut\":false,\"outOfMemory\":false,"
                  "\"stdout\":\"\xef\xbf\xbd\",\"stdoutBase64\":\"/"
                  "w==\",\"stderr\":\"oh\",\"encoding\":\"utf8\",\"truncated\":false}");
}
END_TEST

START_TEST(exec_keeps_only_so_much_output)
{
    g_autofree char *filler = g_strnfill(11 * MIB, 'a');
    int client = client_request("POST " SANDBOX_URL "/exec", "{\"command\":[\"yes\"]}");
    int guest = machined_reply_stream(machined_expect("Exec", "'noStdin': <true>"));

    guest_send(guest, CROFT_RECORD_DATA, filler);
    end_command(guest);
    ck_assert_uint_eq(strlen(client_expect(client, 200, "\"truncated\":true")) / MIB, 10);
}
END_TEST

START_TEST(a_command_that_is_cut_off_is_never_a_success)
{
    for (int way = 0; way < 3; way++) {
        int client = client_request("POST " SANDBOX_URL "/exec", "{\"command\":\"x\"}");
        int guest = machined_reply_stream(machined_expect("Exec", "'shell': <true>"));

        if (way == 0)
            close(guest);
        else
            guest_send_fields(guest, CROFT_RECORD_END, way == 1 ? "error" : "exitCode",
                              "interrupted", NULL);
        client_expect(client, 502, "interrupted");
    }
}
END_TEST

START_TEST(a_command_is_killed_when_its_client_disconnects)
{
    int client = client_request("POST " SANDBOX_URL "/exec", "{\"command\":\"sleep 100\"}");
    int guest = machined_reply_stream(machined_expect("Exec", ""));

    close(client);
    ck_assert_ptr_null(guest_read_input(guest));
}
END_TEST

START_TEST(events_hold_whole_characters_and_count_bytes)
{
    int client = client_send_head("GET " SANDBOX_URL "/processes/7/output?offset=1",
                                  "Last-Event-ID: 10\r\n");
    int guest = open_stream("'offset': <int64 10>");

    guest_send_fields(guest, CROFT_RECORD_INFO, "offset", "10", NULL);
    guest_send(guest, CROFT_RECORD_DATA, "a\xf0\x9f");
    guest_send(guest, CROFT_RECORD_DATA, "\x98");
    guest_send(guest, CROFT_RECORD_DATA, "\x80\r\n\xf0");
    end_command(guest);

    const char *answer = client_expect(client, 200, "text/event-stream");
    assert_holds(answer, "id: 11\nevent: stdout\ndata: {\"offset\":10,\"data\":\"a\"}\n\n");
    assert_holds(answer, "id: 17\nevent: stdout\ndata: {\"offset\":11,\"data\":\"😀\\r\\n\"}");
    assert_holds(answer, "id: 18\nevent: exit\ndata: {\"exitCode\":0,");
}
END_TEST

START_TEST(an_upload_is_committed_only_if_it_came_whole)
{
    int client = client_send_head("PUT " SANDBOX_URL "/files?path=a%2Bb%252F%ff&mode=755", CHUNKED);
    int guest = open_stream("<b'a+b%2F\\377'>");

    client_send(client, "3\r\nabc" LAST_CHUNK);

    g_autoptr(GString) input = guest_read_input(guest);
    ck_assert_str_eq(input->str, "abc");
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
    client_expect(client, 200, "\"size\":3");

    static const char *const cuts[][2] = {
        {CHUNKED, "3\r\nabc\r\n"},        {CHUNKED, "3\r\nabc"}, {CHUNKED, "3\r\na"}, {CHUNKED, ""},
        {"Content-Length: 4\r\n", "abc"},
    };
    for (gsize i = 0; i < 2 * G_N_ELEMENTS(cuts); i++) {
        client = client_send_head("PUT " FILE_URL, cuts[i / 2][0]);
        guest = open_stream("file.write");
        client_send(client, cuts[i / 2][1]);
        shutdown(client, i % 2 == 0 ? SHUT_WR : SHUT_RDWR);
        ck_assert_ptr_null(guest_read_input(guest));
        close(client);
    }
}
END_TEST

START_TEST(a_full_disk_is_told_in_the_middle_of_an_upload)
{
    g_autofree char *filler = g_strnfill(4 * MIB, 'a');
    int client = client_send_head("PUT " FILE_URL, "Content-Length: 99999999999\r\n");

    guest_send_fields(open_stream("'size': <int64 99999999999>"), CROFT_RECORD_END, "error",
                      "disk_full", NULL);
    client_send(client, filler);
    client_expect(client, 507, "disk_full");
}
END_TEST

START_TEST(a_download_that_fails_lacks_its_last_chunk)
{
    for (int fails = 0; fails < 2; fails++) {
        int client = client_request("GET " FILE_URL, NULL);
        int guest = open_stream("file.read");

        guest_send_fields(guest, CROFT_RECORD_INFO, "size", "6", "mode", "493", NULL);
        guest_send(guest, CROFT_RECORD_DATA, "abc");
        guest_send(guest, CROFT_RECORD_DATA, "");
        guest_send(guest, CROFT_RECORD_DATA, "def");
        guest_send_fields(guest, CROFT_RECORD_END, fails ? "error" : NULL, "interrupted", NULL);

        const char *answer = client_expect(client, 200, "Croft-File-Mode: 0755");
        assert_holds(answer, "def");
        ck_assert_int_eq(g_str_has_suffix(answer, LAST_CHUNK), !fails);
    }
}
END_TEST

/* Sends @bytes again and again while nobody reads the far end. The sender must come to a halt. */
static void assert_stalls(int fd, const GByteArray *bytes)
{
    gsize sent = 0;

    while (croft_socket_send_all(fd, bytes->data, bytes->len, STALL_MS)) {
        sent += bytes->len;
        ck_assert_uint_lt(sent, 8 * MIB);
    }
    ck_assert_int_eq(poll(&(struct pollfd){fd, 0}, 1, 0), 0);
}

static GByteArray *data_record(void)
{
    static const guint8 zeros[64 * 1024];
    GByteArray *record = g_byte_array_new();

    croft_record_append(record, CROFT_RECORD_DATA, zeros, sizeof zeros);
    return record;
}

START_TEST(a_websocket_carries_input_signals_and_output)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(TRUE);
    int client = client_open_websocket(SANDBOX_URL "/exec");

    websocket_say(client, websocket, "{\"command\":[\"/w==\"],\"commandEncoding\":\"base64\"}");
    int guest = machined_reply_stream(machined_expect("Exec", "[b'\\377']"));
    guest_send_fields(guest, CROFT_RECORD_INFO, "pid", "7", NULL);
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "{\"type\":\"started\",\"pid\":7}");

    websocket_say(client, websocket, "{\"type\":\"signal\",\"signal\":\"SIGINT\"}");
    websocket_say(client, websocket, "{\"type\":\"resize\",\"rows\":5,\"columns\":6}");
    croft_websocket_queue(websocket, CROFT_WEBSOCKET_BINARY, "in", 2);
    websocket_say(client, websocket, "{\"type\":\"eof\"}");

    g_autoptr(CroftRecord) signal = guest_expect(guest, CROFT_RECORD_SIGNAL);
    g_autoptr(CroftRecord) resize = guest_expect(guest, CROFT_RECORD_RESIZE);
    g_autoptr(GString) input = guest_read_input(guest);
    ck_assert_str_eq(croft_fields_get(signal->fields, "signal"), "2");
    ck_assert_str_eq(croft_fields_get(resize->fields, "columns"), "6");
    ck_assert_str_eq(input->str, "in");

    guest_send(guest, CROFT_RECORD_STDERR, "oh");
    end_command(guest);
    websocket_hear(client, websocket, CROFT_WEBSOCKET_BINARY, "\002oh");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "{\"type\":\"exit\",\"exitCode\":0,");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_CLOSE, "\x03\xe8");
    close(client);

    client = client_open_websocket(SANDBOX_URL "/exec");
    websocket_say(client, websocket, "{\"command\":\"x\",\"caller\":1}");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT,
                   "{\"type\":\"error\",\"ok\":false,\"status\":400");
    close(client);
}
END_TEST

START_TEST(a_slow_end_halts_the_other)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(TRUE);
    g_autoptr(GByteArray) record = data_record();
    int clients[3], guests[3];

    clients[0] = client_request("GET " SANDBOX_URL "/archive?path=a", NULL);
    guests[0] = open_stream("archive.read");
    assert_stalls(guests[0], record);

    clients[1] = client_send_head("PUT " FILE_URL, "Content-Length: 99999999999\r\n");
    guests[1] = open_stream("file.write");
    assert_stalls(clients[1], record);

    clients[2] = client_open_websocket(SANDBOX_URL "/exec");
    websocket_say(clients[2], websocket, "{\"command\":\"yes\"}");
    guests[2] = machined_reply_stream(machined_expect("Exec", ""));
    assert_stalls(guests[2], record);
    croft_websocket_queue(websocket, CROFT_WEBSOCKET_BINARY, record->data, record->len);
    assert_stalls(clients[2], websocket->output);

    for (gsize i = 0; i < G_N_ELEMENTS(clients); i++) {
        close(clients[i]);
        ck_assert_int_eq(poll(&(struct pollfd){guests[i], 0}, 1, -1), 1);
        close(guests[i]);
    }
}
END_TEST

static int archive_of(GDBusMessage *call)
{
    return g_unix_fd_list_peek_fds(g_dbus_message_get_unix_fd_list(call), NULL)[0];
}

START_TEST(an_export_is_whole_only_if_its_call_succeeds)
{
    int client = client_request("GET /api/v1/snapshots/s/export", NULL);

    machined_fail(machined_expect("ExportSnapshot", "('s', 0, "), "org.croft.Error.NotFound", "No");
    client_expect(client, 404, "not_found");

    for (int fails = 0; fails < 2; fails++) {
        client = client_request("GET /api/v1/snapshots/s/export", NULL);

        GDBusMessage *call = machined_expect("ExportSnapshot", "");
        client_send(archive_of(call), "archive");
        if (fails)
            machined_fail(call, "org.croft.Error.Internal", "No");
        else
            machined_reply(call, "()");
        ck_assert_int_eq(g_str_has_suffix(client_expect(client, 200, "archive"), LAST_CHUNK),
                         !fails);
    }
}
END_TEST

START_TEST(an_import_gets_the_body_or_refuses_it_midway)
{
    g_autofree char *filler = g_strnfill(4 * MIB, 'a');
    int client = client_request("POST /api/v1/snapshots/import?name=n", "archive");
    GDBusMessage *call = machined_expect("ImportSnapshot", "'name': <'n'>");
    char bytes[16] = "";

    ck_assert_int_eq(recv(archive_of(call), bytes, sizeof bytes - 1, MSG_WAITALL), 7);
    machined_reply(call, "({'name': <'n'>},)");
    client_expect(client, 201, "{\"name\":\"n\"}");

    client = client_send_head("POST /api/v1/snapshots/import", "Content-Length: 99999999999\r\n");
    machined_fail(machined_expect("ImportSnapshot", ""), "org.croft.Error.InvalidRequest", "Bad");
    client_send(client, filler);
    client_expect(client, 400, "Bad");
}
END_TEST

static int open_tunnel(const char *start, const char *part, int *guest)
{
    int client = client_send_head(start, UPGRADE);

    *guest = machined_reply_stream(machined_expect("OpenTunnel", part));
    client_expect_upgrade(client);
    return client;
}

START_TEST(a_tunnel_closes_each_direction_by_itself)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(TRUE);
    int guest, client = open_tunnel("GET " SANDBOX_URL "/tunnel?port=80", "('dial', ", &guest);

    guest_send_fields(guest, CROFT_RECORD_INFO, NULL);
    guest_send(guest, CROFT_RECORD_DATA, "hello");
    guest_send(guest, CROFT_RECORD_EOF, "");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "{\"type\":\"open\"}");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_BINARY, "hello");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "{\"type\":\"eof\"}");

    croft_websocket_queue(websocket, CROFT_WEBSOCKET_BINARY, "late", 4);
    websocket_say(client, websocket, "{\"type\":\"eof\"}");
    g_autoptr(GString) input = guest_read_input(guest);
    ck_assert_str_eq(input->str, "late");
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "{\"type\":\"end\"}");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_CLOSE, "\x03\xe8");

    /* The connection itself stays open until the client has answered, which may take a while. */
    struct pollfd end = {client, POLLRDHUP};
    ck_assert_int_eq(poll(&end, 1, 3000), 0);
    croft_websocket_queue_close(websocket, 1000);
    ck_assert(croft_socket_drain(client, websocket->output));
    ck_assert_int_eq(poll(&end, 1, 10000), 1);
    close(client);

    client = open_tunnel("GET " SANDBOX_URL "/tunnel?accept=7", "'connection': <int64 7>", &guest);
    guest_send_fields(guest, CROFT_RECORD_END, "error", "not_listening", "message", "No", NULL);
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "\"code\":\"not_listening\"");
    close(client);
}
END_TEST

START_TEST(a_listener_tells_of_connections_until_its_client_leaves)
{
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(TRUE);
    int guest, client = open_tunnel("GET " SANDBOX_URL "/tunnel?listen=0", "('listen', ", &guest);

    guest_send_fields(guest, CROFT_RECORD_INFO, "port", "4000", NULL);
    guest_send_fields(guest, CROFT_RECORD_INFO, "connection", "3", NULL);
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "{\"type\":\"open\",\"port\":4000}");
    websocket_hear(client, websocket, CROFT_WEBSOCKET_TEXT, "{\"type\":\"connection\",\"id\":3}");
    close(client);
    ck_assert_ptr_null(guest_read_input(guest));

    client_expect(client_send_head("GET " SANDBOX_URL "/tunnel?port=1&ssh=true", UPGRADE), 400,
                  "exactly one");
    client_expect(client_request("GET " SANDBOX_URL "/tunnel?port=1", NULL), 400, "WebSocket");
}
END_TEST

START_TEST(a_tunnel_moves_at_the_pace_of_its_slower_end)
{
    static const guint8 zeros[64 * 1024];
    g_autoptr(CroftWebsocket) websocket = croft_websocket_new(TRUE);
    g_autoptr(GByteArray) record = data_record();
    int guest, client = open_tunnel("GET " SANDBOX_URL "/tunnel?port=80", "", &guest);

    guest_send_fields(guest, CROFT_RECORD_INFO, NULL);
    assert_stalls(guest, record);
    croft_websocket_queue(websocket, CROFT_WEBSOCKET_BINARY, zeros, sizeof zeros);
    assert_stalls(client, websocket->output);
    close(client);
    client_expect_cut(guest);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    gateway_up, gateway_down, a_tunnel_closes_each_direction_by_itself,
    a_listener_tells_of_connections_until_its_client_leaves,
    a_tunnel_moves_at_the_pace_of_its_slower_end, exec_keeps_every_byte,
    exec_keeps_only_so_much_output, a_command_that_is_cut_off_is_never_a_success,
    a_command_is_killed_when_its_client_disconnects, events_hold_whole_characters_and_count_bytes,
    an_upload_is_committed_only_if_it_came_whole, a_full_disk_is_told_in_the_middle_of_an_upload,
    a_download_that_fails_lacks_its_last_chunk, a_websocket_carries_input_signals_and_output,
    a_slow_end_halts_the_other, an_export_is_whole_only_if_its_call_succeeds,
    an_import_gets_the_body_or_refuses_it_midway)
