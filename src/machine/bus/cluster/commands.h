/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The routes of idempotent commands, whose records are with their sandboxes. */
#pragma once

#include "machine/bus/cluster/route.h"

GVariant *croft_route_begin_exec(CroftBusRequest *request, GError **error);
GVariant *croft_route_finish_exec(CroftBusRequest *request, GError **error);
