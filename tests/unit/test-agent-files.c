/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Files through the link and the agent. */
#include <unistd.h>

#include "agent/io.h"
#include "support/agent.h"

#define PUT(text, ...)                                                                             \
    upload(open_stream("file.write", "path", __VA_ARGS__, NULL), text, strlen(text))

static Outcome *upload(int stream, const void *data, gsize size)
{
    send_record(stream, CROFT_RECORD_DATA, data, size);
    send_record(stream, CROFT_RECORD_EOF, NULL, 0);
    return collect(stream);
}

/* Around each size at which the agent changes its way of reading or writing. */
START_TEST(files_of_any_size_come_back_the_same)
{
    static const gsize sizes[] = {0,
                                  1,
                                  IO_BLOCK,
                                  IO_BLOCK + 1,
                                  IO_DIRECT_STEP,
                                  IO_DIRECT_THRESHOLD + 1,
                                  2 * IO_DIRECT_THRESHOLD + 777};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (size_t i = 0; i < G_N_ELEMENTS(sizes); i++) {
        gsize size;
        g_autofree char *data = g_bytes_unref_to_data(croft_test_noise(rand, sizes[i]), &size);

        for (int holes = 0; holes < 6 && size > IO_BLOCK; holes++) {
            gsize length = g_rand_int_range(rand, 1, size / 8);
            memset(data + (holes == 0 ? size - length : g_rand_int(rand) % (size - length)), 0,
                   length);
        }
        g_autofree char *announced = g_strdup_printf("%zu", size);
        assert_done(upload(open_stream("file.write", "path", "d/g", NULL), data, size));
        assert_done(
            upload(open_stream("file.write", "path", "d/f", "size", announced, NULL), data, size));
        g_autoptr(Outcome) packed = CALL("archive.read", "path", "d");
        assert_done(upload(open_stream("archive.write", "path", ".", NULL), packed->out->str,
                           packed->out->len));
        croft_test_shell("cmp f g");

        g_autoptr(Outcome) back = CALL("file.read", "path", "~/f");
        const CroftRecord *info = back->infos->pdata[0];
        ck_assert_int_eq(croft_fields_get_number(info->fields, "size", -1), size);
        ck_assert(back->out->len == size && (size == 0 || memcmp(back->out->str, data, size) == 0));
    }
}
END_TEST

START_TEST(a_write_keeps_the_mode_and_follows_a_link)
{
    assert_done(PUT("one", "a/b/script", "mode", "493"));
    croft_test_shell("ln -s a/b/script link");
    assert_done(PUT("two", "link"));

    g_autoptr(Outcome) status = CALL("file.stat", "path", "a/b/script");
    ck_assert_int_eq(result_of(status, "mode"), 0755);
    croft_test_shell("test -L link; test $(cat a/b/*) = two; test $(ls -A a/b) = script");
}
END_TEST

START_TEST(a_failed_upload_leaves_the_old_file)
{
    assert_done(PUT("old", "d/f"));
    assert_fails(PUT("short", "d/f", "size", "6"), "invalid_request", "5 of 6");
    assert_fails(PUT("too long", "d/f", "size", "6"), "invalid_request", "longer");

    int stream = open_stream("file.write", "path", "d/f", NULL);
    send_record(stream, CROFT_RECORD_DATA, "cut", 3);
    assert_done(CALL("file.stat", "path", "d/f"));
    close(stream);
    /* Until the shell is the agent's only child. */
    assert_done(RUN("until [ \"$(echo $(cat /proc/$PPID/task/*/children))\" = $$ ]; do :; done"));
    croft_test_shell("test $(cat d/f) = old; test $(ls -A d) = f");
}
END_TEST

START_TEST(what_is_no_file_is_refused_without_waiting)
{
    croft_test_shell("mkfifo fifo; ln -s loop loop");
    assert_fails(CALL("file.read", "path", "missing"), "not_found", "missing");
    assert_fails(CALL("file.read", "path", "etc"), "invalid_request", "folder");
    assert_fails(CALL("file.read", "path", "fifo"), "invalid_request", "regular");
    assert_fails(CALL("archive.read", "path", "fifo"), "invalid_request", "regular");
    assert_fails(CALL("file.read", "path", "/dev/zero"), "invalid_request", "regular");
    assert_fails(CALL("file.read"), "invalid_request", "path");
    assert_fails(PUT("x", "fifo"), "invalid_request", "regular");
    assert_fails(PUT("x", "loop"), "invalid_request", "loop");
    assert_fails(PUT("x", "etc/passwd/x"), "invalid_request", "Not a directory");
}
END_TEST

START_TEST(a_file_that_claims_to_be_empty_is_read)
{
    g_autoptr(Outcome) status = CALL("file.read", "path", "/proc/self/status");

    ck_assert_ptr_nonnull(strstr(status->out->str, "Pid:"));
}
END_TEST

START_TEST(removing_follows_no_link)
{
    croft_test_shell("mkdir -p d/e; ln -s ../../etc d/e/link");
    assert_fails(CALL("file.remove", "path", "d"), "invalid_request", "not empty");
    assert_done(CALL("file.remove", "path", "d", "recursive", "1"));
    assert_fails(CALL("file.remove", "path", "d"), "not_found", "d");
    croft_test_shell("test -e etc/passwd");
}
END_TEST

START_TEST(a_sparse_file_travels_as_an_archive_without_its_holes)
{
    croft_test_shell("mkdir d; truncate -s 4G d/big; echo end >>d/big");

    g_autoptr(Outcome) packed = CALL("archive.read", "path", "d/big");
    ck_assert_uint_lt(packed->out->len, 1 << 20);
    assert_done(upload(open_stream("archive.write", "path", "new/e", NULL), packed->out->str,
                       packed->out->len));
    croft_test_shell(
        "test $(stat -c %s new/e/big) = 4294967300; test $(tail -c 4 new/e/big) = end");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_agent_set_up, croft_test_agent_tear_down,
                             files_of_any_size_come_back_the_same,
                             a_write_keeps_the_mode_and_follows_a_link,
                             a_failed_upload_leaves_the_old_file,
                             what_is_no_file_is_refused_without_waiting,
                             a_file_that_claims_to_be_empty_is_read, removing_follows_no_link,
                             a_sparse_file_travels_as_an_archive_without_its_holes)
