/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The host's stream library, against a peer that the test plays. */
#include <sys/socket.h>
#include <unistd.h>

#include "support/link.h"

static int ends[2];

static void set_up(void)
{
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
}

static void tear_down(void)
{
    croft_fd_clear(&ends[0]);
    croft_fd_clear(&ends[1]);
}

START_TEST(receiving_leaves_the_next_record_in_the_socket)
{
    char rest[16];

    send_record(ends[0], CROFT_RECORD_DATA, "a\0b", 3);
    send_record(ends[0], CROFT_RECORD_EOF, NULL, 0);

    g_autoptr(CroftRecord) record = receive(ends[1]);
    ck_assert(record->type == CROFT_RECORD_DATA && record->fields.size == 3);
    ck_assert_mem_eq(record->fields.data, "a\0b", 3);
    ck_assert_int_eq(read(ends[1], rest, sizeof rest), CROFT_RECORD_HEADER_SIZE);
}
END_TEST

START_TEST(silence_a_cut_and_garbage_are_told_apart)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(croft_record_receive(ends[1], g_get_monotonic_time() + 1000, &error));
    croft_assert_error(error, CROFT_ERROR_UNAVAILABLE, "in time");

    ck_assert_int_eq(write(ends[0], "GET / HT\1\3\0\0\5\0\0\0ab", 18), 18);
    croft_fd_clear(&ends[0]);
    ck_assert_ptr_null(croft_record_receive(ends[1], CROFT_NO_DEADLINE, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "unknown version");
    ck_assert_ptr_null(croft_record_receive(ends[1], CROFT_NO_DEADLINE, &error));
    croft_assert_error(error, CROFT_ERROR_INTERRUPTED, "cut");
    ck_assert(
        !croft_record_send(ends[1], CROFT_RECORD_EOF, NULL, 0, -1, CROFT_NO_DEADLINE, &error));
    croft_assert_error(error, CROFT_ERROR_INTERRUPTED, "cut");
}
END_TEST

START_TEST(sending_has_a_deadline_and_a_limit)
{
    g_autoptr(GError) error = NULL;
    gsize size = CROFT_RECORD_REQUEST_MAX + 1;
    g_autofree void *zeros = g_malloc0(size);

    ck_assert(!croft_record_send(ends[0], CROFT_RECORD_REQUEST, zeros, size, -1, 0, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "too large");
    ck_assert(!croft_record_send(ends[0], CROFT_RECORD_DATA, zeros, size, -1, 0, &error));
    croft_assert_error(error, CROFT_ERROR_UNAVAILABLE, "in time");
}
END_TEST

START_TEST(a_missing_link_is_unavailable)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GByteArray) request = croft_request_new("exec");

    ck_assert_int_lt(croft_stream_open("/nonexistent/link", request, -1, 0, &error), 0);
    croft_assert_error(error, CROFT_ERROR_UNAVAILABLE, "Cannot reach");
}
END_TEST

static GError *error_of(const char *code, const char *message)
{
    g_autoptr(GByteArray) fields = g_byte_array_new();
    GError *error = NULL;

    croft_fields_add(fields, "error", code);
    croft_fields_add(fields, "message", message);
    ck_assert(!croft_record_check_end(
        &(CroftRecord){CROFT_RECORD_END, NULL, {fields->data, fields->len}}, &error));
    return error;
}

START_TEST(a_guest_cannot_speak_for_the_host_or_to_a_terminal)
{
    g_autofree char *long_text = g_strnfill(100000, 'x');
    GError *error = error_of("not_found", "a\033[2Jb\xff");

    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "a\\x1b[2Jb\xef\xbf\xbd");
    error = error_of("unauthorized", "m");
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "m");
    error = error_of("detached", "m");
    croft_assert_error(error, CROFT_ERROR_UNAVAILABLE, "m");
    error = error_of("", long_text);
    ck_assert_uint_le(strlen(error->message), 1024);
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "xxx");
}
END_TEST

/* Feeds @wire in random pieces. False if the decoder refuses it. */
static gboolean decode(GRand *rand, const GByteArray *wire, GByteArray *again)
{
    g_autoptr(CroftDecoder) decoder = croft_decoder_new();

    for (gsize at = 0, step; at < wire->len; at += step) {
        step = g_rand_int_range(rand, 1, wire->len / 8 + 2);
        step = MIN(step, wire->len - at);
        croft_decoder_feed(decoder, wire->data + at, step);
        for (;;) {
            g_autoptr(CroftRecord) record = NULL;

            if (!croft_decoder_next(decoder, &record, NULL)) {
                ck_assert(!croft_decoder_next(decoder, &record, NULL));
                return FALSE;
            }
            if (record == NULL)
                break;
            croft_record_append(again, record->type, record->fields.data, record->fields.size);
        }
    }
    return TRUE;
}

START_TEST(the_decoder_gives_back_what_was_sent_or_refuses)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GBytes) noise = croft_test_noise(rand, 2 * CROFT_RECORD_PAYLOAD_MAX + 1);
    g_autoptr(GByteArray) fields = croft_request_new("exec");
    int refused = 0;

    for (int i = 0; i < 1000; i++) {
        g_autoptr(GByteArray) wire = g_byte_array_new(), again = g_byte_array_new();
        gboolean damaged = i % 2 == 1;

        croft_record_append(wire, CROFT_RECORD_INFO, fields->data, fields->len);
        croft_record_append(wire, CROFT_RECORD_STDERR, g_bytes_get_data(noise, NULL),
                            i == 0 ? (int)g_bytes_get_size(noise) : g_rand_int_range(rand, 0, 30));
        croft_record_append(wire, CROFT_RECORD_END, NULL, 0);
        if (damaged)
            wire->data[g_rand_int_range(rand, 0, wire->len)] = g_rand_int(rand);

        gboolean valid = decode(rand, wire, again);
        ck_assert(damaged || (valid && again->len == wire->len));
        ck_assert(again->len == 0 || memcmp(again->data, wire->data, again->len) == 0);
        refused += !valid;
    }
    ck_assert_int_gt(refused, 100);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, receiving_leaves_the_next_record_in_the_socket,
                             silence_a_cut_and_garbage_are_told_apart,
                             sending_has_a_deadline_and_a_limit, a_missing_link_is_unavailable,
                             a_guest_cannot_speak_for_the_host_or_to_a_terminal,
                             the_decoder_gives_back_what_was_sent_or_refuses)
