/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/pressure/plan.h"

#include <stdlib.h>

static int compare(const void *first, const void *second)
{
    const CroftCandidate *a = first, *b = second;

    if (!a->busy != !b->busy)
        return a->busy ? 1 : -1;
    if (!a->busy && a->idle != b->idle)
        return a->idle > b->idle ? -1 : 1;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return g_strcmp0(a->id, b->id);
}

static gint64 worth_of(const CroftCandidate *candidate, const CroftShortage *shortage, gint64 wake)
{
    if (candidate->busy)
        return shortage->urgent;

    gint64 worth = MAX(shortage->urgent, shortage->wanted);
    return candidate->idle >= CROFT_PLAN_IDLE_FOR_WAKE ? MAX(worth, wake) : worth;
}

static guint choose(CroftCandidate *candidates, guint count, const CroftShortage *shortage,
                    gint64 wake, gint64 *freed)
{
    guint chosen = 0;

    *freed = 0;
    if (count > 0)
        qsort(candidates, count, sizeof *candidates, compare);
    for (guint i = 0; i < count; i++) {
        CroftCandidate candidate = candidates[i];

        if (*freed >= worth_of(&candidate, shortage, wake) || candidate.bytes <= 0 ||
            candidate.bytes > shortage->disk - *freed)
            continue;
        candidates[i] = candidates[chosen];
        candidates[chosen++] = candidate;
        *freed += candidate.bytes;
    }
    return chosen;
}

guint croft_plan_stops(CroftCandidate *candidates, guint count, const CroftShortage *shortage)
{
    gint64 freed;
    guint chosen = choose(candidates, count, shortage, shortage->wake, &freed);

    return freed >= shortage->wake ? chosen : choose(candidates, count, shortage, 0, &freed);
}
