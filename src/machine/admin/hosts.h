/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The cluster's hosts, as the administrator sees them. */
#pragma once

#include "machine/cluster/remote.h"

/* Asks croft-clusterd's Manager, and waits as long as it takes. A floating @options is consumed. */
GVariant *croft_hosts_call(const char *method, GVariant *options, const char *reply_type,
                           GError **error);
CROFT_MUST_USE gboolean croft_hosts_do(const char *method, GVariant *options, GError **error);

/* Whether croft-clusterd has a cluster, or a leave that it has not finished. */
gboolean croft_hosts_have_cluster(void);

/* After a reboot, nothing else would have croft-clusterd finish a leave. */
void croft_hosts_finish_leave(CroftHost *host);

/* A floating aa{sv}. A host that is alone lists itself. */
GVariant *croft_hosts_list(CroftHost *host);

/* Adds doctor's findings, of which a host that is alone has none. */
void croft_hosts_diagnose(CroftHost *host, GVariantBuilder *findings);

/* What that asks of each host. */
#define CROFT_HOSTS_INSPECT "member.inspect"
GVariant *croft_hosts_inspect(CroftRemoteCall *call, GError **error);
