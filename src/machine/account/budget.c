/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/budget.h"

#include <glib/gi18n.h>

#include "machine/account/quota.h"
#include "machine/base/vardict.h"

/* The records hold the numbers. */
typedef enum {
    NOTICE_NONE,
    NOTICE_WARNING,
    NOTICE_EXHAUSTED
} Notice;

static Notice judge(const CroftQuotaStatus *status)
{
    double budget = status->limit[CROFT_QUOTA_BUDGET], used = status->used[CROFT_QUOTA_BUDGET];

    if (budget < 0 || used < budget * CROFT_BUDGET_WARNING_SHARE)
        return NOTICE_NONE;
    return used < budget ? NOTICE_WARNING : NOTICE_EXHAUSTED;
}

typedef struct {
    CroftHost *host;
    gint64 owner;
    Notice given;
    CroftQuotaStatus status;
} Review;

/* A notice that no longer holds is taken back in silence, so that it can be given again. */
static gboolean give_notice(gpointer data, GError **error)
{
    const Review *review = data;
    CroftDatabase *records = review->host->records;
    g_autofree char *used = croft_real_format(review->status.used[CROFT_QUOTA_BUDGET]);
    g_autofree char *budget = croft_real_format(review->status.limit[CROFT_QUOTA_BUDGET]);
    Notice due = judge(&review->status);

    for (Notice notice = review->given + 1; notice <= due; notice++) {
        if (!croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                                  "INSERT INTO events (owner, time, type, used, budget)"
                                  " VALUES (?, ?, ?, CAST(? AS REAL), CAST(? AS REAL))",
                                  "xxsss", review->owner, g_get_real_time(),
                                  notice == NOTICE_WARNING ? "budget.warning" : "budget.exhausted",
                                  used, budget))
            return FALSE;
    }
    return croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE accounts SET notice = ? WHERE owner = ?", "ix", due,
                                review->owner);
}

GPtrArray *croft_budget_review(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) accounts = croft_database_query(
        host->records, error,
        "SELECT owner, notice FROM accounts WHERE notice > 0 OR coalesce(max_budget >= 0, ?)", "i",
        host->settings.owner_budget >= 0);

    if (accounts == NULL)
        return NULL;
    for (guint i = 0; i < accounts->len; i++) {
        Review review = {host, croft_row_number(accounts->pdata[i], "owner"),
                         (Notice)croft_row_number(accounts->pdata[i], "notice")};

        if (!croft_quota_read(host, review.owner, &review.status, error) ||
            (judge(&review.status) != review.given &&
             !croft_database_transact(host->records, CROFT_COMMIT_DURABLE, give_notice, &review,
                                      error)))
            return NULL;
    }
    return croft_database_query(host->records, error,
                                "SELECT id FROM accounts a CROSS JOIN sandboxes s"
                                " INDEXED BY sandboxes_up ON s.owner = a.owner"
                                " WHERE notice = ? AND state NOT IN ('stopped', 'failed')",
                                "i", NOTICE_EXHAUSTED);
}

gboolean croft_budget_check_reachable(CroftHost *host, double budget, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(host->settings.prices); i++) {
        if (host->settings.prices[i] > 0)
            return TRUE;
    }
    /* One of 0 is spent from the start. */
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

    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        "SELECT name, max_budget FROM accounts JOIN owners ON id = owner WHERE max_budget > 0"
        " LIMIT 1",
        "");
    if (rows == NULL || rows->len == 0)
        return rows != NULL;
    if (croft_budget_check_reachable(host, croft_row_real(rows->pdata[0], "max_budget"), error))
        return TRUE;
    g_prefix_error(error, "%s: ", croft_row_text(rows->pdata[0], "name"));
    return FALSE;
}

gboolean croft_budget_is_spent(CroftHost *host, gint64 owner)
{
    CroftQuotaStatus status = {0};

    return croft_quota_read(host, owner, &status, NULL) && judge(&status) == NOTICE_EXHAUSTED;
}
