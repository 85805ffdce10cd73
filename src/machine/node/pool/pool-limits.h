/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How many machines wait in pools, and how many are made at a time. */
#pragma once

#include "common/settings.h"

typedef struct {
    gint64 default_size; /* of the default image's pool */
    gint64 size;         /* of the others */
    gint64 max;          /* of all together */
    guint refills;
} CroftPoolLimits;

/* Fills in what the settings leave to the host, as croft.conf(5) describes. */
CroftPoolLimits croft_pool_limits(const CroftSettings *settings, guint processors, gint64 memory);
