/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reports of how long sandboxes ran, and what that cost. */
#pragma once

#include "api/limits.h"
#include "machine/records/usage.h"

/* The first moment, in UTC, of the month that is @later months after that of @time. */
gint64 croft_month_start(gint64 time, int later);

/* An RFC 3339 time or a date, as the option @name gave it. */
CROFT_MUST_USE gboolean croft_usage_parse_time(const char *name, const char *text, gint64 *time,
                                               GError **error);

/* A floating a{sv}, as GetUsage gives it. */
GVariant *croft_usage_get(CroftHost *host, const CroftUsageQuery *query, GError **error);
