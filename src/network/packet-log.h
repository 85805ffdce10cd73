/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns the packets that the table logs into refusals, and into uses by peers. */
#pragma once

#include "network/enforcer.h"

typedef struct {
    CroftRange source, target;
    const char *kind; /* tcp, udp or other */
    guint port;       /* 0 if there is none */
} CroftPacket;

/* Reads the start of an IPv4 or IPv6 packet, which a guest made. */
CROFT_MUST_USE gboolean croft_packet_parse(const guint8 *bytes, gsize size, CroftPacket *packet);

/* Listens on the main loop from now on. */
CROFT_MUST_USE gboolean croft_packet_log_start(CroftEnforcer *enforcer, GError **error);
