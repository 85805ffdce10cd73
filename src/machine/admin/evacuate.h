/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Moves every sandbox off a host that is closed by a drain. */
#pragma once

#include "machine/base/host.h"

/* Returns an aa{sv}: each one's id, name and owner, and its new host or else an error. */
GVariant *croft_evacuate(CroftHost *host, GError **error);
