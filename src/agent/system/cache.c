/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/system/cache.h"

#include <stdint.h>

#include "agent/base/loop.h"
#include "agent/process/cgroup.h"
#include "agent/system/disk.h"
#include "agent/system/freezer.h"
#include "agent/volumes/relay.h"

#define MIB (INT64_C(1024) * 1024)
#define CHECK_INTERVAL_MS 5000
/* Disk traffic between two checks that still counts as quiet, such as a growing log. */
#define QUIET_BYTES (1 * MIB)
#define TRIM_ABOVE (64 * MIB)
#define KEEP (16 * MIB)
/* Requests are served between steps. */
#define STEP (8 * MIB)

/* How many bytes to reclaim now. */
static int64_t measure_excess(void)
{
    static int64_t moved_before;
    DiskTraffic traffic;

    if (!disk_read_traffic(&traffic))
        return 0;

    int64_t moved = traffic.read + traffic.written + relays_count_received() - moved_before;
    moved_before += moved;
    if (moved > QUIET_BYTES)
        return 0;

    int64_t cached = cgroups_count_unused_cache();
    return cached > TRIM_ABOVE ? cached - KEEP : 0;
}

void cache_pump(void)
{
    static int64_t check_at, left;

    if (freezer_is_frozen())
        return;
    if (loop_now() >= check_at) {
        left = measure_excess();
        check_at = loop_now() + CHECK_INTERVAL_MS;
    }
    if (left > 0) {
        left = cgroups_reclaim(STEP) ? left - STEP : 0;
        loop_again();
    }
    loop_wake_at(check_at);
}
