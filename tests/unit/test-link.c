/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-link, with the test as its guest. */
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "link/caller.h"
#include "link/channel.h"
#include "link/stream.h"
#include "support/link.h"

static const uint8_t zeros[CROFT_FRAME_BULK_PAYLOAD_MAX];

static struct {
    int fd;
    uint64_t epoch;
    CroftBuffer in;
} guest = {-1};

static void guest_read(void)
{
    ssize_t n = read(guest.fd, croft_buffer_reserve(&guest.in, CROFT_FRAME_MAX), CROFT_FRAME_MAX);

    ck_assert_int_gt(n, 0);
    guest.in.size += n;
}

static void guest_write(const void *data, size_t size)
{
    ck_assert_int_eq(write(guest.fd, data, size), size);
}

static void guest_greet(CroftGreeting greeting)
{
    CROFT_AUTO_BUFFER(out);

    croft_greeting_append(&out, greeting);
    guest_write(out.data, out.size);
}

static void guest_await_hello(void)
{
    CroftGreeting hello;

    while (!croft_greeting_take(&guest.in, &hello))
        guest_read();
    ck_assert(hello.kind == CROFT_GREETING_HELLO && hello.epoch != guest.epoch);
    /* Or the agent of 0.1.0, in saved memory, would refuse every connection. */
    ck_assert_uint_ge(hello.jobs, 1);
    guest.epoch = hello.epoch;
}

static void guest_join(void)
{
    guest_await_hello();
    guest_greet((CroftGreeting){CROFT_GREETING_WELCOME, CROFT_CHANNEL_VERSION, guest.epoch});
}

static void guest_send(unsigned type, uint32_t stream, const void *payload, size_t size)
{
    CROFT_AUTO_BUFFER(out);

    croft_frame_append(&out, guest.epoch, (CroftFrame){type, stream, payload, size});
    guest_write(out.data, out.size);
}

static void guest_send_number(unsigned type, uint32_t stream, uint32_t number)
{
    uint8_t payload[4];

    croft_put_u32(payload, number);
    guest_send(type, stream, payload, sizeof payload);
}

static CroftFrame guest_take(void)
{
    const char *problem;
    CroftFrame frame;

    while (!croft_frame_take(&guest.in, guest.epoch, CROFT_FRAME_PAYLOAD_MAX, &frame, &problem)) {
        ck_assert_ptr_null(problem);
        guest_read();
    }
    return frame;
}

static uint32_t guest_expect(unsigned type)
{
    CroftFrame frame = guest_take();

    ck_assert_uint_eq(frame.type, type);
    return frame.stream;
}

static void attach(void)
{
    int ends[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    croft_test_link_attach(ends[0]);
    close(ends[0]);
    croft_fd_clear(&guest.fd);
    croft_buffer_free(&guest.in);
    guest.fd = ends[1];
}

static int start(uint32_t *id)
{
    int stream = open_stream("exec", NULL);

    *id = guest_expect(CROFT_RECORD_REQUEST);
    return stream;
}

/* Also shows that the link has dealt with all that came before, and has sent nothing else. */
static void check_round_trip(void)
{
    uint32_t id;
    int stream = start(&id);

    guest_send(CROFT_RECORD_END, id, NULL, 0);
    assert_done(collect(stream));
}

static gint64 status_of(const char *name)
{
    g_autoptr(Outcome) status = CALL("link.status");

    return result_of(status, name);
}

static GError *refusal_of(const char *operation)
{
    g_autoptr(GByteArray) request = croft_request_new(operation);
    GError *error = NULL;

    ck_assert_int_lt(
        croft_stream_open(test_link.socket, request, -1, croft_test_deadline(), &error), 0);
    return error;
}

START_TEST(without_a_channel_streams_are_refused)
{
    GError *error = refusal_of("exec");

    croft_assert_error(error, CROFT_ERROR_UNAVAILABLE, "not connected");
    error = refusal_of("link.attach");
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "without a socket");
    ck_assert_int_eq(status_of("attached"), 0);
}
END_TEST

/* A blank machine has no agent for hours. The link's clock is the test's here. */
START_TEST(a_silent_guest_is_awaited_for_ever)
{
    Caller *caller = croft_caller_new(dup(STDERR_FILENO), 0);
    Link link = {.channel.fd = -1};

    croft_channel_attach(&link, dup(STDERR_FILENO));
    caller->state = CALLER_WAITING;
    link.callers[link.n_callers++] = caller;
    link.now = INT64_C(365) * 24 * 3600 * 1000;
    ck_assert_int_eq(croft_channel_check_waiting(&link), LINK_NEVER);
    ck_assert_int_eq(croft_caller_advance(&link, caller), LINK_NEVER);
    ck_assert_int_eq(caller->state, CALLER_WAITING);
    croft_caller_free(caller);
    croft_buffer_free(&link.channel.out);
}
END_TEST

START_TEST(streams_wait_for_a_boot_and_keep_their_order)
{
    attach();
    croft_autofd int first = open_stream("identity", NULL);
    croft_autofd int second = open_stream("boot.wait", NULL);

    guest_await_hello();
    guest_greet((CroftGreeting){CROFT_GREETING_STARTED, CROFT_CHANNEL_VERSION});
    guest_join();
    for (int i = 0; i < 2; i++) {
        CroftFrame frame = guest_take();

        ck_assert_pstr_eq(croft_fields_get((CroftFields){frame.payload, frame.size}, "op"),
                          i == 0 ? "identity" : "boot.wait");
    }
    ck_assert_int_eq(status_of("streams"), 0);
}
END_TEST

START_TEST(a_new_epoch_ends_old_streams_and_ignores_their_frames)
{
    uint32_t id;

    attach();
    guest_join();
    int old = start(&id);
    uint64_t old_epoch = guest.epoch;

    attach();
    assert_fails(collect(old), "interrupted", "afresh");
    int fresh = open_stream("exec", NULL);
    guest_greet((CroftGreeting){CROFT_GREETING_WELCOME, CROFT_CHANNEL_VERSION, old_epoch});
    guest_send(CROFT_RECORD_DATA, id + 1, "stale", 5);
    guest_join();
    id = guest_expect(CROFT_RECORD_REQUEST);
    guest_send(CROFT_RECORD_DATA, id, "new", 3);
    guest_send(CROFT_RECORD_END, id, NULL, 0);

    g_autoptr(Outcome) outcome = collect(fresh);
    ck_assert_str_eq(outcome->out->str, "new");
}
END_TEST

START_TEST(each_way_of_ending_reaches_the_other_side)
{
    uint32_t id;

    attach();
    guest_join();
    close(start(&id));
    ck_assert_uint_eq(guest_expect(CROFT_FRAME_RESET), id);
    guest_send(CROFT_RECORD_DATA, id, "late", 4);

    int stream = start(&id);
    assert_done(CALL("link.cut"));
    assert_fails(collect(stream), "interrupted", "stopped");
    ck_assert_uint_eq(guest_expect(CROFT_FRAME_RESET), id);

    stream = start(&id);
    guest_send(CROFT_RECORD_DATA, id, "last words", 10);
    croft_fd_clear(&guest.fd);
    Outcome *outcome = collect(stream);
    ck_assert_str_eq(outcome->out->str, "last words");
    assert_fails(outcome, "interrupted", "stopped");
    ck_assert_int_eq(status_of("attached"), 0);
}
END_TEST

START_TEST(the_status_counts_streams_and_jobs)
{
    uint32_t id;

    attach();
    guest_await_hello();
    guest_greet((CroftGreeting){CROFT_GREETING_WELCOME, CROFT_CHANNEL_VERSION, guest.epoch, 3});
    croft_autofd int stream = start(&id);
    ck_assert_int_eq(status_of("jobs"), 3);
    ck_assert_int_eq(status_of("streams"), 1);
    ck_assert_int_eq(status_of("idleMs"), 0);
    guest_send_number(CROFT_FRAME_JOBS, 0, 0);
    check_round_trip();
    ck_assert_int_eq(status_of("jobs"), 0);
}
END_TEST

START_TEST(another_version_is_named)
{
    attach();
    guest_await_hello();
    guest_greet((CroftGreeting){CROFT_GREETING_WELCOME, 99, guest.epoch});
    assert_fails(CALL("exec"), "unavailable", "version 99");
}
END_TEST

START_TEST(input_stops_at_the_window_and_holds_up_nobody)
{
    size_t sent = 0, arrived = 0;
    uint32_t id;

    attach();
    guest_join();
    croft_autofd int stream = start(&id);

    /* Exactly what the window takes, and a record more. */
    for (; sent <= CROFT_WINDOW; sent += CROFT_FRAME_MAX / 2) {
        send_record(stream, CROFT_RECORD_DATA, zeros, CROFT_FRAME_MAX / 2 - CROFT_FRAME_OVERHEAD);
        while (arrived < MIN(sent + CROFT_FRAME_MAX / 2, CROFT_WINDOW))
            arrived += CROFT_FRAME_OVERHEAD + guest_take().size;
    }
    ck_assert_uint_eq(arrived, CROFT_WINDOW);
    check_round_trip();
    guest_send_number(CROFT_FRAME_CREDIT, id, CROFT_CREDIT_STEP);
    ck_assert_uint_eq(guest_expect(CROFT_RECORD_DATA), id);
}
END_TEST

/* Sends all that the credit allows, until none comes. Returns the bytes of output. */
static size_t flood(uint32_t id, size_t *window)
{
    size_t sent = 0;

    while (*window >= CROFT_FRAME_MAX) {
        for (; *window >= CROFT_FRAME_MAX; *window -= CROFT_FRAME_MAX) {
            guest_send(CROFT_RECORD_DATA, id, zeros, CROFT_FRAME_PAYLOAD_MAX);
            sent += CROFT_FRAME_PAYLOAD_MAX;
        }
        for (int i = 0; i < 2; i++) {
            int other = open_stream("exec", NULL);
            CroftFrame frame;

            while ((frame = guest_take()).type == CROFT_FRAME_CREDIT)
                *window += croft_get_u32(frame.payload);
            guest_send(CROFT_RECORD_END, frame.stream, NULL, 0);
            assert_done(collect(other));
        }
        ck_assert_uint_lt(sent, 16 * CROFT_WINDOW);
    }
    return sent;
}

START_TEST(a_slow_reader_stops_the_credit_and_loses_nothing)
{
    size_t window = CROFT_WINDOW;
    uint32_t id;

    attach();
    guest_join();
    int stream = start(&id);
    size_t sent = flood(id, &window);
    guest_send(CROFT_RECORD_END, id, NULL, 0);

    g_autoptr(Outcome) outcome = collect(stream);
    ck_assert_uint_eq(outcome->out->len, sent);
}
END_TEST

static int start_with_timeout(uint32_t *id, const char *detach)
{
    int stream = open_stream("exec", "timeoutMs", "1", "detach", detach, NULL);

    *id = guest_expect(CROFT_RECORD_REQUEST);
    return stream;
}

START_TEST(a_timeout_holds_without_the_agent_but_not_against_a_slow_reader)
{
    size_t window = CROFT_WINDOW;
    uint32_t slow_id, id;

    attach();
    guest_join();
    int slow = start_with_timeout(&slow_id, "0");
    size_t sent = flood(slow_id, &window);
    int attached = start_with_timeout(&id, "0"), detached = start_with_timeout(&id, "1");

    g_autoptr(Outcome) late = collect(attached);
    ck_assert(result_of(late, "exitCode") == 124 && result_of(late, "timedOut") == 1);
    assert_fails(collect(detached), "interrupted", "in time");

    guest_send(CROFT_RECORD_END, slow_id, NULL, 0);
    g_autoptr(Outcome) whole = collect(slow);
    ck_assert(whole->out->len == sent && result_of(whole, "timedOut") == -1);
}
END_TEST

static void break_rule(int which, uint32_t id)
{
    size_t window = CROFT_WINDOW;

    switch (which) {
    case 0:
        flood(id, &window);
        guest_send(CROFT_RECORD_DATA, id, zeros, CROFT_FRAME_MAX);
        return;
    case 1:
        guest_send_number(CROFT_FRAME_CREDIT, id, 1);
        return;
    case 2:
        guest_send(CROFT_RECORD_INFO, id, "no fields", 9);
        return;
    case 3:
        guest_send(CROFT_RECORD_ACCEPTED, id, NULL, 0);
        return;
    case 4:
        guest_write("\3\377\377\377\0\0\0\0", 8);
        return;
    default:
        guest_write("\3\0\1\0\1\0\0\0cut", 11);
        guest_greet((CroftGreeting){CROFT_GREETING_STARTED, CROFT_CHANNEL_VERSION});
    }
}

START_TEST(a_broken_rule_is_named_and_the_channel_recovers)
{
    static const char *const named[] = {"window",        "credit",   "malformed",
                                        "only the host", "too long", "cut short"};
    uint32_t id;

    attach();
    guest_join();
    for (size_t i = 0; i < CROFT_COUNT(named); i++) {
        int stream = start(&id);

        break_rule(i, id);
        guest_await_hello();
        assert_fails(collect(stream), "interrupted", named[i]);
        if (i + 1 == CROFT_COUNT(named))
            break;
        guest_greet((CroftGreeting){CROFT_GREETING_WELCOME, CROFT_CHANNEL_VERSION, guest.epoch});
        check_round_trip();
    }
}
END_TEST

START_TEST(random_frames_never_reach_a_caller_unchecked)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    uint32_t id;

    for (int round = 0; round < 300; round++) {
        CROFT_AUTO_BUFFER(out);

        attach();
        guest_join();
        int stream = start(&id);
        for (int i = 0; i < 6; i++) {
            g_autoptr(GBytes) noise = croft_test_noise(rand, 4 * g_rand_int_range(rand, 0, 3));
            unsigned type = g_rand_int_range(rand, 0, 4) > 0 ? g_rand_int_range(rand, 3, 6)
                                                             : g_rand_int_range(rand, 0, 37);

            croft_frame_append(&out, guest.epoch,
                               (CroftFrame){type, id + g_rand_int_range(rand, 0, 2),
                                            g_bytes_get_data(noise, NULL),
                                            g_bytes_get_size(noise)});
        }
        out.data[g_rand_int_range(rand, 0, out.size)] = g_rand_int(rand);
        guest_write(out.data, out.size);
        shutdown(guest.fd, SHUT_WR);
        /* It fails on a malformed record, and on a stream without an END. */
        outcome_free(collect(stream));
    }
}
END_TEST

START_TEST(endless_garbage_fails_those_who_wait)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GBytes) noise = croft_test_noise(rand, 1 << 20);

    attach();
    int stream = open_stream("exec", NULL);
    for (int i = 0; i < 17; i++)
        guest_write(g_bytes_get_data(noise, NULL), g_bytes_get_size(noise));
    assert_fails(collect(stream), "unavailable", "garbage");
    guest_join();
    while (status_of("ready") != 1)
        continue;
    check_round_trip();
}
END_TEST

static Outcome *answer_to(const void *bytes, size_t size)
{
    struct sockaddr_un address = {AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM, 0);

    g_strlcpy(address.sun_path, test_link.socket, sizeof address.sun_path);
    ck_assert_int_eq(connect(fd, (struct sockaddr *)&address, sizeof address), 0);
    ck_assert_int_eq(write(fd, bytes, size), size);
    return collect(fd);
}

START_TEST(a_bad_caller_is_refused)
{
    uint32_t id;

    attach();
    guest_join();
    assert_fails(answer_to("GET / HTTP/1.1\r\n", 16), "invalid_request", "version");
    assert_fails(answer_to("\1\3\0\0\0\0\0\0", 8), "invalid_request", "unexpected record");
    assert_fails(answer_to("\1\1\0\0\1\0\x40\0", 8), "invalid_request", "too long");
    assert_fails(answer_to("\1\1\0\0\1\0\0\0x", 9), "invalid_request", "malformed");
    assert_fails(answer_to("\1\1\0\0\0\0\0\0", 8), "invalid_request", "without an operation");

    /* An owner holds the socket, and must not get to make croft-machined's requests. */
    int stream = start(&id);
    send_number(stream, CROFT_RECORD_REQUEST, "op", 1);
    assert_fails(collect(stream), "invalid_request", "unexpected record");
    ck_assert_uint_eq(guest_expect(CROFT_FRAME_RESET), id);
}
END_TEST

START_TEST(owners_cannot_take_every_stream)
{
    int streams[LINK_STREAMS_MAX];

    attach();
    for (size_t i = 0; i < CROFT_COUNT(streams); i++)
        streams[i] = open_stream("exec", NULL);
    GError *error = refusal_of("exec");
    croft_assert_error(error, CROFT_ERROR_LIMIT_REACHED, "256");
    close(open_stream("freeze", NULL));
    for (size_t i = 0; i < CROFT_COUNT(streams); i++)
        close(streams[i]);
    guest_join();
    check_round_trip();
}
END_TEST

static gint64 resident_kib(void)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", test_link.pid), *text = NULL;

    ck_assert(g_file_get_contents(path, &text, NULL, NULL));
    return g_ascii_strtoll(strstr(text, "VmRSS:") + strlen("VmRSS:"), NULL, 10);
}

START_TEST(a_long_request_arrives_whole_and_is_not_kept)
{
    g_autofree char *word = g_strnfill(CROFT_RECORD_REQUEST_MAX - 100, 'x');
    int streams[16];

    attach();
    guest_join();
    for (size_t i = 0; i < CROFT_COUNT(streams); i++) {
        g_autoptr(GString) request = g_string_new(NULL);
        CroftFrame frame;

        streams[i] = open_stream("exec", "arg", word, NULL);
        do {
            frame = guest_take();
            g_string_append_len(request, (const char *)frame.payload, frame.size);
        } while (frame.type == CROFT_FRAME_REQUEST_PART);
        CroftFields fields = {(const uint8_t *)request->str, request->len};
        ck_assert(g_strcmp0(croft_fields_get(fields, "arg"), word) == 0);
    }
    ck_assert_int_lt(resident_kib(), 48 * 1024);
    for (size_t i = 0; i < CROFT_COUNT(streams); i++)
        close(streams[i]);
}
END_TEST

START_TEST(an_old_agent_is_asked_for_a_service_once_an_epoch)
{
    assert_done(CALL("link.services", "ticket", "t", "service", "secrets"));
    for (int epoch = 0; epoch < 2; epoch++) {
        attach();
        int stream = open_stream("exec", NULL);
        guest_join();

        /* Before the command that was already waiting. */
        CroftFrame first = guest_take();
        ck_assert_pstr_eq(croft_fields_get((CroftFields){first.payload, first.size}, "op"),
                          "service");
        guest_send(CROFT_RECORD_END, first.stream, NULL, 0);
        guest_send(CROFT_RECORD_END, guest_expect(CROFT_RECORD_REQUEST), NULL, 0);
        assert_done(collect(stream));
        check_round_trip();
    }
}
END_TEST

static uint32_t guest_expect_request(const char *operation)
{
    CroftFrame frame = guest_take();

    ck_assert_uint_eq(frame.type, CROFT_RECORD_REQUEST);
    ck_assert_pstr_eq(croft_fields_get((CroftFields){frame.payload, frame.size}, "op"), operation);
    return frame.stream;
}

static int defer(void)
{
    return open_stream("dial", "port", "80", "deferred", "1", NULL);
}

static void check_deferred(int stream)
{
    g_autoptr(CroftRecord) info = receive(stream);

    ck_assert(info->type == CROFT_RECORD_INFO && croft_fields_get_flag(info->fields, "deferred"));
}

START_TEST(a_deferred_dial_counts_and_is_cut_but_reaches_the_agent_only_with_its_bytes)
{
    attach();
    guest_join();

    int first = defer();
    uint32_t hosted = guest_expect_request("visits");
    guest_send(CROFT_RECORD_INFO, hosted, NULL, 0);
    check_deferred(first);

    int second = defer();
    check_deferred(second);
    ck_assert_int_eq(status_of("streams"), 2);
    check_round_trip();

    send_record(second, CROFT_RECORD_DATA, "x", 1);
    uint32_t dial = guest_expect_request("dial");
    ck_assert_uint_eq(guest_expect(CROFT_RECORD_DATA), dial);
    guest_send(CROFT_RECORD_END, dial, NULL, 0);
    assert_done(collect(second));

    assert_done(CALL("link.cut"));
    ck_assert_uint_eq(guest_expect(CROFT_FRAME_RESET), hosted);
    assert_fails(collect(first), "interrupted", "stopped");

    int third = defer();
    guest_send(CROFT_RECORD_INFO, guest_expect_request("visits"), NULL, 0);
    check_deferred(third);
    guest_greet((CroftGreeting){CROFT_GREETING_STARTED, CROFT_CHANNEL_VERSION});
    assert_fails(collect(third), "interrupted", "afresh");
}
END_TEST

START_TEST(an_agent_that_cannot_reset_hosted_connections_is_asked_once_an_epoch_and_dialled_at_once)
{
    for (int epoch = 0; epoch < 2; epoch++) {
        attach();
        guest_join();
        for (int dial = 0; dial < 2; dial++) {
            int stream = defer();

            if (dial == 0)
                guest_send(CROFT_RECORD_END, guest_expect_request("visits"), NULL, 0);
            guest_send(CROFT_RECORD_END, guest_expect_request("dial"), NULL, 0);

            Outcome *outcome = collect(stream);
            ck_assert_uint_eq(outcome->infos->len, 0);
            assert_done(outcome);
        }
    }
}
END_TEST

START_TEST(an_old_agent_that_refuses_the_tools_still_gets_ssh)
{
    CROFT_AUTO_BUFFER(refusal);

    croft_buffer_add_field(&refusal, "error", "invalid_request");
    attach();
    guest_join();
    for (int i = 0; i < 2; i++) {
        int stream = open_stream("ssh", NULL);

        if (i == 0)
            guest_send(CROFT_RECORD_END, guest_expect_request("service"), refusal.data,
                       refusal.size);
        guest_send(CROFT_RECORD_END, guest_expect_request("ssh"), NULL, 0);
        assert_done(collect(stream));
    }
}
END_TEST

START_TEST(connections_have_their_own_limit_and_end_with_their_eof)
{
    int streams[LINK_TUNNELS_MAX];
    uint32_t id = 0;

    attach();
    guest_join();
    for (gsize i = 0; i < G_N_ELEMENTS(streams); i++) {
        streams[i] = open_stream("dial", NULL);
        id = guest_expect(CROFT_RECORD_REQUEST);
    }
    g_autoptr(GError) error = refusal_of("ssh");
    croft_assert_error(error, CROFT_ERROR_LIMIT_REACHED, "connections");
    check_round_trip();
    ck_assert_int_eq(status_of("streams"), LINK_TUNNELS_MAX);

    guest_send(CROFT_RECORD_EOF, id, NULL, 0);
    guest_send(CROFT_RECORD_DATA, id, "x", 1);
    for (gsize i = 0; i < G_N_ELEMENTS(streams); i++)
        assert_fails(collect(streams[i]), "interrupted", "after its EOF");
}
END_TEST

START_TEST(random_frames_for_services_leave_the_link_whole)
{
    static const unsigned types[] = {CROFT_RECORD_INFO, CROFT_RECORD_INFO, CROFT_RECORD_INFO,
                                     CROFT_RECORD_DATA, CROFT_RECORD_DATA, CROFT_RECORD_STDERR,
                                     CROFT_RECORD_EOF,  CROFT_RECORD_END};
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *folder = g_strconcat(test_link.folder, PKGLIBEXECDIR, NULL);
    g_autofree char *file =
        g_strconcat(test_link.folder, croft_host_services[CROFT_HOST_SERVICE_COMMAND].path, NULL);

    g_mkdir_with_parents(folder, 0700);
    ck_assert(g_file_set_contents(file, "bundle", -1, NULL));
    assert_done(CALL("link.services", "ticket", "t", "service", "api"));
    for (int round = 0; round < 200; round++) {
        attach();
        guest_join();
        uint32_t first = guest_expect(CROFT_RECORD_REQUEST);
        for (int i = 0; i < 30; i++) {
            guest_send(types[g_rand_int_range(rand, 0, G_N_ELEMENTS(types))],
                       first + g_rand_int_range(rand, 0, 6), NULL, 0);
            if (i % 5 == 0)
                assert_done(CALL("link.services", "ticket", "t", "service", "api"));
        }
    }
    assert_done(CALL("link.services"));
    attach();
    guest_join();
    check_round_trip();
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    croft_test_link_set_up, croft_test_link_tear_down, without_a_channel_streams_are_refused,
    a_silent_guest_is_awaited_for_ever, streams_wait_for_a_boot_and_keep_their_order,
    a_new_epoch_ends_old_streams_and_ignores_their_frames,
    each_way_of_ending_reaches_the_other_side, the_status_counts_streams_and_jobs,
    another_version_is_named, input_stops_at_the_window_and_holds_up_nobody,
    a_slow_reader_stops_the_credit_and_loses_nothing,
    a_timeout_holds_without_the_agent_but_not_against_a_slow_reader,
    a_broken_rule_is_named_and_the_channel_recovers, random_frames_never_reach_a_caller_unchecked,
    endless_garbage_fails_those_who_wait, a_bad_caller_is_refused, owners_cannot_take_every_stream,
    a_long_request_arrives_whole_and_is_not_kept, an_old_agent_is_asked_for_a_service_once_an_epoch,
    a_deferred_dial_counts_and_is_cut_but_reaches_the_agent_only_with_its_bytes,
    an_agent_that_cannot_reset_hosted_connections_is_asked_once_an_epoch_and_dialled_at_once,
    connections_have_their_own_limit_and_end_with_their_eof,
    an_old_agent_that_refuses_the_tools_still_gets_ssh,
    random_frames_for_services_leave_the_link_whole)
