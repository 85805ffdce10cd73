/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A verified TLS connection to a secret's upstream. */
#pragma once

#include "proxy/secrets/secret.h"

/* For each address that is tried, and again for each step of the handshake. */
#define CROFT_UPSTREAM_CONNECT_SECONDS 10
#define CROFT_UPSTREAM_ADDRESSES_MAX 6
/* A language model may take ten minutes to send its first byte. */
#define CROFT_UPSTREAM_SILENCE_SECONDS 900

/* Refuses an upstream that is known to be blocked without a DNS lookup. */
CROFT_MUST_USE gboolean croft_upstream_check(const CroftSecret *secret, GError **error);

/* Each address is checked just before it is connected to, which defeats DNS rebinding. */
GIOStream *croft_upstream_connect(const CroftSecret *secret, GCancellable *cancellable,
                                  GError **error);
