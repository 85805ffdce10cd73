/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The slices that hosts hold of an owner's limits, at slices/OWNER/HOST, and their sum, at
 * quotas/OWNER. Each transaction changes both, so taking a slice costs the same with any number of
 * hosts.
 */
#pragma once

#include "api/names.h"
#include "etcd/etcd.h"

/* The quotas before the budget. That is not held, but spent. */
#define CROFT_N_SLICED CROFT_QUOTA_BUDGET

typedef struct {
    gint64 of[CROFT_N_SLICED];
} CroftAmounts;

/* A floating a{sv}, by the quotas' names, and the way back. */
GVariant *croft_amounts_describe(const CroftAmounts *amounts);
CroftAmounts croft_amounts_parse(GVariant *fields);

/* The most of @limit that one of @hosts keeps without using it. */
gint64 croft_ledger_get_idle_max(gint64 limit, guint hosts);

typedef struct {
    const char *owner, *host;
    guint hosts;
    CroftAmounts limit; /* negative where there is none */
    CroftAmounts least; /* what the host has or may take now, which counts whatever the limit */
    CroftAmounts need;  /* what it asks to have in all, or 0 */
} CroftLedgerRequest;

typedef struct {
    gboolean is_granted; /* if not, nothing has changed */
    CroftAmounts slice;  /* with some to spare where there was a need */
    CroftAmounts others; /* what the other hosts hold */
} CroftLedgerAnswer;

/* Sets the host's slice. */
CROFT_MUST_USE gboolean croft_ledger_take(CroftEtcd *etcd, const CroftLedgerRequest *request,
                                          CroftLedgerAnswer *answer, GError **error);

typedef struct {
    char *owner, *host;
    gint64 revision;
    CroftAmounts held;
    CroftAmounts kept; /* for croft_ledger_reduce(); at first 0 */
} CroftSlice;

/* The CroftSlice of each host, for one @owner or, for NULL, for all. */
GPtrArray *croft_ledger_list(CroftEtcd *etcd, const char *owner, CroftEtcdRead read,
                             GError **error);

/*
 * Leaves each of up to 100 @slices of one owner what it has kept. If one has changed since it was
 * listed, this does nothing, and succeeds.
 */
CROFT_MUST_USE gboolean croft_ledger_reduce(CroftEtcd *etcd, GPtrArray *slices, GError **error);

/* Takes back all slices of a host that is no longer a member. */
CROFT_MUST_USE gboolean croft_ledger_forget(CroftEtcd *etcd, const char *host, GError **error);
