/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each owner's limits, what counts against them, and the notices about a budget. */
#pragma once

#include "api/names.h"
#include "machine/base/host.h"

#define CROFT_QUOTA_WINDOW G_TIME_SPAN_MINUTE

typedef struct {
    double limit[CROFT_N_QUOTAS]; /* negative where there is none */
    double used[CROFT_N_QUOTAS];  /* here; but the budget also has what other hosts have shared */
    double spent_here;
    double spent_shared; /* the part of that which other hosts know of */
} CroftQuotaStatus;

/* Limits that the owner has none of their own for are left as they are in @status. */
CROFT_MUST_USE gboolean croft_records_get_quotas(CroftHost *host, gint64 owner, gint64 now,
                                                 gint64 month_start, CroftQuotaStatus *status,
                                                 GError **error);

/* A negative @limit is none, and NULL is the host's default. */
CROFT_MUST_USE gboolean croft_records_set_quota(CroftHost *host, gint64 owner, CroftQuota quota,
                                                const double *limit, GError **error);

/* In a transaction. */
CROFT_MUST_USE gboolean croft_records_add_starts(CroftHost *host, gint64 owner, gint64 now,
                                                 guint starts, GError **error);

/* The time of the start that had @later more after it, or -1. */
gint64 croft_records_get_start(CroftHost *host, gint64 owner, gint64 now, gint64 later,
                               GError **error);

/* What an owner has been told of their budget. The records hold the numbers. */
typedef enum {
    CROFT_BUDGET_OK,
    CROFT_BUDGET_WARNED,
    CROFT_BUDGET_EXHAUSTED,
} CroftBudgetNotice;

typedef struct {
    gint64 owner;
    const char *owner_name;
    gint64 notice;    /* a CroftBudgetNotice */
    gint64 announced; /* the last one that a cluster has had from this host */
    double limit;     /* the owner's own, or 0 */
} CroftBudgetRecord;

/* The owners who have a budget, their own or the host's, or have had a notice. */
GPtrArray *croft_records_list_budgets(CroftHost *host, GError **error);

CROFT_MUST_USE gboolean croft_records_set_budget_notice(CroftHost *host, gint64 owner,
                                                        CroftBudgetNotice notice, GError **error);
CROFT_MUST_USE gboolean croft_records_set_budget_announced(CroftHost *host, gint64 owner,
                                                           CroftBudgetNotice notice,
                                                           GError **error);

/*
 * These two belong in a transaction. The first sets what this host tells the others that it has
 * spent, and returns that row's name in shared.h.
 */
char *croft_records_set_spending(CroftHost *host, gint64 owner, gint64 month_start, double spent,
                                 GError **error);

/*
 * Notes that the event @type is given for this month and budget or, unless @is_given, that it was
 * not for this one. Returns 1 if that is news, 0 if not, or -1.
 */
gint64 croft_records_note_budget_event(CroftHost *host, gint64 owner, const char *type,
                                       gboolean is_given, gint64 month_start,
                                       const CroftQuotaStatus *status, GError **error);
