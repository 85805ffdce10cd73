/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Keeps an overcommitted host from running out of memory. One thread samples the pressure and
 * pauses guests, and never waits for one; another frees memory. docs/lifecycle.md has the rules.
 */
#pragma once

#include "machine/base/host.h"

typedef struct CroftMonitor CroftMonitor;

CroftMonitor *croft_monitor_new(CroftHost *host);
void croft_monitor_start(CroftMonitor *monitor);

/* Call it once host->exiting is cancelled. It waits for the stops that are under way. */
void croft_monitor_stop(CroftMonitor *monitor);
void croft_monitor_free(CroftMonitor *monitor);

/* Since the service started; and at present. */
guint croft_monitor_count_stops(CroftMonitor *monitor);
guint croft_monitor_count_paused(CroftMonitor *monitor);
