/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The images that an owner can start sandboxes from: their own, and the administrator's. */
#pragma once

#include "machine/base/queue.h"
#include "machine/node/store.h"
#include "machine/records/images.h"
#include "machine/records/owners.h"

/*
 * An owner's own image hides the administrator's of that name. For a NULL @name it is the host's
 * default image, which nothing hides. An owner with the id 0 stands for the administrator. In a
 * cluster the files may be on another host: see image-copies.h.
 */
CroftImage *croft_image_find(CroftHost *host, const CroftOwner *owner, const char *name,
                             GError **error);

/* All that croft_image_find() would find, by name. */
GPtrArray *croft_images_find_all(CroftHost *host, const CroftOwner *owner, GError **error);

/* The administrator's images in this host's own store. */
CroftImage *croft_image_find_stored(CroftHost *host, const char *name, GError **error);
GPtrArray *croft_images_list_stored(CroftHost *host, GError **error);

/* A floating a{sv}. */
GVariant *croft_image_describe(const CroftImage *image);

/* Its ENTRYPOINT and then its CMD, which may be no words. */
GStrv croft_image_get_command(const CroftImage *image);

/* Fills in what the store knows of @item. The strings are the item's. */
void croft_image_set_item(CroftImage *image, const CroftStoreItem *item);

/* Whether the caller may give an image that name. */
CROFT_MUST_USE gboolean croft_image_check_name(CroftHost *host, const CroftOwner *owner,
                                               const char *name, GError **error);

/*
 * Records @spec, whose items the caller holds, within the owner's storage and in place of their
 * image of that name. It sets owner, key, maker, disk_used and created_at itself.
 */
CroftImage *croft_image_put(CroftHost *host, const CroftOwner *owner, const CroftImage *spec,
                            GError **error);

CroftImage *croft_image_tag(CroftHost *host, const CroftOwner *owner, const char *name,
                            const char *new_name, GError **error);

CROFT_MUST_USE gboolean croft_image_delete(CroftHost *host, const CroftOwner *owner,
                                           const char *name, GError **error);

/* With the lock below: deletes it on this host alone. */
CROFT_MUST_USE gboolean croft_image_drop_here(CroftHost *host, const CroftImage *image,
                                              GError **error);

/* Held while an owner's images or build caches change, and from finding one to holding its items.
 */
CroftLock *croft_images_lock(CroftHost *host, gint64 owner);

/* With that lock: records what they take now. */
CROFT_MUST_USE gboolean croft_images_measure(CroftHost *host, gint64 owner, GError **error);

/* FALSE for another MCP client's, which must not choose by a name alone what @owner runs. */
gboolean croft_image_is_trusted(const CroftImage *image, const CroftOwner *owner);
