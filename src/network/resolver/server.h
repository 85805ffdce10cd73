/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Takes queries on UDP and TCP. Each sandbox has threads of its own, so none can hold up another.
 */
#pragma once

#include "network/resolver/resolve.h"

/* Serves until @lifeline is hung up. */
void croft_dns_serve(const CroftResolver *resolver, int udp, int tcp, int lifeline);
