/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-networkd's policies, and what they become in the table. */
#include "network/elements.h"
#include "network/filter-query.h"
#include "network/filter.h"
#include "network/links.h"
#include "network/namespace.h"
#include "network/ruleset.h"
#include "support/disks.h"

#define MACHINE "0123456789abcdef0123"
#define PLAIN                                                                                      \
    "{'sandbox': <'aaaaaaaaaaaaaaaaaaaa'>, 'name': <'web'>, 'mac': <'52:54:00:00:00:01'>,"         \
    " 'owner': <@x 1>, 'place': <@x 3>, 'isolated': <false>, 'networks': <['default']>,"           \
    " 'egress': <'allow'>, 'allow': <@as []>}"

static CroftSettings settings;

static void set_up(void)
{
    static const char text[] = "IPv6Prefix=2001:db8:c::/64";

    croft_test_folder_up();
    croft_settings_init(&settings);
    ck_assert(croft_settings_apply(&settings, "", text, strlen(text), NULL));
}

static CroftPolicy *parse_edited(const char *from, const char *to, GError **error)
{
    g_autoptr(GString) text = g_string_new(PLAIN);

    ck_assert_uint_eq(g_string_replace(text, from, to, 1), 1);
    return croft_policy_parse(g_variant_new_parsed(text->str), &settings, error);
}

static CroftPolicy *allowing(const char *entries)
{
    g_autoptr(GError) error = NULL;
    CroftPolicy *policy = parse_edited("[]", entries, &error);

    croft_assert_ok(policy, error);
    return policy;
}

/* What the kernel does for a lookup of @key, which follows the tap's name. */
static const CroftElement *look_up(GHashTable *elements, const char *set, const void *key,
                                   gsize size)
{
    const CroftElement *element, *found = NULL;
    GHashTableIter each;

    g_hash_table_iter_init(&each, elements);
    while (g_hash_table_iter_next(&each, (gpointer *)&element, NULL)) {
        const guint8 *end = element->end_size > 0 ? element->end : element->key;

        if (!g_str_equal(element->set, set))
            continue;
        g_assert_cmpuint(element->key_size, ==, IFNAMSIZ + size);
        g_assert_cmpstr((const char *)element->key, ==, "cr0123456789abc");
        if (memcmp(element->key + IFNAMSIZ, key, size) > 0 || memcmp(end + IFNAMSIZ, key, size) < 0)
            continue;
        ck_assert_msg(found == NULL, "elements of %s overlap", set);
        found = element;
    }
    return found;
}

static gboolean lets_out(GHashTable *elements, const char *map, const CroftRange *address)
{
    g_autofree char *set = g_strconcat(map, address->family == AF_INET ? "4" : "6", NULL);
    const CroftElement *found = look_up(elements, set, address->bytes, croft_range_size(address));

    /* Or the replies would be dropped. */
    g_assert_true(found == NULL || look_up(elements, "marks", &found->value, 4) != NULL);
    return found != NULL;
}

START_TEST(a_bad_policy_names_its_fault)
{
    static const char *const cases[][3] = {
        {"'owner'", "'Owner'", "\"owner\""},
        {"<@x 3>", "<'3'>", "of type x"},
        {"@x 3", "@x 2", "outside Subnet"},
        {"@x 3", "@x 65535", "outside Subnet"},
        {"52:54", "5254", "MAC"},
        {"'aaaa", "'", "an id"},
        {"false", "true", "isolated"},
        {"<'allow'>", "<'all'>", "open, none or allow"},
        {"[]", "['a b']", "cannot be allowed"},
        {"'default'", "'0','1','2','3','4','5','6','7','8','9'", "too many"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;

        ck_assert_ptr_null(parse_edited(cases[i][0], cases[i][1], &error));
        croft_assert_error(error, CROFT_ERROR_INVALID_REQUEST, cases[i][2]);
    }
}
END_TEST

START_TEST(a_wildcard_matches_whole_labels_below_its_domain)
{
    static const char *const allowed[] = {"a.org", "x.b.org", "y.x.b.org", "?.b.org"};
    static const char *const refused[] = {"x.a.org", "xa.org", "a.org.x", "b.org", "xb.org",
                                          "x?b.org", ".b.org", "org",     ".",     "192.0.2.1"};
    g_autoptr(CroftPolicy) policy = allowing("['A.org.', '*.b.org', '192.0.2.1']");

    for (gsize i = 0; i < G_N_ELEMENTS(allowed); i++)
        ck_assert_msg(croft_policy_match(policy, allowed[i]) != NULL, "%s", allowed[i]);
    for (gsize i = 0; i < G_N_ELEMENTS(refused); i++)
        ck_assert_msg(croft_policy_match(policy, refused[i]) == NULL, "%s", refused[i]);
}
END_TEST

START_TEST(the_filter_passes_allowed_names_and_any_name_at_an_allowed_address)
{
    static const struct {
        const char *query;
        gboolean passes;
    } cases[] = {
        {"203.0.113.1 80 a.org", TRUE},           {"2001:db8::1 443 X.B.org.:443", TRUE},
        {"::ffff:192.0.2.9 80 c.org", TRUE},      {"192.0.2.9 443 ", TRUE},
        {"203.0.113.1 80 c.org", FALSE},          {"203.0.113.1 80 ", FALSE},
        {"203.0.113.1 80 203.0.113.1", FALSE},    {"203.0.113.1 80 c.org,x.b.org", FALSE},
        {"203.0.113.1 80 c.org/.b.org", FALSE},   {"203.0.113.1 80 c.org..b.org", FALSE},
        {"203.0.113.1 80 a.org:80@c.org", FALSE}, {"203.0.113.1 80 a.org c.org", FALSE},
    };
    g_autoptr(CroftPolicy) policy = allowing("['a.org', '*.b.org', '192.0.2.0/24']");
    CroftFilterQuery query;

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *line = g_strconcat("::ffff:10.213.0.3 ", cases[i].query, NULL);

        ck_assert_msg(croft_filter_query_parse(line, &query), "%s", line);
        ck_assert(croft_range_equal(&query.source, &policy->address));
        ck_assert_msg(croft_policy_allows(policy, &query.target, query.name) == cases[i].passes,
                      "%s", line);
    }
    ck_assert(!croft_filter_query_parse("10.213.0.3 192.0.2.0/24 80 a.org", &query));
    ck_assert(!croft_filter_query_parse("10.213.0.3 192.0.2.1 80", &query));
}
END_TEST

START_TEST(a_name_in_a_filter_query_is_read_whole_or_not_at_all)
{
    static const char *const parts[] = {"a", "B", "-", "0", ".", ":", "@", " ", "/", "\xff"};
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 5000; round++) {
        g_autoptr(GString) name = g_string_new(NULL);
        CroftFilterQuery query;

        for (int left = g_rand_int_range(rand, 0, 7); left > 0; left--)
            g_string_append(name, parts[g_rand_int_range(rand, 0, G_N_ELEMENTS(parts))]);

        g_autofree char *line = g_strconcat("10.213.0.3 192.0.2.1 80 ", name->str, NULL);
        g_autofree char *expected = NULL;
        g_autoptr(GMatchInfo) match = NULL;
        g_autoptr(GRegex) sound =
            g_regex_new("^([-0ab]+(\\.[-0ab]+)*)\\.?(:0*)?$", G_REGEX_RAW, 0, NULL);

        if (g_regex_match(sound, g_string_ascii_down(name)->str, 0, &match))
            expected = g_match_info_fetch(match, 1);
        ck_assert(croft_filter_query_parse(line, &query));
        ck_assert_str_eq(query.name, expected != NULL ? expected : "");
    }
}
END_TEST

/* Near both ends of a family, where a gap's ends could wrap around, and so few that they nest. */
static CroftRange random_range(GRand *rand, int host_bits)
{
    guint8 bytes[16];
    int family = g_rand_boolean(rand) ? AF_INET : AF_INET6;

    memset(bytes, g_rand_boolean(rand) ? 0 : G_MAXUINT8, sizeof bytes);
    bytes[family == AF_INET ? 3 : 15] = g_rand_int_range(rand, 0, 256) >> host_bits << host_bits;

    CroftRange range = croft_range_of_address(family, bytes);
    range.length -= host_bits;
    return range;
}

START_TEST(the_ranges_in_the_table_are_those_of_the_list_and_never_overlap)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) text = g_string_new("['a.org'");
        CroftRange listed[8];

        for (gsize i = 0; i < G_N_ELEMENTS(listed); i++) {
            listed[i] = random_range(rand, g_rand_int_range(rand, 0, 9));

            g_autofree char *entry = croft_range_format(&listed[i]);
            g_string_append_printf(text, ", '%s'", entry);
        }

        g_autoptr(CroftNetworkGuest) guest =
            croft_network_guest_new(MACHINE, allowing(g_string_append_c(text, ']')->str));
        g_autoptr(GHashTable) elements = croft_elements_of_guest(guest);
        for (int try = 0; try < 100; try++) {
            CroftRange address = random_range(rand, 0);
            gboolean expected = FALSE;

            for (gsize i = 0; i < G_N_ELEMENTS(listed); i++)
                expected |= croft_range_contains(&listed[i], &address);
            ck_assert_msg(lets_out(elements, "ranges", &address) == expected, "%s", text->str);
        }
    }
}
END_TEST

START_TEST(a_star_allows_all_but_its_exceptions)
{
    g_autoptr(GRand) rand = croft_test_rand_new();

    for (int round = 0; round < 100; round++) {
        g_autoptr(GString) list = g_string_new("['*'");
        CroftRange ranges[8];

        /* The even ones are exceptions. */
        for (gsize i = 0; i < G_N_ELEMENTS(ranges); i++) {
            ranges[i] = random_range(rand, g_rand_int_range(rand, 0, 9));

            g_autofree char *text = croft_range_format(&ranges[i]);
            g_string_append_printf(list, ", '%s%s'", i % 2 == 0 ? "!" : "", text);
        }

        CroftPolicy *policy = allowing(g_string_append_c(list, ']')->str);
        g_autoptr(CroftNetworkGuest) guest = croft_network_guest_new(MACHINE, policy);
        g_autoptr(GHashTable) elements = croft_elements_of_guest(guest);
        /* A name's addresses would be granted, exceptions among them. */
        ck_assert(policy->resolves_all && croft_policy_match(policy, "a.org") == NULL);
        for (int probe = 0; probe < 100; probe++) {
            CroftRange address = random_range(rand, 0);
            gboolean within[2] = {FALSE, FALSE};

            for (gsize i = 0; i < G_N_ELEMENTS(ranges); i++)
                within[i % 2] |= croft_range_contains(&ranges[i], &address);
            ck_assert_int_eq(lets_out(elements, "ranges", &address), !within[0] || within[1]);
            ck_assert_int_eq(croft_policy_allows(policy, &address, "a.org"),
                             !within[0] || within[1]);
        }
    }
}
END_TEST

START_TEST(only_open_egress_is_open_and_isolation_is_marked)
{
    static const struct {
        const char *from, *to;
        gboolean open, isolated, networked;
    } cases[] = {
        {"<'allow'>", "<'open'>", TRUE, FALSE, TRUE},
        {"<'allow'>", "<'none'>", FALSE, FALSE, TRUE},
        {"[]", "['0.0.0.0/0']", FALSE, FALSE, TRUE},
        {"<false>, 'networks': <['default']>", "<true>, 'networks': <@as []>", FALSE, TRUE, FALSE},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(CroftNetworkGuest) guest =
            croft_network_guest_new(MACHINE, parse_edited(cases[i].from, cases[i].to, NULL));

        guest->networks[0] = 7;

        g_autoptr(GHashTable) elements = croft_elements_of_guest(guest);
        ck_assert_int_eq(look_up(elements, "open", "", 0) != NULL, cases[i].open);
        ck_assert_int_eq(look_up(elements, "isolated", "", 0) != NULL, cases[i].isolated);
        ck_assert_int_eq(look_up(elements, "slot0", "", 0) != NULL, cases[i].networked);
        ck_assert_int_eq(look_up(elements, "members", &(guint32){7}, 4) != NULL,
                         cases[i].networked);
        ck_assert(look_up(elements, "sources4", (guint8[]){10, 213, 0, 3}, 4) != NULL);
        ck_assert(look_up(elements, "sources6", guest->policy->address6.bytes, 16) != NULL);
    }
}
END_TEST

START_TEST(an_address_is_allowed_while_a_grant_for_it_holds)
{
    static const char *const names[] = {"a.org", "b.org"};
    static const char *const lists[] = {"[]", "['a.org']", "['b.org']", "['b.org', 'a.org']"};
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(CroftNetworkGuest) guest = croft_network_guest_new(MACHINE, allowing(lists[3]));
    gint64 now = 0, ends[4][2] = {0};

    for (int round = 0; round < 3000; round++) {
        int host = g_rand_int_range(rand, 0, 4), name = g_rand_int_range(rand, 0, 2);
        const CroftEgressEntry *entry = croft_policy_match(guest->policy, names[name]);
        CroftRange address = {AF_INET, 32, {192, 0, 2, host}};

        if (round % 10 == 0) {
            int list = g_rand_int_range(rand, 0, 4);

            croft_network_guest_set_policy(guest, allowing(lists[list]));
            for (int i = 0; i < 8; i++)
                ends[i / 2][i % 2] *= list >> (i % 2) & 1;
        } else if (entry != NULL && g_rand_boolean(rand)) {
            ck_assert_int_eq(croft_network_guest_grant(guest, &address, entry->mark, now),
                             ends[host][name] <= now);
            ends[host][name] = now + CROFT_GRANT_LIFE;
        }
        now += CROFT_GRANT_LIFE / 8;
        croft_network_guest_expire(guest, now);

        g_autoptr(GHashTable) elements = croft_elements_of_guest(guest);
        ck_assert_int_eq(lets_out(elements, "grants", &address),
                         MAX(ends[host][0], ends[host][1]) > now);
    }
}
END_TEST

START_TEST(a_record_brings_back_the_newest_grants_and_damage_is_refused)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftNetworkGuest) guest = croft_network_guest_new(MACHINE, allowing("['a.org']"));
    CroftRange range = {AF_INET, 8, {32}};

    for (guint i = 0; i <= CROFT_GRANTS_MAX; i++) {
        CroftRange address = croft_range_at(&range, i);

        croft_network_guest_grant(guest, &address, croft_policy_match(guest->policy, "a.org")->mark,
                                  i);
    }
    g_setenv("CROFT_ROOT", croft_test_folder, TRUE);
    croft_test_do(croft_test_folder, "mkdir -p run/croft/network");
    croft_assert_ok(croft_network_guest_save(guest, &error), error);

    g_autoptr(CroftNetworkGuest) loaded = croft_network_guest_load(MACHINE, &settings, &error);
    croft_assert_ok(loaded, error);
    g_autoptr(GHashTable) elements = croft_elements_of_guest(loaded);
    CroftRange oldest = croft_range_at(&range, 0),
               newest = croft_range_at(&range, CROFT_GRANTS_MAX);
    ck_assert_uint_eq(loaded->grants->len, CROFT_GRANTS_MAX);
    ck_assert(!lets_out(elements, "grants", &oldest) && lets_out(elements, "grants", &newest));

    croft_test_do(croft_test_folder, "truncate -s 40 run/croft/network/" MACHINE);
    ck_assert_ptr_null(croft_network_guest_load(MACHINE, &settings, &error));
}
END_TEST

START_TEST(the_rules_follow_the_settings)
{
    static const char text[] = "SandboxBandwidth=off\nNetworkExceptions=10.1.0.0/16 [fd00::5]:443";
    g_autoptr(GArray) proxies = g_array_new(FALSE, FALSE, sizeof(CroftDestination));
    g_autofree char *before = croft_ruleset_of_namespace(&settings, proxies);

    ck_assert(croft_settings_apply(&settings, "", text, strlen(text), NULL));

    g_autofree char *after = croft_ruleset_of_namespace(&settings, proxies);
    g_autofree char *host = croft_ruleset_of_host(&settings, proxies);
    ck_assert(!strchr(before, '$') && !strchr(after, '$') && !strchr(host, '$'));
    ck_assert(strstr(before, "536870912 bytes/second") && !strstr(after, "bytes/second"));
    ck_assert(strstr(after, "ip daddr 10.1.0.0/16") > strstr(after, "daddr @host4"));
    ck_assert(strstr(host, "ip6 daddr fd00::5") && !strstr(host, "10.1.0.0"));
}
END_TEST

START_TEST(each_private_range_is_in_the_set_of_its_family)
{
    g_autoptr(GArray) proxies = g_array_new(FALSE, FALSE, sizeof(CroftDestination));
    g_autofree char *rules = croft_ruleset_of_namespace(&settings, proxies);
    guint count = 0;

    for (const char *at = rules; (at = strstr(at, "\nset private")) != NULL;) {
        gboolean is_ipv6 = g_str_has_prefix(at, "\nset private6");

        at = strchr(strstr(at, "elements"), '{') + 1;

        g_autofree char *list = g_strndup(at, strcspn(at, "}"));
        g_auto(GStrv) ranges = g_strsplit(list, ",", -1);
        for (char **range = ranges; *range != NULL; range++) {
            ck_assert_pstr_eq(croft_private_ranges[count++], g_strstrip(*range));
            ck_assert_int_eq(strchr(*range, ':') != NULL, is_ipv6);
        }
    }
    ck_assert_ptr_null(croft_private_ranges[count]);
}
END_TEST

/* These files cannot include a header. */
START_TEST(the_units_and_the_filter_use_the_addresses_of_the_code)
{
    static const char *const cases[][2] = {
        {"units/croft-filter.socket.in", "\nListenStream=" G_STRINGIFY(CROFT_FILTER_PORT) "\n"},
        {"units/croft-filter.socket.in", "Path=" CROFT_NAMESPACE_PATH "\n"},
        {"units/croft-filter.service.in", "Path=" CROFT_NAMESPACE_PATH "\n"},
        {"units/croft-namespace.service.in", " " CROFT_NAMESPACE_PATH " "},
        {"units/croft-resolver.socket.in", "Packet=" CROFT_LOOKUP_SOCKET "\n"},
        {"units/croft-wireguard.service.in", " " CROFT_WIREGUARD_LINK "\n"},
        {"src/network/filter/ask.lua", "\"abns@" CROFT_FILTER_SOCKET "\""},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_build_filename(g_getenv("CROFT_SOURCE_DIR"), cases[i][0], NULL);
        g_autofree char *text = NULL;

        ck_assert(g_file_get_contents(path, &text, NULL, NULL));
        ck_assert_msg(strstr(text, cases[i][1]) != NULL, "%s lacks %s", cases[i][0], cases[i][1]);
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, croft_test_folder_down, a_bad_policy_names_its_fault,
                             a_wildcard_matches_whole_labels_below_its_domain,
                             the_filter_passes_allowed_names_and_any_name_at_an_allowed_address,
                             a_name_in_a_filter_query_is_read_whole_or_not_at_all,
                             the_ranges_in_the_table_are_those_of_the_list_and_never_overlap,
                             a_star_allows_all_but_its_exceptions,
                             only_open_egress_is_open_and_isolation_is_marked,
                             an_address_is_allowed_while_a_grant_for_it_holds,
                             a_record_brings_back_the_newest_grants_and_damage_is_refused,
                             the_rules_follow_the_settings,
                             each_private_range_is_in_the_set_of_its_family,
                             the_units_and_the_filter_use_the_addresses_of_the_code)
