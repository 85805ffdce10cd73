/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The one shape of qcow2 that Croft uses: version 3, 64 KiB clusters, no backing file, and an L1
 * table that already spans the largest disk, so that growing changes one number. The disks of an
 * image also have subclusters ("extended L2 entries"), and never grow.
 */
#pragma once

#include "job/sparse.h"

#define CROFT_QCOW2_MAGIC 0x514649fb
#define CROFT_QCOW2_VERSION 3
#define CROFT_CLUSTER_BITS 16
#define CROFT_CLUSTER_BYTES (1 << CROFT_CLUSTER_BITS)
#define CROFT_TABLE_ENTRIES (CROFT_CLUSTER_BYTES / 8)
#define CROFT_QCOW2_OFFSET_MASK G_GUINT64_CONSTANT(0x00fffffffffffe00)
#define CROFT_QCOW2_COPIED (G_GUINT64_CONSTANT(1) << 63)
#define CROFT_QCOW2_COMPRESSED (G_GUINT64_CONSTANT(1) << 62)
#define CROFT_QCOW2_ZERO G_GUINT64_CONSTANT(1)
#define CROFT_QCOW2_EXTENDED_L2 (G_GUINT64_CONSTANT(1) << 4)
#define CROFT_SUBCLUSTER_BYTES (CROFT_CLUSTER_BYTES / 32)
#define CROFT_SECTOR_BYTES 512

/* Every field is big-endian. */
typedef struct {
    guint32 magic;
    guint32 version;
    guint64 backing_file_offset;
    guint32 backing_file_size;
    guint32 cluster_bits;
    guint64 size;
    guint32 crypt_method;
    guint32 l1_size;
    guint64 l1_table_offset;
    guint64 refcount_table_offset;
    guint32 refcount_table_clusters;
    guint32 snapshots;
    guint64 snapshots_offset;
    guint64 incompatible_features;
    guint64 compatible_features;
    guint64 autoclear_features;
    guint32 refcount_order;
    guint32 header_length;
} CroftQcow2Header;

/* Big-endian too. A subcluster that is in neither map is the parent's. */
typedef struct {
    guint64 cluster;
    guint32 zeros, allocated;
} CroftQcow2ExtendedEntry;

typedef struct CroftQcow2Writer CroftQcow2Writer;

CroftQcow2Writer *croft_qcow2_writer_new(CroftOutput *output, gint64 size);

/* Clusters must come in rising order. NULL @bytes hides the parent's cluster behind zeros. */
CROFT_MUST_USE gboolean croft_qcow2_writer_add(CroftQcow2Writer *writer, gint64 cluster,
                                               const guint8 *bytes, GError **error);
CROFT_MUST_USE gboolean croft_qcow2_writer_finish(CroftQcow2Writer *writer, GError **error);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftQcow2Writer, g_free)

/* In place of those two: the caller fills the clusters whose entries it gets, and keeps the tables.
 */
guint64 croft_qcow2_writer_reserve(CroftQcow2Writer *writer);
CROFT_MUST_USE gboolean croft_qcow2_writer_finish_extended(
    CroftQcow2Writer *writer, CroftQcow2ExtendedEntry *const tables[CROFT_TABLE_ENTRIES],
    gint64 size, GError **error);

/* Reads nothing, so it is safe on a file that a QEMU has written. */
CROFT_MUST_USE gboolean croft_qcow2_set_size(int fd, gint64 size, GError **error);
