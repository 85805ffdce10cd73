/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The client of croft-snapshotd. An item stays in the store while a record names it or a CroftItem
 * for it exists; a sweep tells the store what that is. So no failure has to undo anything there.
 */
#pragma once

#include "machine/host.h"

/* Up to here, copying a disk's file beats starting a machine for it. */
#define CROFT_QUICK_COPY_BYTES (48 * CROFT_MIB)

typedef struct CroftStore CroftStore;

typedef struct {
    CroftStore *store;
    GVariant *description;
    const char *id;
    const char *parent; /* or NULL */
    const char *directory;
    const char **chain; /* of a disk: its own file first, the raw one last */
    gint64 size;
    gint64 disk_used;
    gint64 layers_used;     /* by the layers directly beneath a disk */
    gboolean parent_sealed; /* of a disk; see sandbox/layers.h */
    GVariant *properties;   /* a{ss} or NULL: what memory needs of the hardware */
} CroftItem;

CroftItem *croft_item_ref(CroftItem *item);
void croft_item_unref(CroftItem *item);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftItem, croft_item_unref)

CroftStore *croft_store_new(CroftDatabase *records, GError **error);
void croft_store_free(CroftStore *store);

CroftItem *croft_store_get(CroftStore *store, const char *id, GError **error);
CroftItem *croft_store_create_disk(CroftStore *store, const char *parent, gint64 size,
                                   GError **error);
/* @parent may be NULL. */
CroftItem *croft_store_create_memory(CroftStore *store, const char *parent, GError **error);

/* The copy is not durable before croft_item_flush() or croft_item_seal(). */
CROFT_MUST_USE gboolean croft_item_copy_disk(CroftItem *source, CroftItem *target, GError **error);
CROFT_MUST_USE gboolean croft_item_flush(CroftItem *disk, GError **error);

/* What a disk's own file takes now. */
gint64 croft_item_measure(CroftItem *disk);
gboolean croft_store_has_reflinks(void);

/* An empty disk over an unsealed one. */
CroftItem *croft_item_cover(CroftItem *disk, GError **error);

/* Has a disk that nothing has open take in the layers that only it needs. */
CROFT_MUST_USE gboolean croft_store_merge_disk(CroftStore *store, const char *id, GError **error);

/* These put the new description in place of *@item. @properties is a{ss} or NULL. */
CROFT_MUST_USE gboolean croft_item_seal(CroftItem **item, GVariant *properties, GError **error);
CROFT_MUST_USE gboolean croft_item_seal_parent(CroftItem **disk, GError **error);
CROFT_MUST_USE gboolean croft_item_grow(CroftItem **item, gint64 size, GError **error);

CROFT_MUST_USE gboolean croft_store_get_boot_files(CroftStore *store, const char *id, char **kernel,
                                                   char **initrd, GError **error);

/* aa{sv}, remembered until croft_store_forget_images(). */
GVariant *croft_store_list_images(CroftStore *store, GError **error);
GVariant *croft_store_find_image(CroftStore *store, const char *name, GError **error);
void croft_store_forget_images(CroftStore *store);

/* @memory may be NULL; @notes is a{ss}. */
CROFT_MUST_USE gboolean croft_store_export(CroftItem *disk, CroftItem *memory, GVariant *notes,
                                           int archive, GError **error);

/* Returns the result of Import. *@memory stays NULL if none was kept. */
GVariant *croft_store_import(CroftStore *store, int archive, gboolean trusted, CroftItem **disk,
                             CroftItem **memory, GError **error);

/* Returns a stream, or -1. @user may be NULL. */
CROFT_MUST_USE int croft_store_read_disk(CroftStore *store, const char *id, const char *operation,
                                         const char *path, const char *user, GError **error);

/* Call it after a record stopped naming an item. */
void croft_store_note_release(CroftStore *store);

/* Releases what nothing needs. It costs nothing when nothing has changed. */
CROFT_MUST_USE gboolean croft_store_sweep(CroftStore *store, GError **error);

/* A sweep, and the store's own collection. */
CROFT_MUST_USE gboolean croft_store_collect(CroftStore *store, gint64 *items, gint64 *bytes,
                                            GError **error);
