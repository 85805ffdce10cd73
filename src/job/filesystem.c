/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/filesystem.h"

#include <errno.h>
#include <glib/gi18n.h>

#define READ_BYTES (128 << 10)
#define HOLE_BYTES_MIN (1 << 20)
#define RANGES_MAX 16384
#define SUPERBLOCK_UNIT 1024

struct CroftFilesystem {
    CroftChain *chain;
    CroftJournal *journal;
    ext2_filsys fs;
    GError *error; /* why the last read for libext2fs failed */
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
    if (filesystem->error == NULL)
        return fail_damaged(error, error_message(code));
    g_propagate_error(error, g_steal_pointer(&filesystem->error));
    return FALSE;
}

static struct struct_io_manager manager;

/* libext2fs passes an I/O manager nothing but a device's name, so the name is our address. */
static errcode_t open_channel(const char *name, int flags, io_channel *opened)
{
    io_channel channel = g_new0(struct struct_io_channel, 1);

    channel->magic = EXT2_ET_MAGIC_IO_CHANNEL;
    channel->manager = &manager;
    channel->block_size = SUPERBLOCK_UNIT;
    channel->refcount = 1;
    channel->private_data = GSIZE_TO_POINTER(g_ascii_strtoull(name, NULL, 16));
    *opened = channel;
    return 0;
}

static errcode_t close_channel(io_channel channel)
{
    if (--channel->refcount == 0)
        g_free(channel);
    return 0;
}

static errcode_t set_block_size(io_channel channel, int size)
{
    channel->block_size = size;
    return 0;
}

static errcode_t flush_channel(io_channel channel)
{
    return 0;
}

/* A negative @count is a number of bytes. */
static errcode_t read_blocks64(io_channel channel, unsigned long long block, int count, void *bytes)
{
    CroftFilesystem *filesystem = channel->private_data;
    gsize length = count < 0 ? (gsize) - (gint64)count : (gsize)count * channel->block_size;

    g_clear_error(&filesystem->error);
    if (block >= (guint64)croft_chain_size(filesystem->chain) / channel->block_size)
        return EXT2_ET_SHORT_READ;

    gint64 offset = (gint64)(block * channel->block_size);
    gboolean done =
        filesystem->journal != NULL
            ? croft_journal_read(filesystem->journal, bytes, length, offset, &filesystem->error)
            : croft_chain_read(filesystem->chain, bytes, length, offset, &filesystem->error);
    return done ? 0 : EXT2_ET_SHORT_READ;
}

static errcode_t read_blocks(io_channel channel, unsigned long block, int count, void *bytes)
{
    return read_blocks64(channel, block, count, bytes);
}

static errcode_t refuse_write(io_channel channel, unsigned long block, int count, const void *bytes)
{
    return EXT2_ET_RO_FILSYS;
}

static struct struct_io_manager manager = {
    .magic = EXT2_ET_MAGIC_IO_MANAGER,
    .name = "croft",
    .open = open_channel,
    .close = close_channel,
    .set_blksize = set_block_size,
    .read_blk = read_blocks,
    .write_blk = refuse_write,
    .flush = flush_channel,
    .read_blk64 = read_blocks64,
};

static gboolean attach(CroftFilesystem *filesystem, int flags, GError **error)
{
    g_autofree char *name = g_strdup_printf("%" G_GSIZE_MODIFIER "x", GPOINTER_TO_SIZE(filesystem));

    g_clear_pointer(&filesystem->fs, ext2fs_free);
    return check(
        filesystem,
        ext2fs_open2(name, NULL, EXT2_FLAG_64BITS | flags, 0, 0, &manager, &filesystem->fs), error);
}

CroftFilesystem *croft_filesystem_open(CroftChain *chain, GError **error)
{
    g_autoptr(CroftFilesystem) filesystem = g_new0(CroftFilesystem, 1);

    initialize_ext2_error_table();
    filesystem->chain = chain;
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
    g_clear_error(&filesystem->error);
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
