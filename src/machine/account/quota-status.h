/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* An owner's limits, and what this host counts against them. */
#pragma once

#include "machine/records/quotas.h"

/* As the bus names it. */
const char *croft_quota_name(CroftQuota quota);

CROFT_MUST_USE gboolean croft_quota_read(CroftHost *host, gint64 owner, CroftQuotaStatus *status,
                                         GError **error);
CROFT_MUST_USE gboolean croft_quota_read_at(CroftHost *host, gint64 owner, gint64 now,
                                            CroftQuotaStatus *status, GError **error);

/* A floating a{sv}, as GetLimits gives it. */
GVariant *croft_quota_status_describe(CroftHost *host, const CroftQuotaStatus *status);
