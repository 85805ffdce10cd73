/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Whether a sandbox is in use. Nothing here needs its lock. */
#pragma once

#include "machine/records/sandboxes.h"

/* Notes which machines keep a processor busy. Call it often, from one thread. */
void croft_idle_sample(const GPtrArray *machines);

/* Both record the activity that they find. */
gboolean croft_sandbox_lease_is_over(CroftSandbox *sandbox);
/* With @ask_guest, jobs count only if the guest still answers, which may take some seconds. */
gboolean croft_sandbox_is_idle(CroftSandbox *sandbox, gboolean ask_guest);
