/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes the archives that Linux takes as its initrd. */
#pragma once

#include <glib.h>

#define CROFT_CPIO_ALIGNMENT 4

void croft_cpio_append(GString *cpio, const char *name, guint mode, const char *bytes,
                       gsize length);
void croft_cpio_finish(GString *cpio);
