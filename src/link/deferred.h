/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A dial with "deferred" stands for a connection that its caller makes over the NIC. It
 * counts, keeps the sandbox awake and is cut like any other, but the agent hears of it only if the
 * caller sends something after all. The link allows that while it has a "visits" stream open, by
 * which the agent confirms that it will reset such connections when the stream or the epoch ends.
 */
#pragma once

#include "link/state.h"

/* Takes the agent's answer to "visits". */
void croft_deferred_drain(Link *link);
/* Tells a deferred dial that it may wait, or lets it go ahead. */
void croft_deferred_advance(Link *link, Caller *caller);
