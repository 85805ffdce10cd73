/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Listens in the guest for the host. A connection waits until a stream accepts it. */
#pragma once

#include "agent/transport/stream.h"
#include "channel/host-service.h"

bool listener_listen(Stream *stream, CroftFields request, Failure *failure);
bool listener_serve(Stream *stream, CroftFields request, Failure *failure);
bool listener_accept(Stream *stream, CroftFields request, Failure *failure);

/* Runs the code that opens a service, so that it is warm when a sandbox is created. */
void listener_warm_up(void);

/* A blocking connection of the agent's own to a service, or -1 with errno set. */
int listener_call(const CroftHostService *service);
