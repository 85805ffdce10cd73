/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's connection tracking table. The host has one, and so has Croft's namespace. */
#pragma once

#include "network/netlink.h"

typedef struct {
    CroftRange address;
    guint16 port; /* in network order */
} CroftConntrackEndpoint;

typedef struct {
    CroftConntrackEndpoint ends[2]; /* the initiator first */
    gboolean is_open_tcp;
    gboolean is_closed_tcp;
    const struct nlattr *tuple;
} CroftConntrackEntry;

/* For one thread. */
typedef struct {
    int lister, deleter;
} CroftConntrack;

typedef void (*CroftConntrackFunc)(const CroftConntrackEntry *connection, gpointer data);

CROFT_MUST_USE gboolean croft_conntrack_open(CroftConntrack *table, int netns, GError **error);

/* How many entries the table has, and may have. */
CROFT_MUST_USE gboolean croft_conntrack_measure(const CroftConntrack *table, guint *count,
                                                guint *max, GError **error);

CROFT_MUST_USE gboolean croft_conntrack_list(const CroftConntrack *table, CroftConntrackFunc func,
                                             gpointer data, GError **error);

/* Call it while @connection is being listed, from this table or from the other. */
void croft_conntrack_delete(const CroftConntrack *table, const CroftConntrackEntry *connection);
