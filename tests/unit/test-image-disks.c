/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Layers that are written as a chain of disks, against the same layers stacked in memory. */
#include <fcntl.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "common/file.h"
#include "job/root/root.h"
#include "job/root/volume.h"
#include "support/disks.h"

#define HERE croft_test_folder
#define ROUNDS 12
#define DISKS_MAX 6
#define PAGE CROFT_PAGE_BYTES
/* What has no entry of its own is dated by the clock, which is later than this. */
#define LATEST 1000000

typedef struct {
    GRand *rand;
    CroftSpool spool;
    CroftTree *flat;
    int base, disks[DISKS_MAX]; /* nearest last */
    guint count;
    gint64 size;

    CroftChain *parent; /* these three while a disk is being made */
    CroftTree *root;
    CroftInode *modules;

    CroftTar *tar; /* these two while a layer is being made */
    int layer;
} Stack;

static int create(const char *name)
{
    return croft_test_open(HERE, name, O_RDWR | O_CREAT | O_TRUNC);
}

static void begin(Stack *stack, GRand *rand)
{
    g_autoptr(GError) error = NULL;

    *stack = (Stack){rand, {{create("spool")}}, .base = create("base")};
    stack->flat = croft_tree_new(&stack->spool);

    g_autoptr(CroftTree) root = croft_tree_new(&stack->spool);
    croft_assert_ok(
        croft_tree_write_text(root, CROFT_MODULES_ASIDE "/6.1/a.ko", "module", 0644, &error) &&
            croft_ext4_write(root, NULL, &(CroftOutput){stack->base}, &stack->size, &error),
        error);
}

static void end(Stack *stack)
{
    croft_tree_free(stack->flat);
    close(stack->spool.output.fd);
    close(stack->base);
    for (guint i = 0; i < stack->count; i++)
        close(stack->disks[i]);
}

static CroftChain *open_chain(const Stack *stack)
{
    int nearest_first[DISKS_MAX];

    for (guint i = 0; i < stack->count; i++)
        nearest_first[i] = stack->disks[stack->count - 1 - i];
    return croft_chain_new(nearest_first, stack->count, stack->base, stack->size, NULL);
}

static CroftOutput add_output(Stack *stack)
{
    g_autofree char *name = g_strdup_printf("%u.qcow2", stack->count);

    ck_assert_uint_lt(stack->count, DISKS_MAX);
    stack->disks[stack->count] = create(name);
    return (CroftOutput){stack->disks[stack->count++]};
}

static gboolean write_out(const void *bytes, gsize length, gpointer fd, GError **error)
{
    return write(GPOINTER_TO_INT(fd), bytes, length) == (gssize)length;
}

static void begin_layer(Stack *stack)
{
    stack->layer = create("layer");
    stack->tar = croft_tar_create(write_out, GINT_TO_POINTER(stack->layer));
}

static void end_layer(Stack *stack)
{
    g_autoptr(GError) error = NULL;

    ck_assert(croft_tar_finish(stack->tar, NULL));
    croft_tar_free(stack->tar);
    if (stack->root == NULL) {
        stack->parent = open_chain(stack);
        stack->root = croft_tree_new(&stack->spool);
        stack->modules = croft_ext4_load(stack->root, stack->parent, &error);
        croft_assert_ok(stack->modules, error);
    }
    for (int i = 0; i < 2; i++) {
        g_autoptr(CroftTar) tar =
            croft_tar_open_part(stack->layer, 0, lseek(stack->layer, 0, SEEK_END), &error);

        croft_assert_ok(tar && croft_layer_apply(i ? stack->root : stack->flat, tar, TRUE, &error),
                        error);
    }
    close(stack->layer);
}

static CroftTarEntry *entry_new(Stack *stack, const char *path, guint32 type)
{
    static char value[3000] = "value";
    CroftTarEntry *entry = archive_entry_new();

    archive_entry_set_pathname(entry, path);
    archive_entry_set_mode(entry, type | g_rand_int_range(stack->rand, 0, 010000));
    archive_entry_set_uid(entry, g_rand_int_range(stack->rand, 0, 100000));
    archive_entry_set_gid(entry, g_rand_int_range(stack->rand, 0, 100000));
    archive_entry_set_mtime(entry, g_rand_int_range(stack->rand, 0, LATEST), 0);
    archive_entry_set_size(entry, 0);
    /* A short one lies in the inode, and a long one in a block. */
    if (g_rand_int_range(stack->rand, 0, 4) == 0)
        archive_entry_xattr_add_entry(entry, "user.a", value,
                                      g_rand_boolean(stack->rand) ? 5 : sizeof value);
    return entry;
}

static void add(Stack *stack, const char *path, guint32 type)
{
    g_autoptr(CroftTarEntry) entry = entry_new(stack, path, type);
    g_autofree char *target = g_strnfill(g_rand_int_range(stack->rand, 55, 65), 't');

    if (S_ISLNK(type))
        archive_entry_set_symlink(entry, target);
    if (S_ISCHR(type))
        archive_entry_set_rdev(entry, makedev(1, 3));
    ck_assert(croft_tar_add(stack->tar, entry, NULL));
}

/* With @holes, every other page is one, so that the file has many extents. */
static void add_file(Stack *stack, const char *path, gint64 size, gboolean holes)
{
    g_autoptr(CroftTarEntry) entry = entry_new(stack, path, S_IFREG);
    guint8 page[PAGE];
    gboolean written = TRUE;

    archive_entry_set_size(entry, size);
    ck_assert(croft_tar_add(stack->tar, entry, NULL));
    for (gint64 at = 0; written && at < size; at += PAGE) {
        memset(page, holes && at / PAGE % 2 ? 0 : g_rand_int_range(stack->rand, 1, 256), PAGE);
        written = croft_tar_write(stack->tar, page, MIN(PAGE, size - at), NULL);
    }
    ck_assert(written);
}

static void add_many(Stack *stack, const char *folder, int count)
{
    for (int i = 0; i < count; i++) {
        g_autofree char *path = g_strdup_printf("%sfile-%u", folder, g_rand_int(stack->rand));
        add(stack, path, S_IFIFO);
    }
}

/* They come first, while what they name is still there. */
static void invent_links(Stack *stack)
{
    for (int i = 0; i < 8; i++) {
        char existing[] = "a/b/c", path[] = "a/h";
        g_autoptr(CroftTarEntry) entry = archive_entry_new();

        for (int at = 0; at < 5; at += 2)
            existing[at] = (char)g_rand_int_range(stack->rand, 'a', 'e');
        existing[2 * g_rand_int_range(stack->rand, 0, 3) + 1] = '\0';
        path[0] = (char)g_rand_int_range(stack->rand, 'a', 'e');
        if (croft_tree_find(stack->flat, existing, S_IFREG) == NULL)
            continue;
        archive_entry_set_pathname(
            entry, croft_tree_find(stack->flat, (char[]){path[0], 0}, S_IFDIR) ? path : "h");
        archive_entry_set_mode(entry, S_IFREG);
        archive_entry_set_size(entry, 0);
        archive_entry_set_hardlink(entry, existing);
        ck_assert(croft_tar_add(stack->tar, entry, NULL));
    }
}

static void invent(Stack *stack, const char *folder)
{
    static const guint32 others[] = {S_IFLNK, S_IFLNK, S_IFCHR, S_IFIFO};
    g_autofree char *opaque = g_strconcat(folder, ".wh..wh..opq", NULL);

    if (g_rand_int_range(stack->rand, 0, 12) == 0)
        add(stack, opaque, S_IFREG);
    if (g_rand_int_range(stack->rand, 0, 12) == 0)
        add_many(stack, folder, 400);
    for (const char *name = "abcdh"; *name != '\0'; name++) {
        g_autofree char *path = g_strdup_printf("%s%c", folder, *name);
        g_autofree char *below = g_strconcat(path, "/", NULL);
        g_autofree char *whiteout = g_strdup_printf("%s.wh.%c", folder, *name);
        int kind = g_rand_int_range(stack->rand, 0, *name == 'h' ? 3 : 10);

        if (kind == 0) {
            add(stack, whiteout, S_IFREG);
        } else if (kind == 3) {
            add(stack, path, others[g_rand_int_range(stack->rand, 0, G_N_ELEMENTS(others))]);
        } else if (kind >= 6 && strlen(folder) < 4) {
            /* A layer need not list a folder that is there. */
            if (kind > 7 || croft_tree_find(stack->flat, path, S_IFDIR) == NULL)
                add(stack, path, S_IFDIR);
            invent(stack, below);
        } else if (kind >= 4) {
            add_file(stack, path, g_rand_int_range(stack->rand, 0, 1 << (2 * kind)), kind % 2);
        }
    }
}

static gboolean add_to_checksum(gint64 offset, const guint8 *bytes, gsize length, gpointer checksum,
                                GError **error)
{
    sha256_update(checksum, length, bytes);
    return TRUE;
}

static void compare_contents(Stack *stack, CroftFilesystem *filesystem, const CroftNode *node,
                             const CroftInode *file)
{
    struct sha256_ctx wanted, found;

    sha256_init(&wanted);
    sha256_init(&found);
    ck_assert_int_eq(croft_node_size(node), file->size);
    ck_assert(croft_tree_read(stack->flat, file, add_to_checksum, &wanted, NULL));
    ck_assert(croft_filesystem_read(filesystem, node, (CroftByteRange){0, file->size},
                                    add_to_checksum, &found, NULL));

    g_autofree char *a = croft_digest_finish(&wanted), *b = croft_digest_finish(&found);
    ck_assert_str_eq(a, b);
}

/* g_variant_equal() would print both. */
static gboolean are_equal(GVariant *a, GVariant *b)
{
    if (a == NULL || b == NULL)
        return a == b;
    return g_variant_get_size(a) == g_variant_get_size(b) &&
           memcmp(g_variant_get_data(a), g_variant_get_data(b), g_variant_get_size(a)) == 0;
}

/* @twins pairs the flat tree's inodes with the disk's, both ways, to compare hard links. */
static void compare(Stack *stack, CroftFilesystem *filesystem, ext2_ino_t number, CroftInode *entry,
                    GHashTable *twins)
{
    g_autoptr(GVariant) attributes = NULL;
    gpointer key = GUINT_TO_POINTER(number);
    CroftNode node;

    if (g_hash_table_contains(twins, entry) || g_hash_table_contains(twins, key)) {
        ck_assert_ptr_eq(g_hash_table_lookup(twins, key), entry);
        return;
    }
    g_hash_table_insert(twins, entry, key);
    g_hash_table_insert(twins, key, entry);
    ck_assert(croft_filesystem_load(filesystem, number, &node, NULL) &&
              croft_filesystem_read_attributes(filesystem, &node, &attributes, NULL));
    ck_assert(node.inode.i_mode == entry->mode && inode_uid(node.inode) == entry->uid &&
              inode_gid(node.inode) == entry->gid &&
              (node.inode.i_mtime == entry->modified_at || entry->modified_at > LATEST) &&
              are_equal(attributes, entry->attributes));
    if (S_ISREG(entry->mode))
        compare_contents(stack, filesystem, &node, entry);
    if (S_ISLNK(entry->mode)) {
        g_autofree char *target = croft_filesystem_read_link(filesystem, &node, NULL);
        ck_assert_str_eq(target, entry->target);
    }
    if (!S_ISDIR(entry->mode))
        return;

    g_autoptr(GPtrArray) children = croft_filesystem_list(filesystem, &node, NULL);
    ck_assert_int_eq(children->len, g_tree_nnodes(entry->children) + (number == EXT2_ROOT_INO));
    for (guint i = 0; i < children->len; i++) {
        const CroftChild *child = children->pdata[i];
        const CroftName *name = g_tree_lookup(entry->children, child->name);

        if (name != NULL)
            compare(stack, filesystem, child->number, name->entry, twins);
        else
            ck_assert_str_eq(child->name, CROFT_MODULES_ASIDE);
    }
}

static void end_disk(Stack *stack)
{
    g_autoptr(GError) error = NULL;
    CroftOutput output = add_output(stack);

    croft_assert_ok(croft_kernel_set_aside(stack->root, stack->modules, &error) &&
                        croft_ext4_write(stack->root, stack->parent, &output, &stack->size, &error),
                    error);
    g_clear_pointer(&stack->root, croft_tree_free);
    g_clear_pointer(&stack->parent, croft_chain_free);

    g_autoptr(CroftChain) chain = open_chain(stack);
    g_autoptr(CroftFilesystem) filesystem = croft_filesystem_open(chain, &error);
    g_autoptr(GHashTable) twins = g_hash_table_new(NULL, NULL);
    croft_assert_ok(filesystem, error);
    compare(stack, filesystem, EXT2_ROOT_INO, croft_tree_find(stack->flat, "/", 0), twins);
}

static gboolean is_in_use(gint64 offset, const guint8 *bytes, gsize length, gpointer fs,
                          GError **error)
{
    for (gsize at = 0; at < length; at += PAGE) {
        if (!ext2fs_test_block_bitmap2(((ext2_filsys)fs)->block_map, (offset + at) / PAGE))
            return FALSE;
    }
    return TRUE;
}

/* Has QEMU flatten the chain, and e2fsprogs judge it. */
static void check_chain(Stack *stack)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *path = g_build_filename(HERE, "flat", NULL);
    g_autoptr(CroftChain) chain = open_chain(stack);
    ext2_filsys fs;

    for (guint i = stack->count; i-- > 0;)
        g_ptr_array_add(names, g_strdup_printf("%u.qcow2", i));
    g_ptr_array_add(names, g_strdup("base"));
    g_ptr_array_add(names, NULL);

    g_autofree char *name = croft_test_chain_name((const char *const *)names->pdata);
    croft_assert_prints("module", HERE,
                        "{ qemu-img check %s; qemu-img convert %s flat; e2fsck -fn flat; } >log ||"
                        "{ cat log; false; }; debugfs -R 'cat lost+found/6.1/a.ko' flat",
                        (char *)names->pdata[0], name);
    ck_assert(ext2fs_open(path, EXT2_FLAG_64BITS, 0, 0, unix_io_manager, &fs) == 0 &&
              ext2fs_read_bitmaps(fs) == 0);
    ck_assert_msg(croft_chain_foreach(chain, is_in_use, fs, NULL), "a free block is not zeros");
    ext2fs_free(fs);
}

START_TEST(layers_in_a_chain_of_disks_are_the_layers_stacked)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        Stack stack;

        begin(&stack, rand);
        for (int disks = g_rand_int_range(rand, 2, DISKS_MAX + 1); disks > 0; disks--) {
            for (int layers = g_rand_int_range(rand, 1, 3); layers > 0; layers--) {
                begin_layer(&stack);
                invent_links(&stack);
                invent(&stack, "");
                end_layer(&stack);
            }
            end_disk(&stack);
        }
        check_chain(&stack);
        end(&stack);
    }
}
END_TEST

START_TEST(a_disk_grows_for_blocks_and_for_inodes_and_uses_what_was_freed)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    Stack stack;

    begin(&stack, rand);
    for (int step = 0; step < 4; step++) {
        gint64 before = stack.size;

        begin_layer(&stack);
        if (step == 0) {
            add_file(&stack, "large", 60 * CROFT_MIB, FALSE);
            add_file(&stack, "holes", 12 * CROFT_MIB + 1, TRUE);
        } else if (step == 1) {
            add_many(&stack, "many/", 26000);
        } else {
            add(&stack, step == 2 ? ".wh.many" : ".wh..wh..opq", S_IFREG);
            add_many(&stack, "others/", step == 2 ? 10000 : 1);
        }
        end_layer(&stack);
        end_disk(&stack);
        ck_assert_int_eq(stack.size - before, step < 2 ? 128 * CROFT_MIB : 0);
        if (step % 2)
            check_chain(&stack);
    }
    end(&stack);
}
END_TEST

/* One block describes 64 groups, which are 8 GiB. */
START_TEST(a_disk_grows_into_further_blocks_of_descriptors)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GError) error = NULL;
    Stack stack;

    begin(&stack, rand);
    for (gint64 gibibytes = 7; gibibytes < 20; gibibytes += 6) {
        g_autoptr(CroftChain) parent = open_chain(&stack);
        CroftOutput output = add_output(&stack);
        g_autoptr(CroftVolume) volume = croft_volume_open(parent, &output, &error);

        ck_assert(!croft_volume_make_room(volume, 1024 * CROFT_GIB / PAGE, 0, &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "larger than 1 TiB");
        croft_assert_ok(croft_volume_make_room(volume, gibibytes * CROFT_GIB / PAGE, 0, &error) &&
                            croft_volume_finish(volume, &stack.size, &error),
                        error);
        ck_assert_int_gt(stack.size, gibibytes * CROFT_GIB);
        begin_layer(&stack);
        invent(&stack, "");
        end_layer(&stack);
        end_disk(&stack);
    }
    check_chain(&stack);
    end(&stack);
}
END_TEST

START_TEST(an_overlay_reads_as_it_was_written)
{
    enum {
        SIZE = 5 * CROFT_CLUSTER_BYTES
    };
    static guint8 model[SIZE], bytes[SIZE];
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *name = croft_test_chain_name((const char *[]){"top", "base", NULL});

    for (int round = 0; round < ROUNDS; round++) {
        croft_autofd int base = create("base"), top = create("top"), expected = create("model");
        g_autoptr(CroftChain) parent = croft_chain_new(NULL, 0, base, SIZE / 2 + 512, NULL);
        CroftOutput output = {top};
        g_autoptr(CroftOverlay) overlay = croft_overlay_new(parent, &output);

        memset(model, 0, SIZE);
        memset(model, 7, SIZE / 2 + 512);
        ck_assert(croft_fd_write_at(base, model, SIZE / 2 + 512, 0, NULL));
        for (int i = 0; i < 30; i++) {
            int unit = g_rand_boolean(rand) ? PAGE : 1;
            int offset = g_rand_int_range(rand, 0, SIZE) / unit * unit;
            int length = g_rand_int_range(rand, 0, MIN(SIZE - offset, 5 * PAGE) + 1) / unit * unit;

            memset(model + offset, g_rand_int_range(rand, 0, 3) * 7, length);
            croft_assert_ok(croft_overlay_write(overlay, model + offset, length, offset, &error) &&
                                croft_overlay_read(overlay, bytes, SIZE, 0, &error),
                            error);
            ck_assert(memcmp(bytes, model, SIZE) == 0);
        }
        croft_assert_ok(croft_overlay_finish(overlay, SIZE, &error), error);
        ck_assert(croft_fd_write_at(expected, model, SIZE, 0, NULL));
        croft_test_do(HERE, "qemu-img check top; qemu-img compare -F raw %s model", name);
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_folder_up, croft_test_folder_down,
                             layers_in_a_chain_of_disks_are_the_layers_stacked,
                             a_disk_grows_for_blocks_and_for_inodes_and_uses_what_was_freed,
                             a_disk_grows_into_further_blocks_of_descriptors,
                             an_overlay_reads_as_it_was_written)
