/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Talking to HAProxy's master process. */
#pragma once

#include "common/error.h"

#define CROFT_EDGE_RELOAD_SECONDS 30

/* Has a new worker take over the listeners, and returns once it has. The old one drains. */
CROFT_MUST_USE gboolean croft_edge_reload(const char *master_socket, GError **error);
