/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Changes to addresses and routes, gathered in a batch. Addresses are in_addr or in6_addr. */
#pragma once

#include "channel/buffer.h"

int netlink_open(void);

void netlink_add_address(CroftBuffer *batch, int nic, int family, const void *address, int prefix);
void netlink_remove_address(CroftBuffer *batch, int nic, int family, const void *address,
                            int prefix);

/* The route yields to any default route that the user adds. @source may be NULL. */
void netlink_set_default_route(CroftBuffer *batch, int nic, int family, const void *gateway,
                               const void *source);
void netlink_remove_default_route(CroftBuffer *batch, int nic, int family, const void *gateway);

/* False if something could not be added. What could not be removed counts as gone. */
bool netlink_send(int fd, const CroftBuffer *batch);
