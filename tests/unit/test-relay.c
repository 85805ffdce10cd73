/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Two relays back to back must behave like the one socket that they stand for. */
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cluster/relay.h"
#include "cluster/wire.h"
#include "common/socket.h"
#include "support/suite.h"

#define STREAMS 30
#define WAIT_MS 10000

typedef struct {
    GIOStream *connection;
    GCancellable *broken;
    int inner, outer;
    GThread *thread;
} End;

static End ends[2];

static void setup(void)
{
    int pair[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    for (int i = 0; i < 2; i++) {
        g_autoptr(GSocket) socket = g_socket_new_from_fd(pair[i], NULL);

        ends[i] = (End){G_IO_STREAM(g_socket_connection_factory_create_connection(socket)),
                        g_cancellable_new()};
    }
}

static void teardown(void)
{
    for (int i = 0; i < 2; i++) {
        g_object_unref(ends[i].connection);
        g_object_unref(ends[i].broken);
    }
}

static gpointer run_relay(gpointer data)
{
    End *end = data;

    return GINT_TO_POINTER(croft_relay_stream(end->connection, end->inner, end->broken));
}

static void open_end(End *end)
{
    int pair[2];

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, pair), 0);
    end->inner = pair[0];
    end->outer = pair[1];
    end->thread = g_thread_new("relay", run_relay, end);
}

static gboolean await_end(End *end)
{
    return GPOINTER_TO_INT(g_thread_join(end->thread));
}

static gboolean has_hung_up(int fd, int timeout_ms)
{
    struct pollfd wait = {fd};

    return poll(&wait, 1, timeout_ms) == 1;
}

typedef struct {
    int fd;
    GByteArray *bytes;
    gboolean closes;
} Writer;

static gpointer run_writer(gpointer data)
{
    const Writer *writer = data;
    gboolean is_sent =
        croft_socket_send_all(writer->fd, writer->bytes->data, writer->bytes->len, WAIT_MS);

    shutdown(writer->fd, writer->closes ? SHUT_RDWR : SHUT_WR);
    return GINT_TO_POINTER(is_sent);
}

static void transfer(GRand *rand, int from, int to, gboolean closes)
{
    g_autoptr(GByteArray) sent = g_byte_array_new(), got = g_byte_array_new();
    guint words = g_rand_int_range(rand, 0, 1 << g_rand_int_range(rand, 0, 18));

    for (guint i = 0; i < words; i++)
        g_byte_array_append(sent, (guint8 *)&(guint32){g_rand_int(rand)}, 4);

    Writer writer = {from, sent, closes};
    GThread *thread = g_thread_new("writer", run_writer, &writer);
    do
        ck_assert_int_eq(poll(&(struct pollfd){to, POLLIN}, 1, WAIT_MS), 1);
    while (croft_socket_fill(to, got));
    ck_assert(GPOINTER_TO_INT(g_thread_join(thread)));
    ck_assert_uint_eq(got->len, sent->len);
    ck_assert(sent->len == 0 || memcmp(got->data, sent->data, sent->len) == 0);
}

START_TEST(streams_follow_each_other_whole_on_one_connection)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int i = 0; i < STREAMS; i++) {
        End *first = &ends[g_rand_int_range(rand, 0, 2)], *second = &ends[first == ends];
        gboolean is_half_closed = g_rand_boolean(rand);

        open_end(first);
        open_end(second);
        transfer(rand, first->outer, second->outer, !is_half_closed);
        if (is_half_closed) {
            ck_assert(!has_hung_up(second->outer, 0));
            transfer(rand, second->outer, first->outer, g_rand_boolean(rand));
        }
        ck_assert(has_hung_up(second->outer, WAIT_MS));
        ck_assert(await_end(first) && await_end(second));
        close(first->outer);
        close(second->outer);
    }
}
END_TEST

START_TEST(a_close_reaches_one_who_keeps_writing)
{
    static const char bytes[4096];

    open_end(&ends[0]);
    open_end(&ends[1]);
    ck_assert(croft_socket_send_all(ends[0].outer, bytes, sizeof bytes, WAIT_MS));
    close(ends[1].outer);
    while (croft_socket_send_all(ends[0].outer, bytes, sizeof bytes, WAIT_MS))
        continue;
    ck_assert(has_hung_up(ends[0].outer, 0));
    ck_assert(await_end(&ends[0]) && await_end(&ends[1]));
    close(ends[0].outer);
}
END_TEST

START_TEST(a_cut_ends_a_relay_whose_reader_has_stalled)
{
    static const char bytes[65536];

    open_end(&ends[0]);
    open_end(&ends[1]);
    while (croft_socket_send_all(ends[0].outer, bytes, sizeof bytes, 100))
        continue;
    for (int i = 0; i < 2; i++) {
        g_cancellable_cancel(ends[i].broken);
        ck_assert(!await_end(&ends[i]));
        ck_assert(has_hung_up(ends[i].outer, 0));
        close(ends[i].outer);
    }
}
END_TEST

START_TEST(a_frame_that_is_not_due_ends_the_connection)
{
    open_end(&ends[0]);
    ck_assert(croft_wire_send(ends[1].connection, g_variant_new("a{sv}", NULL), NULL));
    ck_assert(!await_end(&ends[0]));
    close(ends[0].outer);
}
END_TEST

START_TEST(an_answer_may_be_an_error)
{
    g_autoptr(GError) error = NULL;

    ck_assert(croft_wire_send(ends[1].connection,
                              g_variant_new_parsed("{'error': <'not_found'>, 'message': <'gone'>}"),
                              NULL));
    ck_assert_ptr_null(croft_wire_ask(ends[0].connection, "ping", NULL, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "gone");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(setup, teardown, streams_follow_each_other_whole_on_one_connection,
                             a_close_reaches_one_who_keeps_writing,
                             a_cut_ends_a_relay_whose_reader_has_stalled,
                             a_frame_that_is_not_due_ends_the_connection, an_answer_may_be_an_error)
