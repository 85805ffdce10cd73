/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The hosts' entries in etcd, below CROFT_MEMBERS_PREFIX. */
#pragma once

#include "cluster/membership.h"
#include "etcd/etcd.h"

/* NAME follows. It is there while a forgotten host's things are being removed. */
#define CROFT_FORGOTTEN_PREFIX "forgotten/"

CroftEtcdEntry *croft_roster_get(CroftEtcd *etcd, const char *name, CroftEtcdRead read,
                                 GError **error);

/* Fails with NOT_FOUND also if another host has the name now. */
CroftEtcdEntry *croft_roster_get_own(CroftEtcd *etcd, const CroftMembership *membership,
                                     GError **error);

GPtrArray *croft_roster_list(CroftEtcd *etcd, GError **error);

/* The one of those entries whose "address", "id" or "version" is @value, or NULL. */
const CroftEtcdEntry *croft_roster_find(GPtrArray *entries, const char *field, const char *value);

const char *croft_roster_name(const CroftEtcdEntry *entry);

/* @revision is that of the entry that it replaces, or 0. */
void croft_roster_add_put(CroftEtcdTxn *txn, gint64 revision, const char *name, const char *address,
                          const char *id, const char *version);

/* A condition that did not hold is UNAVAILABLE. */
CROFT_MUST_USE gboolean croft_roster_commit(CroftEtcd *etcd, const CroftEtcdTxn *txn,
                                            GError **error);
