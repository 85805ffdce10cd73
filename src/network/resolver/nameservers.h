/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Queries the name servers of the host's /etc/resolv.conf, which is read each time. One that did
 * not answer is skipped until it answers a probe, which runs in the background.
 */
#pragma once

#include "network/resolver/dns.h"

#define CROFT_NAMESERVERS_PROBE_INTERVAL (3 * G_TIME_SPAN_SECOND)

/* Blocks. NULL if none of them answers. */
ldns_pkt *croft_nameservers_query(const ldns_pkt *query, gboolean over_tcp);

/* The same with other servers. @port must be the same in each call. */
ldns_pkt *croft_nameservers_query_at(const char *const *addresses, guint16 port,
                                     const ldns_pkt *query, gboolean over_tcp);

/* The addresses in the text of a resolv.conf, as the C library would take them. */
GStrv croft_nameservers_parse(const char *text);
