/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Files through the link and the agent. */
#include <unistd.h>

#include "agent/base/io.h"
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

START_TEST(a_folder_of_the_kernels_is_packed_with_what_its_files_hold)
{
    g_autoptr(Outcome) packed = CALL("archive.read", "path", "/proc/sys/kernel/random");

    assert_done(upload(open_stream("archive.write", "path", "p", NULL), packed->out->str,
                       packed->out->len));
    croft_test_shell("cmp p/boot_id /proc/sys/kernel/random/boot_id; test $(wc -c <p/uuid) = 37");
}
END_TEST

START_TEST(a_file_that_cannot_be_replaced_is_written_in_place)
{
    croft_test_shell("mkdir d e; echo the old text >d/f; echo packed >e/f; chmod 555 d");
    assert_fails(PUT("cut", "d/f", "size", "6"), "invalid_request", "3 of 6");
    croft_test_shell("grep -q old d/f");
    assert_done(PUT("new", "d/f"));
    croft_test_shell("test \"$(cat d/f)\" = new");

    g_autoptr(Outcome) packed = CALL("archive.read", "path", "e");
    assert_done(upload(open_stream("archive.write", "path", "d", NULL), packed->out->str,
                       packed->out->len));
    croft_test_shell("cmp d/f e/f; test $(ls -A d) = f; chmod 755 d");

    /* Not even root can make a file there. */
    g_autoptr(Outcome) agent = RUN("printf /proc/$PPID/coredump_filter");
    assert_done(PUT("0x15", agent->out->str));
    assert_done(RUN("grep -q 15 /proc/$PPID/coredump_filter"));
}
END_TEST

START_TEST(files_and_commands_start_in_the_images_folder)
{
    croft_test_shell("mkdir app etc/croft; echo CROFT_IMAGE_FOLDER=$PWD/app >etc/croft/image.env");
    assert_done(PUT("one", "sub/f"));
    assert_done(PUT("two", "~/g"));
    assert_done(CALL("file.move", "path", "~/g", "to", "~/h"));
    croft_test_shell("test -e app/sub/f -a -e h");

    const char *const commands[][2] = {
        {"cat sub/f ~/h", "."}, {"cat f ~/h", "sub"}, {"cat app/sub/f h", "~"}};
    for (gsize i = 0; i < G_N_ELEMENTS(commands); i++) {
        g_autoptr(Outcome) seen = RUN(commands[i][0], "cwd", commands[i][1]);

        ck_assert_str_eq(seen->out->str, "onetwo");
    }
    assert_fails(CALL("file.remove", "path", "~", "recursive", "1"), "invalid_request", "remove");

    croft_test_shell("rm -r app");
    assert_done(CALL("file.stat", "path", "h"));
    g_autoptr(Outcome) at_home = RUN("cat h");
    ck_assert_str_eq(at_home->out->str, "two");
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

/* That field of each INFO, with a space after it. Takes @outcome. */
static void check_column(Outcome *outcome, const char *name, const char *expected)
{
    g_autoptr(GString) found = g_string_new(NULL);

    for (guint i = 0; i < outcome->infos->len; i++) {
        const CroftRecord *info = outcome->infos->pdata[i];
        const char *value = croft_fields_get(info->fields, name);

        g_string_append_printf(found, "%s ", value != NULL ? value : "-");
    }
    g_string_replace(found, test_link.folder, "~", 0);
    ck_assert_str_eq(found->str, expected);
    assert_done(outcome);
}

START_TEST(a_listing_is_sorted_and_enters_no_link)
{
    croft_test_shell("mkdir -p d/b/c; touch d/b/c/deep d/a; ln -s b d/link; ln -s none d/lost");
    check_column(CALL("file.list", "path", "d"), "name", "a b link lost ");
    check_column(CALL("file.list", "path", "d"), "type", "file directory directory other ");
    check_column(CALL("file.list", "path", "d"), "target", "- - b none ");
    check_column(CALL("file.list", "path", "d/b"), "owner", "user ");
    check_column(CALL("file.list", "path", "~/./d//", "depth", "2"), "path",
                 "~/d/a ~/d/b ~/d/b/c ~/d/link ~/d/lost ");
    assert_fails(CALL("file.list", "path", "d/a"), "invalid_request", "d/a");
    assert_fails(CALL("file.list", "path", "e"), "not_found", "e");
    assert_fails(CALL("file.list", "path", "d", "depth", "0"), "invalid_request", "depth");
}
END_TEST

START_TEST(a_long_listing_waits_for_its_reader)
{
    croft_test_shell("mkdir d; cd d; seq -f %0200g 5000 | xargs touch");

    int stream = open_stream("file.list", "path", "d", NULL);
    assert_done(RUN("sleep 0.3"));
    Outcome *listing = collect(stream);
    ck_assert_uint_eq(listing->infos->len, 5000);
    assert_done(listing);
}
END_TEST

START_TEST(folders_are_made_and_things_moved)
{
    g_autoptr(Outcome) made = CALL("file.mkdir", "path", "a/b");
    g_autoptr(Outcome) again = CALL("file.mkdir", "path", "a/b/");

    ck_assert(result_of(made, "existed") == -1 && result_of(again, "existed") == 1);
    ck_assert_str_eq(croft_fields_get(made->end->fields, "type"), "directory");
    assert_fails(CALL("file.mkdir", "path", "etc/passwd"), "invalid_request", "not a folder");

    g_autoptr(Outcome) moved = CALL("file.move", "path", "a", "to", "x/y/z/");
    ck_assert_str_eq(croft_fields_get(moved->end->fields, "name"), "z");
    assert_fails(CALL("file.move", "path", "a", "to", "new/a"), "not_found", "a");
    assert_fails(CALL("file.move", "path", "x"), "invalid_request", "missing");
    assert_fails(CALL("file.move", "path", "x", "to", "etc"), "invalid_request", "etc");
    croft_test_shell("test -d x/y/z/b; test ! -e new");
}
END_TEST

static void expect_change(int stream, const char *script, const char *event, const char *name)
{
    croft_test_shell(script);

    g_autoptr(CroftRecord) info = receive(stream);
    ck_assert_pstr_eq(croft_fields_get(info->fields, "event"), event);
    ck_assert_pstr_eq(croft_fields_get(info->fields, "name"), name);
}

START_TEST(a_watch_follows_folders_as_they_come_and_move)
{
    assert_fails(CALL("file.watch", "path", "d"), "not_found", "d");
    croft_test_shell("mkdir -p d/old");

    int stream = open_stream("file.watch", "path", "d", "recursive", "1", NULL);
    int flat = open_stream("file.watch", "path", "d", NULL);
    expect_change(stream, ":", NULL, NULL);
    expect_change(flat, ":", NULL, NULL);
    expect_change(stream, ">>d/old/f", "create", "old/f");
    expect_change(stream, "echo >>d/old/f", "write", "old/f");
    expect_change(stream, "mv d/old d/new", "rename", "old");
    expect_change(flat, ":", "rename", "old");
    expect_change(stream, ":", "create", "new");
    /* Told only once the folder before it is watched. */
    expect_change(stream, "mkdir d/sub", "create", "sub");
    expect_change(stream, "chmod 600 d/new/f", "chmod", "new/f");
    expect_change(stream, "rm d/new/f", "remove", "new/f");
    expect_change(stream, ">>d/sub/g", "create", "sub/g");
    close(flat);
    croft_test_shell("rm -r d");
    assert_fails(collect(stream), "not_found", "has gone");
}
END_TEST

START_TEST(a_watch_sees_an_upload_as_a_write_and_no_temporary_file)
{
    gboolean written = FALSE;

    croft_test_shell("mkdir d; touch d/f");
    int stream = open_stream("file.watch", "path", "d", NULL);
    expect_change(stream, ":", NULL, NULL);
    assert_done(upload(open_stream("file.write", "path", "d/f", NULL), "new", 3));
    croft_test_shell("rm -r d");

    g_autoptr(Outcome) seen = collect(stream);
    for (guint i = 0; i < seen->infos->len; i++) {
        const CroftRecord *info = seen->infos->pdata[i];

        ck_assert_str_eq(croft_fields_get(info->fields, "name"), "f");
        written |= g_str_equal(croft_fields_get(info->fields, "event"), "write");
    }
    ck_assert(written);
}
END_TEST

START_TEST(a_polled_watcher_keeps_changes_until_they_are_read)
{
    assert_fails(CALL("watcher.create", "path", "d"), "not_found", "d");
    croft_test_shell("mkdir d");

    g_autoptr(Outcome) made = CALL("watcher.create", "path", "d", "entries", "1");
    const char *id = croft_fields_get(made->end->fields, "watcher");
    croft_test_shell("cd d; mkdir $(seq 3000)");
    croft_test_agent_reattach();

    g_autoptr(Outcome) first = CALL("watcher.read", "watcher", id);
    ck_assert_uint_eq(first->infos->len, 3000);
    const CroftRecord *last = first->infos->pdata[2999];
    ck_assert_str_eq(croft_fields_get(last->fields, "name"), "3000");
    ck_assert_str_eq(croft_fields_get(last->fields, "type"), "directory");

    /* The changes before a failure are not lost with it. */
    croft_test_shell("rm -r d");
    g_autoptr(Outcome) second = CALL("watcher.read", "watcher", id);
    ck_assert_uint_eq(second->infos->len, 3000);
    ck_assert_ptr_null(croft_fields_get(second->end->fields, "error"));
    assert_fails(CALL("watcher.read", "watcher", id), "not_found", "has gone");

    assert_done(CALL("watcher.remove", "watcher", id));
    assert_fails(CALL("watcher.read", "watcher", id), "not_found", "no watcher");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    croft_test_agent_set_up, croft_test_agent_tear_down, files_of_any_size_come_back_the_same,
    a_write_keeps_the_mode_and_follows_a_link, a_failed_upload_leaves_the_old_file,
    what_is_no_file_is_refused_without_waiting, a_file_that_claims_to_be_empty_is_read,
    a_folder_of_the_kernels_is_packed_with_what_its_files_hold,
    a_file_that_cannot_be_replaced_is_written_in_place,
    files_and_commands_start_in_the_images_folder, removing_follows_no_link,
    a_sparse_file_travels_as_an_archive_without_its_holes, a_listing_is_sorted_and_enters_no_link,
    a_long_listing_waits_for_its_reader, folders_are_made_and_things_moved,
    a_watch_follows_folders_as_they_come_and_move,
    a_polled_watcher_keeps_changes_until_they_are_read,
    a_watch_sees_an_upload_as_a_write_and_no_temporary_file)
