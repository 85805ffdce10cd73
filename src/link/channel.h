/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The guest's side of the link. Nothing read here is trusted. */
#pragma once

#include "link/state.h"

/* Takes @fd. */
void croft_channel_attach(Link *link, int fd);
void croft_channel_read(Link *link);
void croft_channel_write(Link *link);
/* Fails the streams that wait for an agent that will not come. Returns when to look again. */
int64_t croft_channel_check_waiting(Link *link);
