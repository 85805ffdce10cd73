/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* TCP between hosts, which must notice a host that has gone without a word. */
#pragma once

#include <gio/gio.h>

/* The keep-alives of croft_tcp_prepare() end an idle connection after as long. */
#define CROFT_TCP_SILENCE_SECONDS 10

void croft_tcp_prepare(GSocket *socket);

/*
 * Whether what was sent has had no answer for that long. TCP_USER_TIMEOUT would also end a
 * connection whose reader is merely slow.
 */
gboolean croft_tcp_is_dead(GSocket *socket);
