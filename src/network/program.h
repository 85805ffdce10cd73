/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a firewall's program. */
#pragma once

#include "common/error.h"

/* Runs @words in @space with @input. Returns what it printed, made valid UTF-8. */
char *croft_program_run(int space, const char *const *words, const char *input, GError **error);
