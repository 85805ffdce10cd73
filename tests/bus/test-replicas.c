/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Items that leave a store as streams and come back, judged by QEMU's own tools. */
#include <fcntl.h>
#include <sys/socket.h>

#include "common/bus-names.h"
#include "common/file.h"
#include "support/snapshotd.h"

#define NEW_ID "0123456789abcdef0123"

/* Into a file that has its id as its name. */
static void write_item(const char *id)
{
    croft_autofd int fd = croft_test_open(ROOT, id, O_WRONLY | O_CREAT | O_TRUNC);
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) item = snapshotd_try(&error, fd, "WriteItem", "(%s, @h 0)", id);

    croft_assert_ok(item, error);
}

static GVariant *try_to_read(const char *file, const char *id, GError **error)
{
    croft_autofd int fd = croft_test_open(ROOT, file, O_RDONLY);

    return snapshotd_try(error, fd, "ReadItem", "('me', %s, @h 0)", id);
}

static void read_item(const char *file, const char *id)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) item = try_to_read(file, id, &error);

    croft_assert_ok(item, error);
    ck_assert_str_eq(croft_vardict_text(item, "id"), id);
}

static void assert_refused(const char *file, const char *id, CroftError code, const char *part)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) item = try_to_read(file, id, &error);

    croft_assert_error(error, code, part);
}

static void release_all(void)
{
    snapshotd_do("SetHolds", "('me', @a(ss) [])");
}

static void empty_store(void)
{
    release_all();
    snapshotd_do("RemoveImage", "('base',)");
    snapshotd_wait_for_items(0);
}

static void write_both(const char *disk, const char *commands)
{
    croft_test_do(ROOT, "qemu-io -f raw %s model; qemu-io %s %s", commands, commands,
                  snapshotd_chain(disk));
}

START_TEST(a_chain_comes_back_whole_and_its_unsealed_disk_under_a_new_id)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    const char *sealed = snapshotd_create_disk("me", image, IMAGE_BYTES);

    croft_test_do(ROOT, "cp image/disk.raw model");
    write_both(sealed, "-c 'write -P 1 1M 1M' -c 'write -z 0 64k'");
    snapshotd_seal(sealed);

    const char *top = snapshotd_create_disk("me", sealed, IMAGE_BYTES);
    write_both(top, "-c 'write -P 2 1536k 1M'");
    snapshotd_do("GetBootFiles", "(%s,)", top);

    const char *made = snapshotd_text(image, "createdAt");
    write_item(image);
    write_item(sealed);
    write_item(top);
    empty_store();

    assert_refused(sealed, sealed, CROFT_ERROR_NOT_FOUND, image);
    assert_refused(image, NEW_ID, CROFT_ERROR_INVALID_REQUEST, "not of the item");
    read_item(image, image);
    read_item(sealed, sealed);
    read_item(sealed, sealed);
    assert_refused(top, top, CROFT_ERROR_INVALID_REQUEST, "not of the item");
    read_item(top, NEW_ID);
    assert_refused(top, NEW_ID, CROFT_ERROR_NAME_TAKEN, "already");
    ck_assert_int_eq(snapshotd_count_items(), 3);

    write_both(NEW_ID, "-c 'write -P 3 7M 4k'");
    croft_test_do(ROOT, "qemu-img compare -F raw %s model", snapshotd_chain(NEW_ID));
    croft_assert_prints("disk.raw\nkernel\nmodules.cpio\n444\n666", ROOT,
                        "cd " STORE "; ls %s; stat -c %%a %s/* " NEW_ID "/*", image, sealed);
    croft_test_do(ROOT, "test $(du -k " STORE "/%s/disk.raw | cut -f1) -lt 1024", image);
    ck_assert_str_eq(snapshotd_text(image, "createdAt"), made);
    ck_assert_ptr_null(snapshotd_text(image, "name"));

    snapshotd_do("NameImage", "('other', %s)", image);
    release_all();
    snapshotd_wait_for_items(1);
    ck_assert_str_eq(snapshotd_text(image, "name"), "other");
}
END_TEST

START_TEST(memory_keeps_its_files_properties_and_parent)
{
    const char *base = snapshotd_create_memory("me", "");
    const char *changes = snapshotd_create_memory("me", base);
    croft_autofd int sink = croft_test_open(ROOT, "sink", O_WRONLY | O_CREAT);
    const char *cpus = NULL;

    croft_test_do(ROOT,
                  "seq 9999 >ram; truncate -s 64M ram; cp ram " STORE "/%s; seq 9 >" STORE
                  "/%s/pages; touch " STORE "/%s/devices",
                  base, changes, changes);
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "not sealed", sink, "WriteItem", "(%s, @h 0)",
                             base);
    snapshotd_do("Seal", "(%s, {'cpus': '2'})", base);
    snapshotd_do("Seal", "(%s, {'cpus': '3'})", changes);
    write_item(base);
    write_item(changes);
    release_all();
    snapshotd_wait_for_items(0);

    read_item(base, base);
    read_item(changes, changes);
    croft_test_do(ROOT,
                  "cmp ram " STORE "/%s/ram; cd " STORE "/%s; seq 9 | cmp pages; test -f devices",
                  base, changes);
    ck_assert_str_eq(snapshotd_text(changes, "parent"), base);

    g_autoptr(GVariant) item = snapshotd_call("Describe", "(%s,)", changes);
    g_autoptr(GVariant) properties = g_variant_lookup_value(item, "properties", NULL);
    g_variant_lookup(properties, "cpus", "&s", &cpus);
    ck_assert_str_eq(cpus, "3");
}
END_TEST

START_TEST(a_stream_that_is_cut_changed_or_too_large_leaves_nothing)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    g_autofree char *path = g_build_filename(ROOT, image, NULL);
    g_autofree char *bad = g_build_filename(ROOT, "bad", NULL), *bytes = NULL;
    g_autoptr(GRand) random = croft_test_rand_new();
    gsize length;

    write_item(image);
    empty_store();
    ck_assert(g_file_get_contents(path, &bytes, &length, NULL));
    for (int round = 0; round < 120; round++) {
        /* The facts and the first heads, the end, and anywhere. */
        gint32 far = g_rand_int_range(random, 0, round % 3 == 2 ? (gint32)length : 300);
        gsize at = round % 3 == 1 ? length - 1 - far / 4 : (gsize)far;
        char change = (char)(1 << g_rand_int_range(random, 0, 7));
        g_autoptr(GError) error = NULL;

        bytes[at] ^= change;
        ck_assert(g_file_set_contents_full(bad, bytes, (gssize)(round % 2 ? at : length),
                                           G_FILE_SET_CONTENTS_CONSISTENT, 0600, NULL));
        bytes[at] ^= change;

        g_autoptr(GVariant) item = try_to_read("bad", image, &error);
        ck_assert_msg(item == NULL, "A change at %zu passed", at);
        ck_assert_int_eq(snapshotd_count_items(), 0);
    }
    croft_test_do(ROOT, "echo DiskReserve=1000T >etc/croft/croft.conf");
    assert_refused(image, image, CROFT_ERROR_CAPACITY_EXCEEDED, "DiskReserve");
    ck_assert_int_eq(snapshotd_count_items(), 0);
}
END_TEST

static int open_item(const char *id)
{
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) reply = g_dbus_connection_call_with_unix_fd_list_sync(
        croft_test_bus.connection, CROFT_SNAPSHOT_BUS_NAME, "/org/croft/Snapshot1",
        CROFT_SNAPSHOT_BUS_NAME ".Manager", "OpenItem", g_variant_new("(s)", id), NULL,
        G_DBUS_CALL_FLAGS_NONE, -1, NULL, &fds, NULL, &error);

    croft_assert_ok(reply, error);
    return g_unix_fd_list_get(fds, 0, NULL);
}

START_TEST(an_open_stream_keeps_the_chain)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    croft_autofd int stream = open_item(snapshotd_create_disk("me", image, IMAGE_BYTES));
    g_autoptr(GString) all = croft_fd_read(stream, CROFT_MIB, FALSE);

    ck_assert_ptr_nonnull(all);
    release_all();
    snapshotd_do("RemoveImage", "('base',)");
    snapshotd_do("Collect", "()");
    ck_assert_int_eq(snapshotd_count_items(), 2);
    croft_fd_clear(&stream);
    snapshotd_wait_for_items(0);
}
END_TEST

START_TEST(a_disk_that_is_written_meanwhile_is_not_copied)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    const char *disk = snapshotd_create_disk("me", image, IMAGE_BYTES);
    char start[1024];

    croft_test_do(ROOT, "qemu-io -c 'write -P 1 0 8M' %s", snapshotd_chain(disk));

    croft_autofd int stream = open_item(disk);
    ck_assert_int_eq(recv(stream, start, sizeof start, MSG_WAITALL), sizeof start);
    croft_test_do(ROOT, "qemu-io -c 'write -P 2 0 4k' %s", snapshotd_chain(disk));

    g_autoptr(GString) all = croft_fd_read(stream, 2 * IMAGE_BYTES, FALSE);
    croft_autofd int copy = croft_test_open(ROOT, "copy", O_WRONLY | O_CREAT);
    g_string_prepend_len(all, start, sizeof start);
    ck_assert(croft_fd_write_at(copy, all->str, all->len, 0, NULL));
    assert_refused("copy", NEW_ID, CROFT_ERROR_UNAVAILABLE, "cut short");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(snapshotd_up, snapshotd_down,
                             a_chain_comes_back_whole_and_its_unsealed_disk_under_a_new_id,
                             memory_keeps_its_files_properties_and_parent,
                             a_stream_that_is_cut_changed_or_too_large_leaves_nothing,
                             an_open_stream_keeps_the_chain,
                             a_disk_that_is_written_meanwhile_is_not_copied)
