/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The guest's connections to the host's services. For each service the link is itself the caller of
 * a stream that listens, and of one for each connection, whose socket carries raw bytes in place of
 * records.
 */
#pragma once

#include "link/state.h"

/* Returns NULL, or what is wrong with the request. */
const char *croft_services_set(Link *link, CroftFields request);
/* Asks the agent for the listeners that this epoch lacks. */
void croft_services_listen(Link *link);

/* Before an ssh connection. Not at every start, since most sandboxes never have one. */
void croft_services_offer_tools(Link *link);
/* Takes up the connections that the agent has announced. */
void croft_listener_drain(Link *link, Caller *listener);
void croft_raw_read(Caller *caller);
/* Writes to the service. Returns when to call again at the latest. */
int64_t croft_raw_drain(Link *link, Caller *caller);
