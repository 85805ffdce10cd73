/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A paused machine's memory and device state, in a memory item of the store. An item without a
 * parent has all of it in "ram", which clones map. One with a parent has only the "pages" that
 * differ from its parent's.
 */
#pragma once

#include "machine/node/machine.h"

/* An empty item, to be made before the machine is paused. */
CroftStoreItem *croft_memory_prepare(CroftMachine *machine, GError **error);
CROFT_MUST_USE gboolean croft_memory_save(CroftMachine *machine, CroftStoreItem *memory,
                                          GError **error);

/* Makes it durable, and notes the hardware that it needs. */
CROFT_MUST_USE gboolean croft_memory_make_durable(CroftStoreItem **memory, const CroftSize *size,
                                                  GError **error);

/* Replaces it with an unsealed item that has no parent, unless it has none already. */
CROFT_MUST_USE gboolean croft_memory_flatten(CroftStoreItem **memory, const CroftSize *size,
                                             GError **error);

/* Whether it can run on this host's hardware. */
gboolean croft_memory_fits_host(CroftStoreItem *memory);

/* The item whose "ram" a blank machine must map to take this one, checked to be whole. */
CroftStoreItem *croft_memory_get_base(CroftStoreItem *memory, const CroftSize *size,
                                      GError **error);

/* The bytes that loading it has to copy. */
gint64 croft_memory_get_changed_bytes(CroftStoreItem *memory);

/* Into a blank machine on its base, whose disk is in place. */
CROFT_MUST_USE gboolean croft_memory_load(CroftStoreItem *memory, CroftMachine *blank,
                                          GError **error);

/*
 * While @source still runs. Most of a large copy's time goes on getting the blank's pages, so this
 * shortens the pause for croft_memory_copy(), which copies every page again.
 */
CROFT_MUST_USE gboolean croft_memory_precopy(CroftMachine *source, CroftMachine *blank,
                                             GError **error);

/* Straight into a blank machine on the same base. Returns the device state that is left to load. */
GBytes *croft_memory_copy(CroftMachine *source, CroftMachine *blank, GError **error);

/* Starts reading an item's "ram" into the page cache. */
void croft_memory_prefetch(CroftStoreItem *memory);
