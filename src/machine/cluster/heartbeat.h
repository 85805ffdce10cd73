/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Renews this host's lease, and keeps its status under it. That also tells if etcd has quorum. */
#pragma once

#include "machine/cluster/cluster-private.h"

#define CROFT_RENEW_INTERVAL G_TIME_SPAN_SECOND
/* Every host hears each status, so all together write at most 20 a second. */
#define CROFT_STATUS_INTERVAL_PER_HOST (50 * G_TIME_SPAN_MILLISECOND)

typedef struct CroftHeartbeat CroftHeartbeat;

typedef void (*CroftStatusFunc)(CroftHost *host, GVariantDict *status);

CroftHeartbeat *croft_heartbeat_new(void);
void croft_heartbeat_free(CroftHeartbeat *heartbeat);

/* The host has a lease from then on, but is not yet up. */
void croft_heartbeat_start(CroftHost *host);

/* The host is up from then on. With @await, this returns once it has said so, or has tried. */
void croft_heartbeat_publish(CroftHost *host, CroftStatusFunc func, gboolean await);

/* The status stays as it is. @func is not running when this returns. */
void croft_heartbeat_withdraw(CroftHost *host);

/* The host is down at once, if etcd can be reached. */
void croft_heartbeat_revoke(CroftHost *host);

/* The lease runs out by itself, so that the others do not notice a restart. */
void croft_heartbeat_stop(CroftHost *host);
