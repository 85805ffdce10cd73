/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Which host answers for an idempotency key, at requests/HASH. A host pins a key to itself before
 * it makes anything, and only it lets go, both under its own lock on the key. So of any number of
 * calls on any hosts, one makes and the others get its answer.
 */
#pragma once

#include "machine/cluster/cluster.h"

char *croft_pin_name(const char *owner, const char *realm, const char *key);

/* Pins it to this host, unless another has it. Returns the name of the host that does. */
char *croft_pin_take(CroftHost *host, const char *pin, GError **error);

/* If this host has it. */
CROFT_MUST_USE gboolean croft_pin_release(CroftHost *host, const char *pin, GError **error);

/* For a host that joins. A key that another host has stays with that one. */
CROFT_MUST_USE gboolean croft_pins_add(CroftHost *host, GPtrArray *pins, GError **error);
