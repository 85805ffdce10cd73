/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How much memory sandboxes can have: the host's, or less under a control group's limit. */
#pragma once

#include "machine/node/machine.h"

typedef struct {
    gint64 total;
    gint64 available; /* free, or cache that the kernel can reclaim; never below 0 */
} CroftHeadroom;

CROFT_MUST_USE gboolean croft_headroom_read(CroftHeadroom *headroom, GError **error);

/* The bytes that a machine's QEMU has to itself, which its end would free. */
gint64 croft_headroom_used_by(CroftMachine *machine);
