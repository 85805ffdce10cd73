/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Only the header and the L1 and L2 tables are read. Every offset in them is used for a read of the
 * same file and nothing else, and a file that would lead elsewhere is refused.
 */
#include "job/chain.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <unistd.h>

#include "common/sizes.h"

/* These two speak of the refcounts, or ask for a repair. Neither changes how data is found. */
#define FEATURES_DIRTY_OR_CORRUPT G_GUINT64_CONSTANT(3)
#define WINDOW_CLUSTERS (CROFT_EXTENT_BYTES_MAX / CROFT_CLUSTER_BYTES)

typedef struct {
    int fd;
    gint64 l2_index; /* the L1 entry that l2 was read for, or -1 */
    guint64 l1[CROFT_TABLE_ENTRIES];
    guint64 l2[CROFT_TABLE_ENTRIES];
} Layer;

struct CroftChain {
    Layer *layers;
    gsize count;
    int base;
    gint64 size;
};

/* Where a cluster's bytes are. */
typedef struct {
    gboolean in_layer;
    int fd; /* -1 for zeros */
    gint64 offset;
} Location;

static gboolean fail_damaged(GError **error, const char *cause)
{
    return croft_fail(error, CROFT_ERROR_WRONG_STATE, _("The disk's file is damaged: %s"), cause);
}

static gboolean open_layer(Layer *layer, int fd, GError **error)
{
    CroftQcow2Header header;

    layer->fd = fd;
    layer->l2_index = -1;
    if (!croft_sparse_read(fd, &header, sizeof header, 0, error))
        return FALSE;
    if (GUINT32_FROM_BE(header.magic) != CROFT_QCOW2_MAGIC ||
        GUINT32_FROM_BE(header.version) != CROFT_QCOW2_VERSION ||
        GUINT32_FROM_BE(header.cluster_bits) != CROFT_CLUSTER_BITS)
        return fail_damaged(error, _("it is not a qcow2 as Croft makes them"));
    if (header.backing_file_offset != 0 || header.crypt_method != 0 ||
        (GUINT64_FROM_BE(header.incompatible_features) & ~FEATURES_DIRTY_OR_CORRUPT) != 0)
        return fail_damaged(error, _("it names another file, or a feature that Croft never uses"));

    guint32 entries = GUINT32_FROM_BE(header.l1_size);
    guint64 table = GUINT64_FROM_BE(header.l1_table_offset);
    if (entries > CROFT_TABLE_ENTRIES || (table & ~CROFT_QCOW2_OFFSET_MASK) != 0)
        return fail_damaged(error, _("its first table is out of range"));
    return croft_sparse_read(fd, layer->l1, entries * sizeof(guint64), table, error);
}

CroftChain *croft_chain_new(const int *layers, gsize count, int base, gint64 size, GError **error)
{
    g_autoptr(CroftChain) chain = g_new0(CroftChain, 1);

    g_assert(size >= 0 && size <= CROFT_DISK_MAX);
    *chain = (CroftChain){g_new0(Layer, count), count, base, size};
    for (gsize i = 0; i < count; i++) {
        if (!open_layer(&chain->layers[i], layers[i], error))
            return NULL;
    }
    return g_steal_pointer(&chain);
}

void croft_chain_free(CroftChain *chain)
{
    g_free(chain->layers);
    g_free(chain);
}

gint64 croft_chain_size(CroftChain *chain)
{
    return chain->size;
}

static guint64 table_offset(const Layer *layer, gint64 cluster)
{
    return GUINT64_FROM_BE(layer->l1[cluster / CROFT_TABLE_ENTRIES]) & CROFT_QCOW2_OFFSET_MASK;
}

static gboolean locate(CroftChain *chain, gint64 cluster, Location *location, GError **error)
{
    *location = (Location){FALSE, chain->base, cluster * CROFT_CLUSTER_BYTES};
    for (Layer *layer = chain->layers; layer < chain->layers + chain->count; layer++) {
        guint64 table = table_offset(layer, cluster);

        if (table == 0)
            continue;
        if (layer->l2_index != cluster / CROFT_TABLE_ENTRIES) {
            layer->l2_index = -1;
            if (!croft_sparse_read(layer->fd, layer->l2, sizeof layer->l2, table, error))
                return FALSE;
            layer->l2_index = cluster / CROFT_TABLE_ENTRIES;
        }

        guint64 entry = GUINT64_FROM_BE(layer->l2[cluster % CROFT_TABLE_ENTRIES]);
        if (entry & CROFT_QCOW2_COMPRESSED)
            return fail_damaged(error, _("it has a compressed cluster"));
        if (entry & (CROFT_QCOW2_ZERO | CROFT_QCOW2_OFFSET_MASK)) {
            *location = (Location){TRUE, entry & CROFT_QCOW2_ZERO ? -1 : layer->fd,
                                   entry & CROFT_QCOW2_OFFSET_MASK};
            break;
        }
    }
    return TRUE;
}

gboolean croft_chain_read(CroftChain *chain, void *bytes, gsize length, gint64 offset,
                          GError **error)
{
    if (offset < 0 || offset > chain->size || length > (guint64)(chain->size - offset))
        return fail_damaged(error, _("something points past its end"));

    for (guint8 *to = bytes; length > 0;) {
        gsize within = offset % CROFT_CLUSTER_BYTES;
        gsize part = MIN(length, CROFT_CLUSTER_BYTES - within);
        Location location;

        if (!locate(chain, offset / CROFT_CLUSTER_BYTES, &location, error))
            return FALSE;
        if (location.fd < 0)
            memset(to, 0, part);
        else if (!croft_sparse_read(location.fd, to, part, location.offset + within, error))
            return FALSE;
        to += part;
        offset += part;
        length -= part;
    }
    return TRUE;
}

static gint64 count_clusters(CroftChain *chain)
{
    return (chain->size + CROFT_CLUSTER_BYTES - 1) / CROFT_CLUSTER_BYTES;
}

static gboolean has_table(CroftChain *chain, gint64 cluster)
{
    for (gsize i = 0; i < chain->count; i++) {
        if (table_offset(&chain->layers[i], cluster) != 0)
            return TRUE;
    }
    return FALSE;
}

/* Moves @cluster on to the first that a layer has, or to @end. */
static gboolean seek_layers(CroftChain *chain, gint64 *cluster, gint64 end, GError **error)
{
    while (*cluster < end) {
        Location location;

        if (!has_table(chain, *cluster)) {
            *cluster = MIN(end, (*cluster / CROFT_TABLE_ENTRIES + 1) * CROFT_TABLE_ENTRIES);
            continue;
        }
        if (!locate(chain, *cluster, &location, error))
            return FALSE;
        if (location.in_layer)
            break;
        (*cluster)++;
    }
    return TRUE;
}

gboolean croft_chain_foreach(CroftChain *chain, CroftExtentFunc func, gpointer data, GError **error)
{
    g_autofree guint8 *bytes = g_malloc(CROFT_EXTENT_BYTES_MAX);
    gint64 end = count_clusters(chain);

    for (gint64 cluster = 0; cluster < end; cluster += WINDOW_CLUSTERS) {
        gint64 in_base = lseek(chain->base, cluster * CROFT_CLUSTER_BYTES, SEEK_DATA);

        if (in_base < 0 && errno != ENXIO)
            return croft_fail_errno(error, "Cannot read the image");
        if (!seek_layers(chain, &cluster,
                         in_base < 0 ? end : MIN(end, in_base / CROFT_CLUSTER_BYTES), error))
            return FALSE;
        if (cluster == end)
            break;

        gint64 offset = cluster * CROFT_CLUSTER_BYTES;
        gsize length = MIN(CROFT_EXTENT_BYTES_MAX, chain->size - offset);
        if (!croft_chain_read(chain, bytes, length, offset, error) ||
            !croft_sparse_split(offset, bytes, length, func, data, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_chain_merge(CroftChain *chain, CroftOutput *output, GError **error)
{
    g_autoptr(CroftQcow2Writer) writer = croft_qcow2_writer_new(output, chain->size);
    g_autofree guint8 *bytes = g_malloc(CROFT_CLUSTER_BYTES);
    gint64 end = count_clusters(chain);

    for (gint64 cluster = 0;; cluster++) {
        Location location;

        if (!seek_layers(chain, &cluster, end, error))
            return FALSE;
        if (cluster == end)
            return croft_qcow2_writer_finish(writer, error);
        if (!locate(chain, cluster, &location, error) ||
            (location.fd >= 0 &&
             !croft_sparse_read(location.fd, bytes, CROFT_CLUSTER_BYTES, location.offset, error)))
            return FALSE;

        gboolean zeros = location.fd < 0 || croft_is_zero(bytes, CROFT_CLUSTER_BYTES);
        if (!croft_qcow2_writer_add(writer, cluster, zeros ? NULL : bytes, error))
            return FALSE;
    }
}
