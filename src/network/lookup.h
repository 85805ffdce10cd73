/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The protocol between croft-networkd and croft-resolver, over a SOCK_SEQPACKET socket. networkd
 * connects, and sends the version with the UDP and TCP sockets that guests query. From then on the
 * resolver sends a lookup, and gets it back with its verdict. So the process that parses DNS holds
 * no policy.
 */
#pragma once

#include "common/network.h"
#include "common/paths.h"

#define CROFT_DNS_PORT 53
#define CROFT_LOOKUP_VERSION 1
#define CROFT_LOOKUP_SOCKET CROFT_RUN_DIR "/resolver.sock"
#define CROFT_LOOKUP_ADDRESSES_MAX 128

typedef enum {
    CROFT_VERDICT_REFUSE,
    CROFT_VERDICT_ANSWER, /* with the addresses */
    CROFT_VERDICT_FORWARD,
    CROFT_VERDICT_REPORT, /* forward, and send the lookup again with the addresses found */
} CroftLookupVerdict;

typedef struct {
    guint32 verdict;
    guint32 count;
    CroftRange client;
    char name[CROFT_DOMAIN_MAX + 1];
    CroftRange addresses[CROFT_LOOKUP_ADDRESSES_MAX];
} CroftLookup;
