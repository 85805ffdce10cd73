/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The client of croft-snapshotd. An item stays in the store while a record names it or a
 * CroftStoreItem for it exists; a sweep tells the store what that is. So no failure has to undo
 * anything there.
 */
#pragma once

#include "machine/base/host.h"

/* Up to here, copying a disk's file beats starting a machine for it. */
#define CROFT_QUICK_COPY_BYTES (48 * CROFT_MIB)

typedef struct CroftStoreClient CroftStoreClient;

typedef struct {
    CroftStoreClient *store;
    GVariant *description;
    const char *id;
    const char *parent; /* or NULL */
    const char *directory;
    const char **chain; /* of a disk: its own file first, the raw one last */
    gint64 size;
    gint64 disk_used;
    gint64 layers_used; /* by the layers directly beneath a disk */
    gboolean sealed;
    gboolean layer;         /* it was a sandbox's own disk */
    gboolean parent_sealed; /* of a disk; see sandbox/layers.h */
    GVariant *properties;   /* a{ss} or NULL: what memory needs, or an image tells */
} CroftStoreItem;

CroftStoreItem *croft_item_ref(CroftStoreItem *item);
void croft_item_unref(CroftStoreItem *item);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftStoreItem, croft_item_unref)

CroftStoreClient *croft_store_new(CroftHost *host, GError **error);
void croft_store_free(CroftStoreClient *store);

CroftStoreItem *croft_store_get(CroftStoreClient *store, const char *id, GError **error);
CroftStoreItem *croft_store_create_disk(CroftStoreClient *store, const char *parent, gint64 size,
                                        GError **error);
/* @parent may be NULL. */
CroftStoreItem *croft_store_create_memory(CroftStoreClient *store, const char *parent,
                                          GError **error);

/* The copy is not durable before croft_item_flush() or croft_item_seal(). */
CROFT_MUST_USE gboolean croft_item_copy_disk(CroftStoreItem *source, CroftStoreItem *target,
                                             GError **error);
CROFT_MUST_USE gboolean croft_item_flush(CroftStoreItem *disk, GError **error);

/* What a disk's own file takes now. */
gint64 croft_item_measure(CroftStoreItem *disk);
gboolean croft_store_has_reflinks(void);

/* An empty disk over an unsealed one. */
CroftStoreItem *croft_item_create_overlay(CroftStoreItem *disk, GError **error);

/* Has a disk that nothing has open take in the layers that only it needs. */
CROFT_MUST_USE gboolean croft_store_merge_disk(CroftStoreClient *store, const char *id,
                                               GError **error);

/* These put the new description in place of *@item. @properties is a{ss} or NULL. */
CROFT_MUST_USE gboolean croft_item_seal(CroftStoreItem **item, GVariant *properties,
                                        GError **error);
CROFT_MUST_USE gboolean croft_item_seal_parent(CroftStoreItem **disk, GError **error);
CROFT_MUST_USE gboolean croft_item_grow(CroftStoreItem **item, gint64 size, GError **error);

CROFT_MUST_USE gboolean croft_store_get_boot_files(CroftStoreClient *store, const char *id,
                                                   char **kernel, char **initrd, GError **error);

/* aa{sv}, remembered until croft_store_forget_images(). */
GVariant *croft_store_list_images(CroftStoreClient *store, GError **error);
GVariant *croft_store_find_image(CroftStoreClient *store, const char *name, GError **error);
void croft_store_forget_images(CroftStoreClient *store);

/* @memory may be NULL; @notes is a{ss}. */
CROFT_MUST_USE gboolean croft_store_export(CroftStoreItem *disk, CroftStoreItem *memory,
                                           GVariant *notes, int archive, GError **error);

/* Returns the result of Import. *@memory stays NULL if none was kept. */
GVariant *croft_store_import(CroftStoreClient *store, int archive, gboolean trusted,
                             CroftStoreItem **disk, CroftStoreItem **memory, GError **error);

/* As croft_store_get(), for an item that no record or other item may be keeping. */
CroftStoreItem *croft_store_hold(CroftStoreClient *store, const char *id, GError **error);

/*
 * Writes one item, without its ancestors, to a file, pipe or socket. The result has the parent that
 * the stream names, which a merge may have changed since any earlier description.
 */
CroftStoreItem *croft_store_write_item(CroftStoreClient *store, const char *id, int fd,
                                       GError **error);

/* The same, from a socket in *@stream. The item and its ancestors stay until that is closed. */
CroftStoreItem *croft_store_open_item(CroftStoreClient *store, const char *id, int *stream,
                                      GError **error);

/*
 * Reads what those two wrote, or fails with NOT_FOUND if its parent is not here. @id is that of a
 * sealed item, or NULL for an unsealed disk, which gets a new one.
 */
CroftStoreItem *croft_store_read_item(CroftStoreClient *store, const char *id, int fd,
                                      GError **error);

/* Gives the image @id a free name among the administrator's or, for an empty one, none. */
CROFT_MUST_USE gboolean croft_store_name_image(CroftStoreClient *store, const char *name,
                                               const char *id, GError **error);

CROFT_MUST_USE gboolean croft_store_set_cluster_key(CroftStoreClient *store, const char *secret,
                                                    GError **error);

/* The deepest disk that @scope has of @diff_ids, an as, and how many of those it holds. */
CroftStoreItem *croft_store_find_layers(CroftStoreClient *store, const char *scope,
                                        GVariant *diff_ids, gint64 *count, GError **error);

/* An image without a name, which may add up to @bytes_max to the store. */
CroftStoreItem *croft_store_add_image(CroftStoreClient *store, const char *scope, int archive,
                                      gint64 bytes_max, GError **error);

/* What those items and their parents take, but for the administrator's images. -1 on failure. */
gint64 croft_store_measure(CroftStoreClient *store, const char *const *ids, GError **error);

/* Returns a stream, or -1. @user may be NULL. */
CROFT_MUST_USE int croft_store_read_disk(CroftStoreClient *store, const char *id,
                                         const char *operation, const char *path, const char *user,
                                         GError **error);

/* Call it after a record stopped naming an item. */
void croft_store_note_release(CroftStoreClient *store);

/* Releases what nothing needs. It costs nothing when nothing has changed. */
CROFT_MUST_USE gboolean croft_store_sweep(CroftStoreClient *store, GError **error);

/* A sweep, and the store's own collection. */
CROFT_MUST_USE gboolean croft_store_collect(CroftStoreClient *store, gint64 *items, gint64 *bytes,
                                            GError **error);
