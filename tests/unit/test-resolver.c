/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-resolver's handling of messages, between a stand-in for networkd and one for the host's. */
#include "network/resolver/nameservers.h"
#include "network/resolver/resolve.h"
#include "network/resolver/transport.h"
#include "support/suite.h"

static const CroftRange client = {AF_INET, 32, {10, 213, 0, 3}};
static const CroftRange sandbox[] = {{AF_INET, 32, {10, 213, 0, 4}}, {AF_INET6, 128, {32, 1}}};

static CroftLookupVerdict verdicts[2];
static CroftLookup checked;
static guint judgements, forwards, answer_count = 1;
static gboolean has_https;

static gboolean check(CroftLookup *lookup)
{
    checked = *lookup;
    lookup->verdict = verdicts[MIN(judgements, 1)];
    lookup->count = lookup->verdict == CROFT_VERDICT_ANSWER ? G_N_ELEMENTS(sandbox) : 0;
    memcpy(lookup->addresses, sandbox, sizeof sandbox);
    judgements++;
    return TRUE;
}

static void add_record(ldns_pkt *message, ldns_pkt_section section, const char *text)
{
    ldns_rr *record;

    g_assert_true(ldns_rr_new_frm_str(&record, text, 0, NULL, NULL) == LDNS_STATUS_OK);
    ldns_pkt_push_rr(message, section, record);
}

static ldns_pkt *forward(const ldns_pkt *query, gboolean over_tcp)
{
    ldns_pkt *answer = ldns_pkt_new();

    forwards++;
    add_record(answer, LDNS_SECTION_ANSWER, "a.org. 3600 IN CNAME b.org.");
    if (has_https)
        add_record(answer, LDNS_SECTION_ANSWER, "b.org. 3600 IN TYPE65 \\# 3 000100");
    for (guint i = 0; i < answer_count; i++) {
        g_autofree char *text = g_strdup_printf("b.org. 3600 IN A 192.0.2.%u", i);

        add_record(answer, LDNS_SECTION_ANSWER, text);
    }
    add_record(answer, LDNS_SECTION_ADDITIONAL, "c.org. 3600 IN A 198.51.100.1");
    return answer;
}

static const CroftResolver resolver = {check, forward};

static ldns_pkt *query_new(const char *name, ldns_rr_type type)
{
    ldns_pkt *query =
        ldns_pkt_query_new(ldns_dname_new_frm_str(name), type, LDNS_RR_CLASS_IN, LDNS_RD);

    ldns_pkt_set_id(query, 77);
    return query;
}

static GBytes *encode(const ldns_pkt *message)
{
    guint8 *wire;
    size_t size;

    ck_assert(ldns_pkt2wire(&wire, message, &size) == LDNS_STATUS_OK);
    return g_bytes_new_take(wire, size);
}

/* Takes @query. */
static ldns_pkt *ask(ldns_pkt *query, CroftLookupVerdict first, CroftLookupVerdict second,
                     gboolean over_tcp)
{
    g_autoptr(ldns_pkt) taken = query;
    g_autoptr(GBytes) message = encode(taken);

    verdicts[0] = first;
    verdicts[1] = second;
    judgements = forwards = 0;

    g_autoptr(GBytes) reply = croft_resolve(&resolver, &client, message, over_tcp);
    ldns_pkt *answer =
        croft_dns_parse_answer(query, 77, g_bytes_get_data(reply, NULL), g_bytes_get_size(reply));
    ck_assert_ptr_nonnull(answer);
    return answer;
}

START_TEST(a_refused_name_is_not_forwarded_and_does_not_exist)
{
    static const char *const cases[][2] = {
        {"WWW.Example.org", "www.example.org"},
        {"evil\\.example.org", "evil?example.org"},
        {"example.org\\000.evil", "example.org?.evil"},
        {".", "."},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ldns_pkt) reply =
            ask(query_new(cases[i][0], LDNS_RR_TYPE_TXT), CROFT_VERDICT_REFUSE, 0, FALSE);

        ck_assert_str_eq(checked.name, cases[i][1]);
        ck_assert(croft_range_equal(&checked.client, &client) && forwards == 0);
        ck_assert_int_eq(ldns_pkt_get_rcode(reply), LDNS_RCODE_NXDOMAIN);
    }
}
END_TEST

START_TEST(the_longest_name_is_judged_whole)
{
    g_autofree char *name = g_strnfill(CROFT_DOMAIN_MAX, 'a');

    name[63] = name[127] = name[191] = '.';
    ldns_pkt_free(ask(query_new(name, LDNS_RR_TYPE_A), CROFT_VERDICT_REFUSE, 0, FALSE));
    ck_assert_str_eq(checked.name, name);
}
END_TEST

START_TEST(a_sandbox_gives_the_address_of_the_type_asked_for)
{
    static const int cases[][2] = {
        {LDNS_RR_TYPE_A, 4}, {LDNS_RR_TYPE_AAAA, 16}, {LDNS_RR_TYPE_MX, 0}};

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ldns_pkt) reply =
            ask(query_new("web.croft", cases[i][0]), CROFT_VERDICT_ANSWER, 0, FALSE);

        ck_assert(ldns_pkt_get_rcode(reply) == LDNS_RCODE_NOERROR && forwards == 0);
        ck_assert_int_eq(ldns_pkt_ancount(reply), cases[i][1] > 0);
        if (cases[i][1] > 0)
            ck_assert_mem_eq(ldns_rdf_data(ldns_rr_rdf(ldns_rr_list_rr(reply->_answer, 0), 0)),
                             sandbox[i].bytes, cases[i][1]);
    }
}
END_TEST

START_TEST(a_listed_name_shows_only_the_addresses_that_were_reported)
{
    answer_count = 200;
    has_https = TRUE;

    g_autoptr(ldns_pkt) reply =
        ask(query_new("a.org", LDNS_RR_TYPE_A), CROFT_VERDICT_REPORT, CROFT_VERDICT_REPORT, TRUE);
    ck_assert_uint_eq(checked.count, CROFT_LOOKUP_ADDRESSES_MAX);
    ck_assert_uint_eq(checked.addresses[5].bytes[3], 5);
    ck_assert(ldns_pkt_ancount(reply) == checked.count + 1 && ldns_pkt_arcount(reply) == 0);
    ck_assert_uint_eq(ldns_rr_ttl(ldns_rr_list_rr(ldns_pkt_answer(reply), 1)),
                      CROFT_DNS_LISTED_TTL_MAX);

    g_autoptr(ldns_pkt) withdrawn =
        ask(query_new("a.org", LDNS_RR_TYPE_A), CROFT_VERDICT_REPORT, CROFT_VERDICT_REFUSE, TRUE);
    ck_assert(ldns_pkt_get_rcode(withdrawn) == LDNS_RCODE_NXDOMAIN &&
              ldns_pkt_ancount(withdrawn) == 0);
}
END_TEST

START_TEST(a_reply_over_udp_fits_what_the_guest_takes)
{
    static const guint cases[][3] = {
        {20, 0, FALSE}, {40, 0, TRUE}, {40, 4096, FALSE}, {100, 4096, TRUE}};

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        ldns_pkt *query = query_new("a.org", LDNS_RR_TYPE_A);

        answer_count = cases[i][0];
        ldns_pkt_set_edns_udp_size(query, cases[i][1]);

        g_autoptr(ldns_pkt) reply = ask(query, CROFT_VERDICT_FORWARD, 0, FALSE);
        ck_assert_int_eq(ldns_pkt_tc(reply), cases[i][2]);
        ck_assert_int_eq(ldns_pkt_ancount(reply), cases[i][2] ? 0 : answer_count + 1);
        ck_assert_int_eq(ldns_pkt_edns(reply), cases[i][1] > 0);
    }
}
END_TEST

START_TEST(nothing_but_the_question_is_forwarded)
{
    g_autoptr(ldns_pkt) plain = query_new("a.org", LDNS_RR_TYPE_A);
    g_autoptr(ldns_pkt) laden = query_new("A.oRg", LDNS_RR_TYPE_A);

    add_record(laden, LDNS_SECTION_ADDITIONAL, "secret.org. 1 IN TXT secret");
    ldns_pkt_set_edns_udp_size(laden, 4321);
    ldns_pkt_set_cd(laden, true);
    ldns_pkt_set_id(laden, 1234);

    g_autoptr(GBytes) expected = croft_dns_make_forward(plain, 9);
    g_autoptr(GBytes) sent = croft_dns_make_forward(laden, 9);
    ck_assert(g_bytes_equal(sent, expected));
}
END_TEST

START_TEST(an_answer_must_match_its_query)
{
    static const struct {
        const char *name;
        int type, id;
        gboolean is_answer, taken;
    } cases[] = {{"A.org", LDNS_RR_TYPE_A, 77, TRUE, TRUE},
                 {"b.org", LDNS_RR_TYPE_A, 77, TRUE, FALSE},
                 {"a.org", LDNS_RR_TYPE_MX, 77, TRUE, FALSE},
                 {"a.org", LDNS_RR_TYPE_A, 78, TRUE, FALSE},
                 {"a.org", LDNS_RR_TYPE_A, 77, FALSE, FALSE}};
    g_autoptr(ldns_pkt) query = query_new("a.org", LDNS_RR_TYPE_A);

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(ldns_pkt) sent = query_new(cases[i].name, cases[i].type);

        ldns_pkt_set_qr(sent, cases[i].is_answer);

        g_autoptr(GBytes) wire = encode(sent);
        g_autoptr(ldns_pkt) answer = croft_dns_parse_answer(
            query, cases[i].id, g_bytes_get_data(wire, NULL), g_bytes_get_size(wire));
        ck_assert_int_eq(answer != NULL, cases[i].taken);
    }
}
END_TEST

static GBytes *damage(GRand *rand, GBytes *whole)
{
    gsize size = g_bytes_get_size(whole);
    guint8 *bytes = g_memdup2(g_bytes_get_data(whole, NULL), size);

    for (int n = g_rand_int_range(rand, 1, 4); n > 0; n--)
        bytes[g_rand_int_range(rand, 0, size)] = g_rand_int(rand) >> g_rand_int_range(rand, 22, 32);
    return g_bytes_new_take(bytes,
                            g_rand_int_range(rand, 0, 8) > 0 ? size : g_rand_int(rand) % size);
}

START_TEST(damaged_queries_get_a_sound_reply_or_none_and_stay_on_the_host)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(ldns_pkt) query = query_new("www.example.org", LDNS_RR_TYPE_A);
    guint replies = 0;

    ldns_pkt_set_edns_udp_size(query, 1232);

    g_autoptr(GBytes) whole = encode(query);
    for (int round = 0; round < 20000; round++) {
        g_autoptr(GBytes) message = damage(rand, whole);
        g_autoptr(GBytes) reply = croft_resolve(&resolver, &client, message, FALSE);
        g_autoptr(ldns_pkt) parsed = NULL;

        if (reply == NULL)
            continue;
        replies++;
        g_assert_true(ldns_wire2pkt(&parsed, g_bytes_get_data(reply, NULL),
                                    g_bytes_get_size(reply)) == LDNS_STATUS_OK);
        g_assert_true(ldns_pkt_qr(parsed) && ldns_pkt_get_rcode(parsed) != LDNS_RCODE_NOERROR);
        g_assert_true(checked.name[strspn(checked.name, G_CSET_a_2_z G_CSET_DIGITS "-_.?")] ==
                      '\0');
    }
    ck_assert(replies > 1000 && forwards == 0);
}
END_TEST

START_TEST(damaged_answers_give_whole_addresses_or_none)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    g_autoptr(ldns_pkt) query = query_new("a.org", LDNS_RR_TYPE_A);
    g_autoptr(ldns_pkt) sound = ask(ldns_pkt_clone(query), CROFT_VERDICT_FORWARD, 0, FALSE);
    g_autoptr(GBytes) whole = encode(sound);
    guint found = 0;

    for (int round = 0; round < 20000; round++) {
        g_autoptr(GBytes) wire = damage(rand, whole);
        g_autoptr(ldns_pkt) answer =
            croft_dns_parse_answer(query, 77, g_bytes_get_data(wire, NULL), g_bytes_get_size(wire));
        CroftLookup lookup;

        if (answer == NULL)
            continue;
        croft_dns_take_addresses(answer, &lookup);

        g_autoptr(GBytes) reply = croft_dns_make_reply(query, answer, FALSE);
        g_assert_true(g_bytes_get_size(reply) <= LDNS_MIN_BUFLEN && lookup.count <= 2);
        found += lookup.count;
    }
    ck_assert_uint_gt(found, 1000);
}
END_TEST

START_TEST(tcp_messages_are_framed_and_bounded)
{
    gint64 deadline = g_get_monotonic_time() + G_TIME_SPAN_MINUTE;
    g_autoptr(GBytes) message = g_bytes_new_static("abc", 3);
    int ends[2];

    ck_assert(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    ck_assert(croft_dns_send(ends[0], TRUE, message, deadline));
    ck_assert(croft_dns_send(ends[0], TRUE, message, deadline));

    g_autoptr(GBytes) first = croft_dns_receive(ends[1], TRUE, 3, deadline);
    ck_assert(g_bytes_equal(first, message));
    ck_assert_ptr_null(croft_dns_receive(ends[1], TRUE, 2, deadline));
    /* What is left promises more than will come. */
    ck_assert_ptr_null(croft_dns_receive(ends[1], TRUE, CROFT_DNS_TCP_MAX,
                                         g_get_monotonic_time() + 20 * G_TIME_SPAN_MILLISECOND));
    close(ends[0]);
    close(ends[1]);
}
END_TEST

START_TEST(name_servers_are_read_as_the_c_library_does)
{
    static const char *const cases[][2] = {
        {"", "127.0.0.1"},
        {"# nameserver 192.0.2.9\nsearch a\nnameserver\t 192.0.2.1 # ours\r\n", "192.0.2.1"},
        {"nameserver ::1\nnameserver a\r\nnameserver b\nnameserver c", "::1 a b"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) servers = croft_nameservers_parse(cases[i][0]);
        g_autofree char *joined = g_strjoinv(" ", servers);

        ck_assert_str_eq(joined, cases[i][1]);
    }
}
END_TEST

CROFT_TEST_MAIN(a_refused_name_is_not_forwarded_and_does_not_exist,
                the_longest_name_is_judged_whole, a_sandbox_gives_the_address_of_the_type_asked_for,
                a_listed_name_shows_only_the_addresses_that_were_reported,
                a_reply_over_udp_fits_what_the_guest_takes, nothing_but_the_question_is_forwarded,
                an_answer_must_match_its_query,
                damaged_queries_get_a_sound_reply_or_none_and_stay_on_the_host,
                damaged_answers_give_whole_addresses_or_none, tcp_messages_are_framed_and_bounded,
                name_servers_are_read_as_the_c_library_does)
