/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Croft's rules in the host's iptables, and the sandboxes' shares of its conntrack table. */
#include "network/connection-limit.h"
#include "network/iptables.h"
#include "support/suite.h"

#define OUT "-i croft0 -m comment --comment croft -j ACCEPT"
#define BACK                                                                                       \
    "-o croft0 -m conntrack --ctstate RELATED,ESTABLISHED -m comment --comment croft -j ACCEPT"
#define OURS "-A FORWARD " OUT "\n-A FORWARD " BACK "\n"
#define INSERT(first, second) "-I FORWARD " #first " " OUT "\n-I FORWARD " #second " " BACK "\n"
#define DELETE "-D FORWARD " OUT "\n-D FORWARD " BACK "\n"
#define PLAN(steps) "*filter\n" steps "COMMIT\n"

#define DROPS "-P FORWARD DROP\n"
#define ACCEPTS "-P FORWARD ACCEPT\n"
#define DOCKER                                                                                     \
    "-A FORWARD -j DOCKER-USER\n-A FORWARD -i docker0 -j ACCEPT\n-A DOCKER-USER -j RETURN\n"       \
    "-A DOCKER-USER -j DROP\n"
#define UFW                                                                                        \
    "-A FORWARD -j ufw-before-forward\n-A FORWARD -j ufw-after-logging-forward\n"                  \
    "-A FORWARD -j ufw-reject-forward\n-A ufw-before-forward -d 192.0.2.1/32 -j DROP\n"

START_TEST(the_rules_go_just_before_what_drops_the_rest)
{
    static const char *const cases[][2] = {
        {"", NULL},
        {ACCEPTS DOCKER, NULL},
        {DROPS, PLAN(INSERT(1, 2))},
        {DROPS DOCKER, PLAN(INSERT(3, 4))},
        {DROPS DOCKER OURS, NULL},
        {DROPS UFW, PLAN(INSERT(2, 3))},
        {DROPS OURS UFW, PLAN(DELETE INSERT(2, 3))},
        {ACCEPTS OURS, PLAN(DELETE)},
        {ACCEPTS "-A FORWARD -i croft0 -j ACCEPT\n", NULL},
        {ACCEPTS "-A FORWARD -m comment --comment \"a \\\" -j DROP\" -j LOG\n", NULL},
        {ACCEPTS "-A FORWARD -j LOG\n-A FORWARD -m comment --comment \"a b\" -j a\n-A a -g b\n"
                 "-A b -j REJECT --reject-with icmp-host-prohibited\n",
         PLAN(INSERT(2, 3))},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *plan = croft_iptables_plan(cases[i][0], TRUE);

        ck_assert_msg(g_strcmp0(plan, cases[i][1]) == 0, "%s\ngave %s", cases[i][0], plan);
    }
}
END_TEST

static char *list(const char *start, GPtrArray *forward)
{
    GString *listing = g_string_new(start);

    for (guint i = 0; i < forward->len; i++)
        g_string_append_printf(listing, "-A FORWARD %s\n", (char *)forward->pdata[i]);
    return g_string_free(listing, FALSE);
}

/* As iptables-restore would. Returns whether there was anything to do. */
static gboolean carry_out(const char *start, GPtrArray *forward, gboolean wanted)
{
    g_autofree char *listing = list(start, forward);
    g_autofree char *plan = croft_iptables_plan(listing, wanted);
    g_auto(GStrv) steps = g_strsplit(plan != NULL ? plan : "", "\n", -1);

    for (char **step = steps; *step != NULL; step++) {
        char *rule = *step + MIN(strlen(*step), strlen("-D FORWARD "));
        guint at;

        if (g_str_has_prefix(*step, "-D")) {
            g_assert_true(g_ptr_array_find_with_equal_func(forward, rule, g_str_equal, &at));
            g_ptr_array_remove_index(forward, at);
        } else if (g_str_has_prefix(*step, "-I")) {
            at = g_ascii_strtoull(rule, &rule, 10) - 1;
            g_assert_cmpuint(at, <=, forward->len);
            g_ptr_array_insert(forward, (int)at, g_strdup(rule + 1));
        }
    }
    return plan != NULL;
}

START_TEST(any_chain_settles_in_one_step_and_keeps_its_own_rules)
{
    static const char *const rules[] = {OUT,    BACK,   "-j DROP",         "-j a", "-j b",
                                        "-j c", "-j d", "-i eth0 -j DROP", "",     "\xff -j"};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 2000; round++) {
        const char *start = g_rand_boolean(rand) ? DROPS "-A a -j a\n-A b -j c\n-A c -j DROP\n"
                                                 : ACCEPTS "-A a -j b\n-A b -j a\n-A\n-A d\n";
        g_autoptr(GPtrArray) forward = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GPtrArray) theirs = g_ptr_array_new();

        for (int i = g_rand_int_range(rand, 0, 8); i > 0; i--) {
            int choice = g_rand_int_range(rand, 0, G_N_ELEMENTS(rules));

            g_ptr_array_add(forward, g_strdup(rules[choice]));
            if (choice >= 2)
                g_ptr_array_add(theirs, (char *)rules[choice]);
        }
        carry_out(start, forward, TRUE);
        g_assert_false(carry_out(start, forward, TRUE));

        guint ours = G_MAXUINT, drop;
        g_ptr_array_find_with_equal_func(forward, BACK, g_str_equal, &ours);
        if (g_ptr_array_find_with_equal_func(forward, "-j DROP", g_str_equal, &drop))
            g_assert_cmpuint(ours, <, drop);

        carry_out(start, forward, FALSE);
        g_autofree char *left = list("", forward), *expected = list("", theirs);
        g_assert_cmpstr(left, ==, expected);
    }
}
END_TEST

static guint add_up(const GArray *counts, guint share)
{
    guint sum = 0;

    for (guint i = 0; i < counts->len; i++)
        sum += MIN(g_array_index(counts, guint, i), share);
    return sum;
}

START_TEST(the_level_is_the_highest_that_fits_and_at_least_an_equal_share)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(guint));
        guint total = g_rand_int_range(rand, 192, 131072);

        for (int i = g_rand_int_range(rand, 0, 128); i > 0; i--) {
            guint count = g_rand_boolean(rand) ? 4096 : g_rand_int_range(rand, 0, 4096);

            g_array_append_val(counts, count);
        }

        guint share = croft_connection_limit_fair_share(counts, total);
        g_assert_cmpuint(add_up(counts, share), <=, total);
        if (share == G_MAXUINT)
            continue;
        g_assert_cmpuint(add_up(counts, share + 1), >, total);
        g_assert_cmpuint(share, >=, total / counts->len);
    }
}
END_TEST

CROFT_TEST_MAIN(the_rules_go_just_before_what_drops_the_rest,
                any_chain_settles_in_one_step_and_keeps_its_own_rules,
                the_level_is_the_highest_that_fits_and_at_least_an_equal_share)
