/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keeps three hosts as etcd's voters. Each host adds only itself, and as a learner, so that one
 * which fails half way does not count toward the quorum.
 */
#pragma once

#include "cluster/member/etcd-members.h"

/*
 * Takes this host's next step, given the current @members. *@is_settled is cleared if another will
 * follow.
 */
CROFT_MUST_USE gboolean croft_voters_step(CroftDaemon *daemon, const CroftMembership *membership,
                                          CroftEtcd *etcd, GPtrArray *members, gboolean *is_settled,
                                          GError **error);

/* Removes those of @members that are on no host of the cluster. */
CROFT_MUST_USE gboolean croft_voters_sweep(CroftEtcd *etcd, GPtrArray *members, GError **error);

/* Fails if etcd would have no quorum without this host. */
CROFT_MUST_USE gboolean croft_voters_check_resign(const CroftMembership *membership,
                                                  CroftEtcd *etcd, GError **error);

/* Removes this host's member, if it has one. */
CROFT_MUST_USE gboolean croft_voters_resign(const CroftMembership *membership, CroftEtcd *etcd,
                                            GError **error);

/* Makes this host the only voter, if the loss of the host @lost has left etcd without a quorum. */
CROFT_MUST_USE gboolean croft_voters_take_over(CroftDaemon *daemon,
                                               const CroftMembership *membership, const char *lost,
                                               gboolean force, GError **error);
