/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Without reflinks a large disk is not copied. It is sealed as a layer, which the sandbox and its
 * copies share, and each writes to a new file over it.
 *
 * The record names the new file before QEMU writes to it. An empty file reads as what is beneath
 * it, so the disk is right wherever this is interrupted. A parent that is not sealed shows that it
 * was, and the next start or copy finishes it.
 */
#pragma once

#include "machine/node/store.h"
#include "machine/records/sandboxes.h"

/* The sandbox's disk, over a sealed parent. This needs its lock. */
CroftStoreItem *croft_layers_get_disk(CroftSandbox *sandbox, GError **error);

/* The same, and quick to copy if that can be had. Adds to @paused_for what the guest waited. */
CroftStoreItem *croft_layers_get_small_disk(CroftSandbox *sandbox, GTimeSpan *paused_for,
                                            GError **error);

/* The same, with a layer also where a reflink would do: for a copy to another host. */
CroftStoreItem *croft_layers_seal_large_disk(CroftSandbox *sandbox, GError **error);
