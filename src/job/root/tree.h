/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A file system being put together: names in memory, contents in one scratch file. Its links are
 * followed only within it, so no name in an archive can lead to a file of the host's.
 */
#pragma once

#include <sys/stat.h>

#include "common/quantity.h"
#include "job/filesystem.h"

/* All three count what later layers replace, too. */
#define CROFT_TREE_NAMES_MAX 1000000
#define CROFT_TREE_TEXT_BYTES_MAX (128 * CROFT_MIB)
#define CROFT_SPOOL_BYTES_MAX (256 * CROFT_GIB)

#define CROFT_TREE_DEPTH_MAX 256
#define CROFT_TREE_NAME_BYTES_MAX 255

typedef struct {
    CroftOutput output;
    gint64 end;
} CroftSpool;

/* Gives back the room of all that was put there after its end was @start. */
void croft_spool_discard(CroftSpool *spool, gint64 start);

typedef struct CroftTree CroftTree;

/* What ext4 calls an inode. It lives as long as its tree. */
typedef struct CroftInode {
    guint32 mode, uid, gid;
    gint64 modified_at; /* seconds */
    dev_t device;
    char *target;         /* of a symbolic link */
    GVariant *attributes; /* a(say), or NULL */
    GTree *children;      /* of a folder: names to CroftName */
    guint emptied_in;     /* the last layer that hid all that the folder had before */

    gint64 offset, size; /* of a file, in the spool */
    gint64 pages;        /* at least as many as are not zeros */

    guint32 number;
    guint32 stored_links; /* 0 unless it was loaded from a disk, which then has its contents */
    gboolean changed;     /* of a folder: since it was loaded */

    guint32 links; /* these two are for whoever writes the tree out */
    struct CroftInode *parent;
} CroftInode;

typedef struct {
    CroftInode *entry;
    guint layer; /* the last that made it, or anything below it */
    char text[];
} CroftName;

CroftTree *croft_tree_new(CroftSpool *spool);
void croft_tree_free(CroftTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftTree, croft_tree_free)

CroftSpool *croft_tree_spool(CroftTree *tree);

/* Every inode that it ever had, the root first. */
GPtrArray *croft_tree_inodes(CroftTree *tree);

/* Where the contents of loaded files are. */
void croft_tree_take_filesystem(CroftTree *tree, CroftFilesystem *filesystem);

/* It has no name until it is attached. That replaces what had the name. */
CroftInode *croft_tree_add_inode(CroftTree *tree, guint32 mode);
CROFT_MUST_USE gboolean croft_tree_attach(CroftTree *tree, CroftInode *folder, const char *name,
                                          CroftInode *entry, GError **error);

/* Follows every link. NULL if there is nothing of @type, which is S_IFREG or the like, or 0. */
CroftInode *croft_tree_find(CroftTree *tree, const char *path, guint32 type);

/* Makes missing folders, and replaces what is there; but a folder keeps what a folder held. */
CroftInode *croft_tree_make(CroftTree *tree, const char *path, guint32 mode, GError **error);

CROFT_MUST_USE gboolean croft_tree_make_link(CroftTree *tree, const char *path,
                                             const char *existing, GError **error);
CroftInode *croft_tree_make_symlink(CroftTree *tree, const char *path, const char *target,
                                    GError **error);

/* Counts memory that was put on an entry against the limit. */
CROFT_MUST_USE gboolean croft_tree_charge(CroftTree *tree, gsize bytes, GError **error);

void croft_tree_begin_layer(CroftTree *tree);

/* Removes what earlier layers put at @path, or with @keep_folder only below it. */
void croft_tree_hide(CroftTree *tree, const char *path, gboolean keep_folder);

typedef struct {
    CroftTree *tree;
    CroftInode *file;
} CroftFilling;

/* Gives a file room for @size zeros. croft_filling_write() is the CroftExtentFunc that fills it. */
CROFT_MUST_USE gboolean croft_filling_begin(const CroftFilling *filling, gint64 size,
                                            GError **error);
gboolean croft_filling_write(gint64 offset, const guint8 *bytes, gsize length, gpointer filling,
                             GError **error);

/* Gives all of a file to @func, in order. */
CROFT_MUST_USE gboolean croft_tree_read(CroftTree *tree, const CroftInode *file,
                                        CroftExtentFunc func, gpointer data, GError **error);

/* A file of up to 16 MiB. One that is missing reads as empty. */
GString *croft_tree_read_text(CroftTree *tree, const char *path, GError **error);

/* A file that is replaced keeps its owner and its permissions. */
CROFT_MUST_USE gboolean croft_tree_write_text(CroftTree *tree, const char *path, const char *text,
                                              guint32 permissions, GError **error);
