/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A socket carried by a stream, with TCP's half-closes and resets. */
#pragma once

#include "agent/transport/stream.h"

typedef struct {
    Watch watch;
    unsigned writes;
    bool read_ended, write_ended, broken;
    bool ends_with_peer; /* which never half-closes, so the caller's end is not waited for */
} Connection;

/*
 * Tells the caller that @fd, which does not block, is connected, and takes it. The stream's data
 * must start with a Connection, and its handler call the two below.
 */
void connection_begin(Stream *stream, int fd);
void connection_pump(Stream *stream);
/* Resets the socket unless both sides have finished. Frees the stream's data. */
void connection_release(Stream *stream);

/* Closes with a reset. */
void connection_refuse(int fd);
