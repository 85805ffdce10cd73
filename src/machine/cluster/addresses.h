/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The subnet as a cluster shares it. It is cut into blocks, and only the host that holds a block
 * gives out its addresses. An address whose sandbox may be on any other host is pinned: it is not
 * given out while the directory has that sandbox.
 */
#pragma once

#include "machine/records/addresses.h"

/* Call it before a sandbox's record goes elsewhere. It does nothing on a host that is alone. */
CROFT_MUST_USE gboolean croft_addresses_pin(CroftHost *host, const char *id, gint64 address_index,
                                            GError **error);

/*
 * For a join: pins these CroftAddressRecord, which are in order. Those that another host has given
 * out, or may, are added to @clashes instead, as their sandboxes' ids.
 */
CROFT_MUST_USE gboolean croft_addresses_import(CroftHost *host, const GPtrArray *records,
                                               GPtrArray *clashes, GError **error);

typedef struct {
    gint64 number;
    gint64 revision; /* 0 if nobody holds it */
    gboolean is_ours;
} CroftBlock;

/* Every CroftBlock of the subnet, by number. */
GArray *croft_blocks_list(CroftHost *host, GError **error);

/*
 * Takes a block, or renews the hold, so that no earlier release can still take effect. Sets a bit
 * of *@pinned for each pinned address, and all if another host was first. With @prune it drops the
 * pins of sandboxes that are gone, which takes a read for each.
 */
CROFT_MUST_USE gboolean croft_block_take(CroftHost *host, const CroftBlock *block, gboolean prune,
                                         guint64 *pinned, GError **error);

/* Gives a block up, and pins those of the CroftAddressRecord that lie in it. */
CROFT_MUST_USE gboolean croft_block_release(CroftHost *host, const CroftBlock *block,
                                            const GPtrArray *records, GError **error);

/* Frees the blocks of the host @name. */
CROFT_MUST_USE gboolean croft_blocks_forget(CroftHost *host, const char *name, GError **error);
