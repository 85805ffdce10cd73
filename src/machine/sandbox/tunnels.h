/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Byte streams to a guest's ports and to its sshd. Each function returns a stream, or -1. */
#pragma once

#include "machine/account/ports.h"

CROFT_MUST_USE int croft_tunnel_dial(CroftHost *host, const char *id, gint64 port, GError **error);
CROFT_MUST_USE int croft_tunnel_listen(CroftHost *host, const char *id, gint64 port,
                                       GError **error);
CROFT_MUST_USE int croft_tunnel_accept(CroftHost *host, const char *id, gint64 connection,
                                       GError **error);
CROFT_MUST_USE int croft_tunnel_ssh(CroftHost *host, const char *id, const char *public_key,
                                    gboolean image_user, GError **error);

/*
 * For a hosted port: checks @access and wakes the sandbox. Returns an a{sv} as OpenVisit gives it,
 * which is not floating. The first of @fds is the stream. This adds nothing to the history.
 */
GVariant *croft_port_open(CroftHost *host, const CroftPortAccess *access, GUnixFDList **fds,
                          GError **error);
