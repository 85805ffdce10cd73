/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the parts of croft-clusterd share. Any thread may use it. */
#pragma once

#include "cluster/etcd-http.h"
#include "common/service.h"

typedef struct CroftDaemon CroftDaemon;

/* Answers the one message that a host without a certificate may send: "open" is "join". */
typedef GVariant *(*CroftJoinFunc)(CroftDaemon *daemon, GVariant *request, GError **error);

CroftDaemon *croft_daemon_new(CroftService *service, CroftJoinFunc on_join);
void croft_daemon_free(CroftDaemon *daemon);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftDaemon, croft_daemon_free)

CroftService *croft_daemon_service(CroftDaemon *daemon);

/*
 * Reads the membership, at the start and after each change to its files. A member listens for its
 * peers, and holds the service. Open connections carry on, unless the host is now alone.
 */
CROFT_MUST_USE gboolean croft_daemon_reload(CroftDaemon *daemon, GError **error);

/* References. Both fail with WRONG_STATE on a host that is alone. */
CroftMembership *croft_daemon_get_membership(CroftDaemon *daemon, GError **error);
CroftEtcdHttp *croft_daemon_get_etcd(CroftDaemon *daemon, GError **error);

/* Whether that host's croft-clusterd answers, and takes this host's certificate. */
CROFT_MUST_USE gboolean croft_daemon_ping(CroftDaemon *daemon, const char *host, GError **error);

/* Puts org.croft.Cluster1.Transport on the bus. */
CROFT_MUST_USE gboolean croft_daemon_export(CroftDaemon *daemon, GError **error);
