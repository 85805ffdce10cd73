/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Saved memory is input to QEMU, so an archive's is used only if this host or its cluster wrote it.
 * The signature is worked out here from the store's own files: a job never sees the key, and is not
 * trusted.
 */
#pragma once

#include "snapshot/store.h"

/* Covers the files and properties of @memory, and @notes (a{ss}). In hexadecimal. */
char *croft_signature_make(const CroftItem *memory, GVariant *notes, GError **error);

/* @claimed may be NULL. */
CROFT_MUST_USE gboolean croft_signature_verify(const CroftItem *memory, GVariant *notes,
                                               const char *claimed, gboolean *is_good,
                                               GError **error);

/* From now on a key that is derived from @secret signs. The host's own is still accepted. */
CROFT_MUST_USE gboolean croft_signature_set_cluster_key(CroftStore *store, const char *secret,
                                                        GError **error);
