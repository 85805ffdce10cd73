/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What making a sandbox shares with the rest of its life. */
#pragma once

#include "gateway/e2b/call.h"

#define CROFT_E2B_TIMEOUT_SECONDS 300

/* The body's timeout in seconds. 0 becomes 1, since Croft reads 0 as never. */
gint64 croft_e2b_read_timeout(CroftE2bCall *call, gint64 fallback);

/* The body's pausedRetentionSeconds, or 0. */
gint64 croft_e2b_read_retention(CroftE2bCall *call);

/* Puts the body's cpuCount and memoryMB in @options, where it has them. */
void croft_e2b_read_size(CroftE2bCall *call, GVariantDict *options);

/* The option of Create, Fork and Update that holds the timeout. */
const char *croft_e2b_timer_of(gboolean pauses);

/* What the SDK needs to use a sandbox, held by @call. @hosting may be NULL. */
GVariant *croft_e2b_describe_access(CroftE2bCall *call, GVariant *sandbox, GVariant *hosting,
                                    GError **error);
