/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Writes a qcow2 in one pass. The first three clusters are the header, the refcount table and the
 * L1 table; data and L2 tables follow as they come, and the refcount blocks are last.
 */
#include "job/qcow2.h"

#include "common/file.h"
#include "common/sizes.h"

#define REFCOUNT_ORDER 4
#define REFCOUNTS_PER_BLOCK (CROFT_CLUSTER_BYTES / 2)

enum {
    HEADER_CLUSTER,
    REFCOUNT_TABLE_CLUSTER,
    L1_CLUSTER,
    FIRST_FREE_CLUSTER,
};

G_STATIC_ASSERT(sizeof(CroftQcow2Header) == 104);
G_STATIC_ASSERT((gint64)CROFT_TABLE_ENTRIES *CROFT_TABLE_ENTRIES *CROFT_CLUSTER_BYTES >=
                CROFT_DISK_MAX);

struct CroftQcow2Writer {
    CroftOutput *output;
    gint64 size;
    guint64 features;
    gint64 clusters;
    gint64 l2_index; /* the L1 entry that l2 is for, or -1 */
    guint64 l1[CROFT_TABLE_ENTRIES];
    guint64 l2[CROFT_TABLE_ENTRIES];
};

static guint64 offset_of(gint64 cluster)
{
    return (guint64)cluster << CROFT_CLUSTER_BITS;
}

CroftQcow2Writer *croft_qcow2_writer_new(CroftOutput *output, gint64 size)
{
    CroftQcow2Writer *writer = g_new0(CroftQcow2Writer, 1);

    writer->output = output;
    writer->size = size;
    writer->clusters = FIRST_FREE_CLUSTER;
    writer->l2_index = -1;
    return writer;
}

static gboolean put(CroftQcow2Writer *writer, gint64 cluster, const void *bytes, GError **error)
{
    return croft_output_write(writer->output, bytes, CROFT_CLUSTER_BYTES, offset_of(cluster),
                              error);
}

guint64 croft_qcow2_writer_reserve(CroftQcow2Writer *writer)
{
    guint64 entry = offset_of(writer->clusters++) | CROFT_QCOW2_COPIED;

    return GUINT64_TO_BE(entry);
}

static gboolean append(CroftQcow2Writer *writer, const void *bytes, guint64 *entry, GError **error)
{
    *entry = croft_qcow2_writer_reserve(writer);
    return put(writer, writer->clusters - 1, bytes, error);
}

static gboolean flush_l2(CroftQcow2Writer *writer, GError **error)
{
    if (writer->l2_index >= 0 && !append(writer, writer->l2, &writer->l1[writer->l2_index], error))
        return FALSE;
    memset(writer->l2, 0, sizeof writer->l2);
    return TRUE;
}

gboolean croft_qcow2_writer_add(CroftQcow2Writer *writer, gint64 cluster, const guint8 *bytes,
                                GError **error)
{
    gint64 index = cluster / CROFT_TABLE_ENTRIES;
    guint64 *entry = &writer->l2[cluster % CROFT_TABLE_ENTRIES];

    g_assert(index >= writer->l2_index && index < CROFT_TABLE_ENTRIES);
    if (index != writer->l2_index && !flush_l2(writer, error))
        return FALSE;
    writer->l2_index = index;
    if (bytes != NULL)
        return append(writer, bytes, entry, error);
    *entry = GUINT64_TO_BE(CROFT_QCOW2_ZERO);
    return TRUE;
}

static gboolean write_refcounts(CroftQcow2Writer *writer, GError **error)
{
    g_autofree guint64 *table = g_malloc0(CROFT_CLUSTER_BYTES);
    g_autofree guint16 *block = g_malloc(CROFT_CLUSTER_BYTES);
    /* The blocks count themselves too. */
    gint64 blocks = (writer->clusters + REFCOUNTS_PER_BLOCK - 2) / (REFCOUNTS_PER_BLOCK - 1);
    gint64 total = writer->clusters + blocks;

    for (gint64 i = 0; i < blocks; i++) {
        for (gint64 j = 0; j < REFCOUNTS_PER_BLOCK; j++)
            block[j] = GUINT16_TO_BE(i * REFCOUNTS_PER_BLOCK + j < total);
        table[i] = GUINT64_TO_BE(offset_of(writer->clusters));
        if (!put(writer, writer->clusters++, block, error))
            return FALSE;
    }
    return put(writer, REFCOUNT_TABLE_CLUSTER, table, error);
}

gboolean croft_qcow2_writer_finish(CroftQcow2Writer *writer, GError **error)
{
    CroftQcow2Header header = {
        .magic = GUINT32_TO_BE(CROFT_QCOW2_MAGIC),
        .version = GUINT32_TO_BE(CROFT_QCOW2_VERSION),
        .cluster_bits = GUINT32_TO_BE(CROFT_CLUSTER_BITS),
        .size = GUINT64_TO_BE(writer->size),
        .l1_size = GUINT32_TO_BE(CROFT_TABLE_ENTRIES),
        .l1_table_offset = GUINT64_TO_BE(offset_of(L1_CLUSTER)),
        .refcount_table_offset = GUINT64_TO_BE(offset_of(REFCOUNT_TABLE_CLUSTER)),
        .refcount_table_clusters = GUINT32_TO_BE(1),
        .incompatible_features = GUINT64_TO_BE(writer->features),
        .refcount_order = GUINT32_TO_BE(REFCOUNT_ORDER),
        .header_length = GUINT32_TO_BE(sizeof header),
    };

    return flush_l2(writer, error) && write_refcounts(writer, error) &&
           put(writer, L1_CLUSTER, writer->l1, error) &&
           croft_output_write(writer->output, &header, sizeof header, offset_of(HEADER_CLUSTER),
                              error) &&
           croft_output_finish(writer->output, offset_of(writer->clusters), error);
}

gboolean
croft_qcow2_writer_finish_extended(CroftQcow2Writer *writer,
                                   CroftQcow2ExtendedEntry *const tables[CROFT_TABLE_ENTRIES],
                                   gint64 size, GError **error)
{
    for (gsize i = 0; i < CROFT_TABLE_ENTRIES; i++) {
        if (tables[i] != NULL && !croft_is_zero(tables[i], CROFT_CLUSTER_BYTES) &&
            !append(writer, tables[i], &writer->l1[i], error))
            return FALSE;
    }
    writer->size = size;
    writer->features = CROFT_QCOW2_EXTENDED_L2;
    return croft_qcow2_writer_finish(writer, error);
}

gboolean croft_qcow2_set_size(int fd, gint64 size, GError **error)
{
    guint64 field = GUINT64_TO_BE(size);

    return croft_fd_write_at(fd, &field, sizeof field, offsetof(CroftQcow2Header, size), error);
}
