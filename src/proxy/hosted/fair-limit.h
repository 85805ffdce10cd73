/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A count that owners share by the rule of common/fair-share.h. Thread-safe. */
#pragma once

#include "common/error.h"

typedef struct CroftFairLimit CroftFairLimit;

CroftFairLimit *croft_fair_limit_new(guint total);
void croft_fair_limit_free(CroftFairLimit *limit);

/* Fails at once, as rate_limited. */
CROFT_MUST_USE gboolean croft_fair_limit_take(CroftFairLimit *limit, const char *owner,
                                              GError **error);
void croft_fair_limit_release(CroftFairLimit *limit, const char *owner);
