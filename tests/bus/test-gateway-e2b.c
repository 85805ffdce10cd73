/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* E2B's routes when croft-machined fails halfway, or a guest misbehaves. */
#include <unistd.h>

#include "bus/gateway-fixture.h"
#include "common/socket.h"
#include "gateway/e2b/envelope.h"

#define CONTROL "X-API-KEY: unused\r\n"
#define GUEST "E2b-Sandbox-Id: " ID "\r\n"
#define FAILURE "org.croft.Error.CapacityExceeded"
#define NOT_FOUND "org.croft.Error.NotFound"
#define DESCRIPTION(state)                                                                         \
    "{'id': <'" ID "'>, 'state': <'" state "'>, 'createdAt': <'2030-01-01T00:00:00Z'>,"            \
    " 'deleteAt': <'2030-01-01T00:00:00Z'>, 'cursor': <'c'>,"                                      \
    " 'labels': <{'e2b.format': '1', 'e2b.onTimeout': 'kill', 'job': 'x'}>}"

static void answer(const char *method, const char *part, const char *reply)
{
    machined_reply(machined_expect(method, part), reply);
}

START_TEST(a_sandbox_that_cannot_be_handed_over_is_deleted)
{
    int client = client_request_with("POST /v2/sandboxes", CONTROL,
                                     "{\"templateID\":\"mine:default\",\"timeout\":0}");

    answer("ListSnapshots", "'e2b.template': 'mine'", "([{'id': <'old'>}, {'id': <'new'>}],)");
    answer("CreateSandbox", "'fromSnapshot': <'new'>", "(" DESCRIPTION("running") ",)");
    machined_fail(machined_expect("HostPort", "'port': <0>"), FAILURE, "Full");
    answer("Delete", "", "()");
    client_expect(client, 503, "{\"code\":503,\"message\":\"Full\"}");
}
END_TEST

START_TEST(a_key_that_may_not_publish_still_gets_its_sandbox)
{
    int client = client_request_with("POST /sandboxes", CONTROL, "{\"templateID\":\"base\"}");

    answer("CreateSandbox", "'isolated': <true>", "(" DESCRIPTION("running") ",)");
    machined_fail(machined_expect("HostPort", ""), "org.croft.Error.Forbidden", "No");
    client_expect(client, 201, "\"sandboxID\":\"" ID "\"");
}
END_TEST

START_TEST(a_failed_pause_keeps_the_timeout_and_a_failed_resume_sets_none)
{
    int client = client_request_with("POST /sandboxes/" ID "/pause", CONTROL, "{}");

    answer("Describe", "", "(" DESCRIPTION("running") ",)");
    answer("Update", "'deleteAfterSeconds': <int64 0>", "(@a{sv} {},)");
    machined_fail(machined_expect("Stop", ""), "org.croft.Error.WrongState", "Busy");
    answer("Update", "'deleteAfterSeconds'", "(@a{sv} {},)");
    /* A 409 would read as "paused already". */
    client_expect(client, 400, "Busy");

    client = client_request_with("POST /v2/sandboxes/" ID "/connect", CONTROL, "{}");
    answer("Describe", "", "(" DESCRIPTION("stopped") ",)");
    machined_fail(machined_expect("Resume", ""), FAILURE, "Full");
    client_expect(client, 503, "Full");
    machined_expect_nothing();
}
END_TEST

START_TEST(a_list_is_paged_and_hides_our_labels)
{
    int client =
        client_request_with("GET /v2/sandboxes?limit=1&metadata=job%3Da%252520b", CONTROL, "");

    answer("ListSandboxes", "'job': 'a b'",
           "([" DESCRIPTION("running") ", " DESCRIPTION("stopped") "],)");

    const char *page = client_expect(client, 200, "\"metadata\":{\"job\":\"x\"}");
    assert_holds(page, "X-Next-Token: c\r\n");
    ck_assert_ptr_null(strstr(page, "\"paused\""));
    client_expect(client_request_with("GET /v2/sandboxes?metadata=a%3D%2525ff", CONTROL, ""), 400,
                  "metadata");
}
END_TEST

/* Frames hold NULs, which are made spaces. */
static GString *read_frames(int client)
{
    GString *text = g_string_new(NULL);
    char buffer[4096];

    for (gssize size; (size = read(client, buffer, sizeof buffer)) > 0;) {
        for (gssize i = 0; i < size; i++)
            g_string_append_c(text, buffer[i] != '\0' ? buffer[i] : ' ');
    }
    close(client);
    return text;
}

START_TEST(a_command_ends_well_only_if_the_guest_says_how)
{
    static const char *const outcomes[] = {
        "\"exitCode\":-1,\"exited\":false,\"status\":\"signal: terminated\"",
        "\"code\":\"unavailable\"", "\"code\":\"unavailable\"", "\"code\":\"deadline_exceeded\"",
        "Output was dropped"};
    g_autoptr(GString) frame = g_string_new(NULL);

    croft_envelope_append(frame, CROFT_ENVELOPE_MESSAGE,
                          g_variant_new_parsed("{'process': {'cmd': 'x'}}"));

    g_autofree char *head = g_strdup_printf(GUEST "Content-Length: %zu\r\n", frame->len);
    for (gsize way = 0; way < G_N_ELEMENTS(outcomes); way++) {
        int client = client_send_head("POST /process.Process/Start", head);

        ck_assert(croft_socket_send_all(client, frame->str, frame->len, -1));

        int guest = machined_reply_stream(machined_expect("Exec", "'follow': <true>"));
        guest_send_fields(guest, CROFT_RECORD_INFO, "pid", "7", NULL);
        guest_send(guest, CROFT_RECORD_DATA, "\xff");
        if (way == 0)
            guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "143", "signal", "15", NULL);
        else if (way == 2)
            guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "\"", NULL);
        else if (way == 3)
            guest_send_fields(guest, CROFT_RECORD_END, "exitCode", "124", "timedOut", "1", NULL);
        else if (way == 4)
            guest_send_fields(guest, CROFT_RECORD_INFO, "offset", "2", NULL);
        close(guest);

        g_autoptr(GString) stream = read_frames(client);
        assert_holds(stream->str, "{\"start\":{\"pid\":7}}");
        assert_holds(stream->str, "{\"stdout\":\"/w==\"}");
        assert_holds(stream->str, outcomes[way]);
    }
}
END_TEST

START_TEST(a_guests_fields_cannot_inject_json)
{
    int client = client_request_with("POST /filesystem.Filesystem/ListDir", GUEST, "{}");
    int guest = machined_reply_stream(machined_expect("OpenStream", "file.list"));

    guest_send_fields(guest, CROFT_RECORD_INFO, "path", "/\xff\"", "modifiedAt",
                      "9223372036854775807", "mode", "-1", NULL);
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
    ck_assert_ptr_null(
        strstr(client_expect(client, 200, "\"name\":\"\xef\xbf\xbd\\\"\""), "modifiedTime"));

    client = client_request_with("POST /process.Process/List", GUEST, "");
    guest = machined_reply_stream(machined_expect("OpenStream", "process.list"));
    guest_send_fields(guest, CROFT_RECORD_INFO, "running", "1", "pid", "99999999999", "arg", "a",
                      "arg", "\xff", "env", "no sign", "env", "A=1", "env", "A=2", NULL);
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
    client_expect(client, 200, "\"args\":[\"\xef\xbf\xbd\"],\"envs\":{\"A\":\"2\"}");
}
END_TEST

START_TEST(a_missing_sandbox_is_no_missing_file)
{
    int client =
        client_request_with("POST /filesystem.Filesystem/Remove", GUEST, "{\"path\":\"a\"}");

    machined_fail(machined_expect("OpenStream", "file.remove"), "org.croft.Error.NotFound", "Gone");
    client_expect(client, 503, "\"code\":\"unavailable\"");
}
END_TEST

START_TEST(a_form_is_written_file_by_file)
{
    int client = client_request_with(
        "POST /files?username=root", GUEST "Content-Type: multipart/form-data; boundary=b\r\n",
        "--b\r\nContent-Disposition: form-data; name=other\r\n\r\nskipped\r\n"
        "--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\none\r\n"
        "--b\r\nContent-Disposition: form-data; name=file; filename=b\r\n\r\ncut off");
    int guest = machined_reply_stream(machined_expect("OpenStream", "'path': <b'a'>"));
    g_autoptr(GString) first = guest_read_input(guest);

    ck_assert_str_eq(first->str, "one");
    guest_send_fields(guest, CROFT_RECORD_END, "path", "/root/a", NULL);
    guest = machined_reply_stream(machined_expect("OpenStream", "'user': <'root'>"));
    client_expect(client, 400, "closing boundary");
    ck_assert_ptr_null(guest_read_input(guest));
}
END_TEST

START_TEST(an_unknown_option_is_refused_by_name)
{
    static const char *const cases[][3] = {
        {"POST /v2/sandboxes", "{\"templateID\":\"base\",\"gpu\":false}", "gpu"},
        {"POST /v2/sandboxes", "{\"network\":{\"allowIn\":[]}}", "network.allowIn"},
        {"POST /v2/sandboxes", "{\"volumeMounts\":[{\"cache\":1}]}", "volumeMounts.cache"},
        {"POST /sandboxes/" ID "/pause", "{\"older\":null,\"newer\":1}", "newer"},
        {"GET /v2/sandboxes?region=x", "", "region"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        client_expect(client_request_with(cases[i][0], CONTROL, cases[i][1]), 501, cases[i][2]);
    client_expect(client_request_with("POST /filesystem.Filesystem/Remove", GUEST,
                                      "{\"path\":\"a\",\"dryRun\":true}"),
                  501, "dryRun");
    machined_expect_nothing();
}
END_TEST

START_TEST(a_missing_template_of_e2bs_own_names_its_image)
{
    int client =
        client_request_with("POST /sandboxes", CONTROL, "{\"templateID\":\"code-interpreter-v1\"}");

    answer("ListSnapshots", "", "(@aa{sv} [],)");
    machined_fail(machined_expect("DescribeSnapshot", ""), NOT_FOUND, "No");
    machined_fail(machined_expect("DescribeImage", "'code-interpreter-v1'"), NOT_FOUND, "No");
    machined_fail(machined_expect("DescribeImage", "'code'"), NOT_FOUND, "No");
    client_expect(client, 404, "croftctl image build code");
}
END_TEST

START_TEST(what_a_silent_host_has_is_not_taken_for_missing)
{
    int client = client_request_with("POST /sandboxes", CONTROL, "{\"templateID\":\"mine\"}");

    answer("ListSnapshots", "", "(@aa{sv} [],)");
    machined_fail(machined_expect("DescribeSnapshot", ""), "org.croft.Error.Unavailable", "Down");
    client_expect(client, 503, "Down");

    client = client_request_with("GET /sandboxes/" ID, CONTROL, "");
    answer("Describe", "", "(" DESCRIPTION("running") ",)");
    machined_fail(machined_expect("ListPorts", ""), "org.croft.Error.Unavailable", "Down");
    client_expect(client, 503, "Down");

    client = client_request_with("GET /v2/sandboxes", CONTROL, "");
    answer("ListSandboxes", "",
           "([{'id': <'" ID "'>, 'state': <'unreachable'>, 'lastState': <'running'>,"
           " 'createdAt': <'2030-01-01T00:00:00Z'>}],)");
    client_expect(client, 200, "\"state\":\"running\"");
}
END_TEST

START_TEST(a_service_account_is_a_login_to_googles_registries)
{
    int client = client_request_with(
        "POST /v2/templates/t/builds/01234567-89ab-cdef-0123-000000000000", CONTROL,
        "{\"fromImage\":\"a.test/b\","
        "\"fromImageRegistry\":{\"type\":\"gcp\",\"serviceAccountJson\":\"{}\"}}");

    answer("StartSteps", "'username': <'_json_key'>", "(@a{sv} {},)");
    client_expect(client, 202, "{}");
}
END_TEST

/* Sends @frames in pieces of any size, and answers the calls that its first message leads to. */
static int stream_input(int client, const GString *frames, GRand *rand)
{
    for (gsize at = 0, size; at < frames->len; at += size) {
        size = g_rand_int_range(rand, 1, 20);
        size = MIN(size, frames->len - at);

        g_autoptr(GString) chunk = g_string_new(NULL);
        g_string_printf(chunk, "%zx\r\n", size);
        g_string_append(g_string_append_len(chunk, frames->str + at, (gssize)size), "\r\n");
        ck_assert(croft_socket_send_all(client, chunk->str, chunk->len, -1));
    }

    int status = machined_reply_stream(machined_expect("OpenStream", "process.status"));
    guest_send_fields(status, CROFT_RECORD_END, "running", "1", NULL);
    close(status);
    return machined_reply_stream(machined_expect("OpenStream", "process.input"));
}

START_TEST(streamed_input_is_read_in_any_pieces_and_fails_at_once)
{
    static const char *const messages[] = {
        "{'start': {'process': {'pid': 7}}}", "{'data': {'input': {'stdin': 'b25l'}}}",
        "{'keepalive': @a{sv} {}}", "{'data': {'input': {'pty': 'dHdv'}}}"};
    static const char start[] = "POST /process.Process/StreamInput";
    static const char head[] = GUEST "Transfer-Encoding: chunked\r\n";
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GString) frames = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(messages); i++)
        croft_envelope_append(frames, CROFT_ENVELOPE_MESSAGE, g_variant_new_parsed(messages[i]));

    int client = client_send_head(start, head), guest = stream_input(client, frames, rand);
    ck_assert(croft_socket_send_all(client, "0\r\n\r\n", strlen("0\r\n\r\n"), -1));
    g_autoptr(GString) input = guest_read_input(guest);
    ck_assert_str_eq(input->str, "onetwo");
    guest_send_fields(guest, CROFT_RECORD_END, NULL);
    close(guest);
    g_autoptr(GString) done = read_frames(client);
    ck_assert(g_str_has_suffix(done->str, "\2{}\2   \2{}"));

    /* The client has not ended its body. */
    g_string_append_len(frames, "\0\xff\xff\xff\xff", CROFT_ENVELOPE_HEADER_SIZE);
    client = client_send_head(start, head);
    guest = stream_input(client, frames, rand);
    g_autoptr(GString) refused = read_frames(client);
    assert_holds(refused->str, "smaller pieces");
    close(guest);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    gateway_up, gateway_down, a_sandbox_that_cannot_be_handed_over_is_deleted,
    a_key_that_may_not_publish_still_gets_its_sandbox,
    a_failed_pause_keeps_the_timeout_and_a_failed_resume_sets_none,
    a_list_is_paged_and_hides_our_labels, a_command_ends_well_only_if_the_guest_says_how,
    a_guests_fields_cannot_inject_json, a_missing_sandbox_is_no_missing_file,
    a_form_is_written_file_by_file, an_unknown_option_is_refused_by_name,
    a_missing_template_of_e2bs_own_names_its_image, what_a_silent_host_has_is_not_taken_for_missing,
    a_service_account_is_a_login_to_googles_registries,
    streamed_input_is_read_in_any_pieces_and_fails_at_once)
