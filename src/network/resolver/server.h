/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Serves queries on UDP and TCP. Each sandbox has its own threads, so none can stall another. */
#pragma once

#include "network/resolver/resolve.h"

/* Serves until @networkd is hung up. */
void croft_dns_serve(const CroftResolver *resolver, int udp, int tcp, int networkd);
