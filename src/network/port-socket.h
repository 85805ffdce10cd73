/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sockets with which croft-proxyd reaches a hosted port over the guest's NIC. */
#pragma once

#include "network/enforcer.h"

/*
 * An unconnected TCP socket in the namespace, or -1. Without privileges, its holder can reach only
 * @port of this machine with it, whoever gets the address later, and nobody can connect to it.
 */
CROFT_MUST_USE int croft_port_socket_new(CroftEnforcer *enforcer, const char *machine, guint16 port,
                                         char **address, GError **error);
