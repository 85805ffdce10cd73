/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What happens to sandboxes because time passes: idle stops, deadlines, leases and deletions. */
#pragma once

#include "api/limits.h"
#include "machine/base/host.h"

typedef struct CroftTimers CroftTimers;

CroftTimers *croft_timers_start(CroftHost *host);
void croft_timers_stop(CroftTimers *timers);
