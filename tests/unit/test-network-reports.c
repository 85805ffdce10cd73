/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What croft-networkd tells of refused packets, and of other people's firewalls. */
#include "network/blockers.h"
#include "network/packet-log.h"
#include "support/suite.h"

#define TABLE(name, chain, policy, rules)                                                          \
    "table " name " {\n\tset s {\n\t\ttype ipv4_addr\n\t}\n\n\tchain " chain " {\n"                \
    "\t\ttype filter hook forward priority filter; policy " policy ";\n" rules "\t}\n}\n"
#define DOCKER "\t\tcounter packets 0 bytes 0 jump DOCKER-USER\n"
#define OURS "\t\tiifname \"croft0\" counter packets 1 bytes 2 accept comment \"croft\"\n"
#define FIREWALLD "\t\tct state invalid drop\n\t\treject with icmpx admin-prohibited\n"

START_TEST(a_chain_that_drops_the_rest_is_named_with_its_fix)
{
    static const char *const cases[][3] = {
        {TABLE("ip filter", "FORWARD", "drop", DOCKER), "policy drop", "iptables -I FORWARD -i"},
        {TABLE("inet firewalld", "filter_FORWARD", "accept", FIREWALLD),
         "reject with icmpx admin-prohibited", "--zone=trusted"},
        {TABLE("inet a", "b", "accept", "") TABLE("inet c", "d", "accept", "\t\tcounter drop\n"),
         "counter drop", "nft insert rule inet c d iifname croft0 accept"},
        {TABLE("ip a", "b", "accept", "\t\tiifname \"croft0\" drop\n"), "iifname \"croft0\" drop",
         "nft insert rule ip a b"},
        {TABLE("ip filter", "FORWARD", "drop", "\t\tiifname \"croft0\" counter drop\n" OURS),
         "iifname \"croft0\" counter drop", "iptables -I FORWARD -i"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) blockers = croft_blockers_find(cases[i][0], FALSE);

        ck_assert_msg(blockers->len == 1, "%s", cases[i][0]);

        g_autofree char *fix = croft_blocker_fix(blockers->pdata[0]);
        ck_assert_str_eq(((CroftBlocker *)blockers->pdata[0])->rule, cases[i][1]);
        ck_assert_msg(strstr(fix, cases[i][2]) != NULL, "%s", fix);
    }
}
END_TEST

START_TEST(chains_that_let_guests_pass_are_left_alone)
{
    static const char *const cases[] = {
        "",
        TABLE("ip filter", "FORWARD", "accept", DOCKER "\t\toifname \"virbr0\" reject\n"),
        TABLE("ip filter", "FORWARD", "drop", "\t\tiifname \"croft0\" counter accept\n"),
        TABLE("inet firewalld", "f", "accept", "\t\tiifname \"croft0\" goto trusted\n" FIREWALLD),
        TABLE("ip filter", "FORWARD", "drop", "\t\tiifname \"croft0\" tcp dport 1 drop\n" OURS),
        TABLE("ip6 filter", "FORWARD", "drop", ""),
        TABLE("bridge filter", "FORWARD", "drop", ""),
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GPtrArray) blockers = croft_blockers_find(cases[i], FALSE);

        ck_assert_msg(blockers->len == 0, "%s", cases[i]);
    }
}
END_TEST

START_TEST(a_packet_is_read_within_its_size)
{
    static const guint8 udp[] = {0x45, [9] = 17, [12] = 10, 0, 0, 3, 192, 0, 2, 1, 0, 9, 1, 187};
    g_autoptr(GRand) rand = croft_test_rand_new();
    CroftPacket packet;

    ck_assert(croft_packet_parse(udp, sizeof udp, &packet));
    ck_assert(g_str_equal(packet.kind, "udp") && packet.port == 443);
    ck_assert(packet.source.bytes[3] == 3 && packet.target.bytes[0] == 192);

    for (int round = 0; round < 20000; round++) {
        gsize size = g_rand_int_range(rand, 1, 65);
        g_autofree guint8 *bytes = g_malloc0(size);

        for (gsize i = 0; i < size; i++)
            bytes[i] = g_rand_boolean(rand) ? 6 : g_rand_int(rand);

        gboolean whole = (bytes[0] >> 4 == 4 && size >= 20) || (bytes[0] >> 4 == 6 && size >= 40);
        g_assert_cmpint(croft_packet_parse(bytes, size, &packet), ==, whole);
    }
}
END_TEST

START_TEST(refusals_are_counted_and_bounded)
{
    g_autoptr(CroftRefusals) refusals = croft_refusals_new();
    gint64 port, count;

    for (guint i = 1; i <= CROFT_REFUSALS_MAX + 1; i++)
        croft_refusals_add(refusals, "noisy", "tcp", "192.0.2.1", i, "egress");
    croft_refusals_add(refusals, "noisy", "tcp", "192.0.2.1", 2, "egress");

    g_autoptr(GVariant) list = g_variant_ref_sink(croft_refusals_describe(refusals, "noisy"));
    g_autoptr(GVariant) newest = g_variant_get_child_value(list, CROFT_REFUSALS_MAX - 1);
    ck_assert_uint_eq(g_variant_n_children(list), CROFT_REFUSALS_MAX);
    ck_assert(g_variant_lookup(newest, "port", "x", &port) && port == 2);
    ck_assert(g_variant_lookup(newest, "count", "x", &count) && count == 2);

    g_usleep(2);
    for (guint i = 0; i < CROFT_REFUSALS_SANDBOXES_MAX; i++) {
        g_autofree char *sandbox = g_strdup_printf("%u", i);

        croft_refusals_add(refusals, sandbox, "dns", "a.org", 0, "egress");
    }
    g_autoptr(GVariant) later = g_variant_ref_sink(croft_refusals_describe(refusals, "noisy"));
    ck_assert_uint_eq(g_variant_n_children(later), 0);
}
END_TEST

CROFT_TEST_MAIN(a_chain_that_drops_the_rest_is_named_with_its_fix,
                chains_that_let_guests_pass_are_left_alone, a_packet_is_read_within_its_size,
                refusals_are_counted_and_bounded)
