/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keeps the guest's mounts as the host lists them. The agent's loop carries their requests, so it
 * must never wait for a file in a volume, or for a process that does.
 */
#pragma once

#include "agent/transport/stream.h"

bool volumes_set(Stream *stream, CroftFields request, Failure *failure);
bool volumes_serve(Stream *stream, CroftFields request, Failure *failure);

/* Unmounts all, in the background. */
void volumes_clear(void);
void volumes_renew_sessions(void);

bool volumes_exist(void);
bool volumes_are_busy(void);

void volumes_pump(void);
