/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The NIC's part of an identity. Only what the host gave is ever changed, and only when
 * the host gives something else. Root may have taken the NIC away, so only a bad request fails.
 */
#pragma once

#include <netinet/in.h>

#include "agent/base/failure.h"
#include "channel/record.h"

/* Brings the NIC up, without an address or autoconfiguration, so that no copy has to. */
void network_prepare(void);

bool network_apply(CroftFields request, Failure *failure);

/* What the host last gave, with zeros for none. */
void network_get_addresses(struct in_addr *address, struct in6_addr *address6);
struct in_addr network_get_gateway(void);
