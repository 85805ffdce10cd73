/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The routes of the lists, and of the history of a sandbox that may have been deleted. */
#pragma once

#include "machine/bus/cluster/route.h"

extern const CroftRoute croft_list_routes[];

/*
 * Takes this host's floating aa{sv} of sandboxes, and returns the reply. For another host, it gains
 * a last row if a sandbox has just moved away.
 */
GVariant *croft_list_reply_sandboxes(const CroftBusRequest *request, GVariant *sandboxes);
