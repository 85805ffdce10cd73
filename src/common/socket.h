/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moving bytes between a stream socket and a buffer. */
#pragma once

#include <glib.h>

/* Appends what has arrived, without waiting. FALSE at the end of the stream, or on an error. */
gboolean croft_socket_fill(int fd, GByteArray *buffer);

/* Sends and removes what fits, without waiting. FALSE, with all dropped, if the peer is gone. */
gboolean croft_socket_drain(int fd, GByteArray *buffer);

/* Sends everything. FALSE if the peer is gone, or takes nothing for @timeout_ms (-1: no limit). */
gboolean croft_socket_send_all(int fd, const void *bytes, gsize size, int timeout_ms);
