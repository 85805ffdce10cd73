/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The kernel's table of tracked connections. The host has one, and so has Croft's namespace. */
#pragma once

#include "network/netlink.h"

typedef struct {
    CroftRange address;
    guint16 port; /* in network order */
} CroftEnd;

typedef struct {
    CroftEnd ends[2]; /* first the one that began it */
    gboolean is_open_tcp;
    gboolean is_closed_tcp;
    const struct nlattr *tuple;
} CroftConnection;

/* For one thread. */
typedef struct {
    int lister, deleter;
} CroftConntrack;

typedef void (*CroftConnectionFunc)(const CroftConnection *connection, gpointer data);

CROFT_MUST_USE gboolean croft_conntrack_open(CroftConntrack *table, int space, GError **error);

/* How many entries the table has, and may have. */
CROFT_MUST_USE gboolean croft_conntrack_measure(const CroftConntrack *table, guint *count,
                                                guint *max, GError **error);

CROFT_MUST_USE gboolean croft_conntrack_list(const CroftConntrack *table, CroftConnectionFunc func,
                                             gpointer data, GError **error);

/* While @connection is being listed, from this table or from the other. */
void croft_conntrack_forget(const CroftConntrack *table, const CroftConnection *connection);
