/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The route of a sandbox's own methods. */
#pragma once

#include "machine/bus/cluster/part.h"

/* Whether such a method changes the sandbox, and does not just use or view it. */
gboolean croft_route_needs_quorum(const char *method);

/* To its home. A change needs quorum. */
GVariant *croft_route_to_sandbox(CroftBusRequest *request, GError **error);
