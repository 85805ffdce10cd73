/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Export and Import, with archives that are whole, damaged and crafted. */
#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "support/snapshotd.h"

#define NOTES "{'name': 'a b', 'label:x': ' \"q\";\\n\\\\ 日本 ', '': ''}"
#define PROPERTIES "{'qemu': '7.2', 'cpu': 'qemu64,+ssse3'}"
#define ITEMS_BEFORE 3

static const char *disk, *memory;

static void export(const char *with_memory, const char *file)
{
    g_autoptr(GError) error = NULL;
    croft_autofd int archive = croft_test_open(ROOT, file, O_WRONLY | O_CREAT | O_TRUNC);
    g_autoptr(GVariant) reply =
        snapshotd_try(&error, archive, "Export", "(%s, %s, " NOTES ", @h 0)", disk, with_memory);

    croft_assert_ok(reply, error);
}

static void set_up(void)
{
    snapshotd_up();
    disk = snapshotd_create_disk("me", snapshotd_import_image("base", "image.tar"), CROFT_GIB);
    memory = snapshotd_create_memory("me", "");
    croft_test_do(ROOT, "qemu-io -c 'write -P 5 1000M 5k' -c 'write -z 0 128k' %s",
                  snapshotd_chain(disk));
    croft_test_do(snapshotd_text(memory, "directory"),
                  "truncate -s 3M ram; seq 2000 >>ram; truncate -s 16M ram; echo state >devices;"
                  ": >console.log");
    snapshotd_seal(disk);
    snapshotd_do("Seal", "(%s, " PROPERTIES ")", memory);
    export(memory, "whole.tar");
}

static GVariant *try_import(const char *file, gboolean trusted, GError **error)
{
    croft_autofd int archive = croft_test_open(ROOT, file, O_RDONLY);

    return snapshotd_try(error, archive, "Import", "('new', @h 0, %b)", trusted);
}

static GVariant *import(const char *file, gboolean trusted)
{
    g_autoptr(GError) error = NULL;
    GVariant *result = try_import(file, trusted, &error);

    croft_assert_ok(result, error);
    return result;
}

static void assert_field(GVariant *object, const char *field, const char *expected)
{
    g_autoptr(GVariant) value = g_variant_lookup_value(object, field, NULL);
    g_autoptr(GVariant) wanted = g_variant_parse(NULL, expected, NULL, NULL, NULL);

    ck_assert_msg(value != NULL && g_variant_equal(value, wanted), "%s is not %s", field, expected);
}

static void assert_same_disk(GVariant *result)
{
    const char *id = croft_vardict_text(result, "disk");

    assert_field(result, "notes", NOTES);
    ck_assert_str_eq(snapshotd_text(id, "image"), "base");
    ck_assert_ptr_null(snapshotd_text(id, "name"));
    croft_test_do(
        ROOT,
        "qemu-img compare %s %s; cd " STORE "/%s; test $(stat -c %%s disk.raw) = 1073741824;"
        "cmp kernel $CROFT_ROOT/image/kernel; cmp modules.cpio $CROFT_ROOT/image/modules.cpio",
        snapshotd_chain(disk), snapshotd_chain(id), id);
}

static void assert_same_memory(GVariant *result)
{
    const char *id = croft_vardict_text(result, "memory");

    ck_assert_ptr_nonnull(id);

    g_autoptr(GVariant) item = snapshotd_call("Describe", "(%s,)", id);
    assert_field(item, "properties", PROPERTIES);
    assert_field(item, "sealed", "true");
    ck_assert_int_lt(croft_vardict_number(item, "diskUsed"), CROFT_MIB);
    croft_assert_prints("444", ROOT, "cd " STORE "; diff -r %s %s; stat -c %%a %s/* | uniq", memory,
                        id, id);
}

static void assert_memory_dropped(const char *file)
{
    guint before = snapshotd_count_items();
    g_autoptr(GVariant) result = import(file, FALSE);

    assert_field(result, "memoryDropped", "true");
    ck_assert_ptr_null(croft_vardict_text(result, "memory"));
    ck_assert_uint_eq(snapshotd_count_items(), before + 1);
}

/* Unpacks whole.tar, runs @change in the folder, and packs the names in ../list as changed.tar. */
static void repack(const char *change)
{
    croft_test_do(
        ROOT,
        "rm -rf parts; mkdir parts; tar tf whole.tar >list; cd parts; tar xf ../whole.tar;"
        "resum() { sed -i \"1s/.*/$(sha256sum manifest)/\" checksums; };"
        "%s; tar cSPf ../changed.tar --hard-dereference -T ../list",
        change);
}

START_TEST(a_snapshot_comes_back_the_same)
{
    g_autoptr(GVariant) result = import("whole.tar", FALSE);

    assert_same_disk(result);
    assert_same_memory(result);
    croft_test_do(ROOT, "test $(stat -c %%s whole.tar) -lt 200000; gzip <whole.tar >whole.tgz");

    g_autoptr(GVariant) unzipped = import("whole.tgz", FALSE);
    assert_same_memory(unzipped);

    export("", "disk.tar");
    g_autoptr(GVariant) bare = import("disk.tar", FALSE);
    assert_same_disk(bare);
    ck_assert_uint_eq(g_variant_n_children(bare), 2);

    snapshotd_do("SetHolds", "('new', @a(ss) [])");
    snapshotd_wait_for_items(ITEMS_BEFORE);
}
END_TEST

START_TEST(an_import_can_be_exported_again)
{
    g_autoptr(GVariant) result = import("whole.tar", FALSE);

    disk = croft_vardict_text(result, "disk");
    export(croft_vardict_text(result, "memory"), "again.tar");

    g_autoptr(GVariant) again = import("again.tar", FALSE);
    assert_same_disk(again);
    assert_same_memory(again);
}
END_TEST

START_TEST(memory_from_another_host_needs_trust)
{
    croft_assert_prints("400", ROOT,
                        "stat -c %%a " STORE "/signing.key; rm -f " STORE "/signing.key");
    assert_memory_dropped("whole.tar");

    g_autoptr(GVariant) result = import("whole.tar", TRUE);
    assert_same_memory(result);
}
END_TEST

START_TEST(memory_from_the_same_cluster_is_kept)
{
    snapshotd_do("SetClusterKey", "('ours',)");
    export(memory, "cluster.tar");

    g_autoptr(GVariant) earlier = import("whole.tar", FALSE);
    assert_same_memory(earlier);

    croft_test_do(ROOT, "rm -f " STORE "/*.key");
    snapshotd_do("SetClusterKey", "('theirs',)");
    assert_memory_dropped("cluster.tar");
    snapshotd_do("SetClusterKey", "('ours',)");

    g_autoptr(GVariant) result = import("cluster.tar", FALSE);
    assert_same_memory(result);
}
END_TEST

START_TEST(the_signature_covers_notes_properties_and_memory)
{
    static const char *const changes[] = {
        "sed -i 's/a b/a c/' manifest; resum",
        "sed -i 's/7[.]2/7.3/' manifest; resum",
        "sed -i 's/ram=16777216/ram=16781312/' manifest; resum",
        /* The right checksum for an extent of 6 other bytes at offset 0. */
        ("echo other >memory/devices/0000000000000000;"
         "sum=$({ head -c 15 /dev/zero; printf '\\006other\\n'; } | sha256sum | cut -c -64);"
         "sed -i \"/devices/s/^[0-9a-f]*/$sum/\" checksums"),
    };

    repack(":");
    g_autoptr(GVariant) unchanged = import("changed.tar", FALSE);
    assert_same_memory(unchanged);
    for (gsize i = 0; i < G_N_ELEMENTS(changes); i++) {
        repack(changes[i]);
        assert_memory_dropped("changed.tar");
    }
}
END_TEST

START_TEST(crafted_archives_are_refused_and_leave_nothing)
{
    static const char *const cases[][2] = {
        {"sed -i 1d ../list", "begin with a manifest"},
        {"sed -i '$d' ../list", "cut short"},
        {"sed -i /^kernel/d ../list", "checksum of kernel"},
        {"echo manifest >>../list", "follows its checksums"},
        {"echo '# x' >>manifest", "checksum of manifest"},
        {"echo State >memory/devices/0000000000000000", "checksum of memory/devices"},
        {"sed -i /^kernel/p ../list", "out of order"},
        {"sed -i '2i ../agent' ../list", "does not list"},
        {"ln -sf ../../agent kernel/0000000000000000", "not a regular file"},
        {"sed -i s/Version=1/Version=2/ manifest; resum", "version 2"},
        {"cp ../image/manifest .", "croftctl image import"},
        {"sed -i s/^kernel=.*/kernel=10/ manifest; resum", "out of range"},
        {"sed -i s/^kernel=.*/kernel=-1/ manifest; resum", "not a number"},
        {"sed -i s/^disk.raw=.*/disk.raw=9999999999999999/ manifest; resum", "0 to 4 TiB"},
        {"echo memory/../../x=1 >>manifest; resum", "no place"},
        {"echo memory/ram=1 >>manifest; resum", "cannot be used"},
        {"seq -f memory/f%g=1 20 >>manifest; resum", "no place"},
        {"sed -i 's/^Notes=.*/Notes={\"a\":1}/' manifest; resum", "Notes"},
        {"sed -i '/^Properties/d' manifest; resum", "Properties"},
        {"sed -i 's/^Image=.*/Image=\"..\"/' manifest; resum", "image's name"},
        {"seq -f '# %g' 100000 >>manifest; resum", "512 KiB"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        repack(cases[i][0]);
        g_autoptr(GVariant) result = try_import("changed.tar", TRUE, &error);
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
        ck_assert_uint_eq(snapshotd_count_items(), ITEMS_BEFORE);
    }
}
END_TEST

START_TEST(random_damage_is_refused_or_harmless)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autofree char *path = g_build_filename(ROOT, "whole.tar", NULL);
    g_autofree char *whole = NULL;
    gsize size;
    guint refused = 0;

    ck_assert(g_file_get_contents(path, &whole, &size, NULL));
    for (int round = 0; round < 90; round++) {
        g_autoptr(GError) error = NULL;
        croft_autofd int fd = croft_test_open(ROOT, "damaged.tar", O_WRONLY | O_CREAT | O_TRUNC);
        guint before = snapshotd_count_items();
        /* Most of the structure is near the start. */
        gsize at = g_rand_int_range(rand, 0, round % 3 == 1 ? 2048 : (int)size);
        char flipped = (char)(whole[at] ^ g_rand_int_range(rand, 1, 256));

        croft_assert_ok(croft_fd_write_at(fd, whole, round % 3 == 0 ? at : size, 0, &error) &&
                            croft_fd_write_at(fd, &flipped, 1, (gint64)at, &error),
                        error);

        g_autoptr(GVariant) result = try_import("damaged.tar", FALSE, &error);
        if (result != NULL) {
            assert_same_disk(result);
            assert_same_memory(result);
        } else {
            croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "The archive cannot be used");
            ck_assert_uint_eq(snapshotd_count_items(), before);
            refused++;
        }
    }
    ck_assert_uint_gt(refused, 45);
}
END_TEST

START_TEST(an_import_leaves_the_reserve_alone)
{
    g_autoptr(GError) error = NULL;

    croft_test_do(ROOT, "echo DiskReserve=4000T >etc/croft/croft.conf");
    ck_assert_ptr_null(try_import("whole.tar", TRUE, &error));
    croft_assert_error(error, CROFT_ERROR_CAPACITY_EXCEEDED, "no room");
    ck_assert_uint_eq(snapshotd_count_items(), ITEMS_BEFORE);
}
END_TEST

START_TEST(bad_exports_say_why)
{
    croft_autofd int file = croft_test_open(ROOT, "out.tar", O_WRONLY | O_CREAT);
    const char *open_disk = snapshotd_create_disk("me", disk, CROFT_GIB);
    const char *changes = snapshotd_create_memory("me", memory);
    int ends[2];

    snapshotd_seal(changes);
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "not sealed", file, "Export",
                             "(%s, '', @a{ss} {}, @h 0)", open_disk);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "only changes", file, "Export",
                             "(%s, %s, @a{ss} {}, @h 0)", disk, changes);

    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    close(ends[0]);
    snapshotd_assert_refuses(CROFT_ERROR_INTERRUPTED, "broke off", ends[1], "Export",
                             "(%s, '', @a{ss} {}, @h 0)", disk);
    close(ends[1]);

    croft_test_do(snapshotd_text(open_disk, "directory"),
                  "qemu-img rebase -u -f qcow2 -F raw -b $CROFT_ROOT/agent disk.qcow2");
    snapshotd_seal(open_disk);
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "names another file", file, "Export",
                             "(%s, '', @a{ss} {}, @h 0)", open_disk);
    croft_test_do(ROOT, "test ! -s out.tar");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, snapshotd_down, a_snapshot_comes_back_the_same,
                             an_import_can_be_exported_again, memory_from_another_host_needs_trust,
                             memory_from_the_same_cluster_is_kept,
                             the_signature_covers_notes_properties_and_memory,
                             crafted_archives_are_refused_and_leave_nothing,
                             random_damage_is_refused_or_harmless,
                             an_import_leaves_the_reserve_alone, bad_exports_say_why)
