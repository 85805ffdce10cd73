/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Moves of one sandbox between hosts, in steps that may each be delayed, repeated or never taken.
 * A host's marks are durable, so a kill or a partition is only steps that do not happen.
 */
#include "machine/cluster/verdict.h"
#include "support/suite.h"

#define WALKS 3000
#define STEPS 150
#define HOSTS 3

static const char *const names[HOSTS] = {"a", "b", "c"};

typedef struct {
    gboolean is_forgotten;
    gboolean has_record;
    CroftTransit transit;
    int memory; /* counts the stops */
} Host;

typedef struct {
    enum {
        TAKE,
        COMMIT,
        FENCE
    } kind;
    int from, to;
    gint64 revision;
    int memory;
} Message;

typedef struct {
    GRand *rand;
    Host hosts[HOSTS];
    int home; /* or -1 */
    gint64 revision;
    GArray *messages;
    int newest; /* the one saved memory that has not run */
    gboolean is_deleted;
    guint *verdicts;
} World;

static gboolean is_runnable(const Host *host)
{
    return host->has_record && host->transit.role == CROFT_ROLE_NONE;
}

static void post(World *world, Message message)
{
    g_array_append_val(world->messages, message);
}

static void mark(Host *host, CroftRole role, int peer, gint64 revision)
{
    host->transit = (CroftTransit){role, .revision = revision};
    g_strlcpy(host->transit.peer, names[peer], sizeof host->transit.peer);
}

static void settle(World *world, int index)
{
    Host *host = &world->hosts[index];

    if (!host->has_record || host->transit.role == CROFT_ROLE_NONE)
        return;

    CroftHome home = {.host = (char *)names[MAX(world->home, 0)], .revision = world->revision};
    gboolean are_members =
        !host->is_forgotten && !world->hosts[host->transit.peer[0] - 'a'].is_forgotten;
    CroftVerdict verdict = croft_verdict_reach(&host->transit, names[index],
                                               world->home >= 0 ? &home : NULL, are_members);

    world->verdicts[verdict]++;
    if (verdict == CROFT_VERDICT_FENCE)
        post(world, (Message){FENCE, .revision = world->revision});
    else if (verdict == CROFT_VERDICT_DROP)
        host->has_record = FALSE;
    else
        host->transit.role = verdict == CROFT_VERDICT_KEEP ? CROFT_ROLE_NONE : CROFT_ROLE_ASTRAY;
}

static void deliver(World *world, guint position)
{
    Message message = g_array_index(world->messages, Message, position);
    Host *target = &world->hosts[message.to];

    if (g_rand_int_range(world->rand, 0, 5) > 0)
        g_array_remove_index_fast(world->messages, position);
    if (message.kind == TAKE && !target->has_record && !target->is_forgotten) {
        *target = (Host){.has_record = TRUE, .memory = message.memory};
        mark(target, CROFT_ROLE_ARRIVING, message.from, message.revision);
        message.kind = COMMIT;
        post(world, message);
    } else if (message.kind != TAKE && world->home >= 0 && message.revision == world->revision &&
               !(message.kind == COMMIT && target->is_forgotten)) {
        world->home = message.kind == COMMIT ? message.to : world->home;
        world->revision++;
    }
}

static void step(World *world)
{
    int index = g_rand_int_range(world->rand, 0, HOSTS);
    int other = (index + g_rand_int_range(world->rand, 1, HOSTS)) % HOSTS;
    int choice = g_rand_int_range(world->rand, 0, 1000);
    Host *host = &world->hosts[index];
    gboolean may_act = is_runnable(host) && !host->is_forgotten;

    if (choice < 150 && may_act) {
        ck_assert_int_eq(host->memory, world->newest);
        host->memory = ++world->newest;
    } else if (choice < 350 && may_act) {
        mark(host, CROFT_ROLE_LEAVING, other, world->revision);
        post(world, (Message){TAKE, index, other, world->revision, host->memory});
    } else if (choice >= 350 && choice < 750 && world->messages->len > 0) {
        deliver(world, g_rand_int_range(world->rand, 0, (int)world->messages->len));
    } else if (choice >= 750 && choice < 990) {
        settle(world, index);
    } else if (choice >= 990 && choice < 997 && may_act) {
        host->has_record = FALSE;
        world->home = -1;
        world->is_deleted = TRUE;
    } else if (choice >= 997) {
        host->is_forgotten = TRUE;
        world->home = world->home == index ? -1 : world->home;
    }
}

static int count_runnable(const World *world)
{
    int count = 0;

    for (int i = 0; i < HOSTS; i++) {
        if (!is_runnable(&world->hosts[i]) || world->hosts[i].is_forgotten)
            continue;
        ck_assert_int_eq(i, world->home);
        ck_assert_int_eq(world->hosts[i].memory, world->newest);
        count++;
    }
    return count;
}

static void heal(World *world)
{
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < HOSTS; i++)
            settle(world, i);
        while (round < 2 && world->messages->len > 0)
            deliver(world, 0);
        /* Fences, and nothing that starts another move. */
        for (guint i = 0; i < world->messages->len; i++)
            world->revision +=
                g_array_index(world->messages, Message, i).revision == world->revision;
    }
}

START_TEST(a_move_ends_with_one_runnable_copy_that_has_not_run)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint verdicts[CROFT_VERDICT_SET_ASIDE + 1] = {0};

    for (int walk = 0; walk < WALKS; walk++) {
        g_autoptr(GArray) messages = g_array_new(FALSE, FALSE, sizeof(Message));
        World world = {rand, {{.has_record = TRUE}}, 0, 1, messages, .verdicts = verdicts};
        gboolean has_newest = FALSE;

        for (int i = 0; i < STEPS; i++) {
            step(&world);
            /* It checks each one that it counts. */
            if (i % 3 == 0)
                count_runnable(&world);
        }
        heal(&world);
        ck_assert_int_eq(count_runnable(&world), world.home >= 0);
        for (int i = 0; i < HOSTS; i++) {
            const Host *host = &world.hosts[i];

            has_newest |= host->has_record && host->memory == world.newest;
            ck_assert(!host->has_record || host->transit.role == CROFT_ROLE_NONE ||
                      host->transit.role == CROFT_ROLE_ASTRAY);
        }
        ck_assert(has_newest || world.is_deleted);
    }
    for (gsize i = 0; i < G_N_ELEMENTS(verdicts); i++)
        ck_assert_uint_gt(verdicts[i], 10);
}
END_TEST

START_TEST(a_forget_leaves_the_other_hosts_disk)
{
    CroftTransit leaving = {CROFT_ROLE_LEAVING, "b", 7};

    ck_assert_int_eq(croft_verdict_reach(&leaving, "a", NULL, FALSE), CROFT_VERDICT_SET_ASIDE);
    ck_assert_int_eq(croft_verdict_reach(&leaving, "a", NULL, TRUE), CROFT_VERDICT_DROP);
}
END_TEST

CROFT_TEST_MAIN(a_move_ends_with_one_runnable_copy_that_has_not_run,
                a_forget_leaves_the_other_hosts_disk)
