/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The question before a command destroys something. */
#pragma once

#include "common/error.h"

/* Asks if standard input is a terminal, and fails unless the answer is yes. */
CROFT_MUST_USE gboolean croft_confirm(const char *question, GError **error);
