/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How the gateway divides connections, calls and memory between owners. */
#include <unistd.h>

#include "gateway/limits/limiter.h"
#include "support/suite.h"

#define GREEDY_OWNERS 3

/* Takes only what there is room for now: its client has left already. */
static gboolean take_now(CroftLimiter *limiter, CroftAllocation *allocation, gint64 amount)
{
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    close(ends[1]);

    gboolean taken = croft_limiter_take(limiter, allocation, amount, (struct pollfd){ends[0]});
    close(ends[0]);
    return taken;
}

static gint64 fill(CroftGroupUsage *usage, const CroftLimitGroupKind *kind, int number, gint64 step)
{
    g_autofree char *name = g_strdup_printf("%d", number);
    CroftLimitGroup groups[CROFT_LIMIT_GROUPS] = {croft_limit_group(kind, name)};

    while (croft_group_usage_has_room(usage, groups, step) &&
           croft_group_usage_total_has_room(usage, groups, step))
        croft_group_usage_add(usage, groups, step);
    return croft_group_usage_get(usage, groups);
}

START_TEST(greedy_owners_leave_some_for_the_next_and_all_leave_roots_reserve)
{
    static const gint64 steps[] = {1, 1, CROFT_MIB};
    static const gint64 totals[] = {CROFT_LIMIT_ALL_CONNECTIONS, CROFT_LIMIT_ALL_CALLS,
                                    CROFT_LIMIT_ALL_BYTES};
    static const gint64 reserves[] = {CROFT_LIMIT_RESERVE_CONNECTIONS, CROFT_LIMIT_RESERVE_CALLS,
                                      CROFT_LIMIT_RESERVE_BYTES};

    for (CroftLimitedResource resource = 0; resource < CROFT_N_RESOURCES; resource++) {
        CroftGroupUsage *usage = croft_group_usage_new(resource);
        gint64 total = fill(usage, &croft_limit_group_owner, 0, steps[resource]), got;
        int owners = 1;

        ck_assert_int_eq(total, croft_limit_group_owner.max[resource]);
        while ((got = fill(usage, &croft_limit_group_owner, owners, steps[resource])) > 0) {
            total += got;
            owners++;
        }
        ck_assert_int_gt(owners, GREEDY_OWNERS + 1);
        ck_assert_int_eq(total, totals[resource]);
        ck_assert_int_eq(fill(usage, &croft_limit_group_root, 0, steps[resource]),
                         reserves[resource]);
        ck_assert_int_eq(fill(usage, &croft_limit_group_unidentified, 0, steps[resource]),
                         croft_limit_group_unidentified.max[resource]);
        croft_group_usage_free(usage);
    }
}
END_TEST

START_TEST(one_request_at_a_time_may_exceed_its_owners_limit)
{
    CroftLimiter *limiter = croft_limiter_new(CROFT_RESOURCE_BYTES);
    CroftAllocation first = {{croft_limit_group(&croft_limit_group_owner, "alice")}},
                    second = first, late = first;
    CroftAllocation bobs = {{croft_limit_group(&croft_limit_group_owner, "bob")}};

    ck_assert(take_now(limiter, &first, CROFT_LIMIT_OWNER_BYTES / 2));
    ck_assert(take_now(limiter, &second, CROFT_LIMIT_OWNER_BYTES / 2));
    ck_assert(!take_now(limiter, &late, 1));
    ck_assert(take_now(limiter, &second, CROFT_MIB));
    ck_assert(!take_now(limiter, &first, 1));
    ck_assert(take_now(limiter, &second, CROFT_MIB));
    ck_assert(!take_now(limiter, &second, CROFT_LIMIT_ALL_BYTES / 2));
    ck_assert(take_now(limiter, &bobs, CROFT_LIMIT_OWNER_BYTES));

    croft_limiter_release(limiter, &bobs);
    croft_limiter_release(limiter, &second);
    ck_assert(take_now(limiter, &late, 1));
    ck_assert(take_now(limiter, &first, CROFT_LIMIT_OWNER_BYTES));
    croft_limiter_free(limiter);
}
END_TEST

CROFT_TEST_MAIN(greedy_owners_leave_some_for_the_next_and_all_leave_roots_reserve,
                one_request_at_a_time_may_exceed_its_owners_limit)
