/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/quota.h"

#include <glib/gi18n.h>

#include "common/vardict.h"
#include "machine/account/usage.h"
#include "machine/records/records.h"

static const char *const names[CROFT_N_QUOTAS] = {CROFT_QUOTA_NAMES};

const char *croft_quota_name(CroftQuota quota)
{
    return names[quota];
}

static gboolean read_at(CroftHost *host, gint64 owner, gint64 now, CroftQuotaStatus *status,
                        GError **error)
{
    const CroftSettings *settings = &host->settings;

    *status = (CroftQuotaStatus){{
        [CROFT_QUOTA_RUNNING] = (double)settings->owner_running,
        [CROFT_QUOTA_STARTS_PER_MINUTE] = (double)settings->owner_starts_per_minute,
        [CROFT_QUOTA_MEMORY] = (double)settings->owner_memory,
        [CROFT_QUOTA_STORAGE] = (double)settings->owner_storage,
        [CROFT_QUOTA_SNAPSHOTS] = (double)settings->owner_snapshots,
        [CROFT_QUOTA_BUDGET] = settings->owner_budget,
    }};
    return croft_records_get_quotas(host, owner, now, croft_month_start(now, 0), status, error);
}

gboolean croft_quota_read(CroftHost *host, gint64 owner, CroftQuotaStatus *status, GError **error)
{
    return read_at(host, owner, g_get_real_time(), status, error);
}

static void add_amount(GVariantBuilder *fields, CroftQuota quota, const char *name, double amount)
{
    if (quota == CROFT_QUOTA_BUDGET)
        croft_vardict_add_real(fields, name, amount);
    else
        croft_vardict_add_number(fields, name, (gint64)amount);
}

GVariant *croft_quota_describe(CroftHost *host, gint64 owner, GError **error)
{
    GVariantBuilder limits = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    CroftQuotaStatus status = {0};

    if (!croft_quota_read(host, owner, &status, error))
        return NULL;
    for (int i = 0; i < CROFT_N_QUOTAS; i++) {
        GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

        add_amount(&fields, i, "used", status.used[i]);
        if (status.limit[i] >= 0) {
            add_amount(&fields, i, "limit", status.limit[i]);
            add_amount(&fields, i, "free", MAX(status.limit[i] - status.used[i], 0));
        }
        if (i == CROFT_QUOTA_BUDGET) {
            croft_vardict_add_text(&fields, "currency", host->settings.currency);
            croft_vardict_add_time(&fields, "resetsAt", croft_month_start(g_get_real_time(), 1));
        }
        g_variant_builder_add(&limits, "{sv}", names[i], g_variant_builder_end(&fields));
    }
    return g_variant_builder_end(&limits);
}

static gboolean fits(const CroftQuotaStatus *status, CroftQuota quota)
{
    return status->limit[quota] < 0 || status->used[quota] <= status->limit[quota];
}

static gboolean check_budget(CroftHost *host, const CroftQuotaStatus *status, GError **error)
{
    double budget = status->limit[CROFT_QUOTA_BUDGET];

    return budget < 0 || status->used[CROFT_QUOTA_BUDGET] < budget ||
           croft_fail(error, CROFT_ERROR_BUDGET_EXHAUSTED,
                      _("Your budget of %.10g %s for this month is spent: wait for the next, or "
                        "ask an administrator to raise it with \"croftctl owner quota\""),
                      budget, host->settings.currency);
}

static gboolean check_running(const CroftQuotaStatus *status, GError **error)
{
    return fits(status, CROFT_QUOTA_RUNNING) ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("You would have %.0f sandboxes running, and your limit is %.0f: stop or "
                        "delete some, or ask an administrator to raise it with \"croftctl owner "
                        "quota\""),
                      status->used[CROFT_QUOTA_RUNNING], status->limit[CROFT_QUOTA_RUNNING]);
}

static gboolean check_snapshots(const CroftQuotaStatus *status, GError **error)
{
    return fits(status, CROFT_QUOTA_SNAPSHOTS) ||
           croft_fail(
               error, CROFT_ERROR_LIMIT_REACHED,
               _("You would have %.0f snapshots, and your limit is %.0f: delete some, or ask "
                 "an administrator to raise it with \"croftctl owner quota\""),
               status->used[CROFT_QUOTA_SNAPSHOTS], status->limit[CROFT_QUOTA_SNAPSHOTS]);
}

static gboolean check_bytes(const CroftQuotaStatus *status, CroftQuota quota, GError **error)
{
    if (fits(status, quota))
        return TRUE;

    g_autofree char *used = croft_bytes_format((gint64)status->used[quota]);
    g_autofree char *limit = croft_bytes_format((gint64)status->limit[quota]);
    if (quota == CROFT_QUOTA_MEMORY)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("Your running sandboxes would have %s of memory, and your limit is %s: "
                            "ask for less, or stop or delete some"),
                          used, limit);
    return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("Your disks, volumes, snapshots and images would take %s of storage, and "
                        "your limit is %s: "
                        "ask for less, or delete some"),
                      used, limit);
}

static gboolean fail_rate(CroftHost *host, gint64 owner, gint64 now, gint64 limit, guint starts,
                          GError **error)
{
    if (starts > limit)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("You may start %d sandboxes a minute, and this would start %u: ask for "
                            "fewer, or ask an administrator to raise the limit"),
                          (int)limit, starts);

    /* The newest of those that have to leave the window first. */
    gint64 time = croft_records_get_start(host, owner, now, limit - starts, error);
    if (time < 0)
        return FALSE;

    GTimeSpan wait = time + CROFT_QUOTA_WINDOW - now;
    int seconds = (int)((wait + G_TIME_SPAN_SECOND - 1) / G_TIME_SPAN_SECOND);
    g_autofree char *message = g_strdup_printf(
        _("You may start %d sandboxes a minute: try again in %d s"), (int)limit, seconds);
    return croft_fail(error, CROFT_ERROR_RATE_LIMITED, "%s [Retry-After: %d]", message, seconds);
}

gboolean croft_quota_admit(CroftHost *host, gint64 owner, CroftGrowth growth, GError **error)
{
    gint64 now = g_get_real_time();
    CroftQuotaStatus status = {0};

    /* The rate limit is checked last, since it is the only one that a retry can pass. */
    if (!read_at(host, owner, now, &status, error) ||
        ((growth.running || growth.starts > 0) && !check_budget(host, &status, error)) ||
        (growth.running && !check_running(&status, error)) ||
        (growth.memory && !check_bytes(&status, CROFT_QUOTA_MEMORY, error)) ||
        (growth.storage && !check_bytes(&status, CROFT_QUOTA_STORAGE, error)))
        return FALSE;
    status.used[CROFT_QUOTA_SNAPSHOTS] += growth.snapshots;
    if (growth.snapshots > 0 && !check_snapshots(&status, error))
        return FALSE;
    if (growth.starts == 0)
        return TRUE;
    status.used[CROFT_QUOTA_STARTS_PER_MINUTE] += growth.starts;
    if (!fits(&status, CROFT_QUOTA_STARTS_PER_MINUTE))
        return fail_rate(host, owner, now, (gint64)status.limit[CROFT_QUOTA_STARTS_PER_MINUTE],
                         growth.starts, error);
    return croft_records_add_starts(host, owner, now, growth.starts, error);
}

gboolean croft_quota_transact(CroftHost *host, CroftCommit commit, CroftTransactionFunc func,
                              gpointer data, GError **error)
{
    return croft_records_transact(host, commit, func, data, error);
}

gint64 croft_quota_get_storage_limit(CroftHost *host, gint64 owner, GError **error)
{
    CroftQuotaStatus status = {0};

    if (!croft_quota_read(host, owner, &status, error))
        return -1;
    return status.limit[CROFT_QUOTA_STORAGE] >= 0 ? (gint64)status.limit[CROFT_QUOTA_STORAGE]
                                                  : G_MAXINT64;
}

gboolean croft_quota_check_budget(CroftHost *host, gint64 owner, GError **error)
{
    CroftQuotaStatus status = {0};

    return croft_quota_read(host, owner, &status, error) && check_budget(host, &status, error);
}

gboolean croft_error_is_quota(const GError *error)
{
    return g_error_matches(error, CROFT_ERROR, CROFT_ERROR_LIMIT_REACHED) ||
           g_error_matches(error, CROFT_ERROR, CROFT_ERROR_RATE_LIMITED) ||
           g_error_matches(error, CROFT_ERROR, CROFT_ERROR_BUDGET_EXHAUSTED);
}
