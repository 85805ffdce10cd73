/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The guest's disk, as its kernel counts it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Bytes since the boot. */
typedef struct {
    int64_t read, written;
} DiskTraffic;

bool disk_read_traffic(DiskTraffic *traffic);
