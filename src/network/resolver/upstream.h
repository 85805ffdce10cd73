/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Asks the name servers of the host's /etc/resolv.conf, which is read afresh each time. */
#pragma once

#include "network/resolver/dns.h"

/* Blocks. NULL if none of them answers. */
ldns_pkt *croft_upstream_ask(const ldns_pkt *query, gboolean over_tcp);

/* The addresses in the text of a resolv.conf, as the C library would take them. */
GStrv croft_upstream_parse_servers(const char *text);
