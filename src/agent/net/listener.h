/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Listens in the guest for the host. A connection waits until a stream accepts it. */
#pragma once

#include "agent/transport/stream.h"

bool listener_listen(Stream *stream, CroftFields request, Failure *failure);
bool listener_serve(Stream *stream, CroftFields request, Failure *failure);
bool listener_accept(Stream *stream, CroftFields request, Failure *failure);

/* Runs the code that opens a service, so that it is warm when a sandbox is created. */
void listener_warm_up(void);
