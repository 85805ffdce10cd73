/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/resolver/resolve.h"

static ldns_pkt *fail(const ldns_pkt *query, ldns_pkt_rcode code)
{
    return croft_dns_make_answer(query, code, NULL, 0);
}

static ldns_pkt *forward(const CroftResolver *resolver, const ldns_pkt *query, CroftLookup *lookup,
                         gboolean over_tcp)
{
    g_autoptr(ldns_pkt) answer = resolver->forward(query, over_tcp);

    if (answer == NULL)
        return fail(query, LDNS_RCODE_SERVFAIL);
    if (lookup->verdict == CROFT_VERDICT_REPORT) {
        croft_dns_take_addresses(answer, lookup);
        if (!resolver->check(lookup))
            return fail(query, LDNS_RCODE_SERVFAIL);
    }
    /* The policy may have changed while we waited. */
    if (lookup->verdict == CROFT_VERDICT_REFUSE)
        return fail(query, LDNS_RCODE_NXDOMAIN);
    return g_steal_pointer(&answer);
}

static ldns_pkt *find_answer(const CroftResolver *resolver, const CroftRange *client,
                             const ldns_pkt *query, gboolean over_tcp)
{
    ldns_pkt_rcode fault = croft_dns_check_query(query);
    CroftLookup lookup = {.client = *client};

    if (fault != LDNS_RCODE_NOERROR)
        return fail(query, fault);
    croft_dns_get_name(query, lookup.name);
    if (!resolver->check(&lookup))
        return fail(query, LDNS_RCODE_SERVFAIL);

    switch (lookup.verdict) {
    case CROFT_VERDICT_ANSWER:
        return croft_dns_make_answer(query, LDNS_RCODE_NOERROR, lookup.addresses, lookup.count);
    case CROFT_VERDICT_FORWARD:
    case CROFT_VERDICT_REPORT:
        return forward(resolver, query, &lookup, over_tcp);
    default:
        /* Programs retry after REFUSED. Without an SOA this is not cached. */
        return fail(query, LDNS_RCODE_NXDOMAIN);
    }
}

GBytes *croft_resolve(const CroftResolver *resolver, const CroftRange *client, GBytes *message,
                      gboolean over_tcp)
{
    g_autoptr(ldns_pkt) query =
        croft_dns_parse_query(g_bytes_get_data(message, NULL), g_bytes_get_size(message));

    if (query == NULL)
        return NULL;

    g_autoptr(ldns_pkt) answer = find_answer(resolver, client, query, over_tcp);
    return croft_dns_make_reply(query, answer, over_tcp);
}
