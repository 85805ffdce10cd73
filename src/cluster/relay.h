/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Carries a local socket's bytes over a connection to another host, and that host's back. */
#pragma once

#include <gio/gio.h>

/*
 * Takes @local, and returns when it is closed at both hosts. Each half of it ends by itself, as on
 * one host. TRUE means that @connection can carry another. @broken is cancelled if it cannot, and
 * cancelling it ends the relay.
 */
gboolean croft_relay_stream(GIOStream *connection, int local, GCancellable *broken);
