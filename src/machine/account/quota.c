/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/quota.h"

#include <glib/gi18n.h>

#include "machine/account/slices.h"
#include "machine/account/totals.h"
#include "machine/cluster/cluster.h"
#include "machine/records/records.h"

/* Other calls on this host may use up what was taken for one. */
#define ROUNDS_MAX 100

/* The transaction of croft_quota_transact() that this thread is in. */
typedef struct {
    CroftHost *host;
    CroftCommit commit;
    CroftTransactionFunc func;
    gpointer data;
    CroftAmounts others; /* what other hosts have, once they have left too little */
    gint64 short_owner;  /* whose slices were too small, or 0 */
    CroftAmounts need;
} Admission;

static GPrivate current;

GVariant *croft_quota_describe(CroftHost *host, gint64 owner, GError **error)
{
    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner, error);
    g_autoptr(CroftTotals) totals = record != NULL ? croft_totals_gather(host, record->name) : NULL;
    CroftQuotaStatus status;
    gint64 sandboxes;

    return totals != NULL && croft_totals_read(totals, record, &status, &sandboxes, error)
               ? croft_quota_status_describe(host, &status)
               : NULL;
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

/* @others of the starts within the window were on other hosts. */
static gboolean fail_rate(CroftHost *host, gint64 owner, gint64 now, gint64 limit, gint64 others,
                          guint starts, GError **error)
{
    if (starts > limit)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("You may start %d sandboxes a minute, and this would start %u: ask for "
                            "fewer, or ask an administrator to raise the limit"),
                          (int)limit, starts);

    /* The newest of those that have to leave the window first. Others' are taken to be new. */
    gint64 later = limit - others - starts;
    gint64 time = later >= 0 ? croft_records_get_start(host, owner, now, later, error) : now;
    if (time < 0)
        return FALSE;

    GTimeSpan wait = time + CROFT_QUOTA_WINDOW - now;
    int seconds = (int)((wait + G_TIME_SPAN_SECOND - 1) / G_TIME_SPAN_SECOND);
    g_autofree char *message = g_strdup_printf(
        _("You may start %d sandboxes a minute: try again in %d s"), (int)limit, seconds);
    return croft_fail(error, CROFT_ERROR_RATE_LIMITED, "%s [Retry-After: %d]", message, seconds);
}

/* Fails if @growth passes this host's slices, and notes what it needs. */
static gboolean check_slices(Admission *admission, gint64 owner, const CroftQuotaStatus *status,
                             CroftGrowth growth, GError **error)
{
    const gboolean grows[CROFT_N_SLICED] = {
        [CROFT_QUOTA_RUNNING] = growth.running,
        [CROFT_QUOTA_STARTS_PER_MINUTE] = growth.starts > 0,
        [CROFT_QUOTA_MEMORY] = growth.memory,
        [CROFT_QUOTA_STORAGE] = growth.storage,
        [CROFT_QUOTA_SNAPSHOTS] = growth.snapshots > 0,
    };
    CroftSliceRecord slices[CROFT_N_QUOTAS];

    if (!croft_records_get_slices(admission->host, owner, status, slices, error))
        return FALSE;
    for (int i = 0; i < CROFT_N_SLICED; i++) {
        gint64 used = (gint64)status->used[i];

        admission->need.of[i] = 0;
        if (grows[i] && status->limit[i] >= 0 && used > slices[i].amount) {
            admission->need.of[i] = used;
            admission->short_owner = owner;
        }
    }
    return admission->short_owner == 0 ||
           croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("Too many hosts are asking for a part of your limits at once: try again"));
}

/* The rate limit is checked last, since it is the only one that a retry can pass. */
static gboolean check_limits(CroftHost *host, gint64 owner, gint64 now, CroftQuotaStatus status,
                             const CroftAmounts *others, CroftGrowth growth, GError **error)
{
    for (int i = 0; i < CROFT_N_SLICED; i++)
        status.used[i] += (double)others->of[i];
    return (!growth.running || check_running(&status, error)) &&
           (!growth.memory || check_bytes(&status, CROFT_QUOTA_MEMORY, error)) &&
           (!growth.storage || check_bytes(&status, CROFT_QUOTA_STORAGE, error)) &&
           (growth.snapshots == 0 || check_snapshots(&status, error)) &&
           (growth.starts == 0 || fits(&status, CROFT_QUOTA_STARTS_PER_MINUTE) ||
            fail_rate(host, owner, now, (gint64)status.limit[CROFT_QUOTA_STARTS_PER_MINUTE],
                      others->of[CROFT_QUOTA_STARTS_PER_MINUTE], growth.starts, error));
}

gboolean croft_quota_admit(CroftHost *host, gint64 owner, CroftGrowth growth, GError **error)
{
    Admission *admission = g_private_get(&current);
    CroftAmounts others = admission != NULL ? admission->others : (CroftAmounts){0};
    gint64 now = g_get_real_time();
    CroftQuotaStatus status = {0};

    if (!croft_quota_read_at(host, owner, now, &status, error) ||
        ((growth.running || growth.starts > 0) && !check_budget(host, &status, error)))
        return FALSE;
    status.used[CROFT_QUOTA_SNAPSHOTS] += growth.snapshots;
    status.used[CROFT_QUOTA_STARTS_PER_MINUTE] += growth.starts;
    return check_limits(host, owner, now, status, &others, growth, error) &&
           (admission == NULL || check_slices(admission, owner, &status, growth, error)) &&
           (growth.starts == 0 || croft_records_add_starts(host, owner, now, growth.starts, error));
}

static gboolean attempt(gpointer data, GError **error)
{
    Admission *admission = data;

    admission->short_owner = 0;
    g_private_set(&current, admission);

    gboolean done = croft_records_transact(admission->host, admission->commit, admission->func,
                                           admission->data, error);
    g_private_set(&current, NULL);
    return done;
}

gboolean croft_quota_transact(CroftHost *host, CroftCommit commit, CroftTransactionFunc func,
                              gpointer data, GError **error)
{
    if (!croft_cluster_is_member(host) || g_private_get(&current) != NULL)
        return croft_records_transact(host, commit, func, data, error);

    Admission admission = {host, commit, func, data};
    g_autoptr(GError) failure = NULL;
    gboolean done = attempt(&admission, &failure);

    for (int round = 0; !done && admission.short_owner != 0 && round < ROUNDS_MAX; round++) {
        gint64 owner = admission.short_owner;
        CroftAmounts need = admission.need;

        admission.short_owner = 0;
        g_clear_error(&failure);
        done =
            croft_slices_grow(host, owner, &need, &admission.others, attempt, &admission, &failure);
    }
    if (!done)
        g_propagate_error(error, g_steal_pointer(&failure));
    return done;
}

void croft_quota_settle(CroftHost *host, gint64 owner)
{
    g_autoptr(GError) error = NULL;

    if (croft_cluster_is_member(host) && !croft_slices_settle(host, owner, &error))
        g_debug("A slice is settled later: %s", error->message);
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
