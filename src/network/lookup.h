/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What passes between croft-networkd and croft-resolver, over a socket of packets. networkd
 * connects, and sends the version with the UDP and the TCP socket on which guests ask. From then
 * on the resolver sends a lookup, and gets it back with its verdict. So the policy has one home,
 * and the process that parses DNS holds none of it.
 */
#pragma once

#include "common/network.h"

#define CROFT_LOOKUP_VERSION 1
#define CROFT_LOOKUP_SOCKET "/run/croft/resolver.sock"
#define CROFT_LOOKUP_ADDRESSES_MAX 128

typedef enum {
    CROFT_VERDICT_REFUSE,
    CROFT_VERDICT_ANSWER, /* with the addresses */
    CROFT_VERDICT_FORWARD,
    CROFT_VERDICT_REPORT, /* forward, and send the lookup again with the addresses found */
} CroftVerdict;

typedef struct {
    guint32 verdict;
    guint32 count;
    CroftRange asker;
    char name[CROFT_DOMAIN_MAX + 1];
    CroftRange addresses[CROFT_LOOKUP_ADDRESSES_MAX];
} CroftLookup;
