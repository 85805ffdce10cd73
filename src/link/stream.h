/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves a caller's stream along: its records to the agent, the answers back, and its timeout. */
#pragma once

#include "link/state.h"

/* Does all that can be done without waiting. Returns when to call again at the latest. */
int64_t croft_caller_advance(Link *link, Caller *caller);
