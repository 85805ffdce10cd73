/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Layers and whiteouts against a model, and damaged layers against e2fsck. */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/file.h"
#include "job/root/root.h"
#include "support/disks.h"

#define ROUNDS 300
#define DAMAGED_ROUNDS 400
#define CHECKED_DISKS 5
#define FOLDER (-1)

static gboolean append(const void *bytes, gsize length, gpointer data, GError **error)
{
    g_byte_array_append(data, bytes, length);
    return TRUE;
}

/* A file is told from others by its size. */
static GByteArray *pack(GHashTable *layer, GRand *rand)
{
    static const char zeros[100];
    GByteArray *bytes = g_byte_array_new();
    g_autoptr(CroftTar) tar = croft_tar_create(append, bytes);
    g_autoptr(GList) paths = g_list_sort(g_hash_table_get_keys(layer), (GCompareFunc)strcmp);
    /* A whiteout may come before or after its siblings. */
    gboolean whiteouts_first = g_rand_boolean(rand);

    for (int pass = 0; pass < 2; pass++) {
        for (const GList *path = paths; path != NULL; path = path->next) {
            g_autoptr(CroftTarEntry) entry = archive_entry_new();
            int size = GPOINTER_TO_INT(g_hash_table_lookup(layer, path->data));

            if ((strstr(path->data, ".wh.") != NULL) != (whiteouts_first == (pass == 0)))
                continue;
            archive_entry_set_pathname(entry, path->data);
            archive_entry_set_mode(entry, size == FOLDER ? S_IFDIR | 0755 : S_IFREG | 0644);
            archive_entry_set_size(entry, MAX(size, 0));
            ck_assert(croft_tar_add(tar, entry, NULL));
            ck_assert(size <= 0 || croft_tar_write(tar, zeros, size, NULL));
        }
    }
    ck_assert(croft_tar_finish(tar, NULL));
    return bytes;
}

static gboolean apply(CroftTree *tree, const GByteArray *bytes, GError **error)
{
    croft_autofd int fd = memfd_create("layer", MFD_CLOEXEC);

    ck_assert(croft_fd_write_at(fd, bytes->data, bytes->len, 0, NULL));

    g_autoptr(CroftTar) tar = croft_tar_open_part(fd, 0, bytes->len, error);
    return tar != NULL && croft_layer_apply(tree, tar, TRUE, error);
}

static GHashTable *paths_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

static void invent(GHashTable *layer, const char *folder, GRand *rand)
{
    if (g_rand_int_range(rand, 0, 6) == 0)
        g_hash_table_insert(layer, g_strconcat(folder, ".wh..wh..opq", NULL), NULL);
    for (const char *name = "abc"; *name != '\0'; name++) {
        int kind = g_rand_int_range(rand, 0, 4);
        g_autofree char *below = g_strdup_printf("%s%c/", folder, *name);

        if (g_rand_int_range(rand, 0, 6) == 0)
            g_hash_table_insert(layer, g_strdup_printf("%s.wh.%c", folder, *name), NULL);
        if (kind == 0 || (kind == 1 && strlen(folder) > 4))
            continue;
        g_hash_table_insert(layer, g_strdup_printf("%s%c", folder, *name),
                            GINT_TO_POINTER(kind == 2 || strlen(folder) > 4
                                                ? g_rand_int_range(rand, 1, 100)
                                                : FOLDER));
        if (kind != 2 && strlen(folder) <= 4)
            invent(layer, below, rand);
    }
}

/* Names have one letter, so what starts with a path is that path or below it. */
static gboolean starts_with(gpointer path, gpointer size, gpointer prefix)
{
    return g_str_has_prefix(path, prefix);
}

/* As the OCI specification has it: all that a layer hides goes first, then its own files come. */
static void apply_to_model(GHashTable *model, GHashTable *layer)
{
    g_autoptr(GList) paths = g_hash_table_get_keys(layer);

    for (const GList *path = paths; path != NULL; path = path->next) {
        g_autoptr(GString) hidden = g_string_new(path->data);

        g_string_replace(hidden, ".wh..wh..opq", "", 1);
        g_string_replace(hidden, ".wh.", "", 1);
        if (GPOINTER_TO_INT(g_hash_table_lookup(layer, path->data)) != FOLDER)
            g_hash_table_foreach_remove(model, starts_with, hidden->str);
    }
    for (const GList *path = paths; path != NULL; path = path->next) {
        if (strstr(path->data, ".wh.") == NULL)
            g_hash_table_insert(model, g_strdup(path->data),
                                g_hash_table_lookup(layer, path->data));
    }
}

static guint compare(const CroftInode *folder, const char *prefix, GHashTable *model)
{
    guint count = 0;

    for (GTreeNode *node = g_tree_node_first(folder->children); node != NULL;
         node = g_tree_node_next(node)) {
        const CroftName *name = g_tree_node_value(node);
        g_autofree char *path = g_strconcat(prefix, name->text, NULL);
        g_autofree char *below = g_strconcat(path, "/", NULL);
        gboolean is_folder = S_ISDIR(name->entry->mode);

        ck_assert_msg(GPOINTER_TO_INT(g_hash_table_lookup(model, path)) ==
                          (is_folder ? FOLDER : name->entry->size),
                      "%s differs", path);
        count += 1 + (is_folder ? compare(name->entry, below, model) : 0);
    }
    return count;
}

static CroftOutput open_scratch(const char *name)
{
    return (CroftOutput){croft_test_open(croft_test_folder, name, O_RDWR | O_CREAT | O_TRUNC)};
}

START_TEST(layers_stack_as_the_specification_says)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    CroftSpool spool = {open_scratch("spool")};

    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(CroftTree) tree = croft_tree_new(&spool);
        g_autoptr(GHashTable) model = paths_new();

        for (int i = 0; i < 4; i++) {
            g_autoptr(GHashTable) layer = paths_new();
            g_autoptr(GError) error = NULL;

            invent(layer, "", rand);

            g_autoptr(GByteArray) bytes = pack(layer, rand);
            croft_assert_ok(apply(tree, bytes, &error), error);
            apply_to_model(model, layer);
            ck_assert_uint_eq(compare(croft_tree_find(tree, "/", 0), "", model),
                              g_hash_table_size(model));
        }
    }
    close(spool.output.fd);
}
END_TEST

/* With its checksum put right, or libarchive would be all that is tried. */
static void damage_header(guint8 *header, GRand *rand)
{
    static const char likely[] = "./01234567ab";
    static const int places[] = {0, 1, 2, 3, 100, 103, 108, 133, 156, 156, 157, 158};
    guint sum = 0;

    for (int i = g_rand_int_range(rand, 1, 4); i > 0; i--)
        header[places[g_rand_int_range(rand, 0, G_N_ELEMENTS(places))]] =
            likely[g_rand_int_range(rand, 0, sizeof likely)];
    memset(header + 148, ' ', 8);
    for (int i = 0; i < 512; i++)
        sum += header[i];
    g_snprintf((char *)header + 148, 8, "%06o", sum);
}

START_TEST(a_damaged_layer_is_refused_or_makes_a_sound_disk)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    CroftSpool spool = {open_scratch("spool")};
    int refused = 0, taken = 0;

    for (int round = 0; round < DAMAGED_ROUNDS; round++) {
        g_autoptr(CroftTree) tree = croft_tree_new(&spool);
        g_autoptr(GHashTable) layer = paths_new();
        g_autoptr(GError) error = NULL;

        invent(layer, "", rand);

        g_autoptr(GByteArray) bytes = pack(layer, rand);
        for (guint at = 0; at < bytes->len; at += 512) {
            if (bytes->data[at] != '\0' && g_rand_int_range(rand, 0, 8) == 0)
                damage_header(bytes->data + at, rand);
        }
        if (!apply(tree, bytes, &error) ||
            !croft_root_adapt(tree, &(CroftDefaults){NULL}, &error)) {
            croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "cannot be used");
            refused++;
        } else if (g_hash_table_size(layer) > 10 && taken++ < CHECKED_DISKS) {
            CroftOutput disk = open_scratch("disk");

            croft_assert_ok(croft_ext4_write(tree, NULL, &disk, &(gint64){0}, &error), error);
            close(disk.fd);
            croft_test_do(croft_test_folder, "e2fsck -fn disk");
        }
    }
    ck_assert_int_gt(refused, 0);
    ck_assert_int_ge(taken, CHECKED_DISKS);
    close(spool.output.fd);
}
END_TEST

START_TEST(names_are_limited)
{
    CroftSpool spool = {{-1}};
    g_autoptr(CroftTree) tree = croft_tree_new(&spool);
    g_autoptr(GError) error = NULL;
    int made = 1;

    ck_assert_ptr_nonnull(croft_tree_make(tree, "file", S_IFREG, NULL));
    while (croft_tree_make_link(tree, "link", "file", &error))
        made++;
    ck_assert_int_eq(made, CROFT_TREE_NAMES_MAX);
    croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, "more than 1000000 files");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(croft_test_folder_up, croft_test_folder_down,
                             layers_stack_as_the_specification_says,
                             a_damaged_layer_is_refused_or_makes_a_sound_disk, names_are_limited)
