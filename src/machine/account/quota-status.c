/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/quota-status.h"

#include "common/vardict.h"
#include "machine/account/usage.h"

static const char *const names[CROFT_N_QUOTAS] = {CROFT_QUOTA_NAMES};

const char *croft_quota_name(CroftQuota quota)
{
    return names[quota];
}

gboolean croft_quota_read_at(CroftHost *host, gint64 owner, gint64 now, CroftQuotaStatus *status,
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
    return croft_quota_read_at(host, owner, g_get_real_time(), status, error);
}

static void add_amount(GVariantBuilder *fields, CroftQuota quota, const char *name, double amount)
{
    if (quota == CROFT_QUOTA_BUDGET)
        croft_vardict_add_real(fields, name, amount);
    else
        croft_vardict_add_number(fields, name, (gint64)amount);
}

GVariant *croft_quota_status_describe(CroftHost *host, const CroftQuotaStatus *status)
{
    GVariantBuilder limits = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (int i = 0; i < CROFT_N_QUOTAS; i++) {
        GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

        add_amount(&fields, i, "used", status->used[i]);
        if (status->limit[i] >= 0) {
            add_amount(&fields, i, "limit", status->limit[i]);
            add_amount(&fields, i, "free", MAX(status->limit[i] - status->used[i], 0));
        }
        if (i == CROFT_QUOTA_BUDGET) {
            croft_vardict_add_text(&fields, "currency", host->settings.currency);
            croft_vardict_add_time(&fields, "resetsAt", croft_month_start(g_get_real_time(), 1));
        }
        g_variant_builder_add(&limits, "{sv}", names[i], g_variant_builder_end(&fields));
    }
    return g_variant_builder_end(&limits);
}
