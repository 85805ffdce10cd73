/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What one sandbox may reach, as Apply of org.croft.Network1 states it. */
#pragma once

#include <net/ethernet.h>
#include <sys/socket.h>

#include "common/network.h"

/* The named networks and the default one. */
#define CROFT_SLOTS (CROFT_NETWORKS_MAX + 1)
/* The table has a map for each, with this name. */
#define CROFT_SLOT_MAP "slot%u"

typedef enum {
    CROFT_EGRESS_MODE_NONE,
    CROFT_EGRESS_MODE_LISTED,
    CROFT_EGRESS_MODE_OPEN,
} CroftEgressMode;

/*
 * A mark is the conntrack mark of one reason why a sandbox's connection may go out: an entry, or
 * open egress. The connection lives as long as the policy has its mark. It is a hash, so that it is
 * the same after a restart.
 */
typedef struct {
    char *domain;     /* NULL for a range */
    CroftRange range; /* for what "*" leaves between other ranges, only its first address */
    CroftRange last;
    guint32 mark;
} CroftEgressEntry;

typedef struct {
    GVariant *source;
    char *sandbox;
    char *name;
    char *host; /* NULL unless it is on another host; it then has no MAC, IPv6 or egress */
    struct ether_addr mac;
    gint64 owner;
    guint32 address_index;
    CroftRange address;
    CroftRange address6; /* its family is 0 if there is none */
    gboolean isolated;
    GStrv networks;
    CroftEgressMode egress_mode;
    gboolean resolves_all; /* it is open, or its list has "*" */
    guint32 open_mark;
    GArray *entries; /* of CroftEgressEntry; no two overlap */
} CroftPolicy;

CroftPolicy *croft_policy_parse(GVariant *source, const CroftSettings *settings, GError **error);
void croft_policy_free(CroftPolicy *policy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftPolicy, croft_policy_free)

/* The entry that allows @name, which is in lower case and has no trailing dot, or NULL. */
const CroftEgressEntry *croft_policy_match(const CroftPolicy *policy, const char *name);

/* Whether a request or a TLS connection for @name may go to @address. @name may be empty. */
gboolean croft_policy_allows(const CroftPolicy *policy, const CroftRange *address,
                             const char *name);

gboolean croft_policy_has_mark(const CroftPolicy *policy, guint32 mark);

/* Whether two sandboxes reach each other. */
gboolean croft_policies_are_peers(const CroftPolicy *a, const CroftPolicy *b);
