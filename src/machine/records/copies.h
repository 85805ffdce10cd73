/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Items that this host keeps only so that it need not fetch them again. */
#pragma once

#include "machine/base/host.h"

/* Also notes that it is used now. */
CROFT_MUST_USE gboolean croft_records_keep_item(CroftHost *host, const char *id, GError **error);

CROFT_MUST_USE gboolean croft_records_prune_kept_items(CroftHost *host, gint64 used_before,
                                                       GError **error);
