/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Writes a tree as an ext4 filesystem, or as the changes to the one that it was loaded from. Inodes
 * are numbered beforehand and a new or changed folder is written whole, since linking names one by
 * one takes time by the square of their number.
 */
#include <glib/gi18n.h>
#include <sys/sysmacros.h>

#include "job/root/blocks.h"
#include "job/root/root.h"

#define BLOCK_BYTES CROFT_VOLUME_BLOCK_BYTES
#define NAME_HEADER_BYTES 8
/* ext4's is 65,000, which older headers do not have. */
#define LINKS_MAX 65000

typedef struct {
    CroftTree *tree;
    CroftVolume *volume;
    CroftBlockWriter data;
    ext2_ino_t last_number;
    gint64 blocks, inodes; /* that are needed */
} Writer;

typedef union {
    struct ext2_inode small;
    struct ext2_inode_large large;
    guint8 bytes[CROFT_VOLUME_INODE_BYTES];
} Inode;

static gboolean check(Writer *writer, errcode_t code, GError **error)
{
    return croft_volume_check(writer->volume, code, error);
}

static gboolean is_to_be_written(const CroftInode *entry)
{
    return entry->links > 0 && (entry->stored_links == 0 || entry->changed);
}

/* Counts the links of what is in @folder, and overestimates what must be written. */
static void count_needs(Writer *writer, CroftInode *folder)
{
    gint64 name_bytes = 0;

    for (GTreeNode *node = g_tree_node_first(folder->children); node != NULL;
         node = g_tree_node_next(node)) {
        const CroftName *name = g_tree_node_value(node);
        CroftInode *entry = name->entry;

        name_bytes += 2 * NAME_HEADER_BYTES + (gint64)strlen(name->text);
        if (entry->links++ > 0)
            continue;
        writer->inodes += entry->stored_links == 0;
        if (is_to_be_written(entry))
            writer->blocks += entry->pages + (entry->attributes != NULL) + S_ISLNK(entry->mode);
        if (S_ISDIR(entry->mode)) {
            entry->parent = folder;
            entry->links++;
            folder->links++;
            count_needs(writer, entry);
        }
    }
    if (is_to_be_written(folder))
        writer->blocks += name_bytes / BLOCK_BYTES + 1;
}

/* Frees what has gone or will be written again, and corrects the links of what stays. */
static gboolean update_stored(Writer *writer, CroftInode *entry, GError **error)
{
    ext2_filsys fs = writer->volume->fs;
    Inode inode;

    if (entry->links > LINKS_MAX && !S_ISDIR(entry->mode))
        return croft_tar_refuse(error, _("a file has more than %d hard links"), LINKS_MAX);
    if (entry->stored_links == 0 ||
        (!entry->changed &&
         (S_ISDIR(entry->mode) ? entry->links > 0 : entry->links == entry->stored_links)))
        return TRUE;
    if (!check(writer, ext2fs_read_inode_full(fs, entry->number, &inode.small, sizeof inode),
               error))
        return FALSE;
    if (entry->links > 0 && !entry->changed) {
        inode.small.i_links_count = entry->links;
    } else {
        if (!croft_blocks_free(writer->volume, entry->number, &inode.small, error))
            return FALSE;
        memset(&inode, 0, sizeof inode);
    }
    if (entry->links == 0)
        ext2fs_inode_alloc_stats2(fs, entry->number, -1, S_ISDIR(entry->mode));
    return check(writer, ext2fs_write_inode_full(fs, entry->number, &inode.small, sizeof inode),
                 error);
}

static gboolean give_number(Writer *writer, CroftInode *entry, GError **error)
{
    ext2_filsys fs = writer->volume->fs;

    if (entry->links == 0 || entry->number != 0)
        return TRUE;
    if (!check(writer,
               ext2fs_find_first_zero_inode_bitmap2(fs->inode_map, writer->last_number + 1,
                                                    fs->super->s_inodes_count, &entry->number),
               error))
        return FALSE;
    writer->last_number = entry->number;
    ext2fs_inode_alloc_stats2(fs, entry->number, 1, S_ISDIR(entry->mode));
    return TRUE;
}

static guint8 type_of(const CroftInode *entry)
{
    static const guint8 types[] = {
        [S_IFREG >> 12] = EXT2_FT_REG_FILE, [S_IFDIR >> 12] = EXT2_FT_DIR,
        [S_IFLNK >> 12] = EXT2_FT_SYMLINK,  [S_IFCHR >> 12] = EXT2_FT_CHRDEV,
        [S_IFBLK >> 12] = EXT2_FT_BLKDEV,   [S_IFIFO >> 12] = EXT2_FT_FIFO,
    };

    return types[entry->mode >> 12];
}

typedef struct {
    GByteArray *bytes;
    guint last; /* where the last name starts */
} Listing;

/* The last name in a block owns the rest of it. */
static void end_block(Listing *listing)
{
    static const guint8 zeros[BLOCK_BYTES];

    g_byte_array_append(listing->bytes, zeros, -listing->bytes->len % BLOCK_BYTES);

    guint16 length = GUINT16_TO_LE(listing->bytes->len - listing->last);
    memcpy(listing->bytes->data + listing->last + offsetof(struct ext2_dir_entry_2, rec_len),
           &length, sizeof length);
}

static void list_name(Listing *listing, const char *name, const CroftInode *entry)
{
    guint length = (NAME_HEADER_BYTES + strlen(name) + 3) & ~3U;
    struct {
        struct ext2_dir_entry_2 fields;
        char padding[4];
    } record = {
        {GUINT32_TO_LE(entry->number), GUINT16_TO_LE(length), strlen(name), type_of(entry)}};

    if (listing->bytes->len % BLOCK_BYTES + length > BLOCK_BYTES)
        end_block(listing);
    memcpy(record.fields.name, name, record.fields.name_len);
    listing->last = listing->bytes->len;
    g_byte_array_append(listing->bytes, (const guint8 *)&record, length);
}

static GByteArray *list_folder(const CroftInode *folder)
{
    Listing listing = {g_byte_array_new()};

    list_name(&listing, ".", folder);
    list_name(&listing, "..", folder->parent);
    for (GTreeNode *node = g_tree_node_first(folder->children); node != NULL;
         node = g_tree_node_next(node)) {
        const CroftName *name = g_tree_node_value(node);
        list_name(&listing, name->text, name->entry);
    }
    end_block(&listing);
    return listing.bytes;
}

static gboolean fits_in_inode(const CroftInode *entry)
{
    return S_ISLNK(entry->mode) ? strlen(entry->target) < EXT2_N_BLOCKS * sizeof(guint32)
                                : !S_ISREG(entry->mode) && !S_ISDIR(entry->mode);
}

static void describe(const CroftInode *entry, gint64 size, Inode *inode)
{
    guint32 time = CLAMP(entry->modified_at, 0, G_MAXINT32);
    guint minor_number = minor(entry->device);

    memset(inode, 0, sizeof *inode);
    inode->large.i_mode = entry->mode;
    inode->large.i_uid = entry->uid;
    inode->large.i_gid = entry->gid;
    ext2fs_set_i_uid_high(inode->large, entry->uid >> 16);
    ext2fs_set_i_gid_high(inode->large, entry->gid >> 16);
    inode->large.i_atime = inode->large.i_ctime = inode->large.i_mtime = time;
    /* For a folder, 1 stands for more than can be counted. */
    inode->large.i_links_count = entry->links > LINKS_MAX ? 1 : entry->links;
    inode->large.i_size = size;
    inode->large.i_size_high = size >> 32;
    inode->large.i_extra_isize = sizeof inode->large - EXT2_GOOD_OLD_INODE_SIZE;
    if (S_ISLNK(entry->mode) && fits_in_inode(entry))
        memcpy(inode->large.i_block, entry->target, size);
    else if (S_ISCHR(entry->mode) || S_ISBLK(entry->mode))
        inode->large.i_block[1] =
            (minor_number & 0xff) | major(entry->device) << 8 | (minor_number & ~0xffU) << 12;
}

static gboolean write_attributes(Writer *writer, const CroftInode *entry, GError **error)
{
    struct ext2_xattr_handle *handle = NULL;

    if (entry->attributes == NULL)
        return TRUE;

    errcode_t code = ext2fs_xattrs_open(writer->volume->fs, entry->number, &handle);
    for (gsize i = 0, size; code == 0 && i < g_variant_n_children(entry->attributes); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(entry->attributes, i, "(&s@ay)", &name, &value);

        const void *bytes = g_variant_get_fixed_array(value, &size, 1);
        code = ext2fs_xattr_set(handle, name, size > 0 ? bytes : "", size);
    }
    if (handle != NULL)
        ext2fs_xattrs_close(&handle);
    return check(writer, code, error);
}

/* @bytes is NULL for a file, whose contents are in the spool. */
static gboolean write_inode(Writer *writer, const CroftInode *entry, const void *bytes, gint64 size,
                            GError **error)
{
    Inode inode;

    describe(entry, size, &inode);
    if (!fits_in_inode(entry) &&
        !((bytes != NULL
               ? croft_blocks_write(0, bytes, size, &writer->data, error)
               : entry->pages == 0 || croft_tree_read(writer->tree, entry, croft_blocks_write,
                                                      &writer->data, error)) &&
          croft_blocks_assign(&writer->data, entry->number, &inode.small, error)))
        return FALSE;
    return check(writer,
                 ext2fs_write_inode_full(writer->volume->fs, entry->number, &inode.small,
                                         sizeof inode),
                 error) &&
           write_attributes(writer, entry, error);
}

static gboolean write_entry(Writer *writer, CroftInode *entry, GError **error)
{
    if (!is_to_be_written(entry))
        return TRUE;
    if (S_ISLNK(entry->mode))
        return write_inode(writer, entry, entry->target, (gint64)strlen(entry->target), error);
    if (!S_ISDIR(entry->mode))
        return write_inode(writer, entry, NULL, entry->size, error);

    g_autoptr(GByteArray) listing = list_folder(entry);
    return write_inode(writer, entry, listing->data, listing->len, error);
}

static gboolean for_each_inode(Writer *writer, gboolean (*func)(Writer *, CroftInode *, GError **),
                               GError **error)
{
    GPtrArray *inodes = croft_tree_inodes(writer->tree);

    for (guint i = 0; i < inodes->len; i++) {
        if (!func(writer, inodes->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_ext4_write(CroftTree *root, CroftChain *parent, CroftOutput *output, gint64 *size,
                          GError **error)
{
    g_autoptr(CroftVolume) volume = croft_volume_open(parent, output, error);
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(struct ext2fs_extent));
    Writer writer = {root, volume, {volume, extents}};
    CroftInode *top = croft_tree_find(root, "/", S_IFDIR);

    if (volume == NULL)
        return FALSE;
    top->number = EXT2_ROOT_INO;
    top->parent = top;
    top->links = 2;
    count_needs(&writer, top);
    return for_each_inode(&writer, update_stored, error) &&
           croft_volume_make_room(volume, writer.blocks, writer.inodes, error) &&
           for_each_inode(&writer, give_number, error) &&
           for_each_inode(&writer, write_entry, error) && croft_volume_finish(volume, size, error);
}
