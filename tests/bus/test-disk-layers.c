/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Disks that are sealed as layers under their sandboxes, judged by QEMU's own tools. */
#include <fcntl.h>

#include "common/file.h"
#include "support/snapshotd.h"

#define CHAIN_MAX 6
#define TIMEOUT (60 * G_TIME_SPAN_SECOND)

static const char *begin(void)
{
    croft_test_do(ROOT, "cp image/disk.raw model");
    return snapshotd_create_disk("me", snapshotd_import_image("base", "image.tar"), IMAGE_BYTES);
}

static void write_both(const char *disk, const char *commands)
{
    croft_test_do(ROOT, "qemu-io -f raw %s model; qemu-io %s %s", commands, commands,
                  snapshotd_chain(disk));
}

static void assert_reads_as(const char *disk, const char *file)
{
    croft_test_do(ROOT, "qemu-img compare -F raw %s %s", snapshotd_chain(disk), file);
}

static const char *cover(const char *disk)
{
    g_autoptr(GVariant) item = snapshotd_call("CoverDisk", "('me', %s)", disk);

    return g_intern_string(croft_vardict_text(item, "id"));
}

static void hold_only(const char *disk)
{
    snapshotd_do("SetHolds", "('me', [('me', %s)])", disk);
}

static const char *add_layer(const char *disk)
{
    const char *top = cover(disk);

    snapshotd_do("SealLayer", "(%s,)", disk);
    hold_only(top);
    return top;
}

static gint64 number_of(const char *id, const char *field)
{
    g_autoptr(GVariant) item = snapshotd_call("Describe", "(%s,)", id);

    return croft_vardict_number(item, field);
}

static void await_chain(const char *disk, guint most)
{
    for (gint64 end = g_get_monotonic_time() + TIMEOUT; snapshotd_chain_length(disk) > most;) {
        ck_assert_int_lt(g_get_monotonic_time(), end);
        g_usleep(G_TIME_SPAN_MILLISECOND);
    }
    snapshotd_wait_for_items(snapshotd_chain_length(disk));
}

START_TEST(a_cover_shows_what_is_written_beneath_it_until_the_seal)
{
    const char *disk = begin(), *top = cover(disk);

    write_both(disk, "-c 'write -P 1 1M 1M'");
    assert_reads_as(top, "model");
    ck_assert_int_ge(number_of(top, "layersUsed"), CROFT_MIB);
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "not sealed", -1, "CreateDisk",
                             "('me', %s, %x)", disk, IMAGE_BYTES);
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "not sealed", -1, "CoverDisk", "('me', %s)",
                             top);
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "not sealed", -1, "Seal", "(%s, @a{ss} {})",
                             top);

    for (int repeat = 0; repeat < 2; repeat++)
        snapshotd_do("SealLayer", "(%s,)", disk);
    assert_reads_as(snapshotd_create_disk("me", disk, IMAGE_BYTES), "model");
    croft_assert_prints("444", snapshotd_text(disk, "directory"), "stat -c %%a disk.qcow2");
}
END_TEST

START_TEST(a_file_that_is_open_for_writing_is_not_sealed)
{
    const char *disk = begin();
    croft_autofd int writer =
        croft_test_open(snapshotd_text(disk, "directory"), "disk.qcow2", O_RDWR);

    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "open for writing", -1, "SealLayer", "(%s,)",
                             disk);
    croft_fd_clear(&writer);
    snapshotd_do("SealLayer", "(%s,)", disk);
}
END_TEST

START_TEST(many_layers_are_merged_behind_and_keep_their_bytes)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    const char *disk = begin();

    for (int round = 1; round <= 12; round++) {
        g_autofree char *writes = g_strdup_printf("-c 'write -P %d %d 3000' -c 'write -z %dk 64k'",
                                                  round, g_rand_int_range(rand, 0, CROFT_MIB),
                                                  64 * g_rand_int_range(rand, 0, 16));

        write_both(disk, writes);
        disk = add_layer(disk);
        await_chain(disk, CHAIN_MAX);
        assert_reads_as(disk, "model");
    }
}
END_TEST

START_TEST(layers_that_outgrow_the_disk_become_one)
{
    const char *disk = begin();

    write_both(disk, "-c 'write -P 1 0 5M'");
    disk = add_layer(disk);
    write_both(disk, "-c 'write -P 2 1M 5M'");
    disk = add_layer(disk);
    await_chain(disk, 3);
    ck_assert_int_lt(number_of(disk, "layersUsed"), IMAGE_BYTES);
    assert_reads_as(disk, "model");
}
END_TEST

START_TEST(a_disk_takes_in_only_the_layers_that_nothing_else_needs)
{
    const char *shared = begin();

    write_both(shared, "-c 'write -P 1 0 2M'");
    croft_test_do(ROOT, "cp model first");

    const char *disk = add_layer(shared);
    const char *other = snapshotd_create_disk("other", shared, IMAGE_BYTES);
    write_both(disk, "-c 'write -P 2 2M 1M'");
    disk = add_layer(disk);
    write_both(disk, "-c 'write -z 0 3M'");

    snapshotd_do("MergeDisk", "(%s,)", disk);
    ck_assert_str_eq(snapshotd_text(disk, "parent"), shared);
    assert_reads_as(disk, "model");
    assert_reads_as(other, "first");

    snapshotd_do("SetHolds", "('other', @a(ss) [])");
    snapshotd_wait_for_items(3);
    snapshotd_do("MergeDisk", "(%s,)", disk);
    snapshotd_wait_for_items(2);
    ck_assert_int_lt(number_of(disk, "diskUsed"), CROFT_MIB);
    write_both(disk, "-c 'write -P 3 1M 1k'");
    assert_reads_as(disk, "model");
}
END_TEST

START_TEST(records_of_the_first_version_are_upgraded)
{
    const char *disk = begin(), *image = snapshotd_text(disk, "parent");
    g_autofree char *path = g_build_filename(ROOT, STORE, "store.db", NULL);
    g_autoptr(GError) error = NULL;

    write_both(disk, "-c 'write -P 1 0 1M'");
    croft_test_bus_kill(&croft_test_snapshotd);

    const char *const back[] = {"DROP INDEX items_by_key", "ALTER TABLE items DROP COLUMN key",
                                "ALTER TABLE items DROP COLUMN scope",
                                "ALTER TABLE items DROP COLUMN layer", "PRAGMA user_version=1"};
    CroftDatabase *records =
        croft_database_open(path, 1, (const char *[]){"", "", "", NULL}, &error);
    for (gsize i = 0; i < G_N_ELEMENTS(back); i++)
        croft_assert_ok(records &&
                            croft_database_write(records, CROFT_COMMIT_LAZY, &error, back[i], ""),
                        error);
    croft_database_close(records);

    snapshotd_start();
    assert_reads_as(add_layer(disk), "model");

    g_autoptr(GVariant) bytes = snapshotd_call("Measure", "([%s],)", image);
    ck_assert_int_eq(g_variant_get_int64(bytes), 0);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(snapshotd_up, snapshotd_down,
                             a_cover_shows_what_is_written_beneath_it_until_the_seal,
                             a_file_that_is_open_for_writing_is_not_sealed,
                             many_layers_are_merged_behind_and_keep_their_bytes,
                             layers_that_outgrow_the_disk_become_one,
                             a_disk_takes_in_only_the_layers_that_nothing_else_needs,
                             records_of_the_first_version_are_upgraded)
