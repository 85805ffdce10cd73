/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/cache.h"

#include <stdint.h>

#include "agent/base/loop.h"
#include "agent/process/cgroup.h"
#include "agent/system/disk.h"
#include "agent/system/freezer.h"

#define MIB (INT64_C(1024) * 1024)
#define LOOK_INTERVAL_MS 5000
/* Between two looks. A log that grows is less. */
#define QUIET_BYTES (1 * MIB)
#define TRIM_ABOVE (64 * MIB)
#define KEEP (16 * MIB)
/* Requests are served between steps. */
#define STEP (8 * MIB)

/* How much to give up now. */
static int64_t look(void)
{
    static int64_t moved_before;
    DiskTraffic traffic;

    if (!disk_read_traffic(&traffic))
        return 0;

    int64_t moved = traffic.read + traffic.written - moved_before;
    moved_before += moved;
    if (moved > QUIET_BYTES)
        return 0;

    int64_t cached = cgroups_count_unused_cache();
    return cached > TRIM_ABOVE ? cached - KEEP : 0;
}

void cache_pump(void)
{
    static int64_t look_at, left;

    if (freezer_is_frozen())
        return;
    if (loop_now() >= look_at) {
        left = look();
        look_at = loop_now() + LOOK_INTERVAL_MS;
    }
    if (left > 0) {
        left = cgroups_reclaim(STEP) ? left - STEP : 0;
        loop_again();
    }
    loop_wake_at(look_at);
}
