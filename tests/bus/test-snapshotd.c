/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Images, disks, memory items and holds. QEMU's own tools write and judge the disks. */
#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "support/snapshotd.h"

#define CHAIN_MAX 6

static void release(const char *prefix)
{
    snapshotd_do("SetHolds", "(%s, @a(ss) [])", prefix);
}

static gint64 collect(void)
{
    g_autoptr(GVariant) reply = snapshotd_call("Collect", "()");
    gint64 items;

    g_variant_get(reply, "(xx)", &items, NULL);
    return items;
}

static void restart(void)
{
    croft_test_bus_kill(&croft_test_snapshotd);
    snapshotd_start();
}

static void note_signal(GDBusConnection *bus, const char *sender, const char *path,
                        const char *interface, const char *name, GVariant *parameters,
                        gpointer count)
{
    (*(guint *)count)++;
}

START_TEST(images_are_imported_replaced_and_removed)
{
    guint signals = 0;
    guint watch =
        g_dbus_connection_signal_subscribe(croft_test_bus.connection, NULL, NULL, "ImagesChanged",
                                           NULL, NULL, 0, note_signal, &signals, NULL);
    const char *first = snapshotd_import_image("base", "image.tar");
    const char *disk = snapshotd_create_disk("me", first, IMAGE_BYTES);

    croft_assert_prints("444\n444\n444", ROOT,
                        "for f in kernel modules.cpio disk.raw; do cmp image/$f " STORE "/%s/$f;"
                        "stat -c %%a " STORE "/%s/$f; done",
                        first, first);

    const char *second = snapshotd_import_image("base", "image.tar");
    g_autoptr(GVariant) images = snapshotd_call("ListImages", "()");
    ck_assert_uint_eq(g_variant_n_children(images), 1);

    g_autoptr(GVariant) listed = g_variant_get_child_value(images, 0);
    ck_assert_str_eq(croft_vardict_text(listed, "id"), second);
    ck_assert_int_eq(croft_vardict_number(listed, "size"), IMAGE_BYTES);
    ck_assert_int_lt(croft_vardict_number(listed, "diskUsed"), CROFT_MIB);

    snapshotd_do("RemoveImage", "('base',)");
    snapshotd_assert_refuses(CROFT_ERROR_NOT_FOUND, "no image \"base\"", -1, "RemoveImage",
                             "('base',)");
    snapshotd_wait_for_items(2);
    ck_assert_str_eq(snapshotd_text(disk, "image"), "base");
    croft_test_do(ROOT, "qemu-img compare -F raw %s image/disk.raw", snapshotd_chain(disk));
    while (signals < 3)
        g_main_context_iteration(NULL, TRUE);
    g_dbus_connection_signal_unsubscribe(croft_test_bus.connection, watch);
}
END_TEST

START_TEST(ordinary_variations_of_an_image_read_the_same)
{
    static const char *const ways[] = {
        "tar cf other.tar -C image .",
        "tar cSf other.tar --format=pax -C image disk.raw kernel manifest modules.cpio",
        "gzip <image.tar >other.tar",
        "xz -0 <image.tar >other.tar",
        ("printf '\\357\\273\\277# Mine\\r\\n[Image]\\r\\nVersion = 1\\r\\n\\r\\n' >image/manifest;"
         "tar cf other.tar -C image ."),
    };

    for (gsize i = 0; i < G_N_ELEMENTS(ways); i++) {
        croft_test_do(ROOT, "%s", ways[i]);
        croft_test_do(ROOT, "cmp image/disk.raw " STORE "/%s/disk.raw",
                      snapshotd_import_image("other", "other.tar"));
    }
}
END_TEST

START_TEST(bad_images_are_refused_and_leave_nothing)
{
    static const char *const cases[][2] = {
        {": >../bad.tar", "cannot be used"},
        {"seq 9000 >../bad.tar", "not a tar file"},
        {"head -c 100000 ../image.tar >../bad.tar", "cut short"},
        {"tar cf ../bad.tar manifest kernel disk.raw", "no modules.cpio"},
        {"touch extra; tar cf ../bad.tar *", "holds \"extra\""},
        {"tar cf ../bad.tar --hard-dereference * kernel", "once each"},
        {"ln -sf ../agent kernel; tar cf ../bad.tar *", "not a regular file"},
        {"sed -i s/1/2/ manifest; tar cf ../bad.tar *", "version 2"},
        {"echo '[Snapshot]' >manifest; tar cf ../bad.tar *", "no [Image]"},
        {"truncate -s 1G kernel; tar cSf ../bad.tar *", "larger than 256 MiB"},
        {": >disk.raw; tar cf ../bad.tar *", "empty"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        croft_test_do(ROOT, "rm -rf bad; cp -r image bad; cd bad; %s", cases[i][0]);

        croft_autofd int archive = croft_test_open(ROOT, "bad.tar", O_RDONLY);
        snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, cases[i][1], archive, "ImportImage",
                                 "('bad', @h 0, @a{sv} {})");
        ck_assert_uint_eq(snapshotd_count_items(), 0);
    }

    croft_autofd int archive = croft_test_open(ROOT, "image.tar", O_RDONLY);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "an image's name", archive, "ImportImage",
                             "('../x', @h 0, @a{sv} {})");
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "Unknown field", archive, "ImportImage",
                             "('x', @h 0, {'force': <true>})");
    croft_test_do(ROOT, "echo DiskReserve=4000T >etc/croft/croft.conf");
    snapshotd_assert_refuses(CROFT_ERROR_CAPACITY_EXCEEDED, "DiskReserve", archive, "ImportImage",
                             "('x', @h 0, @a{sv} {})");
    ck_assert_uint_eq(snapshotd_count_items(), 0);
}
END_TEST

static char *get_initrd(const char *id)
{
    g_autoptr(GVariant) files = snapshotd_call("GetBootFiles", "(%s,)", id);
    const char *kernel;
    char *initrd;

    g_variant_get(files, "(&ss)", &kernel, &initrd);
    croft_test_do(ROOT, "cmp image/kernel %s", kernel);
    return initrd;
}

START_TEST(the_initrd_follows_the_installed_agent)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    g_autofree char *first = get_initrd(image);
    g_autofree char *again = get_initrd(snapshotd_create_disk("me", image, IMAGE_BYTES));

    ck_assert_str_eq(first, again);
    /* The modules are 6 bytes, and the kernel wants the next cpio at a multiple of 4. */
    croft_assert_prints("444 module first-agent 755", ROOT,
                        "tail -c +9 %s | cpio -i --quiet;"
                        "echo $(stat -c %%a %s) $(head -c 6 %s) $(cat init) $(stat -c %%a init)",
                        first, first, first);

    croft_test_do(ROOT, "printf other-agent >agent");
    g_autofree char *second = get_initrd(image);
    ck_assert_str_ne(first, second);
    croft_assert_prints("other-agent", ROOT, "tail -c +9 %s | cpio -i --quiet --to-stdout", second);
    collect();
    croft_test_do(ROOT, "test ! -e %s; test -e %s", first, second);
}
END_TEST

START_TEST(a_disk_reads_as_its_parent_and_names_no_file)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    const char *disk = snapshotd_create_disk("me", image, 4096 * CROFT_GIB);
    const char *folder = snapshotd_text(disk, "directory");

    croft_assert_prints("666 0", folder,
                        "qemu-img check -q -f qcow2 disk.qcow2; echo $(stat -c %%a disk.qcow2)"
                        " $(qemu-img info -f qcow2 disk.qcow2 | grep -c backing)");
    croft_test_do(ROOT, "qemu-io -c 'read -P 0x31 0 1' -c 'write -P 7 4095G 4k' %s",
                  snapshotd_chain(disk));
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "not sealed", -1, "CreateDisk",
                             "('me', %s, %x)", disk, 4096 * CROFT_GIB);
    snapshotd_seal(disk);
    snapshotd_seal(disk);
    croft_assert_prints("444", folder, "stat -c %%a disk.qcow2");
    croft_test_do(ROOT, "qemu-io -c 'read -P 7 4095G 4k' %s",
                  snapshotd_chain(snapshotd_create_disk("me", disk, 4096 * CROFT_GIB)));
}
END_TEST

START_TEST(bad_calls_change_nothing)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    const char *memory = snapshotd_create_memory("me", "");
    const gint64 sizes[] = {-1, IMAGE_BYTES - 512, IMAGE_BYTES + 1, 4097 * CROFT_GIB};

    for (gsize i = 0; i < G_N_ELEMENTS(sizes); i++)
        snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "from 8 MiB to 4 TiB", -1,
                                 "CreateDisk", "('me', %s, %x)", image, sizes[i]);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "holder", -1, "CreateDisk",
                             "('', %s, %x)", image, IMAGE_BYTES);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "wrong kind", -1, "CreateDisk",
                             "('me', %s, %x)", memory, IMAGE_BYTES);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "wrong kind", -1, "CreateMemory",
                             "('me', %s)", image);
    snapshotd_assert_refuses(CROFT_ERROR_NOT_FOUND, "no item", -1, "Describe", "('..',)");
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "prefix", -1, "SetHolds",
                             "('m', [('other', %s)])", image);
    ck_assert_int_eq(collect(), 0);
    ck_assert_uint_eq(snapshotd_count_items(), 2);
}
END_TEST

START_TEST(a_copy_keeps_the_targets_inode)
{
    const char *image = snapshotd_import_image("base", "image.tar");
    const char *source = snapshotd_create_disk("me", image, CROFT_GIB);
    const char *target = snapshotd_create_disk("me", image, CROFT_GIB);

    croft_test_do(ROOT,
                  "ln " STORE "/%s/disk.qcow2 linked; qemu-io -c 'write -P 1 4k 100k' %s;"
                  "qemu-io -c 'write -P 2 900M 2M' %s",
                  target, snapshotd_chain(source), snapshotd_chain(target));
    snapshotd_do("CopyDisk", "(%s, %s)", source, target);
    croft_test_do(ROOT, "cmp linked " STORE "/%s/disk.qcow2", source);

    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "another", -1, "CopyDisk", "(%s, %s)",
                             source, source);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "same parent and size", -1, "CopyDisk",
                             "(%s, %s)", source, snapshotd_create_disk("me", image, IMAGE_BYTES));
    snapshotd_seal(target);
    snapshotd_assert_refuses(CROFT_ERROR_WRONG_STATE, "is sealed", -1, "CopyDisk", "(%s, %s)",
                             source, target);
    croft_test_do(ROOT, "qemu-io -c 'read -P 1 4k 100k' %s", snapshotd_chain(source));
}
END_TEST

START_TEST(a_disk_grows_and_never_shrinks)
{
    const char *disk =
        snapshotd_create_disk("me", snapshotd_import_image("base", "image.tar"), CROFT_GIB);

    croft_test_do(ROOT, "qemu-io -c 'write -P 1 1000M 4k' %s", snapshotd_chain(disk));
    snapshotd_do("GrowDisk", "(%s, %x)", disk, 100 * CROFT_GIB);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "cannot shrink", -1, "GrowDisk",
                             "(%s, %x)", disk, CROFT_GIB);
    croft_test_do(ROOT,
                  "qemu-io -c 'read -P 1 1000M 4k' -c 'read -P 0 99G 4k' -c 'write 99G 4k' %s;"
                  "qemu-img check -f qcow2 " STORE "/%s/disk.qcow2",
                  snapshotd_chain(disk), disk);

    /* As a crash leaves it between the record and the file. */
    g_autoptr(GError) error = NULL;
    g_autofree char *path = g_build_filename(ROOT, STORE, "store.db", NULL);
    croft_test_bus_kill(&croft_test_snapshotd);

    CroftDatabase *records =
        croft_database_open(path, 1, (const char *[]){"", "", "", NULL}, &error);
    croft_assert_ok(records &&
                        croft_database_write(records, CROFT_COMMIT_LAZY, &error,
                                             "UPDATE items SET size = ?, growing = 1 WHERE id = ?",
                                             "xs", 200 * CROFT_GIB, disk),
                    error);
    croft_database_close(records);
    snapshotd_start();
    croft_test_do(ROOT, "qemu-io -c 'read -P 0 199G 4k' %s", snapshotd_chain(disk));
}
END_TEST

START_TEST(deep_generations_keep_a_short_chain_and_their_bytes)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    const char *parent = snapshotd_import_image("base", "image.tar");
    const char *large = NULL;

    croft_test_do(ROOT, "cp image/disk.raw model");
    for (int generation = 0; generation < 14; generation++) {
        gint64 size = IMAGE_BYTES + generation * CROFT_MIB;
        const char *disk = snapshotd_create_disk("me", parent, size);
        g_autofree char *writes =
            g_strdup_printf("-c 'write -P %d %d %d' -c 'write -z %dk 64k'", generation + 1,
                            g_rand_int_range(rand, 0, CROFT_MIB), generation == 0 ? 6000000 : 3000,
                            64 * g_rand_int_range(rand, 0, 100));

        ck_assert_uint_le(snapshotd_chain_length(disk), CHAIN_MAX);
        croft_test_do(ROOT, "truncate -s %d model; qemu-io -f raw %s model; qemu-io %s %s",
                      (int)size, writes, writes, snapshotd_chain(disk));
        snapshotd_seal(disk);
        snapshotd_do("SetHolds", "('', [('me', %s)])", disk);
        croft_test_do(ROOT,
                      "qemu-img compare -F raw %s model; qemu-img check -f qcow2 " STORE
                      "/%s/disk.qcow2",
                      snapshotd_chain(disk), disk);
        large = large != NULL ? large : disk;
        parent = disk;
    }
    /* The large first layer is still shared, and what was merged away is gone. */
    ck_assert_ptr_nonnull(strstr(snapshotd_chain(parent), large));
    snapshotd_wait_for_items(snapshotd_chain_length(parent));
}
END_TEST

START_TEST(memory_is_sealed_with_its_properties)
{
    const char *template = snapshotd_create_memory("template", "");
    const char *changes = snapshotd_create_memory("me", template);
    const char *folder = snapshotd_text(changes, "directory");
    g_autoptr(GVariant) properties =
        g_variant_ref_sink(g_variant_new_parsed("{'cpu': 'a \\'b\\'\\n\\\\ 日本', '': ''}"));

    croft_test_do(folder, "truncate -s 1G ram; ln -s ram devices");
    snapshotd_assert_refuses(CROFT_ERROR_INTERNAL, "devices", -1, "Seal", "(%s, @a{ss} {})",
                             changes);
    croft_test_do(folder, "rm devices; echo state >devices");
    snapshotd_do("Seal", "(%s, %@a{ss})", changes, properties);
    croft_assert_prints("444\n444", folder, "stat -c %%a *");

    release("template");
    restart();
    g_autoptr(GVariant) item = snapshotd_call("Describe", "(%s,)", changes);
    g_autoptr(GVariant) kept = g_variant_lookup_value(item, "properties", NULL);
    ck_assert(g_variant_equal(kept, properties));
    ck_assert_str_eq(croft_vardict_text(item, "parent"), template);
    ck_assert_int_eq(collect(), 0);
    release("me");
    snapshotd_wait_for_items(0);
}
END_TEST

START_TEST(a_prefix_is_a_plain_string)
{
    static const char *const holders[] = {"a/1", "a/10", "A/1", "a_1", "a%", "a/~", "a0", "a"};
    const char *ids[G_N_ELEMENTS(holders)];

    for (gsize i = 0; i < G_N_ELEMENTS(holders); i++)
        ids[i] = snapshotd_create_memory(holders[i], "");
    release("a_");
    release("a%");
    snapshotd_do("SetHolds", "('a/', [('a/new', %s), ('a/new', %s), ('a/x', 'gone')])", ids[1],
                 ids[1]);
    collect();
    for (gsize i = 0; i < G_N_ELEMENTS(holders); i++) {
        g_autoptr(GVariant) item = snapshotd_try(NULL, -1, "Describe", "(%s,)", ids[i]);
        ck_assert_int_eq(item != NULL, i == 1 || i == 2 || i >= 6);
    }
}
END_TEST

static gpointer import_from(gpointer fd)
{
    return snapshotd_try(NULL, GPOINTER_TO_INT(fd), "ImportImage", "('slow', @h 0, @a{sv} {})");
}

/* Returns when the import is half done. @feed is where the rest would go. */
static GThread *begin_import(int *source, int *feed)
{
    int ends[2];
    char start[4096];
    croft_autofd int archive = croft_test_open(ROOT, "image.tar", O_RDONLY);

    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    ck_assert_int_eq(read(archive, start, sizeof start), sizeof start);
    ck_assert_int_eq(write(ends[1], start, sizeof start), sizeof start);
    *source = ends[0];
    *feed = ends[1];

    GThread *thread = g_thread_new(NULL, import_from, GINT_TO_POINTER(*source));
    croft_test_do(ROOT, "until [ -s " STORE "/*/kernel ]; do sleep 0.01; done");
    return thread;
}

START_TEST(what_is_being_made_is_spared_until_a_kill)
{
    croft_autofd int source = -1;
    croft_autofd int feed = -1;
    GThread *thread = begin_import(&source, &feed);

    ck_assert_int_eq(collect(), 0);
    ck_assert_uint_eq(snapshotd_count_items(), 1);
    restart();
    ck_assert_ptr_null(g_thread_join(thread));
    snapshotd_wait_for_items(0);

    /* The job has gone too, though its input is still open. */
    signal(SIGPIPE, SIG_IGN);
    croft_fd_clear(&source);
    while (write(feed, "", 1) == 1)
        g_usleep(10 * G_TIME_SPAN_MILLISECOND);
}
END_TEST

typedef struct {
    const char *tip; /* the last disk that Seal confirmed */
    guint generations;
} Lineage;

static gpointer extend_until_killed(gpointer data)
{
    Lineage *lineage = data;

    for (;;) {
        g_autoptr(GVariant) disk =
            snapshotd_try(NULL, -1, "CreateDisk", "('new', %s, %x)", lineage->tip, IMAGE_BYTES);
        const char *id = disk != NULL ? g_intern_string(croft_vardict_text(disk, "id")) : "";
        g_autoptr(GVariant) sealed = snapshotd_try(NULL, -1, "Seal", "(%s, @a{ss} {})", id);

        if (disk == NULL || sealed == NULL)
            return NULL;
        lineage->tip = id;
        lineage->generations++;

        g_autoptr(GVariant) held = snapshotd_try(NULL, -1, "SetHolds", "('', [('tip', %s)])", id);
    }
}

START_TEST(kills_at_random_lose_nothing_and_leave_nothing)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    Lineage lineage = {
        snapshotd_create_disk("tip", snapshotd_import_image("base", "image.tar"), IMAGE_BYTES)};

    croft_test_do(ROOT, "qemu-io -c 'write -P 9 1M 4k' %s; qemu-img convert %s model",
                  snapshotd_chain(lineage.tip), snapshotd_chain(lineage.tip));
    snapshotd_seal(lineage.tip);
    for (int kills = 0; kills < 20 || lineage.generations < 20; kills++) {
        GThread *thread = g_thread_new(NULL, extend_until_killed, &lineage);

        g_usleep(g_rand_int_range(rand, 0, 150) * G_TIME_SPAN_MILLISECOND);
        croft_test_bus_kill(&croft_test_snapshotd);
        g_thread_join(thread);
        snapshotd_start();
        croft_test_do(ROOT, "qemu-img compare -F raw %s model", snapshotd_chain(lineage.tip));
    }
    snapshotd_do("SetHolds", "('', [('tip', %s)])", lineage.tip);
    snapshotd_wait_for_items(snapshotd_chain_length(lineage.tip));
}
END_TEST

START_TEST(lost_records_do_not_empty_the_store)
{
    const char *image = snapshotd_import_image("base", "image.tar");

    croft_test_bus_stop(&croft_test_snapshotd);
    croft_test_do(ROOT, "mkdir aside; mv " STORE "/store.db* aside;"
                        "$CROFT_BUILD_DIR/croft-snapshotd 2>&1 | grep 'store.db is missing';"
                        "mv aside/* " STORE);
    snapshotd_start();
    croft_test_do(snapshotd_text(image, "directory"), "test -s disk.raw");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    snapshotd_up, snapshotd_down, images_are_imported_replaced_and_removed,
    ordinary_variations_of_an_image_read_the_same, bad_images_are_refused_and_leave_nothing,
    the_initrd_follows_the_installed_agent, a_disk_reads_as_its_parent_and_names_no_file,
    bad_calls_change_nothing, a_copy_keeps_the_targets_inode, a_disk_grows_and_never_shrinks,
    deep_generations_keep_a_short_chain_and_their_bytes, memory_is_sealed_with_its_properties,
    a_prefix_is_a_plain_string, what_is_being_made_is_spared_until_a_kill,
    kills_at_random_lose_nothing_and_leave_nothing, lost_records_do_not_empty_the_store)
