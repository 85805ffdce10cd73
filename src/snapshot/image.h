/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Images' names, and the files of one that is a raw disk with its kernel. */
#pragma once

#include "snapshot/task.h"

/* What stands for the name of an image that never had one. */
#define CROFT_IMAGE_UNNAMED "unnamed"

CroftItem *croft_image_open(CroftStore *store, const char *name, GError **error);

/* An array of open items, by name. */
GPtrArray *croft_images_list(CroftStore *store, GError **error);

CROFT_MUST_USE gboolean croft_image_remove(CroftStore *store, const char *name, GError **error);

/* Makes a new image's empty files, for a job to fill. */
void croft_image_prepare(const CroftItem *image, CroftTask *task);

/* Seals what the job wrote, and takes the image's size from it. */
CROFT_MUST_USE gboolean croft_image_finish(CroftItem *image, GError **error);

/* In place of the name that it has. An empty @name is none. */
CROFT_MUST_USE gboolean croft_image_set_name(CroftStore *store, const char *id, const char *name,
                                             GError **error);
