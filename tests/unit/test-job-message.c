/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-snapshotd reads these from a process that may have been taken over. */
#include <sys/socket.h>
#include <unistd.h>

#include "job/message.h"
#include "support/suite.h"

static int ends[2];

static void set_up(void)
{
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
}

static void tear_down(void)
{
    close(ends[0]);
    close(ends[1]);
}

static GVariant *new_sample(void)
{
    return g_variant_ref_sink(
        g_variant_new_parsed("{'notes': <{'a': 'b'}>, 'names': <['x', 'y']>, 'size': <@x 5>}"));
}

START_TEST(fields_and_descriptors_arrive)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) sent = new_sample();
    g_autoptr(GUnixFDList) given = g_unix_fd_list_new();
    g_autoptr(GUnixFDList) taken = g_unix_fd_list_new();

    for (int i = 0; i < CROFT_MESSAGE_FDS_MAX; i++)
        g_unix_fd_list_append(given, STDERR_FILENO, NULL);
    for (int unwanted = 0; unwanted < 2; unwanted++) {
        int lowest_free = dup(STDERR_FILENO);

        close(lowest_free);
        croft_assert_ok(croft_message_send(ends[0], sent, given, &error), error);

        g_autoptr(GVariant) got = croft_message_receive(ends[1], unwanted ? NULL : taken, &error);
        ck_assert(g_variant_equal(sent, got));
        ck_assert_int_eq(g_unix_fd_list_get_length(taken), CROFT_MESSAGE_FDS_MAX);
        ck_assert(!unwanted || close(lowest_free) < 0);
    }
}
END_TEST

START_TEST(a_long_or_cut_message_is_an_error)
{
    g_autoptr(GError) error = NULL;
    const guint32 lengths[] = {CROFT_MESSAGE_BYTES_MAX + 1, 100};

    ck_assert_int_eq(write(ends[0], lengths, sizeof lengths), sizeof lengths);
    shutdown(ends[0], SHUT_WR);
    ck_assert_ptr_null(croft_message_receive(ends[1], NULL, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "too long");
    ck_assert_ptr_null(croft_message_receive(ends[1], NULL, &error));
    croft_assert_error(error, CROFT_ERROR_INTERRUPTED, "ended early");
}
END_TEST

START_TEST(random_damage_gives_an_error_or_a_sound_value)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GVariant) sample = new_sample();
    guint32 size = g_variant_get_size(sample);

    for (int round = 0; round < 2000; round++) {
        g_autofree guint8 *bytes = g_memdup2(g_variant_get_data(sample), size);
        g_autoptr(GError) error = NULL;

        bytes[g_rand_int_range(rand, 0, (int)size)] = g_rand_int(rand);
        ck_assert(write(ends[0], &size, sizeof size) > 0 && write(ends[0], bytes, size) > 0);

        g_autoptr(GVariant) got = croft_message_receive(ends[1], NULL, &error);
        g_autofree char *text = got != NULL ? g_variant_print(got, TRUE) : NULL;
        if (got != NULL)
            ck_assert(g_utf8_validate(text, -1, NULL));
        else
            croft_assert_error(error, CROFT_ERROR_INTERNAL, "malformed");
    }
}
END_TEST

START_TEST(a_memory_file_cannot_leave_its_folder)
{
    static const char *const bad[] = {"", ".", "..", "../x", "a/b", "/a", "a b", "a\n", "é"};
    g_autofree char *long_name = g_strnfill(49, 'a');

    for (gsize i = 0; i < G_N_ELEMENTS(bad); i++)
        ck_assert_msg(!croft_memory_file_name_is_valid(bad[i]), "%s", bad[i]);
    ck_assert(!croft_memory_file_name_is_valid(long_name));
    ck_assert(croft_memory_file_name_is_valid("console.log"));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, fields_and_descriptors_arrive,
                             a_long_or_cut_message_is_an_error,
                             random_damage_gives_an_error_or_a_sound_value,
                             a_memory_file_cannot_leave_its_folder)
