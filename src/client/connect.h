/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Connects to the gateway, over the local socket, TCP or TLS. */
#pragma once

#include "client/endpoint.h"

#define CROFT_CONNECT_SECONDS 15

/*
 * Returns a socket that carries clear text, or -1. With @is_stream, closing it or dying resets the
 * connection: an orderly close would wait behind data that the other end is not reading.
 */
int croft_connect(const CroftEndpoint *endpoint, gboolean is_stream, GError **error);

/*
 * A non-blocking TCP socket to @host, or -1. localhost and its subdomains are 127.0.0.1 and ::1.
 * The error's message is the bare cause.
 */
int croft_connect_tcp(const char *host, guint16 port, GError **error);

/* Whether closing the TCP socket @fd resets its connection. */
void croft_connect_set_abortive(int fd, gboolean is_abortive);
