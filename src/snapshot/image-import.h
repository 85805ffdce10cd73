/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes images of archives. */
#pragma once

#include "snapshot/store.h"

#define CROFT_SCOPE_MAX 255

/* @kernel_from may name an image whose kernel is to replace that of a root or a container image. */
CroftItem *croft_image_import(CroftStore *store, const char *name, int archive,
                              const char *kernel_from, GError **error);

/* The same for an image without a name. It may add @max_bytes to the store. */
CroftItem *croft_image_add(CroftStore *store, const char *holder, const char *scope, int archive,
                           gint64 max_bytes, GError **error);

/* Holds the disk that croft_image_add() would start from, which has the first @count layers. */
CroftItem *croft_image_find_layers(CroftStore *store, const char *holder, const char *scope,
                                   const char *const *diff_ids, guint *count, GError **error);
