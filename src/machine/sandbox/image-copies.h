/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The images whose files this host has. In a cluster, one that an owner made elsewhere is here a
 * copy: it does not count as storage, and goes when it has long been unused.
 */
#pragma once

#include "machine/sandbox/images.h"

/* As croft_image_find(), with the files fetched if need be. *@lock is then croft_images_lock(). */
CroftImage *croft_image_obtain(CroftHost *host, const CroftOwner *owner, const char *name,
                               CroftLock **lock, GError **error);

/* @image is the catalogue's. No lock of images may be held. */
CROFT_MUST_USE gboolean croft_image_fetch(CroftHost *host, const CroftImage *image, GError **error);

/* A container image gets the default image's kernel, if there is such an image. */
CROFT_MUST_USE gboolean croft_image_fetch_default(CroftHost *host, GError **error);

/* Whatever their names mean in the cluster. An @owner of 0 is the administrator. */
GPtrArray *croft_images_list_here(CroftHost *host, gint64 owner, GError **error);

/* Whether the two have the same files. Either may be NULL. */
gboolean croft_images_are_same(const CroftImage *a, const CroftImage *b);
