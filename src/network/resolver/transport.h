/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* DNS messages on sockets that do not block. Each call gives up at @deadline, in monotonic time. */
#pragma once

#include <glib.h>

/* Over TCP, a message follows its length. */
gboolean croft_dns_send(int fd, gboolean over_tcp, GBytes *message, gint64 deadline);

/* NULL if there is none, or if it is longer than @size_max. */
GBytes *croft_dns_receive(int fd, gboolean over_tcp, gsize size_max, gint64 deadline);
