/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The store's records, and who is using what. An item's folder is made before its record and
 * removed after it, so a folder without a record is garbage unless a call has it open.
 */
#pragma once

#include "common/database.h"

#define CROFT_HOLDER_MAX 255

/* Of what ImportImage made, and of the kernels' disks. No caller can name it. */
#define CROFT_ADMINISTRATOR_SCOPE ""

typedef struct CroftStore CroftStore;

typedef enum {
    CROFT_KIND_IMAGE = 1 << 0,
    CROFT_KIND_DISK = 1 << 1,
    CROFT_KIND_MEMORY = 1 << 2,
    CROFT_KIND_BOOTABLE = CROFT_KIND_IMAGE | CROFT_KIND_DISK,
    CROFT_KIND_ANY = CROFT_KIND_BOOTABLE | CROFT_KIND_MEMORY,
} CroftKind;

/* An item as it was when it was opened. It and its parents are not collected while it is open. */
typedef struct CroftItem {
    CroftStore *store;
    char *id;
    CroftKind kind;
    char *directory;
    char *name;
    char *image;
    char *scope;          /* for whom an image was imported, or NULL */
    char *key;            /* stands for all that an image was made from; NULL if it is not shared */
    GVariant *properties; /* a{ss}, of sealed memory or a container image */
    gint64 size;
    gint64 created_at;
    gboolean sealed;
    gboolean layer; /* it was a sandbox's own disk, sealed so that copies could share it */
    gboolean recorded;
    gboolean locked;
    struct CroftItem *parent;
} CroftItem;

/* Called on any thread when there may be something to collect. */
typedef void (*CroftGarbageFunc)(gpointer data);

CroftStore *croft_store_open(CroftGarbageFunc on_garbage, gpointer data, GError **error);
void croft_store_close(CroftStore *store);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftStore, croft_store_close)

CroftDatabase *croft_store_records(CroftStore *store);
const char *croft_store_directory(CroftStore *store);
void croft_store_note_garbage(CroftStore *store);

/* A file without a name on the store's filesystem, so that no crash can leave it behind. */
CROFT_MUST_USE int croft_store_scratch(CroftStore *store, GError **error);

/* What croft_scratch_install() calls a file for a moment. A crash may leave it. */
#define CROFT_SCRATCH_NAME "next"

/* Flushes a scratch file and puts it at @path, in one step. */
CROFT_MUST_USE gboolean croft_scratch_install(int fd, const char *path, mode_t mode,
                                              GError **error);

/* @kinds is a mask of those that will do. */
CroftItem *croft_item_open(CroftStore *store, const char *id, CroftKind kinds, GError **error);

/* The same, after waiting for whoever else has opened it this way. */
CroftItem *croft_item_open_locked(CroftStore *store, const char *id, CroftKind kinds,
                                  GError **error);

/* Both leave @item NULL, and succeed, if there is none. */
CROFT_MUST_USE gboolean croft_item_try_open(CroftStore *store, const char *id, CroftItem **item,
                                            GError **error);
CROFT_MUST_USE gboolean croft_item_find(CroftStore *store, const char *key, CroftItem **item,
                                        GError **error);

/* Waits for whoever else has locked @key, so that two do not make the same item. */
typedef struct CroftStoreLock CroftStoreLock;
CroftStoreLock *croft_store_lock(CroftStore *store, const char *key);
void croft_store_unlock(CroftStoreLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftStoreLock, croft_store_unlock)

/* Makes an empty folder. Closing the item removes it again unless it was recorded. */
CroftItem *croft_item_begin(CroftStore *store, CroftKind kind, GError **error);

/* Gives an item that is not recorded yet an id that the caller has locked, and no record has. */
CROFT_MUST_USE gboolean croft_item_rename(CroftItem *item, const char *id, GError **error);

/*
 * Makes @items, which ends with NULL, durable in one step. @holder, unless it is NULL, holds each
 * that is not the parent of the next.
 */
CROFT_MUST_USE gboolean croft_items_record(CroftItem *const *items, const char *holder,
                                           GError **error);

void croft_item_close(CroftItem *item);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftItem, croft_item_close)

const char *croft_kind_name(CroftKind kind);

CROFT_MUST_USE gboolean croft_holder_check(const char *holder, GError **error);

CROFT_MUST_USE gboolean croft_item_hold(const CroftItem *item, const char *holder, GError **error);

/* @holds is a(ss). */
CROFT_MUST_USE gboolean croft_store_set_holds(CroftStore *store, const char *prefix,
                                              GVariant *holds, GError **error);

/* Deletes the records of all that nothing refers to, and adds their ids to @ids. */
CROFT_MUST_USE gboolean croft_store_delete_unused(CroftStore *store, GPtrArray *ids,
                                                  GError **error);

/* Adds the ids of folders that have no record and are not open. */
CROFT_MUST_USE gboolean croft_store_find_orphans(CroftStore *store, GPtrArray *ids, GError **error);

/* Removes the folder of an id from those two, unless the item has come back from another host. */
CROFT_MUST_USE gboolean croft_store_remove_folder(CroftStore *store, const char *id,
                                                  GError **error);
