/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/resolver/dns.h"

#include <sys/socket.h>

/* A sandbox's name may pass to another at any time. */
#define SANDBOX_TTL 1

static const ldns_rr *question_of(const ldns_pkt *message)
{
    const ldns_rr_list *questions = ldns_pkt_question(message);

    return ldns_rr_list_rr_count(questions) == 1 ? ldns_rr_list_rr(questions, 0) : NULL;
}

static ldns_pkt *parse(const guint8 *bytes, gsize size, gboolean is_answer)
{
    ldns_pkt *message = NULL;

    if (size < LDNS_HEADER_SIZE || (LDNS_QR_WIRE(bytes) != 0) != is_answer ||
        ldns_wire2pkt(&message, bytes, size) != LDNS_STATUS_OK)
        return NULL;
    return message;
}

ldns_pkt *croft_dns_parse_query(const guint8 *bytes, gsize size)
{
    return size <= CROFT_DNS_QUERY_MAX ? parse(bytes, size, FALSE) : NULL;
}

ldns_pkt_rcode croft_dns_check_query(const ldns_pkt *query)
{
    const ldns_rr *question = question_of(query);

    if (ldns_pkt_get_opcode(query) != LDNS_PACKET_QUERY)
        return LDNS_RCODE_NOTIMPL;
    if (question == NULL || ldns_rr_get_type(question) == 0)
        return LDNS_RCODE_FORMERR;
    if (ldns_rr_get_class(question) != LDNS_RR_CLASS_IN ||
        ldns_rr_get_type(question) == LDNS_RR_TYPE_AXFR ||
        ldns_rr_get_type(question) == LDNS_RR_TYPE_IXFR)
        return LDNS_RCODE_REFUSED;
    return LDNS_RCODE_NOERROR;
}

void croft_dns_get_name(const ldns_pkt *query, char name[CROFT_DOMAIN_MAX + 1])
{
    const ldns_rdf *owner = ldns_rr_owner(question_of(query));
    const guint8 *wire = ldns_rdf_data(owner);
    gsize label_end = wire[0] + 1;

    memset(name, 0, CROFT_DOMAIN_MAX + 1);
    /* Each label follows its length, and an empty one ends the name. */
    for (gsize at = 1; at + 1 < ldns_rdf_size(owner) && at <= CROFT_DOMAIN_MAX; at++) {
        char letter = g_ascii_tolower((char)wire[at]);

        if (at == label_end) {
            label_end += wire[at] + 1;
            letter = '.';
        } else if (!g_ascii_isalnum(letter) && letter != '-' && letter != '_') {
            letter = '?';
        }
        name[at - 1] = letter;
    }
    if (name[0] == '\0')
        name[0] = '.';
}

/* NULL if ldns cannot write it. */
static GBytes *to_wire(const ldns_pkt *message)
{
    guint8 *wire = NULL;
    size_t size;

    if (ldns_pkt2wire(&wire, message, &size) != LDNS_STATUS_OK)
        return NULL;
    return g_bytes_new_with_free_func(wire, size, free, wire);
}

GBytes *croft_dns_make_forward(const ldns_pkt *query, guint16 id)
{
    ldns_rdf *name = ldns_rdf_clone(ldns_rr_owner(question_of(query)));

    ldns_dname2canonical(name);

    g_autoptr(ldns_pkt) forward =
        ldns_pkt_query_new(name, ldns_rr_get_type(question_of(query)), LDNS_RR_CLASS_IN, LDNS_RD);
    ldns_pkt_set_id(forward, id);
    ldns_pkt_set_edns_udp_size(forward, CROFT_DNS_UDP_MAX);
    /* For guests that check DNSSEC themselves. */
    ldns_pkt_set_edns_do(forward, ldns_pkt_edns_do(query));
    return to_wire(forward);
}

ldns_pkt *croft_dns_parse_answer(const ldns_pkt *query, guint16 id, const guint8 *bytes, gsize size)
{
    g_autoptr(ldns_pkt) answer = parse(bytes, size, TRUE);
    const ldns_rr *asked = question_of(query);
    const ldns_rr *echoed = answer != NULL ? question_of(answer) : NULL;

    if (echoed == NULL || ldns_pkt_id(answer) != id ||
        ldns_dname_compare(ldns_rr_owner(echoed), ldns_rr_owner(asked)) != 0 ||
        ldns_rr_get_type(echoed) != ldns_rr_get_type(asked))
        return NULL;
    return g_steal_pointer(&answer);
}

static CroftRange address_of(const ldns_rr *record)
{
    const ldns_rdf *data = ldns_rr_rdf(record, 0);

    if (data != NULL && ldns_rr_get_type(record) == LDNS_RR_TYPE_A && ldns_rdf_size(data) == 4)
        return croft_range_of_address(AF_INET, ldns_rdf_data(data));
    if (data != NULL && ldns_rr_get_type(record) == LDNS_RR_TYPE_AAAA && ldns_rdf_size(data) == 16)
        return croft_range_of_address(AF_INET6, ldns_rdf_data(data));
    return (CroftRange){0};
}

/* CNAMEs are not checked: whoever owns a name can point it anywhere in any case. */
void croft_dns_take_addresses(ldns_pkt *answer, CroftLookup *lookup)
{
    ldns_rr_list *records = ldns_pkt_answer(answer);
    size_t kept = 0;

    lookup->count = 0;
    for (size_t i = 0; i < ldns_rr_list_rr_count(records); i++) {
        ldns_rr *record = ldns_rr_list_rr(records, i);
        CroftRange address = address_of(record);

        /* It would send a browser to QUIC, or have it hide the name that the filter must see. */
        if (ldns_rr_get_type(record) == LDNS_RR_TYPE_HTTPS ||
            (address.family != 0 && lookup->count == CROFT_LOOKUP_ADDRESSES_MAX)) {
            ldns_rr_free(record);
            continue;
        }
        if (address.family != 0)
            lookup->addresses[lookup->count++] = address;
        ldns_rr_set_ttl(record, MIN(ldns_rr_ttl(record), CROFT_DNS_LISTED_TTL_MAX));
        ldns_rr_list_set_rr(records, record, kept++);
    }
    ldns_rr_list_set_rr_count(records, kept);
    ldns_pkt_set_ancount(answer, kept);
}

ldns_pkt *croft_dns_make_answer(const ldns_pkt *query, ldns_pkt_rcode code,
                                const CroftRange *addresses, guint count)
{
    ldns_pkt *answer = ldns_pkt_new();

    ldns_pkt_set_rcode(answer, code);
    for (const CroftRange *each = addresses; count > 0; each++, count--) {
        gboolean is_v4 = each->family == AF_INET;
        ldns_rr_type type = is_v4 ? LDNS_RR_TYPE_A : LDNS_RR_TYPE_AAAA;

        if (ldns_rr_get_type(question_of(query)) != type)
            continue;

        ldns_rr *record = ldns_rr_new();
        ldns_rr_set_owner(record, ldns_rdf_clone(ldns_rr_owner(question_of(query))));
        ldns_rr_set_type(record, type);
        ldns_rr_set_ttl(record, SANDBOX_TTL);
        ldns_rr_push_rdf(record, ldns_rdf_new_frm_data(is_v4 ? LDNS_RDF_TYPE_A : LDNS_RDF_TYPE_AAAA,
                                                       croft_range_size(each), each->bytes));
        ldns_pkt_push_rr(answer, LDNS_SECTION_ANSWER, record);
    }
    return answer;
}

static ldns_pkt *begin_reply(const ldns_pkt *query, const ldns_pkt *answer)
{
    ldns_pkt *reply = ldns_pkt_new();

    ldns_pkt_set_id(reply, ldns_pkt_id(query));
    ldns_pkt_set_opcode(reply, ldns_pkt_get_opcode(query));
    ldns_pkt_set_rd(reply, ldns_pkt_rd(query));
    ldns_pkt_set_qr(reply, true);
    ldns_pkt_set_ra(reply, true);
    ldns_pkt_set_rcode(reply, ldns_pkt_get_rcode(answer));
    ldns_pkt_set_tc(reply, ldns_pkt_tc(answer));
    if (question_of(query) != NULL)
        ldns_pkt_push_rr(reply, LDNS_SECTION_QUESTION, ldns_rr_clone(question_of(query)));
    if (ldns_pkt_edns(query)) {
        ldns_pkt_set_edns_udp_size(reply, CROFT_DNS_UDP_MAX);
        ldns_pkt_set_edns_do(reply, ldns_pkt_edns_do(query));
    }
    return reply;
}

static void copy_section(ldns_pkt *reply, ldns_pkt_section section, const ldns_rr_list *records)
{
    for (size_t i = 0; i < ldns_rr_list_rr_count(records); i++)
        ldns_pkt_push_rr(reply, section, ldns_rr_clone(ldns_rr_list_rr(records, i)));
}

GBytes *croft_dns_make_reply(const ldns_pkt *query, const ldns_pkt *answer, gboolean over_tcp)
{
    gsize room = CLAMP(ldns_pkt_edns_udp_size(query), LDNS_MIN_BUFLEN, CROFT_DNS_UDP_MAX);
    g_autoptr(ldns_pkt) reply = begin_reply(query, answer);

    /* The additional section is left out: its addresses have not been allowed. */
    copy_section(reply, LDNS_SECTION_ANSWER, ldns_pkt_answer(answer));
    copy_section(reply, LDNS_SECTION_AUTHORITY, ldns_pkt_authority(answer));

    g_autoptr(GBytes) wire = to_wire(reply);
    if (wire != NULL && g_bytes_get_size(wire) <= (over_tcp ? CROFT_DNS_TCP_MAX : room))
        return g_steal_pointer(&wire);

    g_autoptr(ldns_pkt) cut = begin_reply(query, answer);
    ldns_pkt_set_tc(cut, true);
    return to_wire(cut);
}
