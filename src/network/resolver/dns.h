/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* DNS messages, from guests and from the host's name servers. Both are taken as hostile. */
#pragma once

#include <ldns/ldns.h>

#include "network/lookup.h"

/* The most that any path carries without fragments. */
#define CROFT_DNS_UDP_MAX 1232
#define CROFT_DNS_TCP_MAX 65535
#define CROFT_DNS_QUERY_MAX 1024
/* So that guests ask again long before an allowed name's addresses lapse. */
#define CROFT_DNS_LISTED_TTL_MAX 60

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ldns_pkt, ldns_pkt_free)

/* NULL if it should get no reply. */
ldns_pkt *croft_dns_parse_query(const guint8 *bytes, gsize size);

/* NOERROR if it is one plain question. The functions below need that, except those for replies. */
ldns_pkt_rcode croft_dns_check_query(const ldns_pkt *query);

/* In lower case, without the last dot. Any byte that no domain has, even a dot, becomes '?'. */
void croft_dns_get_name(const ldns_pkt *query, char name[CROFT_DOMAIN_MAX + 1]);

/* The question alone, under @id: none of the guest's other bytes leave the host. */
GBytes *croft_dns_make_forward(const ldns_pkt *query, guint16 id);

/* NULL unless it answers what croft_dns_make_forward() made. */
ldns_pkt *croft_dns_parse_answer(const ldns_pkt *query, guint16 id, const guint8 *bytes,
                                 gsize size);

/* Puts the addresses in @lookup, removes those that do not fit and HTTPS records, and caps TTLs. */
void croft_dns_take_addresses(ldns_pkt *answer, CroftLookup *lookup);

/* An answer with those of the addresses that the query asks for. */
ldns_pkt *croft_dns_make_answer(const ldns_pkt *query, ldns_pkt_rcode code,
                                const CroftRange *addresses, guint count);

/* The reply to @query that carries @answer. One that is too long is cut to its question. */
GBytes *croft_dns_make_reply(const ldns_pkt *query, const ldns_pkt *answer, gboolean over_tcp);
