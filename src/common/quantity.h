/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Byte counts, durations and times, as people write and read them. */
#pragma once

#include "common/error.h"

#define CROFT_MIB (G_GINT64_CONSTANT(1) << 20)
#define CROFT_GIB (G_GINT64_CONSTANT(1) << 30)

/* "2G", "1.5 GiB", "512mb" or plain bytes. Every unit is a power of 1024, as in systemd. */
CROFT_MUST_USE gboolean croft_bytes_parse(const char *text, gint64 *bytes, GError **error);

/* "30s", "1h30m", "2 days", "500ms" or plain seconds, to microseconds. */
CROFT_MUST_USE gboolean croft_duration_parse(const char *text, GTimeSpan *span, GError **error);

CROFT_MUST_USE gboolean croft_count_parse(const char *text, long min, long max, gint64 *count,
                                          GError **error);

char *croft_bytes_format(gint64 bytes);

/* Microseconds since 1970 to RFC 3339, in UTC with milliseconds. */
char *croft_time_format(gint64 time);
