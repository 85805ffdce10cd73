/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs a program, such as nft or iptables, in a network namespace. */
#pragma once

#include "common/error.h"

/* Runs @argv in @netns with @input. Returns what it printed, made valid UTF-8. */
char *croft_namespace_run(int netns, const char *const *argv, const char *input, GError **error);
