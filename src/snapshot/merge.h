/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps chains short: a disk's file is replaced by one that also holds its nearest parents. */
#pragma once

#include <gio/gio.h>

#include "snapshot/store.h"

/* The most files in a sealed disk's chain once it is merged. The image's count as one. */
#define CROFT_SEALED_CHAIN_MAX 5

/* The parent that @disk should have when it is sealed. */
const CroftItem *croft_merge_choose_parent(const CroftItem *disk);

/* @disk is locked, and out of date afterwards. @sealed is what it is to be then. */
CROFT_MUST_USE gboolean croft_merge(const CroftItem *disk, const CroftItem *parent, gboolean sealed,
                                    GCancellable *cancellable, GError **error);

/* Merges into an unsealed disk, which nothing has open, the layers that nothing else needs. */
CROFT_MUST_USE gboolean croft_merge_unshared(CroftStore *store, const char *id, GError **error);
