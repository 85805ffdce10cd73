/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <sys/socket.h>

#include "proxy/access/semaphores.h"
#include "proxy/hosted/fair-limit.h"
#include "support/suite.h"

#define ACTIVE_MAX 3
#define THREADS 12

static int active, done;

static gpointer acquire_repeatedly(gpointer semaphores)
{
    for (int i = 0; i < 200; i++) {
        ck_assert(croft_semaphores_acquire(semaphores, "a", -1, NULL));
        ck_assert(g_atomic_int_add(&active, 1) < ACTIVE_MAX);
        g_thread_yield();
        g_atomic_int_add(&active, -1);
        croft_semaphores_release(semaphores, "a");
        g_atomic_int_inc(&done);
    }
    return NULL;
}

START_TEST(all_acquire_and_never_too_many_at_once)
{
    CroftSemaphores *semaphores = croft_semaphores_new(ACTIVE_MAX, THREADS, G_TIME_SPAN_HOUR);
    GThread *threads[THREADS];

    for (int i = 0; i < THREADS; i++)
        threads[i] = g_thread_new("waiter", acquire_repeatedly, semaphores);
    for (int i = 0; i < THREADS; i++)
        g_thread_join(threads[i]);
    ck_assert_int_eq(done, THREADS * 200);
    croft_semaphores_free(semaphores);
}
END_TEST

START_TEST(a_wait_ends_with_a_full_queue_its_timeout_or_its_client)
{
    CroftSemaphores *kinds[] = {croft_semaphores_new(1, 0, G_TIME_SPAN_HOUR),
                                croft_semaphores_new(1, 1, 1000),
                                croft_semaphores_new(1, 1, G_TIME_SPAN_HOUR)};
    g_autoptr(GError) error = NULL;
    int pair[2];

    ck_assert(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0 && close(pair[1]) == 0);
    for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
        ck_assert(croft_semaphores_acquire(kinds[i], "a", -1, NULL));
        ck_assert(!croft_semaphores_acquire(kinds[i], "a", i == 2 ? pair[0] : -1, &error));
        croft_assert_error(error, CROFT_ERROR_RATE_LIMITED, "Too many");
        ck_assert(croft_semaphores_acquire(kinds[i], "b", -1, NULL));
        croft_semaphores_release(kinds[i], "a");
        ck_assert(croft_semaphores_acquire(kinds[i], "a", -1, NULL));
        croft_semaphores_free(kinds[i]);
    }
    close(pair[0]);
}
END_TEST

START_TEST(greedy_owners_leave_room_for_the_next)
{
    static const char *const owners[] = {"1", "2", "3", "4", "5"};
    static const guint expected[] = {3072, 768, 192, 48, 12};
    CroftFairLimit *limit = croft_fair_limit_new(4096);

    for (int round = 0; round < 2; round++) {
        for (gsize i = 0; i < G_N_ELEMENTS(owners); i++) {
            guint taken = 0;

            while (croft_fair_limit_take(limit, owners[i], NULL))
                taken++;
            ck_assert_uint_eq(taken, expected[i]);
        }
        for (gsize i = 0; i < G_N_ELEMENTS(owners); i++) {
            for (guint j = 0; j < expected[i]; j++)
                croft_fair_limit_release(limit, owners[i]);
        }
    }
    croft_fair_limit_free(limit);
}
END_TEST

CROFT_TEST_MAIN(greedy_owners_leave_room_for_the_next, all_acquire_and_never_too_many_at_once,
                a_wait_ends_with_a_full_queue_its_timeout_or_its_client)
