/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* This host's connection to each of the others, which is made when it is first needed. */
#pragma once

#include "machine/cluster/cluster-private.h"

typedef struct CroftRemoteTable CroftRemoteTable;

CroftRemoteTable *croft_remote_table_new(void);
void croft_remote_table_free(CroftRemoteTable *remotes);

/* A reference. It fails with UNAVAILABLE, and at once for a host that is known to be down. */
GDBusConnection *croft_remote_table_connect(CroftHost *host, const char *target, GError **error);

/* That error alone. */
CROFT_MUST_USE gboolean croft_remote_table_check_up(CroftHost *host, const char *target,
                                                    GError **error);
