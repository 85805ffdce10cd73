/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Keeps an overcommitted host from running out of memory. docs/lifecycle.md has the rules. */
#pragma once

#include "machine/base/host.h"

typedef struct CroftPressure CroftPressure;

CroftPressure *croft_pressure_new(CroftHost *host);

/* Begins to watch, until the service leaves. */
void croft_pressure_start(CroftPressure *pressure);

/* Call it once host->exiting is cancelled. It waits for the stops that are under way. */
void croft_pressure_stop(CroftPressure *pressure);
void croft_pressure_free(CroftPressure *pressure);

/* Whether guests that take more memory are being paused. */
gboolean croft_pressure_is_high(CroftPressure *pressure);

/*
 * Has idle sandboxes stopped until one more machine, with @bytes to load, would be admitted.
 * Returns TRUE if it would not have been and now would, though another caller may be first. The
 * wait is bounded, from the monotonic time @asked_at.
 */
gboolean croft_pressure_make_room(CroftPressure *pressure, gint64 bytes, gint64 asked_at);

/* Since the service started; and at present. */
guint croft_pressure_count_stops(CroftPressure *pressure);
guint croft_pressure_count_paused(CroftPressure *pressure);
