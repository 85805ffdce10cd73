/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads a disk through its layers. A qcow2 may hold anything that a QEMU chose to write. */
#pragma once

#include "job/qcow2.h"

typedef struct CroftChain CroftChain;

/* @layers are qcow2 files, nearest first. @base is a raw file, or -1. All are borrowed. */
CroftChain *croft_chain_new(const int *layers, gsize count, int base, gint64 size, GError **error);
void croft_chain_free(CroftChain *chain);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftChain, croft_chain_free)

gint64 croft_chain_size(CroftChain *chain);

CROFT_MUST_USE gboolean croft_chain_read(CroftChain *chain, void *bytes, gsize length,
                                         gint64 offset, GError **error);

/* Calls @func for all that is not zeros, in rising order. */
CROFT_MUST_USE gboolean croft_chain_foreach(CroftChain *chain, CroftExtentFunc func, gpointer data,
                                            GError **error);

/* Writes one qcow2 that can stand in for all the layers of a chain without a base. */
CROFT_MUST_USE gboolean croft_chain_merge(CroftChain *chain, CroftOutput *output, GError **error);
