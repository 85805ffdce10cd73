/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Saved memory is input to QEMU, so an archive's is used only if this host wrote it. The signature
 * is worked out here from the store's own files: a job never sees the key, and is not trusted.
 */
#pragma once

#include "snapshot/store.h"

/* Covers the files and properties of @memory, and @notes (a{ss}). In hexadecimal. */
char *croft_signature_make(const CroftItem *memory, GVariant *notes, GError **error);

gboolean croft_signature_equal(const char *ours, const char *claimed);
