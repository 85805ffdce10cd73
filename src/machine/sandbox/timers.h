/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What happens to sandboxes because time passes: idle stops, deadlines, leases and deletions. */
#pragma once

#include "machine/base/host.h"

#define CROFT_TTL_MAX (30 * G_TIME_SPAN_DAY)
#define CROFT_DELETE_AFTER_MAX (3650 * G_TIME_SPAN_DAY)

typedef struct CroftTimers CroftTimers;

CroftTimers *croft_timers_start(CroftHost *host);
void croft_timers_stop(CroftTimers *timers);
