/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A jbd2 journal is a ring of blocks. A transaction is descriptor blocks, each followed by copies
 * of the blocks that it names, and revoke blocks, and ends with a commit block. libext2fs cannot
 * replay one, and e2fsck needs the whole disk as a writable file, so we only note where the newest
 * copy of each block lies.
 */
#include "job/journal.h"

#include <glib/gi18n.h>

#define MAGIC 0xc03b3998
#define UUID_BYTES 16
#define TAIL_BYTES 4

/* Offsets of big-endian 32-bit fields. */
enum {
    HEADER_TYPE = 4,
    HEADER_SEQUENCE = 8,
    HEADER_END = 12,
    SUPER_BLOCK_SIZE = 12,
    SUPER_LENGTH = 16,
    SUPER_FIRST = 20,
    SUPER_SEQUENCE = 24,
    SUPER_START = 28,
    SUPER_FEATURES = 40,
    SUPER_UUID = 48,
    TAG_FLAGS = 4,
    TAG_BLOCK_HIGH = 8,
    COMMIT_CHECKSUM = 16,
    REVOKE_USED = 12,
    REVOKE_FIRST = 16,
};

enum {
    TYPE_DESCRIPTOR = 1,
    TYPE_COMMIT = 2,
    TYPE_REVOKE = 5,
};

enum {
    FEATURE_REVOKE = 1 << 0,
    FEATURE_64BIT = 1 << 1,
    FEATURE_CHECKSUM_2 = 1 << 3,
    FEATURE_CHECKSUM_3 = 1 << 4,
    FEATURES_CHECKSUM = FEATURE_CHECKSUM_2 | FEATURE_CHECKSUM_3,
    FEATURES_KNOWN = FEATURE_REVOKE | FEATURE_64BIT | FEATURES_CHECKSUM,
};

enum {
    TAG_ESCAPED = 1 << 0,
    TAG_SAME_UUID = 1 << 1,
    TAG_LAST = 1 << 3,
};

typedef struct {
    gint64 block;     /* first, as the hash table's key */
    gint64 offset;    /* of the copy, on the disk */
    gboolean escaped; /* it began with the magic number, which was blanked */
} Copy;

struct CroftJournal {
    CroftChain *chain;
    guint block_size;
    GHashTable *copies;
};

typedef struct {
    CroftJournal *journal;
    ext2_filsys fs;
    guint8 *block;
    guint32 features, first, length, checksum_seed;
    guint32 sequence, position;
    guint32 left;    /* blocks of the ring not yet visited */
    GArray *written; /* Copy, of the open transaction */
    GArray *revoked; /* gint64, likewise */
} Scan;

static guint32 field(const guint8 *block, gsize offset)
{
    guint32 value;

    memcpy(&value, block + offset, sizeof value);
    return GUINT32_FROM_BE(value);
}

static gboolean fail_journal(GError **error)
{
    return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("The disk's journal is damaged, or of a kind that only its guest can "
                        "replay: resume the sandbox"));
}

static gboolean locate(Scan *scan, guint32 position, gint64 *offset, GError **error)
{
    blk64_t block = 0;

    if (ext2fs_bmap2(scan->fs, scan->fs->super->s_journal_inum, NULL, NULL, 0, position, NULL,
                     &block) != 0 ||
        block == 0 ||
        block >= (guint64)croft_chain_size(scan->journal->chain) / scan->fs->blocksize)
        return fail_journal(error);
    *offset = (gint64)(block * scan->fs->blocksize);
    return TRUE;
}

static gboolean advance(Scan *scan, gint64 *offset, GError **error)
{
    guint32 position = scan->position;

    scan->left--;
    scan->position = position + 1 < scan->length ? position + 1 : scan->first;
    return locate(scan, position, offset, error);
}

static gboolean load(Scan *scan, gint64 offset, GError **error)
{
    return croft_chain_read(scan->journal->chain, scan->block, scan->fs->blocksize, offset, error);
}

static gsize tag_size(guint32 features)
{
    if (features & FEATURE_CHECKSUM_3)
        return 16;
    return 8 + (features & FEATURE_64BIT ? 4 : 0) + (features & FEATURE_CHECKSUM_2 ? 2 : 0);
}

static gsize usable_bytes(Scan *scan)
{
    return scan->fs->blocksize - (scan->features & FEATURES_CHECKSUM ? TAIL_BYTES : 0);
}

static gboolean take_descriptor(Scan *scan, GError **error)
{
    gsize size = tag_size(scan->features);

    for (gsize at = HEADER_END; at + size <= usable_bytes(scan) && scan->left > 0;) {
        /* In every kind of tag, the flags are the low half of this word. */
        guint32 flags = field(scan->block, at + TAG_FLAGS);
        guint64 high = scan->features & FEATURE_64BIT ? field(scan->block, at + TAG_BLOCK_HIGH) : 0;
        Copy copy = {(gint64)(high << 32 | field(scan->block, at)), 0, (flags & TAG_ESCAPED) != 0};

        if (!advance(scan, &copy.offset, error))
            return FALSE;
        g_array_append_val(scan->written, copy);
        if (flags & TAG_LAST)
            break;
        at += size + (flags & TAG_SAME_UUID ? 0 : UUID_BYTES);
    }
    return TRUE;
}

static void take_revoke(Scan *scan)
{
    gsize size = scan->features & FEATURE_64BIT ? 8 : 4;
    gsize end = MIN(field(scan->block, REVOKE_USED), usable_bytes(scan));

    for (gsize at = REVOKE_FIRST; at + size <= end; at += size) {
        guint64 block = field(scan->block, at);

        if (size == 8)
            block = block << 32 | field(scan->block, at + 4);
        g_array_append_val(scan->revoked, block);
    }
}

static gboolean commit_is_whole(Scan *scan)
{
    guint32 claimed = field(scan->block, COMMIT_CHECKSUM);

    memset(scan->block + COMMIT_CHECKSUM, 0, sizeof claimed);
    return !(scan->features & FEATURES_CHECKSUM) ||
           ext2fs_crc32c_le(scan->checksum_seed, scan->block, scan->fs->blocksize) == claimed;
}

/* A revoke cancels the copies of its own and of earlier transactions, and no later ones. */
static void commit(Scan *scan)
{
    for (guint i = 0; i < scan->written->len; i++)
        g_hash_table_add(scan->journal->copies,
                         g_memdup2(&g_array_index(scan->written, Copy, i), sizeof(Copy)));
    for (guint i = 0; i < scan->revoked->len; i++)
        g_hash_table_remove(scan->journal->copies, &g_array_index(scan->revoked, gint64, i));
    g_array_set_size(scan->written, 0);
    g_array_set_size(scan->revoked, 0);
    scan->sequence++;
}

static gboolean read_superblock(Scan *scan, GError **error)
{
    gint64 offset = 0;

    if (!locate(scan, 0, &offset, error) || !load(scan, offset, error))
        return FALSE;
    if (field(scan->block, 0) != MAGIC)
        return fail_journal(error);
    scan->position = field(scan->block, SUPER_START);
    if (scan->position == 0)
        return TRUE;

    scan->length = field(scan->block, SUPER_LENGTH);
    scan->first = field(scan->block, SUPER_FIRST);
    scan->sequence = field(scan->block, SUPER_SEQUENCE);
    scan->features = field(scan->block, SUPER_FEATURES);
    scan->checksum_seed = ext2fs_crc32c_le(G_MAXUINT32, scan->block + SUPER_UUID, UUID_BYTES);
    scan->left = scan->length - scan->first;
    return (field(scan->block, SUPER_BLOCK_SIZE) == scan->fs->blocksize &&
            !(scan->features & ~FEATURES_KNOWN) && scan->first <= scan->position &&
            scan->position < scan->length) ||
           fail_journal(error);
}

static gboolean read_transactions(Scan *scan, GError **error)
{
    while (scan->left > 0) {
        gint64 offset = 0;

        if (!advance(scan, &offset, error) || !load(scan, offset, error))
            return FALSE;
        if (field(scan->block, 0) != MAGIC || field(scan->block, HEADER_SEQUENCE) != scan->sequence)
            break;

        guint32 type = field(scan->block, HEADER_TYPE);
        if (type == TYPE_DESCRIPTOR) {
            if (!take_descriptor(scan, error))
                return FALSE;
        } else if (type == TYPE_REVOKE) {
            take_revoke(scan);
        } else if (type == TYPE_COMMIT && commit_is_whole(scan)) {
            commit(scan);
        } else {
            break;
        }
    }
    return TRUE;
}

CroftJournal *croft_journal_scan(ext2_filsys fs, CroftChain *chain, GError **error)
{
    g_autoptr(CroftJournal) journal = g_new0(CroftJournal, 1);
    g_autofree guint8 *block = g_malloc(fs->blocksize);
    g_autoptr(GArray) written = g_array_new(FALSE, FALSE, sizeof(Copy));
    g_autoptr(GArray) revoked = g_array_new(FALSE, FALSE, sizeof(gint64));
    Scan scan = {journal, fs, block, .written = written, .revoked = revoked};

    journal->chain = chain;
    journal->block_size = fs->blocksize;
    journal->copies = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    if (ext2fs_has_feature_journal_needs_recovery(fs->super) &&
        !(read_superblock(&scan, error) && read_transactions(&scan, error)))
        return NULL;
    return g_steal_pointer(&journal);
}

void croft_journal_free(CroftJournal *journal)
{
    g_hash_table_unref(journal->copies);
    g_free(journal);
}

gboolean croft_journal_read(CroftJournal *journal, void *bytes, gsize length, gint64 offset,
                            GError **error)
{
    const guint32 magic = GUINT32_TO_BE(MAGIC);

    for (guint8 *to = bytes; length > 0;) {
        gint64 block = offset / journal->block_size;
        gsize within = offset % journal->block_size;
        gsize part = MIN(length, journal->block_size - within);
        const Copy *copy = g_hash_table_lookup(journal->copies, &block);

        if (!croft_chain_read(journal->chain, to, part,
                              copy != NULL ? copy->offset + (gint64)within : offset, error))
            return FALSE;
        if (copy != NULL && copy->escaped && within < sizeof magic)
            memcpy(to, (const char *)&magic + within, MIN(part, sizeof magic - within));
        to += part;
        offset += (gint64)part;
        length -= part;
    }
    return TRUE;
}
