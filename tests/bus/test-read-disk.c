/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* ReadDisk, on a filesystem that mkfs.ext4 made. */
#include <fcntl.h>
#include <unistd.h>

#include "channel/stream.h"
#include "common/file.h"
#include "support/snapshotd.h"

static const char *disk, *user = "";

static void set_up(void)
{
    user = "";
    snapshotd_up();
    croft_test_do(
        ROOT, "mkdir -p tree/home/user/work/empty tree/etc; cd tree; echo guest >etc/passwd;"
              "truncate -s 40M large; seq 5000 >>large; truncate -s 3M blank; echo a >holes;"
              "truncate -s 2M holes; echo b >>holes; truncate -s 9M holes; cd home/user;"
              "ln -s /etc/passwd absolute; ln -s ../../../../../etc up; ln -s loop loop;"
              "ln -s $CROFT_ROOT/agent host; mkfifo pipe; cd work;"
              "seq 90000 >script; chmod 755 script; touch -d @1700000000 script; ln script twin;"
              "for name in '日本 😀' -rf 'a\nb' \"$(printf 'x\\377')\" $(seq -s x 70); do"
              " echo \"$name\" >\"./$name\"; done;"
              "ln -s $(seq -s x 70) long; ln -s nowhere dangling; cd $CROFT_ROOT;"
              "rm image/disk.raw; mkfs.ext4 -q -b 4096 -d tree image/disk.raw 16M;"
              "tar cSf image.tar -C image .");
    disk = snapshotd_create_disk("me", snapshotd_import_image("base", "image.tar"), CROFT_GIB);
}

static int open_stream(const char *operation, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GUnixFDList) fds = NULL;
    g_autoptr(GVariant) reply = g_dbus_connection_call_with_unix_fd_list_sync(
        croft_test_bus.connection, "org.croft.Snapshot1", "/org/croft/Snapshot1",
        "org.croft.Snapshot1.Manager", "ReadDisk",
        g_variant_new("(ss^ays)", disk, operation, path, user), NULL, G_DBUS_CALL_FLAGS_NONE,
        G_MAXINT, NULL, &fds, NULL, &error);

    croft_assert_ok(reply, error);
    return g_unix_fd_list_get(fds, 0, NULL);
}

/* Takes @stream. The data goes to the file "out". Returns the INFO, or without one the END. */
static CroftRecord *drain(int stream, GError **error)
{
    croft_autofd int from = stream;
    croft_autofd int out = croft_test_open(ROOT, "out", O_WRONLY | O_CREAT | O_TRUNC);
    g_autoptr(CroftRecord) info = NULL;

    for (;;) {
        g_autoptr(CroftRecord) record = croft_record_receive(from, CROFT_NO_DEADLINE, error);

        if (record == NULL || !croft_record_check_end(record, error))
            return NULL;
        if (record->type == CROFT_RECORD_END)
            return info != NULL ? g_steal_pointer(&info) : g_steal_pointer(&record);
        if (record->type == CROFT_RECORD_INFO)
            info = g_steal_pointer(&record);
        else
            ck_assert_int_eq(write(out, record->fields.data, record->fields.size),
                             record->fields.size);
    }
}

static CroftRecord *finish(int stream)
{
    g_autoptr(GError) error = NULL;
    CroftRecord *record = drain(stream, &error);

    croft_assert_ok(record, error);
    return record;
}

static void assert_reads(int stream, const char *file)
{
    croft_record_free(finish(stream));
    croft_test_do(ROOT, "cmp out %s", file);
}

static void assert_fails(const char *operation, const char *path, CroftError code, const char *part)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(drain(open_stream(operation, path), &error));
    croft_assert_error(error, code, part);
}

START_TEST(files_are_described_and_read)
{
    for (int reading = 0; reading < 2; reading++) {
        g_autoptr(CroftRecord) file =
            finish(open_stream(reading ? "file.read" : "file.stat", "work/script"));

        ck_assert_str_eq(croft_fields_get(file->fields, "type"), "file");
        ck_assert_str_eq(croft_fields_get(file->fields, "size"), "528894");
        ck_assert_int_eq(croft_fields_get_number(file->fields, "mode", 0), 0755);
        ck_assert_str_eq(croft_fields_get(file->fields, "modifiedAt"), "1700000000000000");
    }
    croft_test_do(ROOT, "cmp out tree/home/user/work/script");

    g_autoptr(CroftRecord) folder = finish(open_stream("file.stat", "up/"));
    g_autoptr(CroftRecord) other = finish(open_stream("file.stat", "pipe"));
    ck_assert_str_eq(croft_fields_get(folder->fields, "type"), "directory");
    ck_assert_str_eq(croft_fields_get(other->fields, "type"), "other");
}
END_TEST

START_TEST(links_resolve_inside_the_disk)
{
    static const char *const paths[] = {"absolute", "~/up/passwd", "/../etc//./passwd",
                                        "up/../etc/passwd"};

    for (gsize i = 0; i < G_N_ELEMENTS(paths); i++)
        assert_reads(open_stream("file.read", paths[i]), "tree/etc/passwd");
    assert_reads(open_stream("file.read", "work/long"), "tree/home/user/work/long");
    assert_fails("file.read", "host", CROFT_ERROR_NOT_FOUND, "\"host\"");
    assert_fails("file.read", "loop", CROFT_ERROR_INVALID_REQUEST, "symbolic links");
}
END_TEST

START_TEST(wrong_requests_say_why)
{
    assert_fails("file.stat", "missing", CROFT_ERROR_NOT_FOUND, "No such file");
    assert_fails("file.stat", "absolute/", CROFT_ERROR_INVALID_REQUEST, "Not a directory");
    assert_fails("file.stat", "", CROFT_ERROR_INVALID_REQUEST, "1 to 4095");
    assert_fails("file.read", "work", CROFT_ERROR_INVALID_REQUEST, "a folder");
    assert_fails("file.read", "pipe", CROFT_ERROR_INVALID_REQUEST, "not a regular file");
    assert_fails("archive.read", "pipe", CROFT_ERROR_INVALID_REQUEST, "not a regular file");
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "only file.stat", -1, "ReadDisk",
                             "(%s, 'file.write', b'x', '')", disk);
    croft_test_do(ROOT, "qemu-io -c 'write -z 0 64k' %s", snapshotd_chain(disk));
    assert_fails("file.stat", "/", CROFT_ERROR_WRONG_STATE, "Bad magic number");
}
END_TEST

START_TEST(a_folder_becomes_a_tar)
{
    croft_record_free(finish(open_stream("archive.read", "work")));
    croft_assert_prints(
        "755 1700000000 2", ROOT,
        "mkdir got; tar xpf out -C got; diff -r --no-dereference got tree/home/user/work;"
        "stat -c '%%a %%Y %%h' got/script");
    croft_record_free(finish(open_stream("archive.read", "/large")));
    croft_test_do(ROOT,
                  "test $(stat -c %%s out) -lt 1000000; tar xOf out large | cmp - tree/large");
    croft_record_free(finish(open_stream("archive.read", "/")));
    croft_test_do(ROOT, "test $(stat -c %%s out) -lt 1000000; mkdir all; tar xf out -C all; test "
                        "-p all/home/user/pipe;"
                        "for file in large holes blank; do cmp all/$file tree/$file; done");
}
END_TEST

/* Has debugfs change the filesystem, and puts the difference in the disk's own file. */
static void change_filesystem(const char *commands)
{
    croft_test_do(ROOT,
                  "cp image/disk.raw changed; printf '%s' | debugfs -w -f - changed;"
                  "qemu-img convert -n -f raw -O qcow2 changed %s",
                  commands, snapshotd_chain(disk));
}

START_TEST(a_path_starts_where_it_would_in_the_guest)
{
    static const char files[] = "mkdir etc/croft\\nmkdir app\\nmkdir n\\nrm etc/passwd\\n"
                                "write passwd etc/passwd\\nwrite variables etc/croft/image.env\\n"
                                "write in-app app/f\\nwrite at-home n/f\\n";

    croft_test_do(ROOT, "echo 1 >in-app; echo 2 >at-home; echo node:x:7:7::/n:/bin/sh >passwd;"
                        "echo 'CROFT_IMAGE_USER=\"node\"' >variables");
    change_filesystem(files);
    assert_reads(open_stream("file.read", "f"), "at-home");
    user = "user";
    assert_reads(open_stream("file.read", "work/script"), "tree/home/user/work/script");

    croft_test_do(ROOT, "echo 'CROFT_IMAGE_FOLDER=\"/app\"' >>variables");
    change_filesystem(files);
    assert_reads(open_stream("file.read", "f"), "in-app");
    user = "7";
    assert_reads(open_stream("file.read", "~/f"), "at-home");
    user = "zed";
    assert_fails("file.read", "f", CROFT_ERROR_INVALID_REQUEST, "no user \"zed\"");

    user = "";
    croft_test_do(ROOT, "echo CROFT_IMAGE_FOLDER=/gone >>variables");
    change_filesystem(files);
    assert_reads(open_stream("file.read", "f"), "at-home");
}
END_TEST

START_TEST(a_stream_shows_the_disk_as_it_was_when_opened)
{
    croft_test_do(ROOT, "seq 300000 >new");
    change_filesystem("write new /new\\nrm /large\\nwrite tree/large /moved\\n");

    int small = open_stream("file.read", "/new");
    int large = open_stream("file.read", "/moved");
    croft_test_do(ROOT, "qemu-io -c 'write -P 1 0 16M' %s", snapshotd_chain(disk));
    snapshotd_do("SetHolds", "('', @a(ss) [])");
    snapshotd_wait_for_items(1);
    croft_test_bus_kill(&croft_test_snapshotd);
    assert_reads(small, "new");
    assert_reads(large, "tree/large");
    snapshotd_start();
}
END_TEST

START_TEST(a_root_keeps_its_devices_and_attributes_but_not_the_modules)
{
    change_filesystem(
        "mknod null c 1 3\\nmknod big b 300 4464\\nea_set holes user.note hi\\n"
        "sif holes uid 70000\\nsif holes mode 0104751\\nmkdir usr\\nmkdir usr/modules\\n"
        "write agent usr/modules/a.ko\\nsymlink lib usr\\n"
        "ln home/user/up up\\nsif up links_count 2\\n");
    croft_record_free(finish(open_stream("root.read", "")));
    croft_assert_prints(
        "./ 1,3 -rwsr-x--x 70000 user.note ./usr/modules/ h", ROOT,
        "tar tf out | head -n 1 >said; tar tvf out ./null | awk '{print $3}' >>said;"
        "tar tvvf out --xattrs --numeric-owner ./holes | grep -oE '^-.{9}|70000|user.note'"
        " >>said; tar tf out | grep modules >>said; tar tvf out ./up | cut -c 1 >>said;"
        "xargs <said");
    croft_assert_prints("300,4464", ROOT, "tar tvf out ./big | awk '{print $3}'");
    croft_test_do(ROOT, "mkdir got; tar xf out -C got ./home/user/work;"
                        "diff -r --no-dereference got/home/user/work tree/home/user/work");
}
END_TEST

START_TEST(a_folder_inside_itself_is_an_error)
{
    change_filesystem("ln /home /home/user/work/again\\n");
    assert_fails("archive.read", "/home", CROFT_ERROR_WRONG_STATE, "two places");
}
END_TEST

START_TEST(a_crashed_disk_is_replayed_and_left_untouched)
{
    croft_test_do(ROOT, "cp image/disk.raw later; echo recovered >new;"
                        "debugfs -w -R 'write new /new' later");

    g_autofree char *blocks = croft_test_shell(
        ROOT, "list=$(cmp -l image/disk.raw later | awk '{print int(($1 - 1) / 4096)}' | uniq | "
              "grep -vx 0);"
              "for block in $list; do dd if=later bs=4k skip=$block count=1; done >blocks;"
              "echo $list | tr ' ' ,");
    g_autofree char *commands = g_strdup_printf("jo -c\\njw -b %s blocks\\njc\\n", blocks);
    change_filesystem(commands);
    croft_test_do(ROOT,
                  "debugfs -R 'cat /new' changed 2>&1 | grep 'not found';"
                  "cp " STORE "/%s/disk.qcow2 before",
                  disk);
    assert_reads(open_stream("file.read", "/new"), "new");
    croft_test_do(ROOT, "cmp " STORE "/%s/disk.qcow2 before", disk);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, snapshotd_down, files_are_described_and_read,
                             links_resolve_inside_the_disk, wrong_requests_say_why,
                             a_folder_becomes_a_tar, a_path_starts_where_it_would_in_the_guest,
                             a_stream_shows_the_disk_as_it_was_when_opened,
                             a_root_keeps_its_devices_and_attributes_but_not_the_modules,
                             a_folder_inside_itself_is_an_error,
                             a_crashed_disk_is_replayed_and_left_untouched)
