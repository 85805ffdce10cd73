/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The kernel kills for memory only when it can free nothing, and it can always drop the code that
 * is about to run. A program that grows slowly then stalls the guest for minutes. So when such a
 * stall lasts, the agent triggers the OOM killer.
 */
#pragma once

void pressure_watch(void);
void pressure_pump(void);
