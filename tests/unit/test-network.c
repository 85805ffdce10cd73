/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Ranges, egress entries and the network's settings. */
#include <sys/socket.h>

#include "common/network.h"
#include "support/suite.h"

static gboolean apply(CroftSettings *settings, const char *text, GError **error)
{
    croft_settings_init(settings);
    return croft_settings_apply(settings, "croft.conf", text, strlen(text), error);
}

static void assert_text(char *text, const char *expected)
{
    ck_assert_pstr_eq(text, expected);
    g_free(text);
}

START_TEST(entries_get_one_spelling)
{
    static const char *const cases[][2] = {
        {"Example.ORG.", "example.org"},
        {" *.Example.org\r\n", "*.example.org"},
        {"B\xc3\xbc"
         "cher.example",
         "xn--bcher-kva.example"},
        {"_acme.a-b.example", "_acme.a-b.example"},
        {"1password.com", "1password.com"},
        {"face", "face"},
        {" * ", "*"},
        {"!192.0.2.1/32", "!192.0.2.1"},
        {"192.0.2.1/32", "192.0.2.1"},
        {"0.0.0.0/0", "0.0.0.0/0"},
        {"2001:DB8:0::/32", "2001:db8::/32"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_text(croft_egress_entry_normalize(cases[i][0], NULL), cases[i][1]);
}
END_TEST

START_TEST(a_bad_entry_is_refused_with_the_way_out)
{
    static const char *const cases[][2] = {
        {"", "write a domain"},
        {"**", "write a domain"},
        {"!example.org", "not an address"},
        {"*.", "write a domain"},
        {"a.*.org", "write a domain"},
        {"*example.org", "write a domain"},
        {"a..org", "write a domain"},
        {"a.org..", "write a domain"},
        {"a b.org", "write a domain"},
        {"caf\xe9.org", "write a domain"},
        {"https://example.org", "without a scheme"},
        {"example.org:443", "port"},
        {"192.0.2.1:443", "port"},
        {"192.0.2", "not an address"},
        {"192.0.2.0/33", "not an address"},
        {"192.0.2.7/24", "write 192.0.2.0/24"},
        {"web.croft", "share a network"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_msg(croft_egress_entry_normalize(cases[i][0], &error) == NULL, "%s", cases[i][0]);
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][1]);
    }
}
END_TEST

START_TEST(whatever_is_accepted_is_short_plain_and_stable)
{
    static const char *const parts[] = {"a",
                                        "Z",
                                        "0",
                                        "10",
                                        ".",
                                        ".",
                                        "*.",
                                        "-",
                                        "::",
                                        "/",
                                        " ",
                                        "\xc3\x9c",
                                        "\xe3\x80\x82",
                                        "xn--",
                                        "\xff",
                                        "abcdefghijklmnopqrstuvwxyz0123456789"};
    g_autoptr(GRand) rand = croft_test_rand_new();
    guint accepted = 0;

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GString) text = g_string_new(NULL);

        for (int n = g_rand_int_range(rand, 1, 8); n > 0; n--)
            g_string_append(text, parts[g_rand_int_range(rand, 0, G_N_ELEMENTS(parts))]);

        g_autofree char *normal = croft_egress_entry_normalize(text->str, NULL);
        if (normal == NULL)
            continue;
        accepted++;
        ck_assert(strlen(normal) <= CROFT_DOMAIN_MAX &&
                  normal[strspn(normal, "abcdefghijklmnopqrstuvwxyz0123456789*.-_:/")] == '\0');
        assert_text(croft_egress_entry_normalize(normal, NULL), normal);
    }
    ck_assert_uint_gt(accepted, 1000);
}
END_TEST

START_TEST(ranges_agree_with_arithmetic)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 5000; round++) {
        guint length = g_rand_int_range(rand, 0, 33);
        guint32 span = (guint32)((G_GUINT64_CONSTANT(1) << (32 - length)) - 1);
        guint32 first = g_rand_int(rand) & ~span;
        guint32 other = first ^ (g_rand_int(rand) >> g_rand_int_range(rand, 0, 32));
        CroftRange range = croft_range_of_address(AF_INET, &(guint32){g_htonl(first)});
        CroftRange last = croft_range_of_address(AF_INET, &(guint32){g_htonl(first + span)});
        CroftRange address = croft_range_of_address(AF_INET, &(guint32){g_htonl(other)});

        range.length = length;

        g_autofree char *text = croft_range_format(&range);
        CroftRange parsed, found = croft_range_last(&range), at = croft_range_at(&range, span);
        ck_assert(croft_range_parse(text, &parsed, NULL) && croft_range_equal(&parsed, &range));
        ck_assert(croft_range_equal(&found, &last) && croft_range_equal(&at, &last));
        ck_assert_int_eq(croft_range_contains(&range, &address), other - first <= span);
        ck_assert(!croft_range_contains(&(CroftRange){AF_INET6}, &address));
    }
}
END_TEST

START_TEST(places_give_addresses)
{
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    croft_settings_init(&settings);
    assert_text(croft_network_address6(&settings, 3), NULL);
    croft_assert_ok(apply(&settings, "Subnet=172.20.4.0/22\nIPv6Prefix=2001:db8::/64", &error),
                    error);
    ck_assert_int_eq(croft_network_last_index(&settings), 1022);
    assert_text(croft_network_gateway(&settings), "172.20.4.1");
    assert_text(croft_network_address(&settings, 1022), "172.20.7.254");
    assert_text(croft_network_address6(&settings, 1022), "2001:db8::3fe");
    assert_text(croft_network_tap_name("0123456789abcdef0123"), "cr0123456789abc");
}
END_TEST

START_TEST(exceptions_come_with_or_without_a_port)
{
    static const CroftDestination expected[] = {{{AF_INET, 32, {10, 1, 2, 3}}, 3142},
                                                {{AF_INET, 8, {10}}, 0},
                                                {{AF_INET6, 8, {0xfd}}, 443},
                                                {{AF_INET6, 128, {0xfd, [15] = 5}}, 0}};
    g_autoptr(GError) error = NULL;
    CroftSettings settings;

    croft_assert_ok(apply(&settings,
                          "NetworkExceptions=10.1.2.3:3142, 10.0.0.0/8 \\\n[fd00::/8]:443\tfd00::5",
                          &error),
                    error);
    ck_assert_uint_eq(settings.exceptions.count, G_N_ELEMENTS(expected));
    ck_assert_mem_eq(settings.exceptions.list, expected, sizeof expected);
}
END_TEST

START_TEST(a_bad_setting_says_what_to_write)
{
    static const char *const cases[][2] = {
        {"Subnet=10.0.0.0/29", "from /8 to /28"},
        {"Subnet=fd00::/16", "IPv4"},
        {"IPv6Prefix=2001:db8::/112", "from /32 to /104"},
        {"NetworkExceptions=mirror.example:80", "not an address"},
        {"NetworkExceptions=10.0.0.1:0", "from 1 to 65535"},
        {"NetworkExceptions=[]:80", "not an address"},
        {"GuestCA=ca.pem", "absolute"},
        {"GuestProxy=proxy:3128", "such as http://"},
        {"GuestProxy=socks5://proxy", "such as http://"},
        {"SandboxBandwidth=100", "from 128K"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        CroftSettings settings;

        ck_assert_msg(!apply(&settings, cases[i][0], &error), "%s", cases[i][0]);
        ck_assert_msg(strstr(error->message, cases[i][1]) != NULL, "%s", error->message);
    }
}
END_TEST

CROFT_TEST_MAIN(entries_get_one_spelling, a_bad_entry_is_refused_with_the_way_out,
                whatever_is_accepted_is_short_plain_and_stable, ranges_agree_with_arithmetic,
                places_give_addresses, exceptions_come_with_or_without_a_port,
                a_bad_setting_says_what_to_write)
