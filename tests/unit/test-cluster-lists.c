/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Pages of a cluster's lists against a plain model. This file stands in for the hosts. */
#include "machine/bus/cluster/list-rows.h"
#include "machine/sandbox/last-known.h"
#include "support/suite.h"

#define HOSTS 20
#define SANDBOXES 600
#define ROUNDS 25
#define NOWHERE (-1)

/* A sandbox's number is its age, and its id. */
static struct {
    int home;
    int also_on;
} sandboxes[SANDBOXES];

static const char *const names[HOSTS] = {"a", "b", "c", "d", "e", "f", "g", "h", "i", "j",
                                         "k", "l", "m", "n", "o", "p", "q", "r", "s", "t"};
static int down = NOWHERE;
static int in_flight = NOWHERE; /* a sandbox that no host has, when they are next asked */
static CroftListing listing;
static gsize rows_sent;

static GVariant *list_of(int host, gint64 limit)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    gint64 after = listing.cursor != NULL ? g_ascii_strtoll(listing.cursor, NULL, 10) : NOWHERE;
    gint64 count = 0;

    for (int i = 0; i < SANDBOXES && count < limit; i++) {
        int number = listing.newest_first ? SANDBOXES - 1 - i : i;
        char id[CROFT_ID_LENGTH + 1];

        if ((sandboxes[number].home != host && sandboxes[number].also_on != host) ||
            number == in_flight ||
            (after != NOWHERE && (listing.newest_first ? number >= after : number <= after)))
            continue;
        g_snprintf(id, sizeof id, "%d", number);
        g_variant_builder_add_parsed(&list, "{'id': <%s>, 'cursor': <%s>, 'host': <%s>}", id, id,
                                     names[host]);
        count++;
    }
    if (in_flight != NOWHERE && host == 0)
        g_variant_builder_add_parsed(&list, "{%s: <true>}", CROFT_LISTING_DEPARTED);
    rows_sent += count;
    return g_variant_builder_end(&list);
}

static void answer_free(gpointer data)
{
    g_clear_pointer(&((CroftRemoteAnswer *)data)->result, g_variant_unref);
    g_free(data);
}

GPtrArray *croft_route_to_all(CroftBusRequest *request, GVariant *options)
{
    GPtrArray *answers = g_ptr_array_new_with_free_func(answer_free);

    for (int host = 0; host < HOSTS; host++) {
        CroftRemoteAnswer answer = {(char *)names[host]};

        if (host != down)
            answer.result = g_variant_ref_sink(g_variant_new(
                "(@aa{sv})", list_of(host, croft_vardict_number(request->options, "limit"))));
        g_ptr_array_add(answers, g_memdup2(&answer, sizeof answer));
    }
    in_flight = NOWHERE;
    return answers;
}

GVariant *croft_last_known_list(CroftHost *host, const char *name, const char *kind,
                                const CroftListing *unused, GError **error)
{
    return list_of(name[0] - 'a', SANDBOXES);
}

const char *croft_cluster_get_name(CroftHost *host)
{
    return names[0];
}

GPtrArray *croft_cluster_list_hosts(CroftHost *host)
{
    GPtrArray *hosts = g_ptr_array_new();

    g_ptr_array_set_size(hosts, HOSTS);
    return hosts;
}

CroftHome *croft_directory_get(CroftHost *host, const char *id, CroftEtcdRead read, GError **error)
{
    CroftHome home = {.host = (char *)names[sandboxes[g_ascii_strtoll(id, NULL, 10)].home]};

    return g_memdup2(&home, sizeof home);
}

void croft_home_free(CroftHome *home)
{
    g_free(home);
}

static GVariant *get_page(void)
{
    g_autoptr(GVariant) options = g_variant_ref_sink(g_variant_new("a{sv}", NULL));
    g_autoptr(GError) error = NULL;
    g_autoptr(GPtrArray) rows = croft_list_collect(&(CroftBusRequest){.options = options},
                                                   CROFT_KIND_SANDBOX, &listing, &error);

    croft_assert_ok(rows, error);

    g_autoptr(GVariant) reply =
        g_variant_ref_sink(croft_merge_reply(rows, listing.newest_first, listing.limit));
    return g_variant_get_child_value(reply, 0);
}

/* In runs, so that one host may have most of a page. */
static void scatter(GRand *rand, int longest_run)
{
    for (int number = 0, host = 0, left = 0; number < SANDBOXES; number++, left--) {
        if (left == 0) {
            host = g_rand_int_range(rand, 0, HOSTS);
            left = g_rand_int_range(rand, 1, longest_run + 1);
        }
        sandboxes[number].home = host;
        sandboxes[number].also_on =
            g_rand_int_range(rand, 0, 9) == 0 ? g_rand_int_range(rand, 0, HOSTS) : NOWHERE;
    }
}

START_TEST(pages_have_each_sandbox_once_and_from_its_home)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < ROUNDS; round++) {
        g_autofree char *cursor = NULL;

        scatter(rand, g_rand_int_range(rand, 1, 120));
        down = g_rand_int_range(rand, 1, 2 * HOSTS);
        listing = (CroftListing){.limit = g_rand_int_range(rand, 10, 300),
                                 .newest_first = g_rand_boolean(rand)};
        for (int seen = 0; seen < SANDBOXES;) {
            int next = listing.newest_first ? SANDBOXES - 1 - seen : seen;

            in_flight = g_rand_boolean(rand) ? next : NOWHERE;

            g_autoptr(GVariant) page = get_page();
            ck_assert_int_eq(g_variant_n_children(page), MIN(listing.limit, SANDBOXES - seen));
            for (gsize i = 0; i < g_variant_n_children(page); i++, seen++) {
                g_autoptr(GVariant) row = g_variant_get_child_value(page, i);
                int number = listing.newest_first ? SANDBOXES - 1 - seen : seen;

                g_free(cursor);
                listing.cursor = cursor = g_strdup(croft_vardict_text(row, "cursor"));
                ck_assert_int_eq(g_ascii_strtoll(cursor, NULL, 10), number);
                ck_assert_str_eq(croft_vardict_text(row, "host"), names[sandboxes[number].home]);
            }
        }
    }
}
END_TEST

START_TEST(a_page_does_not_cost_a_page_from_every_host)
{
    for (int number = 0; number < SANDBOXES; number++) {
        sandboxes[number].home = number % HOSTS;
        sandboxes[number].also_on = NOWHERE;
    }
    listing.limit = SANDBOXES / HOSTS;

    g_autoptr(GVariant) page = get_page();
    ck_assert_int_eq(g_variant_n_children(page), listing.limit);
    ck_assert_uint_lt(rows_sent, SANDBOXES * 2 / 3);
}
END_TEST

CROFT_TEST_MAIN(pages_have_each_sandbox_once_and_from_its_home,
                a_page_does_not_cost_a_page_from_every_host)
