/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A guest's ext4, read through libext2fs. No name in it is ever looked up on the host. */
#pragma once

#include "job/journal.h"

/* As in Linux. */
#define CROFT_PATH_BYTES_MAX 4095
#define CROFT_LINKS_MAX 40

#define CROFT_MODULES_FOLDER "/lib/modules"

typedef struct CroftFilesystem CroftFilesystem;

typedef struct {
    ext2_ino_t number;
    struct ext2_inode_large inode;
} CroftNode;

typedef struct {
    ext2_ino_t number;
    char name[];
} CroftChild;

typedef struct {
    gint64 start, end;
} CroftByteRange;

/* Shows it as it would be after its journal is replayed. */
CroftFilesystem *croft_filesystem_open(CroftChain *chain, GError **error);
void croft_filesystem_close(CroftFilesystem *filesystem);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftFilesystem, croft_filesystem_close)

/* Follows every link in an absolute @path, within the disk. */
CROFT_MUST_USE gboolean croft_filesystem_resolve(CroftFilesystem *filesystem, const char *path,
                                                 CroftNode *node, GError **error);
CROFT_MUST_USE gboolean croft_filesystem_load(CroftFilesystem *filesystem, ext2_ino_t number,
                                              CroftNode *node, GError **error);

/* An array of CroftChild, by name, without "." and "..". */
GPtrArray *croft_filesystem_list(CroftFilesystem *filesystem, const CroftNode *folder,
                                 GError **error);

char *croft_filesystem_read_link(CroftFilesystem *filesystem, const CroftNode *link,
                                 GError **error);

/* Sets @attributes to the extended ones as a(say), or to NULL if there are none. */
CROFT_MUST_USE gboolean croft_filesystem_read_attributes(CroftFilesystem *filesystem,
                                                         const CroftNode *node,
                                                         GVariant **attributes, GError **error);

/* Gives @range of a file to @func, holes included. */
CROFT_MUST_USE gboolean croft_filesystem_read(CroftFilesystem *filesystem, const CroftNode *file,
                                              CroftByteRange range, CroftExtentFunc func,
                                              gpointer data, GError **error);

/* An array of rising CroftByteRange, with only zeros between them. Small holes may be left in. */
GArray *croft_filesystem_map(CroftFilesystem *filesystem, const CroftNode *file, GError **error);

gint64 croft_node_size(const CroftNode *node);

/* In microseconds since 1970. */
gint64 croft_node_modified_at(const CroftNode *node);
