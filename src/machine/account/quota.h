/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What each owner may have, and whether there is room in it for more. */
#pragma once

#include "machine/account/quota-status.h"

#define CROFT_QUOTA_COUNT_MAX 1000000
#define CROFT_QUOTA_BUDGET_MAX 1e9

/* A floating a{sv}, as GetLimits gives it: in a cluster, for all hosts together. */
GVariant *croft_quota_describe(CroftHost *host, gint64 owner, GError **error);

/* What a change adds. Only the limits that it adds to are checked. */
typedef struct {
    guint starts;
    gboolean running;
    gboolean memory;
    gboolean storage;
    guint snapshots; /* like the starts, they are not in the records yet */
} CroftGrowth;

/*
 * Whether the owner's records, as they now stand, fit. Call it in the transaction that added
 * @growth to them, so that two callers cannot both take the last of it.
 */
CROFT_MUST_USE gboolean croft_quota_admit(CroftHost *host, gint64 owner, CroftGrowth growth,
                                          GError **error);

/*
 * The transaction in which to call croft_quota_admit(). In a cluster, where this host's slice of a
 * limit is too small, it is rolled back, and @func runs again with a larger one.
 */
CROFT_MUST_USE gboolean croft_quota_transact(CroftHost *host, CroftCommit commit,
                                             CroftTransactionFunc func, gpointer data,
                                             GError **error);

/* Has the cluster count at once what has come here without admission, as by a move. */
void croft_quota_settle(CroftHost *host, gint64 owner);

CROFT_MUST_USE gboolean croft_quota_check_budget(CroftHost *host, gint64 owner, GError **error);

/* Whether @error is one of the refusals of a limit or the budget. */
gboolean croft_error_is_quota(const GError *error);

/* G_MAXINT64 if there is none, and -1 on failure. */
gint64 croft_quota_get_storage_limit(CroftHost *host, gint64 owner, GError **error);
