/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How the gateway divides connections, calls and memory between owners. */
#include <unistd.h>

#include "gateway/limiter.h"
#include "support/suite.h"

#define GREEDY_OWNERS 3

/* Takes only what there is room for now: its client has left already. */
static gboolean take_now(CroftLimiter *limiter, CroftHolding *holding, gint64 amount)
{
    int ends[2];

    ck_assert_int_eq(pipe(ends), 0);
    close(ends[1]);

    gboolean taken = croft_limiter_take(limiter, holding, amount, (struct pollfd){ends[0]});
    close(ends[0]);
    return taken;
}

static gint64 fill(CroftTally *tally, const CroftShareKind *kind, int number, gint64 step)
{
    g_autofree char *name = g_strdup_printf("%d", number);
    CroftShare shares[CROFT_REQUEST_SHARES] = {croft_share(kind, name)};

    while (croft_tally_share_has_room(tally, shares, step) &&
           croft_tally_total_has_room(tally, shares, step))
        croft_tally_add(tally, shares, step);
    return croft_tally_get(tally, shares);
}

START_TEST(greedy_owners_leave_some_for_the_next_and_all_leave_roots_reserve)
{
    static const gint64 steps[] = {1, 1, CROFT_MIB};
    static const gint64 totals[] = {CROFT_SHARE_ALL_CONNECTIONS, CROFT_SHARE_ALL_CALLS,
                                    CROFT_SHARE_ALL_BYTES};
    static const gint64 reserves[] = {CROFT_SHARE_RESERVE_CONNECTIONS, CROFT_SHARE_RESERVE_CALLS,
                                      CROFT_SHARE_RESERVE_BYTES};

    for (CroftResource resource = 0; resource < CROFT_N_RESOURCES; resource++) {
        CroftTally *tally = croft_tally_new(resource);
        gint64 total = fill(tally, &croft_share_owner, 0, steps[resource]), got;
        int owners = 1;

        ck_assert_int_eq(total, croft_share_owner.most[resource]);
        while ((got = fill(tally, &croft_share_owner, owners, steps[resource])) > 0) {
            total += got;
            owners++;
        }
        ck_assert_int_gt(owners, GREEDY_OWNERS + 1);
        ck_assert_int_eq(total, totals[resource]);
        ck_assert_int_eq(fill(tally, &croft_share_root, 0, steps[resource]), reserves[resource]);
        ck_assert_int_eq(fill(tally, &croft_share_door, 0, steps[resource]),
                         croft_share_door.most[resource]);
        croft_tally_free(tally);
    }
}
END_TEST

START_TEST(one_request_at_a_time_may_pass_its_owners_limit)
{
    CroftLimiter *limiter = croft_limiter_new(CROFT_RESOURCE_BYTES);
    CroftHolding first = {{croft_share(&croft_share_owner, "alice")}}, second = first, late = first;
    CroftHolding bobs = {{croft_share(&croft_share_owner, "bob")}};

    ck_assert(take_now(limiter, &first, CROFT_SHARE_OWNER_BYTES / 2));
    ck_assert(take_now(limiter, &second, CROFT_SHARE_OWNER_BYTES / 2));
    ck_assert(!take_now(limiter, &late, 1));
    ck_assert(take_now(limiter, &second, CROFT_MIB));
    ck_assert(!take_now(limiter, &first, 1));
    ck_assert(take_now(limiter, &second, CROFT_MIB));
    ck_assert(!take_now(limiter, &second, CROFT_SHARE_ALL_BYTES / 2));
    ck_assert(take_now(limiter, &bobs, CROFT_SHARE_OWNER_BYTES));

    croft_limiter_release(limiter, &bobs);
    croft_limiter_release(limiter, &second);
    ck_assert(take_now(limiter, &late, 1));
    ck_assert(take_now(limiter, &first, CROFT_SHARE_OWNER_BYTES));
    croft_limiter_free(limiter);
}
END_TEST

CROFT_TEST_MAIN(greedy_owners_leave_some_for_the_next_and_all_leave_roots_reserve,
                one_request_at_a_time_may_pass_its_owners_limit)
