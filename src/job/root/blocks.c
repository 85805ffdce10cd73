/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/root/blocks.h"

#define BLOCK_BYTES CROFT_VOLUME_BLOCK_BYTES
#define ZERO_BLOCKS 64

static void add_extent(GArray *extents, blk64_t in_file, blk64_t on_disk, blk64_t count)
{
    struct ext2fs_extent added = {.e_pblk = on_disk, .e_lblk = in_file, .e_len = count};
    struct ext2fs_extent *last =
        extents->len > 0 ? &g_array_index(extents, struct ext2fs_extent, extents->len - 1) : NULL;

    if (last != NULL && last->e_lblk + last->e_len == in_file &&
        last->e_pblk + last->e_len == on_disk && last->e_len + count <= EXT_INIT_MAX_LEN)
        last->e_len += count;
    else
        g_array_append_val(extents, added);
}

static gboolean write_run(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                          GError **error)
{
    CroftBlockWriter *writer = data;
    ext2_filsys fs = writer->volume->fs;

    for (gsize done = 0; done < length;) {
        blk64_t wanted = MIN(ext2fs_div64_ceil(length - done, BLOCK_BYTES), EXT_INIT_MAX_LEN);
        blk64_t first, count;

        if (!croft_volume_check(writer->volume,
                                ext2fs_new_range(fs, 0, writer->goal, wanted, NULL, &first, &count),
                                error))
            return FALSE;
        ext2fs_block_alloc_stats_range(fs, first, count, 1);
        add_extent(writer->extents, (offset + done) / BLOCK_BYTES, first, count);
        writer->goal = first + count;

        /* A free block holds zeros, so the last needs no padding. */
        gsize part = MIN(count * BLOCK_BYTES, length - done);
        if (!croft_volume_check(writer->volume,
                                io_channel_write_blk64(fs->io, first, -(int)part, bytes + done),
                                error))
            return FALSE;
        done += part;
    }
    return TRUE;
}

gboolean croft_blocks_write(gint64 offset, const guint8 *bytes, gsize length, gpointer writer,
                            GError **error)
{
    return croft_sparse_split(offset, bytes, length, write_run, writer, error);
}

gboolean croft_blocks_assign(CroftBlockWriter *writer, ext2_ino_t number, struct ext2_inode *inode,
                             GError **error)
{
    ext2_extent_handle_t tree = NULL;
    /* On an empty inode, this starts an extent tree. */
    errcode_t code = ext2fs_extent_open2(writer->volume->fs, number, inode, &tree);

    for (guint i = 0; code == 0 && i < writer->extents->len; i++) {
        struct ext2fs_extent *extent = &g_array_index(writer->extents, struct ext2fs_extent, i);

        code = ext2fs_extent_insert(tree, EXT2_EXTENT_INSERT_AFTER, extent);
        if (code == 0)
            code = ext2fs_iblk_add_blocks(writer->volume->fs, inode, extent->e_len);
    }
    ext2fs_extent_free(tree);
    g_array_set_size(writer->extents, 0);
    return croft_volume_check(writer->volume, code, error);
}

static int list_block(ext2_filsys fs, blk64_t *block, e2_blkcnt_t index, blk64_t parent, int slot,
                      void *extents)
{
    add_extent(extents, *block, *block, 1);
    return 0;
}

gboolean croft_blocks_free(CroftVolume *volume, ext2_ino_t number, struct ext2_inode *inode,
                           GError **error)
{
    static guint8 zeros[ZERO_BLOCKS * BLOCK_BYTES];
    g_autoptr(GArray) extents = g_array_new(FALSE, FALSE, sizeof(struct ext2fs_extent));
    ext2_filsys fs = volume->fs;
    blk64_t attributes = ext2fs_file_acl_block(fs, inode);
    errcode_t code = 0;

    /* Listed first, since the extent tree's own blocks are among them. */
    if (ext2fs_inode_has_valid_blocks2(fs, inode))
        code = ext2fs_block_iterate3(fs, number, BLOCK_FLAG_READ_ONLY, NULL, list_block, extents);
    if (attributes != 0)
        add_extent(extents, attributes, attributes, 1);
    for (guint i = 0; code == 0 && i < extents->len; i++) {
        const struct ext2fs_extent *extent = &g_array_index(extents, struct ext2fs_extent, i);

        ext2fs_block_alloc_stats_range(fs, extent->e_pblk, extent->e_len, -1);
        for (guint32 done = 0; code == 0 && done < extent->e_len; done += ZERO_BLOCKS)
            code = io_channel_write_blk64(fs->io, extent->e_pblk + done,
                                          (int)MIN(extent->e_len - done, ZERO_BLOCKS), zeros);
    }
    return croft_volume_check(volume, code, error);
}
