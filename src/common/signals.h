/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Signals as people name them. */
#pragma once

#include "api/limits.h"
#include "common/error.h"

/* "TERM", "SIGTERM", "term" or "15". */
CROFT_MUST_USE gboolean croft_signal_parse(const char *text, int *number, GError **error);
