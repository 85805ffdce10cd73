/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which sandboxes are stopped when memory is short, and how much memory there is. */
#include "common/file.h"
#include "common/paths.h"
#include "machine/node/capacity.h"
#include "machine/node/headroom.h"
#include "machine/sandbox/pressure/plan.h"
#include "support/records.h"

#define ROUNDS 20000
#define CANDIDATES_MAX 12
#define BYTES_MAX 100
#define SLICE "/machine.slice/machine-croft.slice"

static const char *const ids[CANDIDATES_MAX] = {"a", "b", "c", "d", "e", "f",
                                                "g", "h", "i", "j", "k", "l"};

typedef struct {
    CroftCandidate all[CANDIDATES_MAX];
    guint count;
    CroftShortage shortage;
    guint chosen;
    gint64 freed;
} Case;

/* Half of them are no shortage at all. */
static gint64 random_lack(GRand *rand)
{
    return g_rand_int_range(rand, -5 * BYTES_MAX, 5 * BYTES_MAX);
}

static Case plan_at_random(GRand *rand)
{
    Case c = {.count = g_rand_int_range(rand, 0, CANDIDATES_MAX + 1)};

    for (guint i = 0; i < c.count; i++) {
        c.all[i].id = ids[i];
        c.all[i].bytes = g_rand_int_range(rand, 0, BYTES_MAX);
        c.all[i].idle = g_rand_int_range(rand, 0, 6) * CROFT_PLAN_IDLE_FOR_WAKE / 2;
        c.all[i].busy = g_rand_int_range(rand, 0, 3) == 0;
    }
    c.shortage.urgent = random_lack(rand);
    c.shortage.wanted = random_lack(rand);
    c.shortage.wake = random_lack(rand);
    c.shortage.disk = g_rand_boolean(rand) ? G_MAXINT32 : random_lack(rand);
    c.chosen = croft_plan_stops(c.all, c.count, &c.shortage);
    for (guint i = 0; i < c.chosen; i++)
        c.freed += c.all[i].bytes;
    return c;
}

static gboolean could_be_added(const Case *c, const CroftCandidate *spared)
{
    return spared->bytes > 0 && c->freed + spared->bytes <= c->shortage.disk;
}

START_TEST(none_is_stopped_without_need)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        Case c = plan_at_random(rand);
        gint64 before = 0;

        for (guint i = 0; i < c.chosen; before += c.all[i++].bytes) {
            const CroftCandidate *stopped = &c.all[i];
            gboolean for_wake = before < c.shortage.wake && c.freed >= c.shortage.wake &&
                                stopped->idle >= CROFT_PLAN_IDLE_FOR_WAKE;

            ck_assert_int_gt(stopped->bytes, 0);
            ck_assert(before < c.shortage.urgent ||
                      (!stopped->busy && (before < c.shortage.wanted || for_wake)));
        }
        ck_assert(c.chosen == 0 || c.freed <= c.shortage.disk);
    }
}
END_TEST

START_TEST(enough_are_stopped_if_enough_can_be)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        Case c = plan_at_random(rand);
        gint64 long_idle = 0;

        for (guint i = c.chosen; i < c.count; i++) {
            ck_assert(!could_be_added(&c, &c.all[i]) || c.freed >= c.shortage.urgent);
            ck_assert(!could_be_added(&c, &c.all[i]) || c.all[i].busy ||
                      c.freed >= c.shortage.wanted);
        }
        for (guint i = 0; i < c.count; i++) {
            if (!c.all[i].busy && c.all[i].idle >= CROFT_PLAN_IDLE_FOR_WAKE)
                long_idle += c.all[i].bytes;
        }
        if (long_idle >= c.shortage.wake && long_idle <= c.shortage.disk)
            ck_assert_int_ge(c.freed, c.shortage.wake);
    }
}
END_TEST

START_TEST(the_idlest_go_first_and_the_busy_last)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        Case c = plan_at_random(rand);
        guint seen = 0;

        for (guint i = 0; i < c.count; i++)
            seen |= 1U << (c.all[i].id[0] - 'a');
        ck_assert_uint_eq(seen, (1U << c.count) - 1);

        for (guint i = 0; i < c.chosen; i++) {
            for (guint j = i + 1; j < c.count; j++) {
                const CroftCandidate *first = &c.all[i], *later = &c.all[j];

                if (j >= c.chosen && !could_be_added(&c, later))
                    continue;
                if (first->busy)
                    ck_assert(later->busy && later->bytes <= first->bytes);
                else
                    ck_assert(later->busy || later->idle <= first->idle);
            }
        }
    }
}
END_TEST

static void write_setting(const char *group, const char *name, const char *text)
{
    g_autofree char *folder = croft_path("/sys/fs/cgroup%s", group);
    g_autofree char *path = g_build_filename(folder, name, NULL);

    ck_assert_int_eq(g_mkdir_with_parents(folder, 0700), 0);
    ck_assert(g_file_set_contents(path, text, -1, NULL));
}

/* Of the 700 bytes in use, 300 can be reclaimed. */
static void limit(const char *group, const char *most, const char *high)
{
    write_setting(group, "memory.max", most);
    write_setting(group, "memory.high", high);
    write_setting(group, "memory.current", "700\n");
    write_setting(group, "memory.stat",
                  "anon 330\nfile 340\nshmem 60\ninactive_anon 390\nactive_anon 0\n"
                  "inactive_file 200\nactive_file 80\nslab_reclaimable 20\n");
}

static void assert_headroom(gint64 total, gint64 available)
{
    g_autoptr(GError) error = NULL;
    CroftCapacity capacity = {0};

    croft_assert_ok(croft_capacity_read(&test_host, &capacity, &error), error);
    ck_assert_int_eq(capacity.memory.total, total);
    ck_assert_int_eq(capacity.memory.available, available);
}

START_TEST(the_tightest_limit_counts)
{
    CroftHeadroom headroom = {0};

    limit(SLICE, "max\n", "max\n");
    ck_assert(croft_headroom_read(&headroom, NULL));
    ck_assert_int_gt(headroom.available, CROFT_MIB);

    limit(SLICE, "1000\n", "max\n");
    assert_headroom(1000, 600);
    limit(SLICE, "1000\n", "900\n");
    assert_headroom(900, 500);
    limit("/machine.slice", "2000\n", "max\n");
    write_setting("/machine.slice", "memory.current", "2200\n");
    assert_headroom(900, 100);
    limit("", "max\n", "300\n");
    assert_headroom(300, 0);
}
END_TEST

START_TEST(memory_is_claimed_only_once)
{
    g_autoptr(GError) error = NULL;
    CroftMemoryClaim first = {0}, second = {0};

    limit(SLICE, "1000\n", "max\n");
    test_host.settings.memory_reserve = 100;
    croft_assert_ok(croft_capacity_claim(&test_host, 300, &first, &error), error);
    assert_headroom(1000, 300);
    ck_assert(!croft_capacity_claim(&test_host, 201, &second, &error));
    croft_assert_error(error, CROFT_ERROR_CAPACITY_EXCEEDED, "MemoryReserve");
    croft_memory_claim_clear(&first);
    croft_assert_ok(croft_capacity_claim(&test_host, 500, &second, &error), error);
    croft_memory_claim_clear(&second);
    assert_headroom(1000, 600);
}
END_TEST

START_TEST(admission_counts_those_that_are_starting)
{
    g_autofree char *most = g_strdup_printf("%d\n", (int)(5 * CROFT_MACHINE_START_BYTES / 2));
    g_autoptr(GError) error = NULL;
    const CroftSize size = {1, CROFT_MIB, CROFT_MIB};

    limit(SLICE, most, "max\n");
    test_host.settings.memory_reserve = test_host.settings.disk_reserve = 0;
    test_host.settings.memory_overcommit = 1000;
    for (int number = 1; number <= 2; number++) {
        records_add_sandbox(&test_ann, number, "starting");
        croft_assert_ok(croft_capacity_admit(&test_host, 1, &size, FALSE, &error), error);
    }
    ck_assert_int_gt(croft_capacity_get_shortfall(&test_host, 0), 0);
    records_add_sandbox(&test_ann, 3, "starting");
    ck_assert(!croft_capacity_admit(&test_host, 1, &size, FALSE, &error));
    croft_assert_error(error, CROFT_ERROR_CAPACITY_EXCEEDED, "MemoryReserve");
}
END_TEST

static char *root;

/* The control groups that the tests write are under a root of their own. */
static void set_up(void)
{
    ck_assert_ptr_nonnull(root = g_dir_make_tmp("croft-pressure-XXXXXX", NULL));
    g_setenv("CROFT_ROOT", root, TRUE);

    g_autofree char *state = croft_path(CROFT_STATE_DIR);
    ck_assert_int_eq(g_mkdir_with_parents(state, 0700), 0);
    records_up();
}

static void tear_down(void)
{
    records_down();
    ck_assert(croft_file_remove_tree(root, NULL));
    g_clear_pointer(&root, g_free);
}

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, none_is_stopped_without_need,
                             enough_are_stopped_if_enough_can_be,
                             the_idlest_go_first_and_the_busy_last, the_tightest_limit_counts,
                             memory_is_claimed_only_once, admission_counts_those_that_are_starting)
