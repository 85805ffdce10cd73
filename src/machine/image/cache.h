/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Sealed disks that an owner's later builds start from. They count as the owner's storage, and
 * those used longest ago go first. A family is the disks that can stand in for each other.
 */
#pragma once

#include "machine/image/build.h"
#include "machine/node/store.h"

/* The disk with that key or, for NULL, the family's last used. NULL if there is none. */
CroftStoreItem *croft_build_cache_get(CroftBuild *build, const char *family, const char *key);

/* A failure, or a disk that does not fit, costs only the cache. */
void croft_build_cache_put(CroftBuild *build, const char *family, const char *key,
                           const CroftStoreItem *disk);

/* The same two outside a build. */
CroftStoreItem *croft_build_cache_find(CroftHost *host, const CroftOwner *owner, const char *family,
                                       const char *key);
CROFT_MUST_USE gboolean croft_build_cache_add(CroftHost *host, const CroftOwner *owner,
                                              const char *family, const char *key,
                                              const CroftStoreItem *item, GError **error);

CROFT_MUST_USE gboolean croft_build_cache_clear(CroftHost *host, gint64 owner, GError **error);

/* Deletes everyone's that are old, and measures their images again. */
CROFT_MUST_USE gboolean croft_build_caches_collect(CroftHost *host, GError **error);
