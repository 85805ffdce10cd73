/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Asks the name servers of the host's /etc/resolv.conf, which is read afresh each time. One that
 * was silent is passed over until it answers a probe, for which no lookup waits.
 */
#pragma once

#include "network/resolver/dns.h"

#define CROFT_UPSTREAM_PROBE_INTERVAL (3 * G_TIME_SPAN_SECOND)

/* Blocks. NULL if none of them answers. */
ldns_pkt *croft_upstream_ask(const ldns_pkt *query, gboolean over_tcp);

/* The same with other servers. @port must be the same in each call. */
ldns_pkt *croft_upstream_ask_at(const char *const *addresses, guint16 port, const ldns_pkt *query,
                                gboolean over_tcp);

/* The addresses in the text of a resolv.conf, as the C library would take them. */
GStrv croft_upstream_parse_servers(const char *text);
