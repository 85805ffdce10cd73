/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Stops everything in the guest but the agent and systemd, for as long as it is being copied. */
#pragma once

#include "agent/transport/stream.h"

bool freezer_is_frozen(void);
void freezer_thaw(void);

bool freezer_freeze(Stream *stream, CroftFields request, Failure *failure);
