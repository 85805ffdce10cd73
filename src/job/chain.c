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
/* The fewest clusters that an L2 table spans. */
#define TABLE_CLUSTERS_MIN (CROFT_TABLE_ENTRIES / 2)
#define SLICES 16
#define SLICE_BYTES 4096

/* A part of an L2 table. */
typedef struct {
    guint64 offset; /* in the file, or 0 */
    guint8 bytes[SLICE_BYTES];
} Slice;

typedef struct {
    int fd;
    gboolean extended;
    guint64 l1[CROFT_TABLE_ENTRIES];
    Slice slices[SLICES];
} Layer;

struct CroftChain {
    Layer *layers;
    gsize count;
    int base;
    gint64 size;
};

/* Where some bytes are, and how many of their cluster's follow them there. */
typedef struct {
    gboolean in_layer;
    int fd; /* -1 for zeros */
    gint64 offset, length;
} Location;

static gboolean fail_damaged(GError **error, const char *cause)
{
    return croft_fail(error, CROFT_ERROR_WRONG_STATE, _("The disk's file is damaged: %s"), cause);
}

static gboolean open_layer(Layer *layer, int fd, guint64 features, GError **error)
{
    CroftQcow2Header header;

    layer->fd = fd;
    if (!croft_sparse_read(fd, &header, sizeof header, 0, error))
        return FALSE;
    if (GUINT32_FROM_BE(header.magic) != CROFT_QCOW2_MAGIC ||
        GUINT32_FROM_BE(header.version) != CROFT_QCOW2_VERSION ||
        GUINT32_FROM_BE(header.cluster_bits) != CROFT_CLUSTER_BITS)
        return fail_damaged(error, _("it is not a qcow2 as Croft makes them"));
    if (header.backing_file_offset != 0 || header.crypt_method != 0 ||
        (GUINT64_FROM_BE(header.incompatible_features) & ~features) != 0)
        return fail_damaged(error, _("it names another file, or a feature that Croft never uses"));

    layer->extended =
        (GUINT64_FROM_BE(header.incompatible_features) & CROFT_QCOW2_EXTENDED_L2) != 0;

    guint32 entries = GUINT32_FROM_BE(header.l1_size);
    guint64 table = GUINT64_FROM_BE(header.l1_table_offset);
    if (entries > CROFT_TABLE_ENTRIES || (table & ~CROFT_QCOW2_OFFSET_MASK) != 0)
        return fail_damaged(error, _("its first table is out of range"));
    return croft_sparse_read(fd, layer->l1, entries * sizeof(guint64), table, error);
}

CroftChain *croft_chain_new(const int *layers, gsize count, int base, gint64 size, GError **error)
{
    g_autoptr(CroftChain) chain = g_new0(CroftChain, 1);
    /* A chain without a base is merged by whole clusters, and has none of an image's disks. */
    guint64 features = FEATURES_DIRTY_OR_CORRUPT | (base >= 0 ? CROFT_QCOW2_EXTENDED_L2 : 0);

    g_assert(size >= 0 && size <= CROFT_DISK_MAX);
    *chain = (CroftChain){g_new0(Layer, count), count, base, size};
    for (gsize i = 0; i < count; i++) {
        if (!open_layer(&chain->layers[i], layers[i], features, error))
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

static gsize entry_bytes(const Layer *layer)
{
    return layer->extended ? sizeof(CroftQcow2ExtendedEntry) : sizeof(guint64);
}

static guint64 table_offset(const Layer *layer, gint64 cluster)
{
    guint64 index = cluster * entry_bytes(layer) / CROFT_CLUSTER_BYTES;

    return index < CROFT_TABLE_ENTRIES ? GUINT64_FROM_BE(layer->l1[index]) & CROFT_QCOW2_OFFSET_MASK
                                       : 0;
}

/* In the host's byte order. A plain entry is given as an extended one that says the same. */
static gboolean read_entry(Layer *layer, gint64 cluster, CroftQcow2ExtendedEntry *entry,
                           GError **error)
{
    guint64 table = table_offset(layer, cluster), at = cluster * entry_bytes(layer);
    guint64 wanted = table + at % CROFT_CLUSTER_BYTES - at % SLICE_BYTES;
    Slice *slice = &layer->slices[(at / SLICE_BYTES + at / CROFT_CLUSTER_BYTES) % SLICES];

    *entry = (CroftQcow2ExtendedEntry){0};
    if (table == 0)
        return TRUE;
    if (slice->offset != wanted) {
        slice->offset = 0;
        if (!croft_sparse_read(layer->fd, slice->bytes, SLICE_BYTES, (gint64)wanted, error))
            return FALSE;
        slice->offset = wanted;
    }
    memcpy(entry, slice->bytes + at % SLICE_BYTES, entry_bytes(layer));
    *entry =
        (CroftQcow2ExtendedEntry){GUINT64_FROM_BE(entry->cluster), GUINT32_FROM_BE(entry->zeros),
                                  GUINT32_FROM_BE(entry->allocated)};
    if (entry->cluster & CROFT_QCOW2_COMPRESSED)
        return fail_damaged(error, _("it has a compressed cluster"));
    if (!layer->extended && entry->cluster & CROFT_QCOW2_ZERO)
        entry->zeros = G_MAXUINT32;
    else if (!layer->extended && entry->cluster & CROFT_QCOW2_OFFSET_MASK)
        entry->allocated = G_MAXUINT32;
    return TRUE;
}

/* Has a bit for each subcluster that differs in @map from the one at @bit. */
static guint32 differing(guint32 map, guint32 bit)
{
    return map & bit ? ~map : map;
}

static gboolean locate(CroftChain *chain, gint64 offset, Location *location, GError **error)
{
    gint64 within = offset % CROFT_CLUSTER_BYTES;
    int subcluster = (int)(within / CROFT_SUBCLUSTER_BYTES);
    guint32 bit = 1U << subcluster;

    *location = (Location){FALSE, chain->base, offset, CROFT_CLUSTER_BYTES - within};
    for (gsize i = 0; i < chain->count && !location->in_layer; i++) {
        CroftQcow2ExtendedEntry entry;

        if (!read_entry(&chain->layers[i], offset / CROFT_CLUSTER_BYTES, &entry, error))
            return FALSE;

        gint64 end = g_bit_nth_lsf(differing(entry.zeros, bit) | differing(entry.allocated, bit),
                                   subcluster);
        if (end > 0)
            location->length = MIN(location->length, end * CROFT_SUBCLUSTER_BYTES - within);
        if ((entry.zeros | entry.allocated) & bit)
            *location = (Location){TRUE, entry.zeros & bit ? -1 : chain->layers[i].fd,
                                   (gint64)(entry.cluster & CROFT_QCOW2_OFFSET_MASK) + within,
                                   location->length};
    }
    return TRUE;
}

gboolean croft_chain_read(CroftChain *chain, void *bytes, gsize length, gint64 offset,
                          GError **error)
{
    if (offset < 0 || offset > chain->size || length > (guint64)(chain->size - offset))
        return fail_damaged(error, _("something points past its end"));

    for (guint8 *to = bytes; length > 0;) {
        Location location;

        if (!locate(chain, offset, &location, error))
            return FALSE;

        gsize part = MIN(length, (gsize)location.length);
        if (location.fd < 0)
            memset(to, 0, part);
        else if (!croft_sparse_read(location.fd, to, part, location.offset, error))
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
            *cluster = MIN(end, (*cluster / TABLE_CLUSTERS_MIN + 1) * TABLE_CLUSTERS_MIN);
            continue;
        }
        if (!locate(chain, *cluster * CROFT_CLUSTER_BYTES, &location, error))
            return FALSE;
        if (location.in_layer || location.length < CROFT_CLUSTER_BYTES)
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
        if (!locate(chain, cluster * CROFT_CLUSTER_BYTES, &location, error) ||
            (location.fd >= 0 &&
             !croft_sparse_read(location.fd, bytes, CROFT_CLUSTER_BYTES, location.offset, error)))
            return FALSE;

        gboolean zeros = location.fd < 0 || croft_is_zero(bytes, CROFT_CLUSTER_BYTES);
        if (!croft_qcow2_writer_add(writer, cluster, zeros ? NULL : bytes, error))
            return FALSE;
    }
}
