/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Disks: qcow2 files over an image or a sealed disk. */
#pragma once

#include "snapshot/store.h"

CroftItem *croft_disk_create(CroftStore *store, const char *holder, const char *parent, gint64 size,
                             GError **error);
/* An empty disk over one that is unsealed, and may still be written. */
CroftItem *croft_disk_cover(CroftStore *store, const char *holder, const char *id, GError **error);
CROFT_MUST_USE gboolean croft_disk_copy(CroftStore *store, const char *source_id,
                                        const char *target_id, GError **error);
CROFT_MUST_USE gboolean croft_disk_grow(CroftStore *store, const char *id, gint64 size,
                                        GError **error);

/* Completes each croft_disk_grow() that a crash cut short. */
CROFT_MUST_USE gboolean croft_disks_finish_growing(CroftStore *store, GError **error);

/* @disk is locked and unsealed. It is out of date afterwards. */
CROFT_MUST_USE gboolean croft_disk_seal(const CroftItem *disk, GError **error);

/* The same without a merge, so that it is quick. It fails while the file is open for writing. */
CROFT_MUST_USE gboolean croft_disk_seal_layer(const CroftItem *disk, GError **error);
