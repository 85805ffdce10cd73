/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The filesystem always has whole block groups, and with meta_bg each group's descriptor lies near
 * the group. So growing only appends. Free blocks hold zeros, so new inode tables need no writing.
 */
#include "job/root/volume.h"

#include <glib/gi18n.h>
#include <sys/random.h>

#include "common/quantity.h"
#include "job/tar.h"

#define BLOCK_BYTES CROFT_VOLUME_BLOCK_BYTES
#define LOG_BLOCK_KIB 2
#define GROUP_BLOCKS (8 * (gint64)BLOCK_BYTES)
#define GROUP_INODES (GROUP_BLOCKS / 4)
#define FIRST_GROUPS 2
#define LOG_GROUPS_PER_FLEX 4
#define JOURNAL_BLOCKS (64 * CROFT_MIB / BLOCK_BYTES)
#define SLACK_BLOCKS (128 * CROFT_MIB / BLOCK_BYTES)
#define SLACK_INODES 4096
#define ROOT_RESERVE_DIVISOR 100

gboolean croft_volume_check(CroftVolume *volume, errcode_t code, GError **error)
{
    if (code == 0)
        return TRUE;
    if (volume->device.error == NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("Cannot write the image's disk: %s"),
                          error_message(code));
    g_propagate_error(error, g_steal_pointer(&volume->device.error));
    return FALSE;
}

static gboolean read_bytes(gpointer data, void *bytes, gsize length, gint64 offset, GError **error)
{
    CroftVolume *volume = data;

    return volume->overlay != NULL
               ? croft_overlay_read(volume->overlay, bytes, length, offset, error)
               : croft_sparse_read(volume->output->fd, bytes, length, offset, error);
}

/* A new filesystem frees nothing, so the zeros that the raw file skips never had data beneath. */
static gboolean write_bytes(gpointer data, const void *bytes, gsize length, gint64 offset,
                            GError **error)
{
    CroftVolume *volume = data;

    return volume->overlay != NULL
               ? croft_overlay_write(volume->overlay, bytes, length, offset, error)
               : croft_output_write(volume->output, bytes, length, offset, error);
}

static gboolean allocate_tables(CroftVolume *volume, dgrp_t first, GError **error)
{
    ext2_filsys fs = volume->fs;

    for (dgrp_t group = first; group < fs->group_desc_count; group++) {
        if (!croft_volume_check(volume, ext2fs_allocate_group_table(fs, group, fs->block_map),
                                error))
            return FALSE;
        ext2fs_bg_flags_set(fs, group, EXT2_BG_INODE_ZEROED);
        ext2fs_group_desc_csum_set(fs, group);
    }
    return TRUE;
}

static gboolean format(CroftVolume *volume, const char *name, GError **error)
{
    struct ext2_super_block wanted = {
        .s_rev_level = EXT2_DYNAMIC_REV,
        .s_log_block_size = LOG_BLOCK_KIB,
        .s_inode_size = CROFT_VOLUME_INODE_BYTES,
        .s_desc_size = EXT2_MIN_DESC_SIZE_64BIT,
        .s_inodes_count = FIRST_GROUPS * GROUP_INODES,
        .s_blocks_count = FIRST_GROUPS * GROUP_BLOCKS,
        .s_r_blocks_count = FIRST_GROUPS * GROUP_BLOCKS / ROOT_RESERVE_DIVISOR,
        .s_log_groups_per_flex = LOG_GROUPS_PER_FLEX,
        .s_feature_compat = EXT2_FEATURE_COMPAT_EXT_ATTR | EXT2_FEATURE_COMPAT_DIR_INDEX,
        .s_feature_incompat = EXT2_FEATURE_INCOMPAT_FILETYPE | EXT3_FEATURE_INCOMPAT_EXTENTS |
                              EXT4_FEATURE_INCOMPAT_64BIT | EXT4_FEATURE_INCOMPAT_FLEX_BG |
                              EXT2_FEATURE_INCOMPAT_META_BG,
        .s_feature_ro_compat =
            EXT2_FEATURE_RO_COMPAT_SPARSE_SUPER | EXT2_FEATURE_RO_COMPAT_LARGE_FILE |
            EXT4_FEATURE_RO_COMPAT_HUGE_FILE | EXT4_FEATURE_RO_COMPAT_GDT_CSUM |
            EXT4_FEATURE_RO_COMPAT_DIR_NLINK | EXT4_FEATURE_RO_COMPAT_EXTRA_ISIZE,
    };

    if (!croft_volume_check(volume,
                            ext2fs_initialize(name, EXT2_FLAG_RW | EXT2_FLAG_64BITS, &wanted,
                                              &croft_device_manager, &volume->fs),
                            error))
        return FALSE;

    struct ext2_super_block *super = volume->fs->super;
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
    if (!allocate_tables(volume, 0, error))
        return FALSE;
    for (ext2_ino_t reserved = 1; reserved < EXT2_GOOD_OLD_FIRST_INO; reserved++)
        ext2fs_inode_alloc_stats2(volume->fs, reserved, 1, reserved == EXT2_ROOT_INO);
    return croft_volume_check(
        volume,
        ext2fs_add_journal_inode(volume->fs, JOURNAL_BLOCKS,
                                 EXT2_MKJOURNAL_LAZYINIT | EXT2_MKJOURNAL_NO_MNT_CHECK),
        error);
}

static gboolean attach(CroftVolume *volume, const char *name, GError **error)
{
    return croft_volume_check(volume,
                              ext2fs_open2(name, NULL, EXT2_FLAG_RW | EXT2_FLAG_64BITS, 0, 0,
                                           &croft_device_manager, &volume->fs),
                              error) &&
           croft_volume_check(volume, ext2fs_read_bitmaps(volume->fs), error);
}

CroftVolume *croft_volume_open(CroftChain *parent, CroftOutput *output, GError **error)
{
    g_autoptr(CroftVolume) volume = g_new0(CroftVolume, 1);
    g_autofree char *name = croft_device_name(&volume->device);

    initialize_ext2_error_table();
    volume->device = (CroftDevice){read_bytes, write_bytes, volume, CROFT_OVERLAY_BYTES_MAX};
    volume->output = output;
    volume->overlay = parent != NULL ? croft_overlay_new(parent, output) : NULL;
    return (parent != NULL ? attach : format)(volume, name, error) ? g_steal_pointer(&volume)
                                                                   : NULL;
}

void croft_volume_free(CroftVolume *volume)
{
    g_clear_pointer(&volume->fs, ext2fs_free);
    g_clear_pointer(&volume->overlay, croft_overlay_free);
    g_clear_error(&volume->device.error);
    g_free(volume);
}

static void describe_group(ext2_filsys fs, dgrp_t group)
{
    blk_t used;

    memset(ext2fs_group_desc(fs, fs->group_desc, group), 0, EXT2_DESC_SIZE(fs->super));
    /* The last group's bitmap must be on the disk. */
    ext2fs_bg_flags_set(fs, group,
                        EXT2_BG_INODE_UNINIT |
                            (group + 1 < fs->group_desc_count ? EXT2_BG_BLOCK_UNINIT : 0));
    ext2fs_reserve_super_and_bgd(fs, group, fs->block_map);
    ext2fs_super_and_bgd_loc2(fs, group, NULL, NULL, NULL, &used);
    ext2fs_bg_free_blocks_count_set(fs, group, GROUP_BLOCKS - used);
    ext2fs_bg_free_inodes_count_set(fs, group, GROUP_INODES);
    ext2fs_bg_itable_unused_set(fs, group, GROUP_INODES);
    ext2fs_free_blocks_count_add(fs->super, GROUP_BLOCKS - used);
    fs->super->s_free_inodes_count += GROUP_INODES;
}

static gboolean grow(CroftVolume *volume, dgrp_t groups, GError **error)
{
    ext2_filsys fs = volume->fs;
    dgrp_t first_new = fs->group_desc_count;
    blk64_t blocks = groups * GROUP_BLOCKS;
    guint32 inodes = groups * GROUP_INODES;
    gsize table_blocks = ext2fs_div_ceil(groups, EXT2_DESC_PER_BLOCK(fs->super));
    gsize old_bytes = fs->desc_blocks * BLOCK_BYTES, bytes = table_blocks * BLOCK_BYTES;

    if (!croft_volume_check(volume, ext2fs_resize_mem(old_bytes, bytes, &fs->group_desc), error) ||
        !croft_volume_check(volume, ext2fs_resize_inode_bitmap2(inodes, inodes, fs->inode_map),
                            error) ||
        !croft_volume_check(
            volume, ext2fs_resize_block_bitmap2(blocks - 1, blocks - 1, fs->block_map), error))
        return FALSE;
    memset((char *)fs->group_desc + old_bytes, 0, bytes - old_bytes);
    fs->group_desc_count = groups;
    fs->desc_blocks = table_blocks;
    fs->super->s_inodes_count = inodes;
    ext2fs_blocks_count_set(fs->super, blocks);
    ext2fs_r_blocks_count_set(fs->super, blocks / ROOT_RESERVE_DIVISOR);
    for (dgrp_t group = first_new; group < groups; group++)
        describe_group(fs, group);
    /* The superblock's backups have the old size. */
    fs->flags &= ~EXT2_FLAG_MASTER_SB_ONLY;
    return allocate_tables(volume, first_new, error);
}

gboolean croft_volume_make_room(CroftVolume *volume, gint64 blocks, gint64 inodes, GError **error)
{
    struct ext2_super_block *super = volume->fs->super;
    /* The tenth is for the new groups' own tables, and for extent trees. */
    gint64 lacking_blocks =
        blocks + blocks / 10 + SLACK_BLOCKS - (gint64)ext2fs_free_blocks_count(super);
    gint64 lacking_inodes = inodes + SLACK_INODES - super->s_free_inodes_count;
    gint64 more = MAX((lacking_blocks + GROUP_BLOCKS - 1) / GROUP_BLOCKS,
                      (lacking_inodes + GROUP_INODES - 1) / GROUP_INODES);
    gint64 groups = volume->fs->group_desc_count + more;

    if (groups * GROUP_BLOCKS * BLOCK_BYTES > CROFT_OVERLAY_BYTES_MAX)
        return croft_tar_refuse(error, _("its disk would be larger than 1 TiB"));
    return more <= 0 || grow(volume, groups, error);
}

gboolean croft_volume_finish(CroftVolume *volume, gint64 *size, GError **error)
{
    *size = (gint64)ext2fs_blocks_count(volume->fs->super) * BLOCK_BYTES;
    ext2fs_mark_super_dirty(volume->fs);
    ext2fs_mark_bb_dirty(volume->fs);
    ext2fs_mark_ib_dirty(volume->fs);
    if (!croft_volume_check(volume, ext2fs_close_free(&volume->fs), error))
        return FALSE;
    return volume->overlay != NULL ? croft_overlay_finish(volume->overlay, *size, error)
                                   : croft_output_finish(volume->output, *size, error);
}
