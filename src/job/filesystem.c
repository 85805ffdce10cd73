/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/filesystem.h"

#include <errno.h>
#include <glib/gi18n.h>

#include "job/device.h"

#define READ_BYTES (128 << 10)
#define HOLE_BYTES_MIN (1 << 20)
#define RANGES_MAX 16384

struct CroftFilesystem {
    CroftChain *chain;
    CroftJournal *journal;
    ext2_filsys fs;
    CroftDevice device;
};

static gboolean fail_damaged(GError **error, const char *cause)
{
    return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("The disk's filesystem cannot be read from outside (%s): resume the "
                        "sandbox to reach its files"),
                      cause);
}

static gboolean check(CroftFilesystem *filesystem, errcode_t code, GError **error)
{
    if (code == 0)
        return TRUE;
    if (filesystem->device.error == NULL)
        return fail_damaged(error, error_message(code));
    g_propagate_error(error, g_steal_pointer(&filesystem->device.error));
    return FALSE;
}

static gboolean read_bytes(gpointer data, void *bytes, gsize length, gint64 offset, GError **error)
{
    CroftFilesystem *filesystem = data;

    return filesystem->journal != NULL
               ? croft_journal_read(filesystem->journal, bytes, length, offset, error)
               : croft_chain_read(filesystem->chain, bytes, length, offset, error);
}

static gboolean attach(CroftFilesystem *filesystem, int flags, GError **error)
{
    g_autofree char *name = croft_device_name(&filesystem->device);

    g_clear_pointer(&filesystem->fs, ext2fs_free);
    return check(filesystem,
                 ext2fs_open2(name, NULL, EXT2_FLAG_64BITS | flags, 0, 0, &croft_device_manager,
                              &filesystem->fs),
                 error);
}

CroftFilesystem *croft_filesystem_open(CroftChain *chain, GError **error)
{
    g_autoptr(CroftFilesystem) filesystem = g_new0(CroftFilesystem, 1);

    initialize_ext2_error_table();
    filesystem->chain = chain;
    filesystem->device = (CroftDevice){read_bytes, NULL, filesystem, croft_chain_size(chain)};
    /* What a crash tore is repaired by the replay, so checksums count only after it. */
    if (!attach(filesystem, EXT2_FLAG_IGNORE_CSUM_ERRORS, error))
        return NULL;
    filesystem->journal = croft_journal_scan(filesystem->fs, chain, error);
    if (filesystem->journal == NULL || !attach(filesystem, 0, error))
        return NULL;
    return g_steal_pointer(&filesystem);
}

void croft_filesystem_close(CroftFilesystem *filesystem)
{
    g_clear_pointer(&filesystem->fs, ext2fs_free);
    g_clear_pointer(&filesystem->journal, croft_journal_free);
    g_clear_error(&filesystem->device.error);
    g_free(filesystem);
}

gint64 croft_node_size(const CroftNode *node)
{
    return (gint64)(EXT2_I_SIZE(&node->inode) & G_MAXINT64);
}

gint64 croft_node_modified_at(const CroftNode *node)
{
    const struct ext2_inode_large *inode = &node->inode;
    gsize present = EXT2_GOOD_OLD_INODE_SIZE + inode->i_extra_isize;
    guint32 extra =
        present > offsetof(struct ext2_inode_large, i_mtime_extra) ? inode->i_mtime_extra : 0;
    gint64 seconds = (gint32)inode->i_mtime + ((gint64)(extra & EXT4_EPOCH_MASK) << 32);

    return seconds * G_USEC_PER_SEC + (extra >> EXT4_EPOCH_BITS) / 1000;
}

gboolean croft_filesystem_load(CroftFilesystem *filesystem, ext2_ino_t number, CroftNode *node,
                               GError **error)
{
    *node = (CroftNode){number};
    if (!check(filesystem,
               ext2fs_read_inode_full(filesystem->fs, number, EXT2_INODE(&node->inode),
                                      sizeof node->inode),
               error))
        return FALSE;
    /* A file's blocks are numbered in 32 bits. */
    if ((guint64)croft_node_size(node) / filesystem->fs->blocksize > G_MAXUINT32)
        return fail_damaged(error, _("a file has an impossible size"));
    return !(node->inode.i_flags & EXT4_ENCRYPT_FL) ||
           fail_damaged(error, _("a file is encrypted"));
}

gboolean croft_filesystem_read(CroftFilesystem *filesystem, const CroftNode *file,
                               CroftByteRange range, CroftExtentFunc func, gpointer data,
                               GError **error)
{
    g_autofree guint8 *bytes = g_malloc(READ_BYTES);
    ext2_file_t opened;

    if (!check(filesystem, ext2fs_file_open(filesystem->fs, file->number, 0, &opened), error))
        return FALSE;

    gboolean done =
        check(filesystem, ext2fs_file_llseek(opened, range.start, EXT2_SEEK_SET, NULL), error);
    for (gint64 at = range.start; done && at < range.end;) {
        unsigned wanted = MIN(READ_BYTES, range.end - at);
        unsigned got = 0;

        done = check(filesystem, ext2fs_file_read(opened, bytes, wanted, &got), error) &&
               ((got > 0 && got <= wanted) || fail_damaged(error, _("a file ends early"))) &&
               func(at, bytes, got, data, error);
        at += got;
    }
    ext2fs_file_close(opened);
    return done;
}

typedef struct {
    GArray *ranges;
    gint64 size;
} Mapping;

static int add_block(ext2_filsys fs, blk64_t *block, e2_blkcnt_t index, blk64_t parent, int slot,
                     void *data)
{
    Mapping *mapping = data;
    GArray *ranges = mapping->ranges;
    CroftByteRange *last =
        ranges->len > 0 ? &g_array_index(ranges, CroftByteRange, ranges->len - 1) : NULL;
    CroftByteRange range = {index * fs->blocksize, MIN((index + 1) * fs->blocksize, mapping->size)};

    if (range.start >= mapping->size)
        return BLOCK_ABORT;
    if (last != NULL && (range.start - last->end < HOLE_BYTES_MIN || ranges->len == RANGES_MAX))
        last->end = MAX(last->end, range.end);
    else
        g_array_append_val(ranges, range);
    return 0;
}

GArray *croft_filesystem_map(CroftFilesystem *filesystem, const CroftNode *file, GError **error)
{
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(CroftByteRange));
    Mapping mapping = {ranges, croft_node_size(file)};
    CroftByteRange whole = {0, mapping.size};

    if (mapping.size < HOLE_BYTES_MIN || (file->inode.i_flags & EXT4_INLINE_DATA_FL))
        g_array_append_val(ranges, whole);
    else if (!check(filesystem,
                    ext2fs_block_iterate3(filesystem->fs, file->number,
                                          BLOCK_FLAG_DATA_ONLY | BLOCK_FLAG_READ_ONLY, NULL,
                                          add_block, &mapping),
                    error))
        return NULL;
    return g_steal_pointer(&ranges);
}

static gboolean copy_bytes(gint64 offset, const guint8 *bytes, gsize length, gpointer to,
                           GError **error)
{
    memcpy((char *)to + offset, bytes, length);
    return TRUE;
}

char *croft_filesystem_read_link(CroftFilesystem *filesystem, const CroftNode *link, GError **error)
{
    gint64 size = croft_node_size(link);

    if (size == 0 || size > CROFT_PATH_BYTES_MAX) {
        fail_damaged(error, _("a link has an impossible size"));
        return NULL;
    }
    /* A short target lies where the list of blocks would be. */
    if (size < (gint64)sizeof link->inode.i_block)
        return g_strndup((const char *)link->inode.i_block, size);

    g_autofree char *target = g_malloc0(size + 1);
    return croft_filesystem_read(filesystem, link, (CroftByteRange){0, size}, copy_bytes, target,
                                 error)
               ? g_steal_pointer(&target)
               : NULL;
}

static gboolean enter(CroftFilesystem *filesystem, CroftNode *node, const char *name, gsize length,
                      GError **error)
{
    ext2_ino_t number;
    errcode_t code = length > EXT2_NAME_LEN ? EXT2_ET_FILE_NOT_FOUND
                                            : ext2fs_lookup(filesystem->fs, node->number, name,
                                                            (int)length, NULL, &number);

    if (code == EXT2_ET_FILE_NOT_FOUND)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, "%s", g_strerror(ENOENT));
    return check(filesystem, code, error) && croft_filesystem_load(filesystem, number, node, error);
}

gboolean croft_filesystem_resolve(CroftFilesystem *filesystem, const char *path, CroftNode *node,
                                  GError **error)
{
    g_autoptr(GString) rest = g_string_new(path);
    guint links = 0;

    if (!croft_filesystem_load(filesystem, EXT2_ROOT_INO, node, error))
        return FALSE;
    while (rest->len > 0) {
        if (!LINUX_S_ISDIR(node->inode.i_mode))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s", g_strerror(ENOTDIR));
        g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));

        gsize length = strcspn(rest->str, "/");
        ext2_ino_t folder = node->number;
        if (length > 0 && !enter(filesystem, node, rest->str, length, error))
            return FALSE;
        g_string_erase(rest, 0, (gssize)length);
        if (!LINUX_S_ISLNK(node->inode.i_mode))
            continue;
        if (++links > CROFT_LINKS_MAX)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "%s", g_strerror(ELOOP));

        g_autofree char *target = croft_filesystem_read_link(filesystem, node, error);
        if (target == NULL ||
            !croft_filesystem_load(filesystem, target[0] == '/' ? EXT2_ROOT_INO : folder, node,
                                   error))
            return FALSE;
        g_string_prepend(rest, target);
    }
    return TRUE;
}

static int add_child(struct ext2_dir_entry *entry, int offset, int block_size, char *block,
                     void *children)
{
    gsize length = ext2fs_dirent_name_len(entry);
    CroftChild *child = g_malloc0(sizeof *child + length + 1);

    child->number = entry->inode;
    memcpy(child->name, entry->name, length);
    if (g_str_equal(child->name, ".") || g_str_equal(child->name, ".."))
        g_free(child);
    else
        g_ptr_array_add(children, child);
    return 0;
}

static int compare_children(gconstpointer a, gconstpointer b)
{
    return strcmp((*(CroftChild *const *)a)->name, (*(CroftChild *const *)b)->name);
}

GPtrArray *croft_filesystem_list(CroftFilesystem *filesystem, const CroftNode *folder,
                                 GError **error)
{
    g_autoptr(GPtrArray) children = g_ptr_array_new_with_free_func(g_free);

    if (!check(filesystem,
               ext2fs_dir_iterate(filesystem->fs, folder->number, 0, NULL, add_child, children),
               error))
        return NULL;
    for (guint i = 0; i < children->len; i++) {
        const CroftChild *child = children->pdata[i];

        if (child->name[0] == '\0' || strchr(child->name, '/') != NULL) {
            fail_damaged(error, _("a file has an impossible name"));
            return NULL;
        }
    }
    g_ptr_array_sort(children, compare_children);
    return g_steal_pointer(&children);
}

static int add_attribute(char *name, char *value, size_t length, void *list)
{
    /* Access lists and inline data are stored in forms that only ext4 knows. */
    if (!g_str_has_prefix(name, "system.") && g_utf8_validate(name, -1, NULL))
        g_variant_builder_add(list, "(s@ay)", name,
                              g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, value, length, 1));
    return 0;
}

gboolean croft_filesystem_read_attributes(CroftFilesystem *filesystem, const CroftNode *node,
                                          GVariant **attributes, GError **error)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(say)"));
    struct ext2_xattr_handle *handle = NULL;
    errcode_t code = ext2fs_xattrs_open(filesystem->fs, node->number, &handle);

    if (code == 0 && (code = ext2fs_xattrs_read(handle)) == 0)
        code = ext2fs_xattrs_iterate(handle, add_attribute, &list);
    if (handle != NULL)
        ext2fs_xattrs_close(&handle);

    g_autoptr(GVariant) all = g_variant_ref_sink(g_variant_builder_end(&list));
    *attributes = code == 0 && g_variant_n_children(all) > 0 ? g_steal_pointer(&all) : NULL;
    return code == EXT2_ET_MISSING_EA_FEATURE || check(filesystem, code, error);
}
