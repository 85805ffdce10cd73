/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From a guest's query to its reply. Any thread may call, and it blocks. */
#pragma once

#include "network/resolver/dns.h"

typedef struct {
    /* Has croft-networkd set the verdict. */
    gboolean (*check)(CroftLookup *lookup);
    ldns_pkt *(*forward)(const ldns_pkt *query, gboolean over_tcp);
} CroftResolver;

/* NULL if there is to be no reply. */
GBytes *croft_resolve(const CroftResolver *resolver, const CroftRange *client, GBytes *message,
                      gboolean over_tcp);
