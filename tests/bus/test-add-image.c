/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* FindLayers, AddImage and Measure: images that share their layers. */
#include <fcntl.h>
#include <unistd.h>

#include "common/file.h"
#include "support/snapshotd.h"

/*
 * layer NAME [BYTES] makes NAME.tar, which holds the file NAME. oci FILE LAYER... makes an archive
 * with the configuration $config. It leaves out -LAYER, and has B under the diff id of A for A=B.
 */
#define TOOLS                                                                                      \
    "sum() { sha256sum <$1 | cut -c -64; };"                                                       \
    "layer() { mkdir -p files; head -c ${2-100} /dev/urandom >files/$1;"                           \
    "  tar -C files -cf $1.tar $1; };"                                                             \
    "blob() { s=$(sum $1); [ ${2-} ] || cp $1 oci/blobs/sha256/$s;"                                \
    "  echo '{\"digest\":\"sha256:'$s'\"}'; };"                                                    \
    "oci() { out=$1; shift; rm -rf oci; mkdir -p oci/blobs/sha256; l= ids=; for f; do"             \
    "  n=${f#-}; gzip -1n <${n#*=}.tar >packed; l=$l${l:+,}$(blob packed ${f%$n});"                \
    "  ids=$ids${ids:+,}'\"sha256:'$(sum ${n%=*}.tar)'\"'; done;"                                  \
    "  echo '{\"config\":'${config-null}',\"rootfs\":{\"diff_ids\":['$ids']}}' >config;"           \
    "  echo '{\"config\":'$(blob config)',\"layers\":['$l']}' >manifest;"                          \
    "  echo '{\"manifests\":['$(blob manifest)']}' >oci/index.json; tar -C oci -cf $out .; };"

#define run(script) croft_test_do(ROOT, "%s%s", TOOLS, script)

#define KIB 1024

static const char *lender;

static void set_up(void)
{
    snapshotd_up();
    run("mkdir -p lender/lib/modules/6.1; seq 300000 >lender/lib/modules/6.1/a.ko;"
        "(cd image; mkfs.ext4 -qF -d ../lender disk.raw; tar cf ../image.tar *);"
        "layer a 3M; layer b; layer c; layer d");
    lender = snapshotd_import_image("base", "image.tar");
}

static GVariant *try_add(const char *scope, const char *file, gint64 max_bytes, GError **error)
{
    croft_autofd int archive = croft_test_open(ROOT, file, O_RDONLY);

    return snapshotd_try(error, archive, "AddImage", "(%s, %s, @h 0, {'maxBytes': <%x>})", file,
                         scope, max_bytes);
}

/* The file's name is the holder. */
static const char *add(const char *scope, const char *file)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) image = try_add(scope, file, CROFT_GIB, &error);

    croft_assert_ok(image, error);
    return g_intern_string(croft_vardict_text(image, "id"));
}

static void assert_refused(const char *file, gint64 max_bytes, CroftError code, const char *part)
{
    g_autoptr(GError) error = NULL;

    ck_assert_ptr_null(try_add("alice", file, max_bytes, &error));
    croft_assert_error(error, code, part);
}

static const char *found;

static gint64 find(const char *scope, const char *layers)
{
    g_autofree char *text =
        croft_test_shell(ROOT, "%s for f in %s; do echo sha256:$(sum $f.tar); done", TOOLS, layers);
    g_auto(GStrv) ids = g_strsplit(text, "\n", -1);
    g_autoptr(GVariant) reply = snapshotd_call("FindLayers", "('found', %s, %^as)", scope, ids);
    g_autoptr(GVariant) item = NULL;
    gint64 count;

    g_variant_get(reply, "(@a{sv}x)", &item, &count);
    found = g_intern_string(croft_vardict_text(item, "id"));
    return count;
}

static void release(const char *holder)
{
    snapshotd_do("SetHolds", "(%s, @a(ss) [])", holder);
    snapshotd_do("Collect", "()");
}

static const char *parent_of(const char *id)
{
    return snapshotd_text(id, "parent");
}

static gint64 measure(const char *const *ids)
{
    g_autoptr(GVariant) bytes = snapshotd_call("Measure", "(%^as,)", ids);

    return g_variant_get_int64(bytes);
}

#define measure(...) measure((const char *[]){__VA_ARGS__, NULL})

/* Leaves its files in "out", and checks that it has the modules and those of @layers. */
static void assert_has(const char *id, const char *layers)
{
    croft_assert_prints(layers, ROOT,
                        "rm -rf out; mkdir out; qemu-img convert %s flat; e2fsck -fn flat >&2;"
                        "debugfs -R 'rdump / out' flat; diff -r lender/lib/modules out/lib/modules;"
                        "rmdir out/lost+found; for f in $(ls files); do if [ -e out/$f ]; then"
                        " cmp files/$f out/$f >&2 && echo $f; fi; done | xargs",
                        snapshotd_chain(id));
}

START_TEST(images_share_the_layers_that_they_begin_with)
{
    ck_assert_int_eq(find("alice", "a b c"), 0);

    const char *kernel = found;
    run("oci 1 a b c; oci 2 -a -b d; oci 3 -a c");

    const char *first = add("alice", "1");
    ck_assert_int_eq(find("alice", "a b d"), 2);
    ck_assert_str_eq(found, parent_of(first));
    ck_assert_str_eq(parent_of(parent_of(found)), kernel);

    const char *second = add("alice", "2"), *third = add("alice", "3");
    ck_assert_str_eq(parent_of(second), found);
    ck_assert_str_eq(parent_of(third), parent_of(found));
    ck_assert_int_eq(find("alice", "b a"), 0);
    assert_has(first, "a b c");
    assert_has(second, "a b d");
    assert_has(third, "a c");

    gint64 one = measure(first);
    ck_assert(one > 3 * CROFT_MIB && one < 3 * CROFT_MIB + 400 * KIB);
    ck_assert_int_lt(measure(first, second, first, lender, "gone") - one, 200 * KIB);
    ck_assert_int_gt(measure(first, second), one);
    ck_assert_int_eq(measure(kernel, lender), 0);
}
END_TEST

START_TEST(the_same_image_is_the_same_item_and_tells_what_it_is)
{
    run("oci 3 -a b; config='{\"Cmd\":[\"x\"]}'; oci 2 -a -b; oci 1 a b");

    const char *id = add("alice", "1");
    g_autoptr(GVariant) item = snapshotd_call("Describe", "(%s,)", id);
    g_autoptr(GVariant) properties = g_variant_lookup_value(item, "properties", NULL);
    ck_assert_str_eq(croft_vardict_text(properties, "layers"), "2");
    ck_assert_str_eq(croft_vardict_text(properties, "config"), "{\"Cmd\":[\"x\"]}");
    croft_assert_prints(croft_vardict_text(properties, "digest"), ROOT,
                        "%s echo sha256:$(sum manifest)", TOOLS);
    ck_assert_ptr_null(croft_vardict_text(item, "name"));
    ck_assert_int_eq(croft_vardict_number(item, "imageFiles"), 3);
    ck_assert_int_eq(croft_vardict_number(item, "diskUsed"), measure(id));

    ck_assert_str_eq(add("alice", "2"), id);
    ck_assert_str_ne(add("alice", "3"), id);
    release("1");
    assert_has(id, "a b");
}
END_TEST

START_TEST(scopes_share_only_the_kernel)
{
    run("oci 1 a b; oci 2 -a b");

    const char *alices = add("alice", "1"), *roots = snapshotd_import_image("one", "1");
    ck_assert_int_eq(find("bob", "a b"), 0);
    g_autoptr(GError) error = NULL;
    ck_assert_ptr_null(try_add("bob", "2", CROFT_GIB, &error));
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "is not in it");

    const char *layers[] = {parent_of(alices), parent_of(add("bob", "1")), parent_of(roots)};
    for (gsize i = 0; i < G_N_ELEMENTS(layers); i++) {
        ck_assert_str_ne(layers[i], layers[(i + 1) % G_N_ELEMENTS(layers)]);
        ck_assert_str_eq(parent_of(layers[i]), found);
    }
    ck_assert_str_eq(parent_of(snapshotd_import_image("two", "2")), parent_of(roots));
    ck_assert_int_eq(measure(roots), 0);
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "A scope", -1, "FindLayers",
                             "('me', '', @as [])");
    snapshotd_assert_refuses(CROFT_ERROR_INVALID_REQUEST, "diff id", -1, "FindLayers",
                             "('me', 'bob', ['sha256:0'])");
}
END_TEST

START_TEST(a_failure_leaves_nothing_for_others_to_find)
{
    run("oci wrong b c=d a; oci absent b c -a; oci large b a c;"
        "config='{\"User\":\"x\"}'; oci unfit a b");
    assert_refused("wrong", CROFT_GIB, CROFT_ERROR_INVALID_REQUEST, "diff id is wrong");
    assert_refused("absent", CROFT_GIB, CROFT_ERROR_INVALID_REQUEST, "is not in it");
    assert_refused("unfit", CROFT_GIB, CROFT_ERROR_INVALID_REQUEST, "no such user");
    assert_refused("large", 3 * CROFT_MIB, CROFT_ERROR_LIMIT_REACHED, "quota");
    assert_refused("image.tar", CROFT_MIB, CROFT_ERROR_LIMIT_REACHED, "quota");
    snapshotd_wait_for_items(1);
    ck_assert_int_eq(find("alice", "b c a"), 0);

    run("echo DiskReserve=1000T >etc/croft/croft.conf");
    assert_refused("large", CROFT_GIB, CROFT_ERROR_CAPACITY_EXCEEDED, "no room");
    ck_assert_uint_eq(snapshotd_count_items(), 2);
}
END_TEST

START_TEST(only_new_data_counts_against_the_limit)
{
    g_autoptr(GError) error = NULL;

    run("oci 1 a b; oci 2 a c");
    add("alice", "1");

    g_autoptr(GVariant) second = try_add("alice", "2", 200 * KIB, &error);
    croft_assert_ok(second, error);

    g_autoptr(GVariant) again = try_add("alice", "2", 0, &error);
    croft_assert_ok(again, error);
}
END_TEST

static gpointer add_in_thread(gpointer file)
{
    g_autoptr(GVariant) image = try_add("alice", file, CROFT_GIB, NULL);

    return image != NULL ? (gpointer)g_intern_string(croft_vardict_text(image, "id")) : NULL;
}

START_TEST(images_that_come_at_once_share_their_base)
{
    static const char *const files[] = {"1", "2", "3", "4", "5", "6", "6", "6"};
    GThread *threads[G_N_ELEMENTS(files)];
    const char *ids[G_N_ELEMENTS(files)];

    run("for i in $(seq 6); do layer own$i; oci $i a b own$i; done");
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++)
        threads[i] = g_thread_new("add", add_in_thread, (gpointer)files[i]);
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++)
        ids[i] = g_thread_join(threads[i]);
    for (gsize i = 0; i < G_N_ELEMENTS(files); i++) {
        ck_assert_ptr_nonnull(ids[i]);
        ck_assert_str_eq(parent_of(ids[i]), parent_of(ids[0]));
    }
    /* The lender, the kernel's disk, two layers and six images. */
    ck_assert_uint_eq(snapshotd_count_items(), 10);
    assert_has(ids[7], "a b own6");
}
END_TEST

START_TEST(a_kill_while_disks_are_written_leaves_nothing)
{
    run("layer large 40M; oci 1 b large c");
    find("alice", "b");

    GThread *thread = g_thread_new("add", add_in_thread, "1");
    while (snapshotd_count_items() < 5)
        g_usleep(G_TIME_SPAN_MILLISECOND);
    croft_test_bus_kill(&croft_test_snapshotd);
    g_thread_join(thread);
    snapshotd_start();
    /* On a busy machine the kill may have come too late. */
    release("1");
    ck_assert_uint_eq(snapshotd_count_items(), 2);
    assert_has(add("alice", "1"), "b c large");
}
END_TEST

START_TEST(layers_stay_as_long_as_something_stands_on_them)
{
    run("oci 1 a b c; oci 2 a d");
    add("alice", "1");

    const char *second = add("alice", "2");
    snapshotd_do("RemoveImage", "('base',)");
    release("1");
    /* The kernel's disk, one layer and the image. */
    ck_assert_uint_eq(snapshotd_count_items(), 3);

    g_autoptr(GVariant) files = snapshotd_call("GetBootFiles", "(%s,)", second);
    const char *kernel, *initrd;
    g_variant_get(files, "(&s&s)", &kernel, &initrd);
    croft_test_do(ROOT, "cmp %s image/kernel; printf other-agent >agent", kernel);
    ck_assert(strstr(initrd, parent_of(parent_of(second))) != NULL);
    snapshotd_do("Collect", "()");
    ck_assert(!g_file_test(initrd, G_FILE_TEST_EXISTS));
    assert_has(second, "a d");
    release("2");
    ck_assert_uint_eq(snapshotd_count_items(), 0);
}
END_TEST

static const char *export_and_import(const char *id)
{
    g_autoptr(GError) error = NULL;
    croft_autofd int archive = croft_test_open(ROOT, "export.tar", O_RDWR | O_CREAT);
    g_autoptr(GVariant) done =
        snapshotd_try(&error, archive, "Export", "(%s, '', @a{ss} {}, @h 0)", id);

    croft_assert_ok(done, error);
    lseek(archive, 0, SEEK_SET);

    g_autoptr(GVariant) copy = snapshotd_try(&error, archive, "Import", "('copy', @h 0, false)");
    croft_assert_ok(copy, error);
    return g_intern_string(croft_vardict_text(copy, "disk"));
}

START_TEST(a_name_may_be_a_reference)
{
    const char *name = "registry.test:5000/team/app:1.0";

    run("oci in b");
    ck_assert_str_eq(snapshotd_text(export_and_import(snapshotd_import_image(name, "in")), "image"),
                     name);
}
END_TEST

START_TEST(a_chain_is_bounded_and_never_merged_into)
{
    static const guint lengths[] = {8, 11, 13, 14, 14};
    const char *image = NULL;

    run("all=a; for i in $(seq 5); do for j in $(seq 8); do layer x$i$j; all=\"$all x$i$j\"; done;"
        "oci $i $all; done");
    for (gsize i = 0; i < G_N_ELEMENTS(lengths); i++) {
        image = add("alice", (char[]){(char)('1' + i), '\0'});
        ck_assert_uint_eq(snapshotd_chain_length(image), lengths[i]);
    }
    /* The largest layer has kept its cut. */
    ck_assert_int_eq(find("alice", "a"), 1);

    const char *disk = image;
    for (int i = 0; i < 7; i++) {
        disk = snapshotd_create_disk("disks", disk, CROFT_GIB);
        croft_test_do(ROOT, "qemu-io -c 'write -P %d %dM 4k' %s", i + 1, 900 + i,
                      snapshotd_chain(disk));
        snapshotd_seal(disk);
        ck_assert_uint_le(snapshotd_chain_length(disk), 14 + 4);
        ck_assert(i >= 4 || snapshotd_chain_length(disk) == 14U + i + 1);
    }
    ck_assert_int_gt(measure(disk), measure(image));

    croft_test_do(ROOT,
                  "cd " STORE "/%s; qemu-img compare -f raw disk.raw %s;"
                  "cmp kernel $CROFT_ROOT/image/kernel; e2fsck -fn disk.raw",
                  export_and_import(disk), snapshotd_chain(disk));
}
END_TEST

START_TEST(no_layer_reaches_the_modules_wherever_lib_leads)
{
    run("mkdir -p 1/usr/lib/modules/6.1 1/lost+found/6.1 2; ln -s usr/lib 1/lib;"
        "echo no >1/lost+found/6.1/a.ko; touch 2/.wh..wh..opq 2/.wh.lost+found;"
        "tar -C 1 -cf link.tar .; tar -C 2 -cf hide.tar .; oci in a hide link b; oci empty");
    assert_has(add("alice", "in"), "b");
    croft_test_do(ROOT, "test -L out/lib -a -f out/usr/lib/modules/6.1/a.ko");
    assert_has(add("alice", "empty"), "");
}
END_TEST

START_TEST(only_the_administrators_container_image_brings_its_kernel)
{
    run("mkdir -p k/boot k/bin k/lib/modules/7; echo own >k/boot/vmlinuz-7; touch k/bin/sh;"
        "(cd k/lib/modules/7; echo ext4.ko: >modules.dep; echo module | xz >ext4.ko;"
        "printf 'virtio_%s.ko\\n' pci blk console net >modules.builtin);"
        "tar -C k -cf k.tar .; oci in k b");

    const char *const cases[][2] = {
        {add("alice", "in"), "1 6.1 7"},
        {snapshotd_import_image("own", "in"), "own 7"},
        {add("alice", "k.tar"), "own 7"},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GVariant) files = snapshotd_call("GetBootFiles", "(%s,)", cases[i][0]);
        const char *kernel;

        g_variant_get(files, "(&s&s)", &kernel, NULL);
        croft_assert_prints(
            cases[i][1], ROOT,
            "qemu-img convert %s flat; e2fsck -fn flat >&2; rm -rf modules;"
            "debugfs -R 'rdump lib/modules .' flat; echo $(head -n 1 %s; ls modules)",
            snapshotd_chain(cases[i][0]), kernel);
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(
    set_up, snapshotd_down, images_share_the_layers_that_they_begin_with,
    the_same_image_is_the_same_item_and_tells_what_it_is, scopes_share_only_the_kernel,
    a_failure_leaves_nothing_for_others_to_find, only_new_data_counts_against_the_limit,
    images_that_come_at_once_share_their_base, a_kill_while_disks_are_written_leaves_nothing,
    layers_stay_as_long_as_something_stands_on_them, a_name_may_be_a_reference,
    a_chain_is_bounded_and_never_merged_into, no_layer_reaches_the_modules_wherever_lib_leads,
    only_the_administrators_container_image_brings_its_kernel)
