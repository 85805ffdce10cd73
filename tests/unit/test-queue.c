/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/operation.h"
#include "machine/base/parallel.h"
#include "machine/base/queue.h"
#include "support/suite.h"

#define OPERATIONS 2000
#define THREADS 8

static const char *const ids[] = {"a", "b", "c"};

typedef struct {
    CroftQueues *queues;
    guint targets[OPERATIONS];
    gint inside[G_N_ELEMENTS(ids)];
    guint done[G_N_ELEMENTS(ids)]; /* guarded by the lock alone */
} Walk;

static gboolean operate(guint index, gpointer data, GError **error)
{
    Walk *walk = data;
    guint target = walk->targets[index];
    g_autoptr(CroftLock) lock = index % 2 ? croft_lock_try(walk->queues, ids[target]) : NULL;

    if (lock == NULL)
        lock = croft_lock_acquire(walk->queues, ids[target], index % 3, error);
    gboolean alone = g_atomic_int_add(&walk->inside[target], 1) == 0;
    guint done = walk->done[target];
    g_thread_yield();
    walk->done[target] = done + 1;
    g_atomic_int_add(&walk->inside[target], -1);
    return alone || croft_fail(error, CROFT_ERROR_INTERNAL, "two had the lock");
}

START_TEST(operations_on_one_id_never_interleave)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(GError) error = NULL;
    Walk walk = {croft_queues_new()};
    guint expected[G_N_ELEMENTS(ids)] = {0};

    for (guint i = 0; i < OPERATIONS; i++)
        expected[walk.targets[i] = g_rand_int_range(rand, 0, G_N_ELEMENTS(ids))]++;
    croft_assert_ok(croft_parallel(OPERATIONS, THREADS, operate, &walk, &error), error);
    ck_assert_mem_eq(walk.done, expected, sizeof expected);
    croft_queues_free(walk.queues);
}
END_TEST

START_TEST(a_lock_holds_up_only_its_own_id)
{
    CroftQueues *queues = croft_queues_new();
    CroftLock *first = croft_lock_wait(queues, "a"), *other = croft_lock_try(queues, "b");

    ck_assert_ptr_nonnull(other);
    ck_assert_ptr_null(croft_lock_try(queues, "a"));
    croft_lock_release(first);
    ck_assert_ptr_nonnull(first = croft_lock_try(queues, "a"));
    croft_lock_release(first);
    croft_lock_release(other);
    croft_queues_free(queues);
}
END_TEST

typedef struct {
    CroftQueues *queues;
    CroftPriority priority;
    GCancellable *caller_left;
    GString *order; /* guarded by the lock alone */
} Waiter;

static gpointer wait_in_line(gpointer data)
{
    Waiter *waiter = data;
    g_autoptr(CroftOperation) operation = croft_operation_new(waiter->caller_left);

    croft_operation_set(operation);
    g_autoptr(CroftLock) lock = croft_lock_acquire(waiter->queues, "a", waiter->priority, NULL);
    if (lock != NULL)
        g_string_append_printf(waiter->order, "%d", waiter->priority);
    return NULL;
}

static gboolean is_interrupted(void)
{
    return !croft_operation_may_wait(g_get_monotonic_time() - CROFT_INTERRUPTED_TIMEOUT, NULL);
}

START_TEST(a_higher_priority_goes_first_and_interrupts_the_holder)
{
    g_autoptr(CroftOperation) operation = croft_operation_new(NULL);
    g_autoptr(GCancellable) stays = g_cancellable_new();
    g_autoptr(GString) order = g_string_new(NULL);
    CroftQueues *queues = croft_queues_new();
    Waiter normal = {queues, CROFT_PRIORITY_NORMAL, stays, order};
    Waiter deletion = {queues, CROFT_PRIORITY_DELETE, NULL, order};

    croft_operation_set(operation);
    CroftLock *held = croft_lock_wait(queues, "a");
    GThread *first = g_thread_new(NULL, wait_in_line, &normal);
    while (!croft_queues_have_call(queues, "a"))
        g_thread_yield();
    ck_assert(!is_interrupted());

    GThread *second = g_thread_new(NULL, wait_in_line, &deletion);
    while (!is_interrupted())
        g_thread_yield();
    ck_assert(croft_operation_may_wait(g_get_monotonic_time(), NULL));
    croft_lock_release(held);
    ck_assert(!is_interrupted());

    g_thread_join(first);
    g_thread_join(second);
    ck_assert_str_eq(order->str, "20");
    croft_operation_set(NULL);
    croft_queues_free(queues);
}
END_TEST

START_TEST(a_caller_that_leaves_gives_up_its_place)
{
    g_autoptr(GCancellable) left = g_cancellable_new();
    g_autoptr(GString) order = g_string_new(NULL);
    Waiter waiter = {croft_queues_new(), CROFT_PRIORITY_NORMAL, left, order};
    CroftLock *held = croft_lock_wait(waiter.queues, "a");
    GThread *thread = g_thread_new(NULL, wait_in_line, &waiter);

    while (!croft_queues_have_call(waiter.queues, "a"))
        g_thread_yield();
    g_cancellable_cancel(left);
    g_thread_join(thread);
    ck_assert(!croft_queues_have_call(waiter.queues, "a") && order->len == 0);
    croft_lock_release(held);
    croft_queues_free(waiter.queues);
}
END_TEST

static gboolean fail_from_ten(guint index, gpointer begun, GError **error)
{
    g_atomic_int_inc((gint *)begun);
    return index < 10 || croft_fail(error, CROFT_ERROR_TOO_LARGE, "past ten");
}

START_TEST(parallel_work_ends_at_a_failure)
{
    g_autoptr(GError) error = NULL;
    gint begun = 0;

    ck_assert(!croft_parallel(OPERATIONS, THREADS, fail_from_ten, &begun, &error));
    croft_assert_error(error, CROFT_ERROR_TOO_LARGE, "past ten");
    ck_assert_int_le(begun, 10 + THREADS);
    croft_assert_ok(croft_parallel(0, THREADS, fail_from_ten, NULL, &error), error);
}
END_TEST

CROFT_TEST_MAIN(operations_on_one_id_never_interleave, a_lock_holds_up_only_its_own_id,
                a_higher_priority_goes_first_and_interrupts_the_holder,
                a_caller_that_leaves_gives_up_its_place, parallel_work_ends_at_a_failure)
