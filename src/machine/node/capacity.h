/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the host has, what it has promised, and whether there is room for more. */
#pragma once

#include "machine/base/host.h"

/* Roughly what a fresh clone and its link take. */
#define CROFT_MACHINE_START_BYTES (96 * CROFT_MIB)

typedef struct {
    gint64 total;
    gint64 available;
    gint64 committed; /* the sizes of the sandboxes, whatever they use */
    gint64 limit;     /* for committed */
} CroftHostResource;

typedef struct {
    CroftHostResource memory; /* as in headroom.h, less what is claimed */
    CroftHostResource disk;
    gint64 starting; /* sandboxes that were admitted, and have no machine yet */
} CroftCapacity;

CROFT_MUST_USE gboolean croft_capacity_read(CroftHost *host, CroftCapacity *capacity,
                                            GError **error);

CROFT_MUST_USE gboolean croft_capacity_check_no_shutdown(CroftHost *host, GError **error);

/*
 * Whether the records as they now stand fit, with @machines more of @size about to run. Call it in
 * the transaction that adds to them, so that two callers cannot both take the last of it. The
 * disk's limit counts only if @disk_grew.
 */
CROFT_MUST_USE gboolean croft_capacity_admit(CroftHost *host, guint machines, const CroftSize *size,
                                             gboolean disk_grew, GError **error);

/*
 * Memory that is about to be copied into a machine. It counts as used until the claim is cleared.
 */
typedef struct {
    gint64 bytes;
} CroftMemoryClaim;

void croft_memory_claim_clear(CroftMemoryClaim *claim);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftMemoryClaim, croft_memory_claim_clear)

/* Adds to @claim, which starts as zeros, unless that would cut into the reserve. */
CROFT_MUST_USE gboolean croft_capacity_claim(CroftHost *host, gint64 bytes, CroftMemoryClaim *claim,
                                             GError **error);
gint64 croft_capacity_get_claimed(void);

/* How much more memory must be available to admit one more machine, with @bytes to claim. */
gint64 croft_capacity_get_shortfall(CroftHost *host, gint64 bytes);

/* Whether the disk has more free than its reserve. */
CROFT_MUST_USE gboolean croft_capacity_check_disk(CroftHost *host, GError **error);

/* Whether a guest can still write at all. Work that may use the reserve checks only this. */
CROFT_MUST_USE gboolean croft_capacity_check_not_full(GError **error);

/* Whether a pool may start a machine and still leave room for several creates. */
gboolean croft_capacity_has_spare(CroftHost *host);
