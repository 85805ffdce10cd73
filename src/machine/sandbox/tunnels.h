/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Byte streams to a guest's ports and to its sshd. Each function returns a stream, or -1. */
#pragma once

#include "machine/records/sandboxes.h"

CROFT_MUST_USE int croft_tunnel_dial(CroftHost *host, const char *id, gint64 port, GError **error);
CROFT_MUST_USE int croft_tunnel_listen(CroftHost *host, const char *id, gint64 port,
                                       GError **error);
CROFT_MUST_USE int croft_tunnel_accept(CroftHost *host, const char *id, gint64 connection,
                                       GError **error);
CROFT_MUST_USE int croft_tunnel_ssh(CroftHost *host, const char *id, const char *public_key,
                                    GError **error);

/*
 * For a hosted port. Visits are not history. With @machine, the dial is deferred, and that is set
 * to the machine which the stream leads to.
 */
CROFT_MUST_USE int croft_tunnel_open_hosted(CroftHost *host, const char *id, gint64 port,
                                            gboolean localhost, char **machine, GError **error);
