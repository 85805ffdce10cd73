/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Some servers repeat a key, most often to say that it is wrong. This puts a star for each of its
 * bytes, as it was sent or as JSON, a URL or HTML would write it, however the reply is cut up.
 */
#pragma once

#include <glib.h>

typedef struct CroftMask CroftMask;

CroftMask *croft_mask_new(const char *value);
void croft_mask_free(CroftMask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMask, croft_mask_free)

/* For a text that is whole. */
void croft_mask_text(const CroftMask *mask, char *text);

/* Masks @bytes in place, and returns how many may go on. The rest could be the start of the key. */
gsize croft_mask_bytes(const CroftMask *mask, guint8 *bytes, gsize size);
