/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A guest's query, and the answer of a name server. The first byte is the query's length. */
#include <sys/socket.h>

#include "fuzz/support.h"
#include "network/resolver/dns.h"

#define FORWARD_ID 0x4142

static void check_reply(const ldns_pkt *query, const ldns_pkt *answer)
{
    for (int over_tcp = 0; over_tcp < 2; over_tcp++) {
        g_autoptr(GBytes) reply = croft_dns_make_reply(query, answer, over_tcp);
        gsize size, room = CLAMP(ldns_pkt_edns_udp_size(query), 512, CROFT_DNS_UDP_MAX);

        g_assert_nonnull(reply);

        const guint8 *wire = g_bytes_get_data(reply, &size);
        g_assert_cmpuint(size, <=, over_tcp ? CROFT_DNS_TCP_MAX : room);
        g_assert_true(LDNS_QR_WIRE(wire) != 0 && LDNS_ID_WIRE(wire) == ldns_pkt_id(query));
    }
}

/* The policy judges this name, so it must be the one that leaves the host. */
static void check_name(const ldns_pkt *query)
{
    char name[CROFT_DOMAIN_MAX + 1], sent_name[CROFT_DOMAIN_MAX + 1];
    g_autoptr(GBytes) forward = croft_dns_make_forward(query, FORWARD_ID);
    g_autoptr(ldns_pkt) sent =
        croft_dns_parse_query(g_bytes_get_data(forward, NULL), g_bytes_get_size(forward));

    g_assert_true(sent != NULL && croft_dns_check_query(sent) == LDNS_RCODE_NOERROR);
    croft_dns_get_name(query, name);
    croft_dns_get_name(sent, sent_name);
    g_assert_cmpstr(name, ==, sent_name);
    g_assert_cmpuint(strspn(name, G_CSET_a_2_z G_CSET_DIGITS "-_.?"), ==, strlen(name));
    if (strchr(name, '?') == NULL) {
        const ldns_rdf *asked = ldns_rr_owner(ldns_rr_list_rr(ldns_pkt_question(sent), 0));
        ldns_rdf *checked = ldns_dname_new_frm_str(name);

        g_assert_true(checked != NULL && ldns_dname_compare(checked, asked) == 0);
        ldns_rdf_deep_free(checked);
    }
}

static void check_answer(const ldns_pkt *query, const guint8 *bytes, gsize size)
{
    g_autoptr(ldns_pkt) answer = croft_dns_parse_answer(query, FORWARD_ID, bytes, size);
    CroftLookup lookup;

    if (answer == NULL)
        return;
    check_reply(query, answer);
    croft_dns_take_addresses(answer, &lookup);
    g_assert_cmpuint(lookup.count, <=, CROFT_LOOKUP_ADDRESSES_MAX);
    for (gsize i = 0; i < ldns_rr_list_rr_count(ldns_pkt_answer(answer)); i++)
        g_assert_cmpuint(ldns_rr_ttl(ldns_rr_list_rr(ldns_pkt_answer(answer), i)), <=,
                         CROFT_DNS_LISTED_TTL_MAX);
    check_reply(query, answer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;

    /* A length of 0 leaves all to the query, for the longest names. */
    gsize length = data[0] > 0 ? MIN(data[0], size - 1) : size - 1;
    g_autoptr(ldns_pkt) query = croft_dns_parse_query(data + 1, length);
    if (query == NULL)
        return 0;

    CroftRange own[] = {{AF_INET, 32, {192, 0, 2, 1}}, {AF_INET6, 128, {0x20, 1, 0xd, 0xb8}}};
    ldns_pkt_rcode code = croft_dns_check_query(query);
    g_autoptr(ldns_pkt) answer =
        croft_dns_make_answer(query, code, own, code == LDNS_RCODE_NOERROR ? 2 : 0);

    check_reply(query, answer);
    if (code == LDNS_RCODE_NOERROR) {
        check_name(query);
        check_answer(query, data + 1 + length, size - 1 - length);
    }
    return 0;
}
