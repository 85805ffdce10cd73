/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Which host WireGuard sends each address to. */
#include "network/host-routes.h"
#include "support/suite.h"

static const char *const hosts[] = {"one", "two", "three"};

/* As WireGuard does. */
static const char *look_up(GHashTable *by_host, const CroftRange *subnet, guint32 index)
{
    CroftRange address = croft_range_at(subnet, index);
    const char *found = NULL;
    int longest = -1;

    for (gsize i = 0; i < G_N_ELEMENTS(hosts); i++) {
        const GArray *ranges = g_hash_table_lookup(by_host, hosts[i]);

        for (guint j = 0; ranges != NULL && j < ranges->len; j++) {
            const CroftRange *range = &g_array_index(ranges, CroftRange, j);

            g_assert_true(croft_range_contains(subnet, range));
            if (!croft_range_contains(range, &address) || range->length < longest)
                continue;
            g_assert_cmpint(range->length, !=, longest);
            longest = range->length;
            found = hosts[i];
        }
    }
    return found;
}

START_TEST(each_address_goes_to_the_host_that_had_it_last)
{
    static const char *const subnets[] = {"10.213.0.0/24", "10.0.0.16/28"};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (gsize s = 0; s < G_N_ELEMENTS(subnets); s++) {
        const char *wanted[256] = {NULL};
        CroftRange subnet;

        ck_assert(croft_range_parse(subnets[s], &subnet, NULL));

        int size = 1 << (32 - subnet.length);
        g_autoptr(CroftHostRoutes) routes = croft_host_routes_new(&subnet);
        g_autoptr(GHashTable) listed = croft_host_routes_list(routes);
        for (int round = 0; round < 300; round++) {
            int index = g_rand_int_range(rand, 0, size);

            wanted[index] = hosts[g_rand_int_range(rand, 0, G_N_ELEMENTS(hosts))];
            if (croft_host_routes_add(routes, index, wanted[index])) {
                g_hash_table_unref(listed);
                listed = croft_host_routes_list(routes);
            }
            for (int i = 0; i < size; i++)
                g_assert_true(wanted[i] == NULL || look_up(listed, &subnet, i) == wanted[i]);
        }
    }
}
END_TEST

START_TEST(a_hosts_block_takes_one_change)
{
    CroftRange subnet;
    guint changes = 0;

    ck_assert(croft_range_parse("10.213.0.0/16", &subnet, NULL));

    g_autoptr(CroftHostRoutes) routes = croft_host_routes_new(&subnet);
    for (guint i = 0; i < 3 * CROFT_BLOCK_SIZE; i++)
        changes += croft_host_routes_add(routes, 640 + i, hosts[i / CROFT_BLOCK_SIZE]);
    ck_assert_uint_eq(changes, 3);
}
END_TEST

CROFT_TEST_MAIN(each_address_goes_to_the_host_that_had_it_last, a_hosts_block_takes_one_change)
