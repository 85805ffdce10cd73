/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* This host's slices of owners' limits, in a cluster. */
#pragma once

#include "machine/records/quotas.h"

typedef struct {
    gint64 amount; /* what the owner may have here */
    gint64 held;   /* what etcd counts for this host, at least. Never less than the amount */
} CroftSliceRecord;

/* One for each quota. The amount of a slice that was taken under another limit is 0. */
CROFT_MUST_USE gboolean croft_records_get_slices(CroftHost *host, gint64 owner,
                                                 const CroftQuotaStatus *status,
                                                 CroftSliceRecord slices[CROFT_N_QUOTAS],
                                                 GError **error);

/* In a transaction. */
CROFT_MUST_USE gboolean croft_records_set_slices(CroftHost *host, gint64 owner,
                                                 const CroftQuotaStatus *status,
                                                 const CroftSliceRecord slices[CROFT_N_QUOTAS],
                                                 GError **error);

/* For a host that has given them all back. */
CROFT_MUST_USE gboolean croft_records_reset_slices(CroftHost *host, GError **error);
