/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The signals of org.croft.Machine1. Emit each after the commit that it tells of. */
#pragma once

#include "machine/base/host.h"

/* The gateway and the proxy close the streams that rest on these keys, ports or grants. */
void croft_signal_revoked(CroftHost *host, GStrv ids);

void croft_signal_suspended(CroftHost *host, const char *sandbox);

/* The timers emit this too, for events that nobody announced. */
void croft_signal_events_added(CroftHost *host);

/* Has @func called with each of those, or nothing for NULL. It must not block. */
void croft_signal_watch_events(void (*func)(void));
