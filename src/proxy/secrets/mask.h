/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Some servers echo a key, most often to say that it is wrong. This replaces each of its bytes with
 * a star, as it was sent or as JSON, a URL or HTML would escape it, however the response is split.
 */
#pragma once

#include <glib.h>

typedef struct CroftMask CroftMask;

CroftMask *croft_mask_new(const char *value);
void croft_mask_free(CroftMask *mask);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftMask, croft_mask_free)

/* For a complete text. */
void croft_mask_text(const CroftMask *mask, char *text);

/* Masks @bytes in place, and returns how many are safe to send. The rest may start the key. */
gsize croft_mask_bytes(const CroftMask *mask, guint8 *bytes, gsize size);
