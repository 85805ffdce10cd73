/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Wakes every request that follows events, when there may be new ones. */
#pragma once

#include "gateway/request.h"

/* It rings from the default main context. */
CroftBell *croft_bell_new(GDBusConnection *bus);
void croft_bell_free(CroftBell *bell);

/* A reference to what the next ring will cancel. Any thread may call. */
GCancellable *croft_bell_listen(CroftBell *bell);
