/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The same blocking work for many things at once. */
#pragma once

#include "common/error.h"

typedef gboolean (*CroftParallelFunc)(guint index, gpointer data, GError **error);

/*
 * Calls @func for each index below @count, on this thread and up to @threads - 1 others. After a
 * failure no more are begun, and the first error is returned.
 */
CROFT_MUST_USE gboolean croft_parallel(guint count, guint threads, CroftParallelFunc func,
                                       gpointer data, GError **error);
