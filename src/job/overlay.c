/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * With subclusters, a changed page costs a page: nothing of its cluster is copied up, and the rest
 * of the cluster is a hole in the file. The tables stay in memory until the end.
 */
#include "job/overlay.h"

#define TABLE_CLUSTERS (CROFT_TABLE_ENTRIES / 2)
#define TABLE_BYTES ((gint64)TABLE_CLUSTERS * CROFT_CLUSTER_BYTES)

G_STATIC_ASSERT(CROFT_OVERLAY_BYTES_MAX <= CROFT_TABLE_ENTRIES * TABLE_BYTES);
G_STATIC_ASSERT(CROFT_PAGE_BYTES == 2 * CROFT_SUBCLUSTER_BYTES);

struct CroftOverlay {
    CroftChain *parent;
    CroftOutput *output;
    CroftQcow2Writer *writer;
    CroftQcow2ExtendedEntry *tables[CROFT_TABLE_ENTRIES];
};

CroftOverlay *croft_overlay_new(CroftChain *parent, CroftOutput *output)
{
    CroftOverlay *overlay = g_new0(CroftOverlay, 1);

    overlay->parent = parent;
    overlay->output = output;
    overlay->writer = croft_qcow2_writer_new(output, 0);
    return overlay;
}

void croft_overlay_free(CroftOverlay *overlay)
{
    for (gsize i = 0; i < G_N_ELEMENTS(overlay->tables); i++)
        g_free(overlay->tables[i]);
    g_free(overlay->writer);
    g_free(overlay);
}

static CroftQcow2ExtendedEntry *entry_at(CroftOverlay *overlay, gint64 offset)
{
    CroftQcow2ExtendedEntry **table = &overlay->tables[offset / TABLE_BYTES];

    if (*table == NULL)
        *table = g_new0(CroftQcow2ExtendedEntry, TABLE_CLUSTERS);
    return *table + offset % TABLE_BYTES / CROFT_CLUSTER_BYTES;
}

/* The bits of the page at @offset, in either of its entry's maps. */
static guint32 page_bits(gint64 offset)
{
    return GUINT32_TO_BE(3U << (offset % CROFT_CLUSTER_BYTES / CROFT_PAGE_BYTES * 2));
}

static gint64 offset_in_file(const CroftQcow2ExtendedEntry *entry, gint64 offset)
{
    return (gint64)(GUINT64_FROM_BE(entry->cluster) & CROFT_QCOW2_OFFSET_MASK) +
           offset % CROFT_CLUSTER_BYTES;
}

static gboolean read_in_page(CroftOverlay *overlay, void *bytes, gsize length, gint64 offset,
                             GError **error)
{
    const CroftQcow2ExtendedEntry *entry = entry_at(overlay, offset);
    gint64 in_parent = MIN((gint64)length, croft_chain_size(overlay->parent) - offset);

    if (entry->allocated & page_bits(offset))
        return croft_sparse_read(overlay->output->fd, bytes, length, offset_in_file(entry, offset),
                                 error);
    memset(bytes, 0, length);
    return entry->zeros & page_bits(offset) || in_parent <= 0 ||
           croft_chain_read(overlay->parent, bytes, in_parent, offset, error);
}

gboolean croft_overlay_read(CroftOverlay *overlay, void *bytes, gsize length, gint64 offset,
                            GError **error)
{
    g_assert(offset >= 0 && offset + (gint64)length <= CROFT_OVERLAY_BYTES_MAX);
    for (gsize done = 0, part; done < length; done += part, offset += (gint64)part) {
        part = MIN(length - done, (gsize)(CROFT_PAGE_BYTES - offset % CROFT_PAGE_BYTES));
        if (!read_in_page(overlay, (guint8 *)bytes + done, part, offset, error))
            return FALSE;
    }
    return TRUE;
}

/* Whole pages, within one cluster. */
static gboolean write_pages(CroftOverlay *overlay, const guint8 *bytes, gsize length, gint64 offset,
                            GError **error)
{
    CroftQcow2ExtendedEntry *entry = entry_at(overlay, offset);
    guint32 all = 0, data = 0;

    for (gsize at = 0; at < length; at += CROFT_PAGE_BYTES) {
        all |= page_bits(offset + (gint64)at);
        if (!croft_is_zero(bytes + at, CROFT_PAGE_BYTES))
            data |= page_bits(offset + (gint64)at);
    }

    gboolean takes_no_room = (entry->allocated & all) == all;
    entry->allocated = (entry->allocated & ~all) | data;
    entry->zeros = (entry->zeros | all) & ~data;
    if (data == 0)
        return TRUE;
    if (entry->cluster == 0)
        entry->cluster = croft_qcow2_writer_reserve(overlay->writer);
    offset = offset_in_file(entry, offset);
    return takes_no_room ? croft_fd_write_at(overlay->output->fd, bytes, length, offset, error)
                         : croft_output_write(overlay->output, bytes, length, offset, error);
}

/* libext2fs writes all its bitmaps back, changed or not. */
static gboolean patch_page(CroftOverlay *overlay, const guint8 *bytes, gsize length, gint64 offset,
                           GError **error)
{
    guint8 page[CROFT_PAGE_BYTES];
    gint64 within = offset % CROFT_PAGE_BYTES;

    if (!read_in_page(overlay, page, sizeof page, offset - within, error))
        return FALSE;
    if (memcmp(page + within, bytes, length) == 0)
        return TRUE;
    memcpy(page + within, bytes, length);
    return write_pages(overlay, page, sizeof page, offset - within, error);
}

gboolean croft_overlay_write(CroftOverlay *overlay, const void *bytes, gsize length, gint64 offset,
                             GError **error)
{
    g_assert(offset >= 0 && offset + (gint64)length <= CROFT_OVERLAY_BYTES_MAX);
    for (const guint8 *from = bytes; length > 0;) {
        gboolean is_patch = offset % CROFT_PAGE_BYTES != 0 || length <= CROFT_PAGE_BYTES;
        gint64 unit = is_patch ? CROFT_PAGE_BYTES : CROFT_CLUSTER_BYTES;
        gsize part = MIN(is_patch ? length : length - length % CROFT_PAGE_BYTES,
                         (gsize)(unit - offset % unit));

        if (!(is_patch ? patch_page : write_pages)(overlay, from, part, offset, error))
            return FALSE;
        from += part;
        offset += (gint64)part;
        length -= part;
    }
    return TRUE;
}

gboolean croft_overlay_finish(CroftOverlay *overlay, gint64 size, GError **error)
{
    return croft_qcow2_writer_finish_extended(overlay->writer, overlay->tables, size, error);
}
