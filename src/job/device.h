/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Lets libext2fs work on something that is not a file. */
#pragma once

#include <ext2fs/ext2fs.h>

#include "common/error.h"

typedef struct {
    gboolean (*read)(gpointer data, void *bytes, gsize length, gint64 offset, GError **error);
    /* NULL if it is read-only. */
    gboolean (*write)(gpointer data, const void *bytes, gsize length, gint64 offset,
                      GError **error);
    gpointer data;
    gint64 size;
    GError *error; /* why the last read or write failed; its owner clears it */
} CroftDevice;

/* What libext2fs is to be given, with croft_device_name() as the name. */
extern struct struct_io_manager croft_device_manager;

char *croft_device_name(CroftDevice *device);
