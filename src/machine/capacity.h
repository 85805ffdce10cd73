/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the host has, what it has promised, and whether there is room for more. */
#pragma once

#include "machine/host.h"

typedef struct {
    gint64 total;
    gint64 available;
    gint64 committed; /* the sizes of the sandboxes, whatever they use */
    gint64 limit;     /* for committed */
} CroftResource;

typedef struct {
    CroftResource memory;
    CroftResource disk;
} CroftCapacity;

CROFT_MUST_USE gboolean croft_capacity_read(CroftHost *host, CroftCapacity *capacity,
                                            GError **error);

CROFT_MUST_USE gboolean croft_capacity_check_no_shutdown(CroftHost *host, GError **error);

/*
 * Whether the records as they now stand fit, with @machines more of @size about to run. Call it in
 * the transaction that adds to them, so that two callers cannot both have the last place. The
 * disk's limit counts only if @disk_grew.
 */
CROFT_MUST_USE gboolean croft_capacity_admit(CroftHost *host, guint machines, const CroftSize *size,
                                             gboolean disk_grew, GError **error);

/* Whether the disk has more free than its reserve. */
CROFT_MUST_USE gboolean croft_capacity_check_disk(CroftHost *host, GError **error);

/* Whether a guest can still write at all. What the reserve is there for asks only this. */
CROFT_MUST_USE gboolean croft_capacity_check_not_full(GError **error);

/* Whether a machine that nobody is waiting for would leave enough for those who come. */
gboolean croft_capacity_has_spare(CroftHost *host);
