/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* This host's member of etcd: croft-etcd.service, its configuration and its data. */
#pragma once

#include "cluster/daemon.h"

#define CROFT_ETCD_CLIENT_PORT 7472
#define CROFT_ETCD_PEER_PORT 7473
#define CROFT_ETCD_SPACE (G_GINT64_CONSTANT(8) << 30)

/* Fails, and says how to install it, if the host has no etcd. */
CROFT_MUST_USE gboolean croft_etcd_unit_check_installed(GError **error);

gboolean croft_etcd_unit_exists(void);

/* Starts a member with no data. @peers is "NAME=URL,..." of all, or NULL for the first. */
CROFT_MUST_USE gboolean croft_etcd_unit_create(CroftDaemon *daemon,
                                               const CroftMembership *membership, const char *peers,
                                               GError **error);

/* Stops it, and removes its data. */
CROFT_MUST_USE gboolean croft_etcd_unit_remove(CroftDaemon *daemon, GError **error);

/* Restarts it as etcd's only member. It would do so at each start, until the second restarts it
 * too. */
CROFT_MUST_USE gboolean croft_etcd_unit_force_alone(CroftDaemon *daemon, GError **error);
CROFT_MUST_USE gboolean croft_etcd_unit_end_force(CroftDaemon *daemon, GError **error);
