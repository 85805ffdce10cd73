/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What changes a host's place in a cluster, as org.croft.Cluster1.Manager describes it. All but
 * the two of tokens run under the lock of upkeep.h.
 */
#pragma once

#include "cluster/daemon.h"

typedef struct {
    const char *name;
    const char *address; /* NULL chooses one */
    GVariant *etcd_urls; /* as, or NULL */
    const char *etcd_authority, *etcd_identity;
} CroftClusterSpec;

CROFT_MUST_USE gboolean croft_cluster_init(CroftDaemon *daemon, const CroftClusterSpec *spec,
                                           GError **error);

/* Both take the a{ss} of settings that hosts must share. Only the name and address of @spec count.
 */
GVariant *croft_cluster_create_token(CroftDaemon *daemon, GTimeSpan life, GVariant *settings,
                                     GError **error);
CROFT_MUST_USE gboolean croft_cluster_join(CroftDaemon *daemon, const char *token,
                                           const CroftClusterSpec *spec, GVariant *settings,
                                           GError **error);

/* The other end of a join: a CroftJoinFunc. */
GVariant *croft_cluster_admit(CroftDaemon *daemon, GVariant *request, GError **error);

CROFT_MUST_USE gboolean croft_cluster_confirm(CroftDaemon *daemon, GError **error);

CROFT_MUST_USE gboolean croft_cluster_check_leave(CroftDaemon *daemon, GError **error);
/* If @is_silent, the others are not told, and must forget this host. */
CROFT_MUST_USE gboolean croft_cluster_leave(CroftDaemon *daemon, gboolean force, gboolean is_silent,
                                            GError **error);

/* On a host that is no member: finishes a leave, or removes what a failed init or join left. */
CROFT_MUST_USE gboolean croft_cluster_clean_up(CroftDaemon *daemon, GError **error);

/* @is_up says that it still has its lease. */
CROFT_MUST_USE gboolean croft_cluster_forget(CroftDaemon *daemon, const char *name, gboolean is_up,
                                             gboolean force, GError **error);
CROFT_MUST_USE gboolean croft_cluster_finish_forget(CroftDaemon *daemon, const char *name,
                                                    GError **error);
