/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which disks a container image's layers are kept in, so that images on one base share them. */
#pragma once

#include "snapshot/store.h"

/* The most disks between a kernel's and an image's own. */
#define CROFT_LAYER_DISKS_MAX 12

/* A key for each prefix of @diff_ids, from the empty one up. Checks the ids. */
GStrv croft_layer_keys(const char *scope, const CroftItem *kernel, const char *const *diff_ids,
                       GError **error);

/* The key of what @step makes of the disk with @key. */
char *croft_layer_key_next(const char *key, const char *step);

/* The disk with the longest of those prefixes, which has @count layers; or else @kernel again. */
CroftItem *croft_layers_find(const CroftItem *kernel, GStrv keys, guint *count, GError **error);

/*
 * Where to end a disk, as rising numbers of layers (guint32), for an image whose layers have @sizes
 * and whose first @applied are in @parent. The image's own disk takes the rest.
 */
GArray *croft_layers_choose_cuts(const CroftItem *parent, const gint64 *sizes, guint applied,
                                 guint count);
