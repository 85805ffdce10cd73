/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The client's end of a tunnel, with the test as both the gateway and the local program. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

#include "client/tunnel.h"
#include "common/socket.h"
#include "support/suite.h"

#define ROUNDS 30
#define STREAM_BYTES_MAX (1024 * 1024)
#define STALL_MS 200

static int gateway, program, relayed;
static CroftWebsocket *frames;
static GThread *thread;

static gpointer relay(gpointer data)
{
    g_autoptr(CroftTunnel) tunnel = data;
    GError *error = NULL;

    return croft_tunnel_relay(tunnel, relayed, relayed, &error) ? NULL : error;
}

static void say(const char *json)
{
    croft_websocket_queue(frames, CROFT_WEBSOCKET_TEXT, json, strlen(json));
}

static void start(void)
{
    int far[2], near[2];

    signal(SIGPIPE, SIG_IGN);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, far), 0);
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, near), 0);
    gateway = far[0];
    program = near[0];
    relayed = near[1];
    frames = croft_websocket_new(FALSE);
    say("{\"type\":\"open\"}");
    croft_socket_drain(gateway, frames->output);

    CroftTunnel *tunnel = croft_tunnel_adopt(far[1], croft_websocket_new(TRUE), NULL);
    ck_assert_ptr_nonnull(tunnel);
    thread = g_thread_new("relay", relay, tunnel);
}

static GError *finish(void)
{
    GError *error = g_thread_join(thread);

    close(gateway);
    close(program);
    close(relayed);
    croft_websocket_free(frames);
    return error;
}

typedef struct {
    GByteArray *all, *received;
    gsize sent;
    gboolean is_ended, saw_end;
} Direction;

static Direction direction_new(GRand *rand)
{
    Direction way = {g_byte_array_sized_new(1), g_byte_array_sized_new(1)};

    for (int n =
             g_rand_int_range(rand, 0, STREAM_BYTES_MAX / 4) >> g_rand_int_range(rand, 0, 9) * 2;
         n > 0; n--)
        g_byte_array_append(way.all, (guint8 *)&(guint32){g_rand_int(rand)}, 4);
    return way;
}

static void assert_arrived(Direction *way)
{
    ck_assert_uint_eq(way->received->len, way->all->len);
    ck_assert(memcmp(way->received->data, way->all->data, way->all->len) == 0);
    g_byte_array_unref(way->all);
    g_byte_array_unref(way->received);
}

static gsize any_part(GRand *rand, const Direction *way)
{
    gsize most = g_rand_int_range(rand, 1, 1 << g_rand_int_range(rand, 1, 19));

    return MIN(most, way->all->len - way->sent);
}

static void gateway_writes(GRand *rand, Direction *down)
{
    gsize size = any_part(rand, down);

    if (g_rand_int_range(rand, 0, 8) == 0)
        croft_websocket_queue(frames, CROFT_WEBSOCKET_PING, "", 0);
    if (size > 0)
        croft_websocket_queue(frames, CROFT_WEBSOCKET_BINARY, down->all->data + down->sent, size);
    else if (!down->is_ended)
        say("{\"type\":\"eof\"}");
    down->is_ended = size == 0;
    down->sent += size;
    croft_socket_drain(gateway, frames->output);
}

static void gateway_reads(Direction *up)
{
    CroftWebsocketMessage message;

    ck_assert(croft_socket_fill(gateway, frames->input));
    while (croft_websocket_next(frames, &message, NULL) && message.kind != CROFT_WEBSOCKET_NONE) {
        ck_assert(!up->saw_end);
        up->saw_end = message.kind == CROFT_WEBSOCKET_TEXT;
        if (!up->saw_end)
            g_byte_array_append(up->received, message.data, message.size);
    }
}

static void program_writes(GRand *rand, Direction *up)
{
    gsize size = any_part(rand, up);
    gssize n =
        size > 0 ? write(program, up->all->data + up->sent, size) : shutdown(program, SHUT_WR);

    up->sent += MAX(n, 0);
}

START_TEST(both_directions_arrive_whole_in_any_order_of_events)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        Direction up = direction_new(rand), down = direction_new(rand);

        start();
        while (!up.saw_end || !down.saw_end) {
            int step = g_rand_int_range(rand, 0, 4);

            if (step == 0)
                gateway_writes(rand, &down);
            else if (step == 1)
                gateway_reads(&up);
            else if (step == 2)
                program_writes(rand, &up);
            else
                down.saw_end = !croft_socket_fill(program, down.received);
            g_thread_yield();
        }
        say("{\"type\":\"end\"}");
        ck_assert(croft_socket_send_all(gateway, frames->output->data, frames->output->len, -1));
        ck_assert_ptr_null(finish());
        assert_arrived(&up);
        assert_arrived(&down);
    }
}
END_TEST

START_TEST(a_side_that_is_not_read_stops_the_other)
{
    static const guint8 block[64 * 1024];
    const gsize too_much = 8 * 1024 * 1024;
    gsize taken = 0;

    start();
    while (taken < too_much && croft_socket_send_all(program, block, sizeof block, STALL_MS))
        taken += sizeof block;
    ck_assert_uint_lt(taken, too_much);

    croft_websocket_queue(frames, CROFT_WEBSOCKET_BINARY, block, sizeof block);
    for (taken = 0; taken < too_much && croft_socket_send_all(gateway, frames->output->data,
                                                              frames->output->len, STALL_MS);)
        taken += sizeof block;
    ck_assert_uint_lt(taken, too_much);

    /* Even now, a program that leaves is noticed. */
    shutdown(program, SHUT_RDWR);

    g_autoptr(GError) error = finish();
    croft_assert_error(error, CROFT_ERROR_INTERRUPTED, "reset at this end");
}
END_TEST

START_TEST(a_tunnel_that_is_cut_is_never_an_orderly_end)
{
    static const struct {
        const char *last, *part;
        CroftError code;
    } cases[] = {
        {"{\"type\":\"later\"}", "cut off", CROFT_ERROR_INTERRUPTED},
        {"{\"type\":\"error\",\"code\":\"unauthorized\",\"message\":\"Revoked\"}", "Revoked",
         CROFT_ERROR_UNAUTHORIZED},
        {"[", "understood", CROFT_ERROR_INTERNAL},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        char bytes[8];

        start();
        croft_websocket_queue(frames, CROFT_WEBSOCKET_BINARY, "abc", 3);
        say(cases[i].last);
        croft_socket_drain(gateway, frames->output);
        shutdown(gateway, SHUT_WR);
        poll(&(struct pollfd){gateway}, 1, -1);
        ck_assert_int_eq(read(program, bytes, sizeof bytes), 3);
        ck_assert(read(program, bytes, sizeof bytes) < 0 && errno == EAGAIN);

        g_autoptr(GError) error = finish();
        croft_assert_error(error, cases[i].code, cases[i].part);
    }
}
END_TEST

CROFT_TEST_MAIN(both_directions_arrive_whole_in_any_order_of_events,
                a_side_that_is_not_read_stops_the_other,
                a_tunnel_that_is_cut_is_never_an_orderly_end)
