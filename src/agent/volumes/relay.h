/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Carries one mount's FUSE requests to the host, and the replies back. It outlasts streams: what
 * was not answered on one is repeated on the next, so a stop or a fork only delays a caller.
 */
#pragma once

#include "agent/transport/stream.h"

typedef struct Relay Relay;

Relay *relay_new(bool read_only);
/* Whoever still uses the mount gets errors from now on. */
void relay_free(Relay *relay);

/* Takes @device, which is /dev/fuse and has been mounted. */
void relay_start(Relay *relay, int device);
/* False before that, and once the mount is gone. */
bool relay_is_started(const Relay *relay);

/* Takes @stream in place of the one that it had. */
void relay_connect(Relay *relay, Stream *stream);

/* A copy of the guest must not name its requests as its source does. */
void relay_renew_session(Relay *relay);

/* Whether a file is open or a request unanswered. */
bool relay_is_busy(const Relay *relay);

/* The bytes that all relays have had from the host. */
int64_t relays_count_received(void);

void relay_pump(Relay *relay);
