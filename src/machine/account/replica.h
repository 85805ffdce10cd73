/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Owners, keys, variables, secrets, logins and limits. In a cluster etcd has them, and each host's
 * records are a copy that it keeps current. So they are read as on a host that is alone.
 */
#pragma once

#include "machine/cluster/remote.h"
#include "machine/records/shared.h"

typedef struct {
    CroftHost *host;
    gint64 owner;      /* a function that makes the owner sets this */
    GVariant *secret;  /* the prefix and value of the secret that it adds */
    gboolean is_quiet; /* nobody needs it on the other hosts at once */
    GPtrArray *rows;   /* NULL on a host that is alone */
} CroftChange;

/* Changes one owner's rows in the records, and notes each of them. It may run several times. */
typedef gboolean (*CroftChangeFunc)(CroftChange *change, gpointer data, GError **error);

/* That row is being added, changed or deleted. A change may note 100. */
void croft_change_note(CroftChange *change, CroftSharedKind kind, const char *name);

/*
 * Alone, this is a durable transaction. In a cluster the transaction is rolled back, and the noted
 * rows go to etcd. It returns when they have come back to every host that is up and in reach.
 */
CROFT_MUST_USE gboolean croft_replica_change(CroftHost *host, gint64 owner, CroftChangeFunc func,
                                             gpointer data, GError **error);

/* Waits until the copy has every change that was made before. Alone, it does nothing. */
CROFT_MUST_USE gboolean croft_replica_catch_up(CroftHost *host, GError **error);

void croft_replica_start(CroftHost *host);
void croft_replica_stop(void);

/* The monotonic time at which the copy was last known to be current, or 0. */
gint64 croft_replica_get_last_contact(CroftHost *host);

#define CROFT_REPLICA_AWAIT "accounts.await"
GVariant *croft_replica_handle_await(CroftRemoteCall *call, GError **error);
