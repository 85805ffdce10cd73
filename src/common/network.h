/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the services agree on about the network. A sandbox's address index is its host number in
 * the subnet, and in the IPv6 prefix.
 */
#pragma once

#include "api/limits.h"
#include "common/settings.h"

#define CROFT_INDEX_GATEWAY 1
#define CROFT_INDEX_HOST 2
#define CROFT_INDEX_FIRST 3

/* The hosts of a cluster take addresses in blocks. */
#define CROFT_BLOCK_BITS 6
#define CROFT_BLOCK_SIZE (1 << CROFT_BLOCK_BITS)

#define CROFT_NETWORK_DEFAULT "default"
#define CROFT_DOMAIN_MAX 253

/* Every tap has these, so what a saved guest remembers of its gateway stays true. */
#define CROFT_GATEWAY_MAC "02:63:72:00:00:01"
#define CROFT_GATEWAY6 "fe80::1"

#define CROFT_TAP_PREFIX "cr"
/* Sandboxes resolve each other as NAME.croft. */
#define CROFT_SANDBOX_DOMAIN "croft"

/*
 * What no sandbox may reach without an exception: not through the firewall, and not with a secret.
 * The list ends with NULL.
 */
extern const char *const croft_private_ranges[];
#define CROFT_MAIL_PORT 25

gboolean croft_network_is_loopback(const CroftRange *address);

gint64 croft_network_last_index(const CroftSettings *settings);

/* A guest has these as a /32 and a /128. The second is NULL unless IPv6Prefix is set. */
char *croft_network_address(const CroftSettings *settings, gint64 index);
char *croft_network_address6(const CroftSettings *settings, gint64 index);

/* A guest's on-link default route, and its only resolver. */
char *croft_network_gateway(const CroftSettings *settings);

char *croft_network_tap_name(const char *machine);

/* The entry that allows all but the ranges which follow the mark in other entries. */
#define CROFT_EGRESS_ALL "*"
#define CROFT_EGRESS_EXCEPT '!'

/*
 * Checks a domain, *.domain, address or CIDR, or one of those two, and returns its canonical form:
 * lower case, IDNA, no trailing dot.
 */
char *croft_egress_entry_normalize(const char *entry, GError **error);
