/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The events of a cluster keep their promise, whatever fails. */
#include "machine/account/events.h"
#include "machine/cluster/event-log.h"
#include "machine/records/event-log.h"
#include "support/simulated-hosts.h"

#define STEPS 1500
/* More than one batch, and than one page of a catch-up. */
#define MANY 2100

static CroftEventLog *logs[SIMULATED_HOSTS];
static int made[SIMULATED_HOSTS];

typedef struct {
    gint64 after;
    int seen[SIMULATED_HOSTS];
    int expiries;
} Follower;

static void tear_down(void)
{
    for (int i = 0; i < SIMULATED_HOSTS; i++)
        g_clear_pointer(&logs[i], croft_event_log_free);
    simulated_down();
}

static void restart(int index)
{
    g_clear_pointer(&logs[index], croft_event_log_free);
    logs[index] = croft_event_log_new(simulated_use(&simulated[index]));
}

static void join(int index)
{
    g_autoptr(GError) error = NULL;

    simulated[index].is_member = TRUE;
    croft_assert_ok(croft_records_join_event_log(&simulated[index].host, &error), error);
    restart(index);
}

/* Ann's are named after their host and their number there. Ben has one beside each. */
static void add_events(int index, int count)
{
    simulated_use(&simulated[index]);
    records_write("WITH n(i) AS (SELECT %d UNION ALL SELECT i + 1 FROM n WHERE i < %d)"
                  " INSERT INTO events (owner, time, type, sandbox, name) SELECT o.id,"
                  " unixepoch() * 1000000, 'sandbox.running', printf('%%019d%%d', %d, o.id),"
                  " '%d-' || i FROM n CROSS JOIN owners o",
                  made[index], made[index] + count - 1, index, index);
    made[index] += count;
}

static gboolean is_ready(int index)
{
    g_autofree CroftEventLogState *state =
        croft_records_get_event_log(&simulated[index].host, NULL);

    return state->revision > 0 && state->published >= state->alone_to;
}

static GVariant *list(int index, CroftEventsQuery query)
{
    g_autoptr(GError) error = NULL;
    GVariant *page = croft_events_list(&simulated[index].host, &query, &error);

    croft_assert_ok(page, error);
    return g_variant_ref_sink(page);
}

/* Returns whether there are more. */
static gboolean read_page(Follower *follower, int index, gint64 limit)
{
    g_autoptr(GVariant) page =
        list(index, (CroftEventsQuery){&test_ann, .after = follower->after, .limit = limit});
    g_autoptr(GVariant) events = g_variant_lookup_value(page, "events", NULL);

    for (gsize i = 0; i < g_variant_n_children(events); i++) {
        g_autoptr(GVariant) event = g_variant_get_child_value(events, i);
        const char *name = croft_vardict_text(event, "name");

        ck_assert_int_gt(croft_vardict_number(event, "id"), follower->after);
        ck_assert_str_eq(croft_vardict_text(event, "owner"), "ann");
        follower->after = croft_vardict_number(event, "id");
        if (name == NULL) {
            ck_assert_str_eq(croft_vardict_text(event, "type"), "events.expired");
            follower->expiries++;
            continue;
        }

        int *seen = &follower->seen[name[0] - '0'];
        int number = (int)g_ascii_strtoll(name + 2, NULL, 10);
        ck_assert_msg(number == *seen || (follower->expiries > 0 && number > *seen),
                      "got %s after %d of that host", name, *seen);
        *seen = number + 1;
    }
    ck_assert_int_ge(croft_vardict_number(page, "last"), follower->after);
    follower->after = croft_vardict_number(page, "last");
    return croft_vardict_text(page, "next") != NULL;
}

static void read_all(Follower *follower, int index)
{
    while (read_page(follower, index, CROFT_PAGE_ROWS_MAX))
        ;
}

static void publish(int index)
{
    ck_assert(simulated_watch(&simulated[index]));
    simulated_repeat(&simulated[index], SIMULATED_COMMIT_WORKS);
    ck_assert(simulated_watch(&simulated[index]));
}

static void settle(void)
{
    for (int round = 0; round < 2 * MANY / 256 + 4; round++) {
        for (int i = 0; i < SIMULATED_HOSTS; i++) {
            if (simulated[i].is_member && simulated[i].is_up)
                publish(i);
        }
    }
}

static void take_step(GRand *rand, int index, Follower *follower)
{
    SimulatedHost *host = &simulated[index];
    int choice = g_rand_int_range(rand, 0, 100);

    if (choice < 20) {
        add_events(index, g_rand_int_range(rand, 1, 4));
    } else if (host->is_member && choice < (host->is_up ? 23 : 40)) {
        host->is_up = !host->is_up;
        host->watched = -1;
    } else if (!host->is_member || !host->is_up) {
        return;
    } else if (choice < 27) {
        restart(index);
    } else if (choice < 55) {
        simulated_repeat(host, g_rand_int_range(rand, 0, SIMULATED_N_COMMITS));
    } else if (choice < 85) {
        simulated_watch(host);
    } else if (is_ready(index)) {
        read_page(follower, index, g_rand_int_range(rand, 1, 20));
    }
}

START_TEST(a_follower_gets_each_event_once_and_in_order_through_any_host)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    Follower follower = {0};

    for (int step = 0; step < STEPS; step++) {
        if (step % (STEPS / 5) == 0 && step / (STEPS / 5) < SIMULATED_HOSTS)
            join(step / (STEPS / 5));
        take_step(rand, g_rand_int_range(rand, 0, SIMULATED_HOSTS), &follower);
    }
    ck_assert_int_gt(follower.seen[0], 0);
    for (int i = 0; i < SIMULATED_HOSTS; i++)
        simulated[i].is_up = TRUE;
    settle();
    read_all(&follower, 1);
    ck_assert_mem_eq(follower.seen, made, sizeof made);
    ck_assert_int_eq(follower.expiries, 0);

    CroftEventsQuery query = {&test_ann, .all_owners = TRUE, .limit = STEPS * 6};
    g_autoptr(GVariant) first = list(0, query);
    for (int i = 1; i < SIMULATED_HOSTS; i++) {
        g_autoptr(GVariant) other = list(i, query);

        ck_assert(g_variant_equal(first, other));
    }
}
END_TEST

START_TEST(an_id_from_before_a_join_goes_on_at_its_host)
{
    Follower early = {0}, fresh = {0};

    add_events(1, MANY);
    ck_assert(read_page(&early, 1, 700));
    join(0);
    settle();
    join(1);
    add_events(0, 2);
    add_events(1, 3);
    settle();

    /* The other host's two came before the place where it had got to. */
    early.seen[0] = 2;
    read_all(&early, 1);
    ck_assert_mem_eq(early.seen, made, sizeof made);

    join(2);
    settle();
    read_all(&fresh, 2);
    ck_assert_mem_eq(fresh.seen, made, sizeof made);
    ck_assert_int_eq(fresh.after, early.after);
}
END_TEST

START_TEST(what_went_with_a_forgotten_host_is_waited_for_and_then_reported)
{
    Follower follower = {0};

    join(0);
    join(1);
    add_events(0, 1);
    settle();
    read_all(&follower, 0);
    for (int i = 0; i < 2; i++) {
        add_events(1, 1);
        publish(1);
    }
    restart(0);
    simulated[1].is_up = FALSE;
    ck_assert(!simulated_watch(&simulated[0]));
    read_all(&follower, 0);
    ck_assert_int_eq(follower.seen[1] + follower.expiries, 0);

    simulated[1].is_member = FALSE;
    ck_assert(simulated_watch(&simulated[0]));
    read_all(&follower, 0);
    ck_assert_int_eq(follower.expiries, 1);
    ck_assert_int_eq(follower.seen[1], 2);
}
END_TEST

START_TEST(a_new_host_of_an_old_name_publishes_all_its_own)
{
    Follower follower = {0};

    join(0);
    join(1);
    add_events(1, 5);
    settle();
    simulated_reinstall(&simulated[1]);
    add_events(1, 2);
    join(1);
    settle();
    read_all(&follower, 0);
    ck_assert_int_eq(follower.seen[1], 7);
}
END_TEST

START_TEST(ids_grow_through_a_leave_and_another_join)
{
    g_autoptr(GError) error = NULL;
    Follower leaves = {0}, stays = {0};

    join(0);
    join(1);
    add_events(1, 2);
    settle();
    read_all(&leaves, 1);
    g_clear_pointer(&logs[1], croft_event_log_free);
    croft_assert_ok(croft_records_leave_event_log(&simulated[1].host, &error), error);
    simulated[1].is_member = FALSE;
    add_events(1, 2);
    ck_assert(read_page(&leaves, 1, 2));
    ck_assert_int_eq(leaves.expiries, 1);
    ck_assert_int_eq(leaves.seen[1], 3);

    leaves.expiries = 0;
    join(1);
    settle();
    read_all(&leaves, 1);
    read_all(&stays, 0);
    ck_assert_mem_eq(leaves.seen, made, sizeof made);
    ck_assert_mem_eq(stays.seen, made, sizeof made);
}
END_TEST

START_TEST(old_events_expire_also_for_a_host_that_was_away)
{
    Follower follower = {0};

    join(0);
    join(1);
    add_events(0, 1);
    settle();
    read_all(&follower, 0);
    add_events(0, 1);
    publish(0);
    records_write("UPDATE cluster_events SET time = 1");
    add_events(0, 1);
    publish(0);
    ck_assert_double_eq(records_read("SELECT count FROM event_log"), 2);
    restart(1);
    settle();
    for (int i = 0; i < 2; i++) {
        Follower same = follower;

        read_all(&same, i);
        ck_assert_int_eq(same.expiries, 1);
        ck_assert_int_eq(same.seen[0], 3);
    }
}
END_TEST

START_TEST(a_sandboxs_events_are_its_owners_alone)
{
    g_autoptr(GError) error = NULL;
    CroftEventsQuery query = {&test_ann, .sandbox = "1-0", .limit = 9};

    join(0);
    join(1);
    add_events(0, 1);
    add_events(1, 2);
    settle();

    g_autoptr(GVariant) page = list(0, query);
    g_autoptr(GVariant) events = g_variant_lookup_value(page, "events", NULL);
    g_autoptr(GVariant) event = g_variant_get_child_value(events, 1);
    ck_assert_uint_eq(g_variant_n_children(events), 2);
    ck_assert_str_eq(croft_vardict_text(event, "host"), "host1");

    query.owner = &test_ben;
    query.sandbox = croft_vardict_text(event, "sandbox");
    ck_assert_ptr_null(croft_events_list(&simulated[0].host, &query, &error));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "no event");
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(simulated_up, tear_down,
                             a_follower_gets_each_event_once_and_in_order_through_any_host,
                             an_id_from_before_a_join_goes_on_at_its_host,
                             what_went_with_a_forgotten_host_is_waited_for_and_then_reported,
                             a_new_host_of_an_old_name_publishes_all_its_own,
                             ids_grow_through_a_leave_and_another_join,
                             old_events_expire_also_for_a_host_that_was_away,
                             a_sandboxs_events_are_its_owners_alone)
