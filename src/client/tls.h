/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* TLS behind an ordinary socket. The first call loads OpenSSL, which local commands do without. */
#pragma once

#include "client/endpoint.h"

#define CROFT_TLS_HANDSHAKE_SECONDS 15

/*
 * Takes @tcp, verifies the server, and returns a socket for the clear text, or -1. Closing that
 * closes @tcp at once, whatever is still unsent. A process trusts the CA of its first @endpoint.
 */
int croft_tls_start(const CroftEndpoint *endpoint, int tcp, GError **error);
