/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A watched copy of who is a member, and of what each host that is up says of itself. */
#pragma once

#include "machine/cluster/cluster-private.h"

/* In etcd, NAME follows. It is under that host's lease. */
#define CROFT_STATUS_PREFIX "hosts/"

typedef struct CroftHostTable CroftHostTable;

CroftHostTable *croft_host_table_new(void);
void croft_host_table_free(CroftHostTable *table);

void croft_host_table_start(CroftHost *host);
void croft_host_table_stop(CroftHost *host);

/* Without quorum nothing can be watched. This then takes one member's view, once. */
void croft_host_table_seed(CroftHost *host);

/* Fails unless @member, which may be NULL, is this host, and not just one of its name. */
CROFT_MUST_USE gboolean croft_host_table_check_entry(CroftHost *host, GVariant *member,
                                                     GError **error);
/* The same for what the table has, once it has been filled. */
CROFT_MUST_USE gboolean croft_host_table_check_listed(CroftHost *host, GError **error);

/* Waits a little, until the status that was written at @revision is in the table. */
void croft_host_table_await(CroftHost *host, gint64 revision);

guint croft_host_table_count(CroftHost *host);

/* Whether that host is a member whose lease has run out. */
gboolean croft_host_table_is_down(CroftHost *host, const char *name);
