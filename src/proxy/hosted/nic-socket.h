/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A TCP connection to a hosted port over the guest's NIC, which is faster than the channel. The
 * channel's dial stream stays open beside it, unused: when that ends, this must be closed too.
 */
#pragma once

#include <netinet/in.h>

#include "common/error.h"

/* How long a guest may take to acknowledge, before we fall back to the channel. */
#define CROFT_NIC_TIMEOUT_MS 1000

typedef struct {
    int socket;
    struct sockaddr_in address;
} CroftNicSocket;

typedef enum {
    CROFT_NIC_READY,
    CROFT_NIC_REFUSED, /* the guest refused, or the client left */
    CROFT_NIC_UNUSABLE,
} CroftNicOutcome;

/*
 * Waits until the link says whether it has deferred the dial of @stream, so that the NIC can be
 * used. @client is the client's socket.
 */
CroftNicOutcome croft_nic_socket_await_link(int stream, int client);

/* Also reconnects a socket whose last connection has closed. */
CroftNicOutcome croft_nic_socket_connect(const CroftNicSocket *nic, int stream, int client);

gboolean croft_nic_socket_has_closed(const CroftNicSocket *nic);
gboolean croft_nic_socket_has_unacknowledged(const CroftNicSocket *nic);

/* Unless @gracefully, the guest's side is reset. */
void croft_nic_socket_close(CroftNicSocket *nic, gboolean gracefully);
