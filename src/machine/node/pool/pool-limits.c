/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/pool/pool-limits.h"

#include "machine/node/hypervisor.h"

#define SIZE_MIN 2
#define MAX_MIN 4
#define MAX_MAX 1024
#define MAX_FOR_A_PROCESSOR 8
/* A waiting machine takes about a tenth of this. */
#define MEMORY_FOR_A_MACHINE (512 * CROFT_MIB)

CroftPoolLimits croft_pool_limits(const CroftSettings *settings, guint processors, gint64 memory)
{
    CroftPoolLimits limits = {settings->pool_size, settings->pool_size, settings->pool_max,
                              croft_hypervisor_count_starts(processors)};
    gint64 fits = MIN((gint64)processors * MAX_FOR_A_PROCESSOR, memory / MEMORY_FOR_A_MACHINE);

    if (limits.max < 0)
        limits.max = CLAMP(fits, MAX(MAX_MIN, settings->pool_size + 1), MAX_MAX);
    if (limits.size < 0) {
        limits.size = SIZE_MIN;
        limits.default_size = MAX(SIZE_MIN, MIN(processors / 2, limits.max / 4));
    }
    return limits;
}
