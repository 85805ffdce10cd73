/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Serves one volume to croft-machined's connections, with a thread for each. */
#pragma once

#include "common/error.h"

/* Returns once @stop can be read, or after @idle_exit without a connection. All is then synced. */
void croft_volume_serve(const char *folder, int listener, int stop, GTimeSpan idle_exit);
