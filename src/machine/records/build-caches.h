/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which sealed disks an owner's later builds may start from. */
#pragma once

#include "machine/records/owners.h"

/* The id of the disk with that key or, for NULL, of the family's last used. NULL if there is none.
 */
char *croft_records_use_cache(CroftHost *host, const CroftOwner *owner, const char *family,
                              const char *key);

CROFT_MUST_USE gboolean croft_records_put_cache(CroftHost *host, const CroftOwner *owner,
                                                const char *family, const char *key,
                                                const char *disk_item, GError **error);

/* The disks of an owner's caches, the last used first. */
GStrv croft_records_list_caches(CroftHost *host, gint64 owner, GError **error);

/* Deletes all but the @kept that were used last, and those last used before that time. */
CROFT_MUST_USE gboolean croft_records_prune_caches(CroftHost *host, gint64 owner, guint kept,
                                                   gint64 used_before, GError **error);
