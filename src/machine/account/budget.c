/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/budget.h"

#include <glib/gi18n.h>

#include "machine/account/quota.h"
#include "machine/records/events.h"
#include "machine/records/quotas.h"
#include "machine/records/records.h"
#include "machine/records/selection.h"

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

/* A notice that no longer applies is cleared without an event, so that it can be given again. */
static gboolean give_notice(gpointer data, GError **error)
{
    const Review *review = data;
    const CroftQuotaStatus *status = &review->status;
    CroftBudgetNotice due = judge(status);

    for (CroftBudgetNotice notice = review->given + 1; notice <= due; notice++) {
        const char *type = notice == CROFT_BUDGET_WARNED ? "budget.warning" : "budget.exhausted";

        if (!croft_records_add_budget_event(review->host, review->owner, type,
                                            status->used[CROFT_QUOTA_BUDGET],
                                            status->limit[CROFT_QUOTA_BUDGET], error))
            return FALSE;
    }
    return croft_records_set_budget_notice(review->host, review->owner, due, error);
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
