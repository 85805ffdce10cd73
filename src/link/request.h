/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A caller's request: the link's own operations, and the limits on those for the agent. */
#pragma once

#include "link/state.h"

/* Acts on the request, if all of it has arrived. */
void croft_caller_take_request(Link *link, Caller *caller);

/* Answers link.status, or returns when to call again at the latest. */
int64_t croft_caller_answer_status(Link *link, Caller *caller);
