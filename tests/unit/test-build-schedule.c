/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/schedule.h"
#include "support/suite.h"

#define BUILDS 40
#define OWNERS 4

static gint64 count(const CroftScheduled *builds, const CroftScheduled *like, gboolean same_owner)
{
    gint64 running = 0;

    for (const CroftScheduled *each = builds; each < builds + BUILDS; each++)
        running += each->phase == CROFT_PHASE_RUNNING && each->is_pull == like->is_pull &&
                   (!same_owner || each->owner == like->owner);
    return running;
}

static void start_all(CroftScheduled *builds, gint64 at_once)
{
    for (gssize chosen; (chosen = croft_schedule_choose(builds, BUILDS, at_once)) >= 0;) {
        CroftScheduled *next = &builds[chosen];
        gint64 theirs = count(builds, next, TRUE);

        ck_assert(next->phase == CROFT_PHASE_QUEUED);
        ck_assert(theirs == 0 || count(builds, next, FALSE) < at_once);
        for (const CroftScheduled *other = builds; other < builds + BUILDS; other++) {
            if (other->phase == CROFT_PHASE_QUEUED && other->is_pull == next->is_pull)
                ck_assert(count(builds, other, TRUE) >= theirs + (other < next));
        }
        next->phase = CROFT_PHASE_RUNNING;
    }
}

START_TEST(builds_run_fairly_and_none_waits_without_cause)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 50; round++) {
        gint64 at_once = g_rand_int_range(rand, 1, 6);
        CroftScheduled builds[BUILDS];

        for (int i = 0; i < BUILDS; i++)
            builds[i] = (CroftScheduled){g_rand_int_range(rand, 0, OWNERS), g_rand_boolean(rand)};
        for (int ended = 0; ended < BUILDS;) {
            CroftScheduled *any = &builds[g_rand_int_range(rand, 0, BUILDS)];

            ended += any->phase == CROFT_PHASE_RUNNING;
            if (any->phase == CROFT_PHASE_NEW || any->phase == CROFT_PHASE_RUNNING)
                any->phase++;
            start_all(builds, at_once);
            if (any->phase == CROFT_PHASE_QUEUED)
                ck_assert(count(builds, any, TRUE) > 0 && count(builds, any, FALSE) >= at_once);
        }
    }
}
END_TEST

CROFT_TEST_MAIN(builds_run_fairly_and_none_waits_without_cause)
