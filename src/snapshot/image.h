/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Images: a raw disk with its kernel, and the initrds made for it. */
#pragma once

#include "snapshot/task.h"

/* @kernel_from may name an image whose kernel is to replace that of a root or a container image. */
CroftItem *croft_image_import(CroftStore *store, const char *name, int archive,
                              const char *kernel_from, GError **error);

/* An array of open items, by name. */
GPtrArray *croft_images_list(CroftStore *store, GError **error);

CROFT_MUST_USE gboolean croft_image_remove(CroftStore *store, const char *name, GError **error);

/* Makes a new image's empty files, for a job to fill. */
void croft_image_prepare(const CroftItem *image, CroftTask *task);

/* Seals what the job wrote, and takes the image's size from it. */
CROFT_MUST_USE gboolean croft_image_finish(CroftItem *image, GError **error);
