/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A new qcow2 that is written in any order, and holds only the pages that differ from its parent.
 */
#pragma once

#include "job/chain.h"

#define CROFT_OVERLAY_BYTES_MAX ((gint64)1 << 40)

typedef struct CroftOverlay CroftOverlay;

/* Both are borrowed. @output is empty, and open for reading too. */
CroftOverlay *croft_overlay_new(CroftChain *parent, CroftOutput *output);
void croft_overlay_free(CroftOverlay *overlay);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftOverlay, croft_overlay_free)

/* Past the parent's end there are zeros, up to CROFT_OVERLAY_BYTES_MAX. */
CROFT_MUST_USE gboolean croft_overlay_read(CroftOverlay *overlay, void *bytes, gsize length,
                                           gint64 offset, GError **error);
CROFT_MUST_USE gboolean croft_overlay_write(CroftOverlay *overlay, const void *bytes, gsize length,
                                            gint64 offset, GError **error);

/* @size is at least the parent's, and covers all that was written. */
CROFT_MUST_USE gboolean croft_overlay_finish(CroftOverlay *overlay, gint64 size, GError **error);
