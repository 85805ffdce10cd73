/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/budget.h"

#include <glib/gi18n.h>

#include "machine/account/quota-status.h"
#include "machine/account/replica.h"
#include "machine/account/usage.h"
#include "machine/cluster/cluster.h"
#include "machine/records/events.h"
#include "machine/records/quotas.h"
#include "machine/records/records.h"
#include "machine/records/selection.h"

/* All hosts together keep at most this share of a budget from each other. */
#define UNSHARED_MAX 0.01
/* Less than this is rounding. */
#define SPENDING_MIN 1e-6

static CroftBudgetNotice judge(const CroftQuotaStatus *status)
{
    double budget = status->limit[CROFT_QUOTA_BUDGET], used = status->used[CROFT_QUOTA_BUDGET];

    if (budget < 0 || used < budget * CROFT_BUDGET_WARNING_SHARE)
        return CROFT_BUDGET_OK;
    return used < budget ? CROFT_BUDGET_WARNED : CROFT_BUDGET_EXHAUSTED;
}

typedef struct {
    CroftHost *host;
    gint64 owner;
    CroftBudgetNotice given;
    CroftQuotaStatus status;
} Review;

static const char *get_event_type(CroftBudgetNotice notice)
{
    return notice == CROFT_BUDGET_WARNED ? "budget.warning" : "budget.exhausted";
}

static gint64 note_event(const Review *review, CroftBudgetNotice notice, GError **error)
{
    return croft_records_note_budget_event(
        review->host, review->owner, get_event_type(notice), notice <= judge(&review->status),
        croft_month_start(g_get_real_time(), 0), &review->status, error);
}

/*
 * A notice that no longer applies is cleared without an event, so that it can be given again. In a
 * cluster the events come from croft_budget_share().
 */
static gboolean give_notice(gpointer data, GError **error)
{
    const Review *review = data;
    const CroftQuotaStatus *status = &review->status;
    CroftBudgetNotice due = judge(status);
    gboolean is_alone = !croft_cluster_is_member(review->host);

    for (CroftBudgetNotice notice = review->given + 1; is_alone && notice <= due; notice++) {
        if (!croft_records_add_budget_event(review->host, review->owner, get_event_type(notice),
                                            status->used[CROFT_QUOTA_BUDGET],
                                            status->limit[CROFT_QUOTA_BUDGET], error) ||
            note_event(review, notice, error) < 0)
            return FALSE;
    }
    return croft_records_set_budget_notice(review->host, review->owner, due, error);
}

static gboolean share(CroftChange *change, gpointer data, GError **error)
{
    Review *review = data;
    CroftQuotaStatus *status = &review->status;
    gint64 now = g_get_real_time();

    change->is_quiet = TRUE;
    if (!croft_quota_read_at(change->host, change->owner, now, status, error))
        return FALSE;
    for (CroftBudgetNotice notice = CROFT_BUDGET_WARNED; notice <= CROFT_BUDGET_EXHAUSTED;
         notice++) {
        /* Only at a change, since hosts with different defaults would undo each other for ever. */
        gboolean has_changed = (notice <= review->given) != (notice <= judge(status));
        gint64 is_news = has_changed ? note_event(review, notice, error) : 0;

        if (is_news < 0)
            return FALSE;
        if (is_news)
            croft_change_note(change, CROFT_SHARED_NOTICE, get_event_type(notice));
    }
    if (status->spent_here - status->spent_shared < SPENDING_MIN)
        return TRUE;

    g_autofree char *name = croft_records_set_spending(
        change->host, change->owner, croft_month_start(now, 0), status->spent_here, error);
    if (name != NULL)
        croft_change_note(change, CROFT_SHARED_SPENDING, name);
    return name != NULL;
}

gboolean croft_budget_share(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) budgets = croft_records_list_budgets(host, error);
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);

    for (guint i = 0; budgets != NULL && i < budgets->len; i++) {
        const CroftBudgetRecord *budget = budgets->pdata[i];
        Review review = {host, budget->owner, (CroftBudgetNotice)budget->announced};
        const CroftQuotaStatus *status = &review.status;

        if (!croft_quota_read(host, review.owner, &review.status, error))
            return FALSE;

        double most = status->limit[CROFT_QUOTA_BUDGET] * UNSHARED_MAX / MAX(hosts->len, 1);
        if (judge(status) == review.given &&
            status->spent_here - status->spent_shared < MAX(most, SPENDING_MIN))
            continue;
        if (!croft_replica_change(host, review.owner, share, &review, error) ||
            !croft_records_set_budget_announced(host, review.owner, judge(status), error))
            return FALSE;
    }
    return budgets != NULL;
}

GPtrArray *croft_budget_review(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) budgets = croft_records_list_budgets(host, error);

    if (budgets == NULL)
        return NULL;
    for (guint i = 0; i < budgets->len; i++) {
        const CroftBudgetRecord *budget = budgets->pdata[i];
        Review review = {host, budget->owner, (CroftBudgetNotice)budget->notice};

        if (!croft_quota_read(host, review.owner, &review.status, error) ||
            (judge(&review.status) != review.given &&
             !croft_records_transact(host, CROFT_COMMIT_DURABLE, give_notice, &review, error)))
            return NULL;
    }
    return croft_records_select(host, CROFT_SELECT_OVER_BUDGET, error);
}

gboolean croft_budget_check_reachable(CroftHost *host, double budget, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(host->settings.prices); i++) {
        if (host->settings.prices[i] > 0)
            return TRUE;
    }
    /* A budget of 0 is spent from the start. */
    return budget <= 0 ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A budget of %.10g %s can never be reached, because the host has no "
                        "prices: set PriceDefault or another price in croft.conf, and restart "
                        "croft-machined"),
                      budget, host->settings.currency);
}

gboolean croft_budget_check_all(CroftHost *host, GError **error)
{
    if (!croft_budget_check_reachable(host, host->settings.owner_budget, error)) {
        g_prefix_error(error, "OwnerBudget: ");
        return FALSE;
    }

    g_autoptr(GPtrArray) budgets = croft_records_list_budgets(host, error);
    for (guint i = 0; budgets != NULL && i < budgets->len; i++) {
        const CroftBudgetRecord *budget = budgets->pdata[i];

        if (!croft_budget_check_reachable(host, budget->limit, error)) {
            g_prefix_error(error, "%s: ", budget->owner_name);
            return FALSE;
        }
    }
    return budgets != NULL;
}

gboolean croft_budget_is_spent(CroftHost *host, gint64 owner)
{
    CroftQuotaStatus status = {0};

    return croft_quota_read(host, owner, &status, NULL) && judge(&status) == CROFT_BUDGET_EXHAUSTED;
}
