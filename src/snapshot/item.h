/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An item's files, and its description. */
#pragma once

#include "snapshot/store.h"

#define CROFT_FILE_KERNEL "kernel"
#define CROFT_FILE_MODULES "modules.cpio"
#define CROFT_FILE_RAW "disk.raw"
#define CROFT_FILE_QCOW2 "disk.qcow2"

/* Each QEMU has a user id of its own. What guards these files is the folder that they are in. */
#define CROFT_MODE_SEALED 0444
#define CROFT_MODE_UNSEALED 0666

char *croft_item_path(const CroftItem *item, const char *name);

/* A qcow2, or a raw file if it has no parent. */
char *croft_item_disk_path(const CroftItem *item);

/* The nearest image in the chain. */
const CroftItem *croft_item_image(const CroftItem *item);

/* The image in the chain whose folder has the kernel that boots it. */
const CroftItem *croft_item_kernel(const CroftItem *item);

/* How many of the chain's files are its image's. */
guint croft_item_count_image_files(const CroftItem *item);

/* The bytes that the files of a folder take on the disk. */
gint64 croft_folder_usage(const char *directory);

/* The same for the layers directly beneath a disk. */
gint64 croft_item_layers_usage(const CroftItem *disk);

/* The same for these and their ancestors, each once, but not for what is the administrator's. */
CROFT_MUST_USE gboolean croft_items_measure(CroftStore *store, const char *const *ids,
                                            gint64 *bytes, GError **error);

CROFT_MUST_USE gboolean croft_item_check_sealed(const CroftItem *item, gboolean wanted,
                                                GError **error);

/* Flushes one of its files, and makes it root's and read-only. */
CROFT_MUST_USE gboolean croft_item_seal_file(const CroftItem *item, const char *name,
                                             GError **error);

/* A floating a{sv}. */
GVariant *croft_item_describe(const CroftItem *item);
