/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Writes a tree as an ext4 filesystem, with libext2fs. Inodes are numbered beforehand and each
 * folder is written whole, since linking names one by one takes time by the square of their number.
 */
#include <errno.h>
#include <ext2fs/ext2fs.h>
#include <glib/gi18n.h>
#include <sys/random.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "job/root/root.h"

#define BLOCK_BYTES CROFT_PAGE_BYTES
#define LOG_BLOCK_KIB 2
#define INODE_BYTES 256
#define BLOCKS_PER_INODE 4
#define LOG_GROUPS_PER_FLEX 4
#define JOURNAL_BLOCKS (64 * CROFT_MIB / BLOCK_BYTES)
#define SLACK_BLOCKS (256 * CROFT_MIB / BLOCK_BYTES)
#define NAME_HEADER_BYTES 8
/* ext4's is 65,000, which older headers do not have. */
#define LINKS_MAX 65000

typedef struct {
    CroftTree *tree;
    ext2_filsys fs;
    ext2_file_t file; /* the one being filled */
    guint32 last_number;
    gint64 blocks;
} Writer;

static gboolean check(errcode_t code, GError **error)
{
    return code == 0 ||
           croft_fail(error, code == ENOSPC ? CROFT_ERROR_CAPACITY_EXCEEDED : CROFT_ERROR_INTERNAL,
                      _("Cannot write the image's disk: %s"), error_message(code));
}

/* Numbers what is in @folder, counts its links, and overestimates its blocks. */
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
        entry->number = ++writer->last_number;
        writer->blocks += entry->pages + (entry->attributes != NULL) + S_ISLNK(entry->mode);
        if (S_ISDIR(entry->mode)) {
            entry->links++;
            folder->links++;
            count_needs(writer, entry);
        }
    }
    writer->blocks += name_bytes / BLOCK_BYTES + 1;
}

static gboolean format(Writer *writer, int fd, gint64 blocks, GError **error)
{
    struct ext2_super_block wanted = {
        .s_rev_level = EXT2_DYNAMIC_REV,
        .s_log_block_size = LOG_BLOCK_KIB,
        .s_inode_size = INODE_BYTES,
        .s_desc_size = EXT2_MIN_DESC_SIZE_64BIT,
        .s_inodes_count = blocks / BLOCKS_PER_INODE,
        .s_blocks_count = blocks,
        .s_r_blocks_count = blocks / 100,
        .s_log_groups_per_flex = LOG_GROUPS_PER_FLEX,
        .s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX,
        .s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_EXTENTS |
                              EXT4_FEATURE_INCOMPAT_64BIT | EXT4_FEATURE_INCOMPAT_FLEX_BG,
        .s_feature_ro_compat =
            EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
            EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_GDT_CSUM |
            EXT4_FEATURE_RO_COMPAT_DIR_NLINK | EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE,
    };
    /* The library closes it. */
    g_autofree char *name = g_strdup_printf("%d", dup(fd));

    if (!check(ext2fs_initialize(name, EXT2_FLAG_RW | EXT2_FLAG_64BITS, &wanted, unixfd_io_manager,
                                 &writer->fs),
               error))
        return FALSE;

    struct ext2_super_block *super = writer->fs->super;
    if (getentropy(super->s_uuid, sizeof super->s_uuid) < 0 ||
        getentropy(super->s_hash_seed, sizeof super->s_hash_seed) < 0)
        return croft_fail_errno(error, "Cannot get random bytes");
    super->s_def_hash_version = EXT2_HASH_HALF_MD4;
    super->s_max_mnt_count = -1;
    super->s_checkinterval = 0;
    super->s_default_mount_opts = EXT2_DEFM_XATTR_USER | EXT2_DEFM_ACL;
    g_strlcpy((char *)super->s_volume_name, "croft", sizeof super->s_volume_name);
    /* Growing the filesystem then finishes at once, not in the background of every clone. */
    g_strlcpy((char *)super->s_mount_opts, "noinit_itable", sizeof super->s_mount_opts);
    if (!check(ext2fs_allocate_tables(writer->fs), error))
        return FALSE;
    for (dgrp_t group = 0; group < writer->fs->group_desc_count; group++) {
        ext2fs_bg_flags_set(writer->fs, group, EXT2_BG_INODE_ZEROED);
        ext2fs_group_desc_csum_set(writer->fs, group);
    }
    for (ext2_ino_t reserved = 1; reserved < EXT2_GOOD_OLD_FIRST_INO; reserved++) {
        if (reserved != EXT2_ROOT_INO)
            ext2fs_inode_alloc_stats2(writer->fs, reserved, 1, FALSE);
    }
    return check(ext2fs_add_journal_inode(writer->fs, JOURNAL_BLOCKS,
                                          EXT2_MKJOURNAL_LAZYINIT | EXT2_MKJOURNAL_NO_MNT_CHECK),
                 error);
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

static GByteArray *list_folder(const CroftInode *folder, const CroftInode *parent)
{
    Listing listing = {g_byte_array_new()};

    list_name(&listing, ".", folder);
    list_name(&listing, "..", parent);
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

static gboolean write_inode(Writer *writer, const CroftInode *entry, gint64 size, GError **error)
{
    guint32 time = CLAMP(entry->modified_at, 0, G_MAXINT32);
    guint minor_number = minor(entry->device);
    union {
        struct ext2_inode small;
        struct ext2_inode_large large;
        guint8 bytes[INODE_BYTES];
    } inode = {.bytes = {0}};

    if (entry->links > LINKS_MAX && !S_ISDIR(entry->mode))
        return croft_tar_refuse(error, _("a file has more than %d hard links"), LINKS_MAX);
    inode.large.i_mode = entry->mode;
    inode.large.i_uid = entry->uid;
    inode.large.i_gid = entry->gid;
    ext2fs_set_i_uid_high(inode.large, entry->uid >> 16);
    ext2fs_set_i_gid_high(inode.large, entry->gid >> 16);
    inode.large.i_atime = inode.large.i_ctime = inode.large.i_mtime = time;
    /* For a folder, 1 stands for more than can be counted. */
    inode.large.i_links_count = entry->links > LINKS_MAX ? 1 : entry->links;
    inode.large.i_size = size;
    inode.large.i_size_high = size >> 32;
    inode.large.i_extra_isize = sizeof inode.large - EXT2_GOOD_OLD_INODE_SIZE;

    if (!fits_in_inode(entry)) {
        ext2_extent_handle_t extents;

        /* On an empty inode, this starts an extent tree. */
        if (!check(ext2fs_extent_open2(writer->fs, entry->number, &inode.small, &extents), error))
            return FALSE;
        ext2fs_extent_free(extents);
    } else if (S_ISLNK(entry->mode)) {
        memcpy(inode.large.i_block, entry->target, size);
    } else if (!S_ISFIFO(entry->mode)) {
        inode.large.i_block[1] =
            (minor_number & 0xff) | major(entry->device) << 8 | (minor_number & ~0xffU) << 12;
    }
    ext2fs_inode_alloc_stats2(writer->fs, entry->number, 1, S_ISDIR(entry->mode));
    return check(ext2fs_write_inode_full(writer->fs, entry->number, &inode.small, sizeof inode),
                 error);
}

static gboolean write_attributes(Writer *writer, const CroftInode *entry, GError **error)
{
    struct ext2_xattr_handle *handle = NULL;

    if (entry->attributes == NULL)
        return TRUE;

    errcode_t code = ext2fs_xattrs_open(writer->fs, entry->number, &handle);
    for (gsize i = 0, size; code == 0 && i < g_variant_n_children(entry->attributes); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(entry->attributes, i, "(&s@ay)", &name, &value);

        const void *bytes = g_variant_get_fixed_array(value, &size, 1);
        code = ext2fs_xattr_set(handle, name, size > 0 ? bytes : "", size);
    }
    if (handle != NULL)
        ext2fs_xattrs_close(&handle);
    return check(code, error);
}

static gboolean write_run(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                          GError **error)
{
    Writer *writer = data;

    return check(ext2fs_file_llseek(writer->file, offset, EXT2_SEEK_SET, NULL), error) &&
           check(ext2fs_file_write(writer->file, bytes, length, NULL), error);
}

static gboolean write_sparsely(gint64 offset, const guint8 *bytes, gsize length, gpointer writer,
                               GError **error)
{
    return croft_sparse_split(offset, bytes, length, write_run, writer, error);
}

/* @bytes is NULL for a file, whose contents are in the spool. */
static gboolean write_one(Writer *writer, const CroftInode *entry, const void *bytes, gint64 size,
                          GError **error)
{
    if (!write_inode(writer, entry, size, error) || !write_attributes(writer, entry, error))
        return FALSE;
    if (fits_in_inode(entry) || (bytes == NULL && entry->pages == 0))
        return TRUE;
    if (!check(ext2fs_file_open(writer->fs, entry->number, EXT2_FILE_WRITE, &writer->file), error))
        return FALSE;

    gboolean done = bytes != NULL
                        ? write_run(0, bytes, size, writer, error)
                        : croft_tree_read(writer->tree, entry, write_sparsely, writer, error);
    return check(ext2fs_file_close(writer->file), done ? error : NULL) && done;
}

static gboolean write_entry(Writer *writer, const CroftInode *entry, const CroftInode *parent,
                            GError **error)
{
    if (ext2fs_test_inode_bitmap2(writer->fs->inode_map, entry->number))
        return TRUE;
    if (S_ISLNK(entry->mode))
        return write_one(writer, entry, entry->target, (gint64)strlen(entry->target), error);
    if (!S_ISDIR(entry->mode))
        return write_one(writer, entry, NULL, entry->size, error);

    g_autoptr(GByteArray) listing = list_folder(entry, parent);
    if (!write_one(writer, entry, listing->data, listing->len, error))
        return FALSE;
    for (GTreeNode *node = g_tree_node_first(entry->children); node != NULL;
         node = g_tree_node_next(node)) {
        const CroftName *name = g_tree_node_value(node);

        if (!write_entry(writer, name->entry, entry, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_ext4_write(CroftTree *root, CroftOutput *output, GError **error)
{
    Writer writer = {root, .last_number = EXT2_GOOD_OLD_FIRST_INO - 1};
    CroftInode *top = croft_tree_find(root, "/", S_IFDIR);

    initialize_ext2_error_table();
    top->number = EXT2_ROOT_INO;
    top->links = 2;
    count_needs(&writer, top);

    gint64 needed = MAX(writer.blocks, (gint64)writer.last_number * BLOCKS_PER_INODE);
    gint64 blocks = needed * 11 / 10 + SLACK_BLOCKS;
    gboolean done =
        croft_room_check(output->fd, writer.blocks * BLOCK_BYTES, output->reserve, error) &&
        croft_output_finish(output, blocks * BLOCK_BYTES, error) &&
        format(&writer, output->fd, blocks, error) && write_entry(&writer, top, top, error);

    if (done)
        return check(ext2fs_close_free(&writer.fs), error);
    g_clear_pointer(&writer.fs, ext2fs_free);
    return FALSE;
}
