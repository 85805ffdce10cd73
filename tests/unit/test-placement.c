/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/json.h"
#include "machine/cluster/placement.h"
#include "support/suite.h"

static const CroftSize size = {.cpus = 1, .memory = CROFT_GIB, .disk = 10 * CROFT_GIB};
static GPtrArray *hosts;

static void setup(void)
{
    hosts = g_ptr_array_new_with_free_func((GDestroyNotify)croft_cluster_host_free);
}

static void teardown(void)
{
    g_ptr_array_unref(hosts);
}

/* A negative @gibibytes is a host that is drained. Its status has been through etcd. */
static CroftClusterHost *add(const char *name, gint64 gibibytes, const char *warm_item)
{
    g_autofree char *pool = croft_placement_name_pool(warm_item, &size);
    g_autofree char *json = croft_json_format(g_variant_new_parsed(
        "{'open': <%b>, 'freeMemory': <%x>, 'room': <%x>, 'warm': <[%s]>}", gibibytes >= 0,
        gibibytes * CROFT_GIB, gibibytes * CROFT_GIB * 4, pool));
    CroftClusterHost host = {g_strdup(name), g_strdup(""), TRUE,
                             croft_json_parse(json, strlen(json), 100, NULL)};

    g_ptr_array_add(hosts, g_memdup2(&host, sizeof host));
    return hosts->pdata[hosts->len - 1];
}

static char *rank(const char *own, const CroftNeeds *needs)
{
    g_auto(GStrv) names = croft_placement_rank_hosts(hosts, own, needs);

    return g_strjoinv(" ", names);
}

#define assert_rank(own, needs, expected)                                                          \
    do {                                                                                           \
        g_autofree char *ranked = rank(own, needs);                                                \
        ck_assert_str_eq(ranked, expected);                                                        \
    } while (0)

START_TEST(a_pool_comes_before_the_image_and_that_before_memory)
{
    CroftNeeds needs = {"item", size, (const char *[]){"holder", "full", NULL}};

    add("full", 0, "item");
    add("small", 4, "other");
    add("large", 64, "other");
    add("holder", 3, "other");
    add("warm", 2, "item");
    add("drained", -1, "item");
    add("down", 64, "item")->is_up = FALSE;
    assert_rank("small", &needs, "warm holder large small full");
    needs.except = "warm";
    assert_rank("small", &needs, "holder large small full");
}
END_TEST

START_TEST(a_pool_of_another_size_is_not_warm)
{
    CroftNeeds needs = {"item", size};

    add("warm", 2, "item");
    add("large", 64, "other");
    needs.size.disk *= 10;
    assert_rank("warm", &needs, "large warm");
    needs.size.disk = 0;
    assert_rank("large", &needs, "warm large");
    needs.size.cpus = 12;
    assert_rank("warm", &needs, "large warm");
}
END_TEST

START_TEST(among_equals_this_host_is_first_and_the_others_take_turns)
{
    g_autoptr(GHashTable) orders = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    add("a", 64, "item");
    add("b", 60, "item");
    add("own", 50, "item");
    add("behind", 40, "item");
    for (int i = 0; i < 100; i++)
        g_hash_table_add(orders, rank("own", &(CroftNeeds){"item", size}));
    ck_assert_uint_eq(g_hash_table_size(orders), 2);
    ck_assert(g_hash_table_contains(orders, "own a b behind"));
    ck_assert(g_hash_table_contains(orders, "own b a behind"));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(setup, teardown, a_pool_comes_before_the_image_and_that_before_memory,
                             a_pool_of_another_size_is_not_warm,
                             among_equals_this_host_is_first_and_the_others_take_turns)
