/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Whether the host is short of memory, and by how much. The pressure is high from when the
 * available memory is about to fall below a floor, half the reserve, until the whole reserve is
 * back or nothing more is worth stopping. sandbox/pressure/monitor.c acts on it.
 */
#pragma once

#include "machine/base/host.h"

/* To wake one sandbox, no other is stopped that was used more recently than this. */
#define CROFT_PLAN_IDLE_FOR_WAKE (10 * G_TIME_SPAN_SECOND)

/* The first three are bytes of memory to be freed, each counted from the present. */
typedef struct {
    gint64 urgent; /* for the host to be safe: worth any sandbox */
    gint64 wanted; /* for it to stay so a while: worth any that is not busy */
    gint64 wake;   /* for a sandbox to wake: worth the long idle, and only if they are enough */
    gint64 disk;   /* the room for saved memory */
} CroftShortage;

typedef struct CroftPressure CroftPressure;

CroftPressure *croft_pressure_new(CroftHost *host);
void croft_pressure_free(CroftPressure *pressure);

/* Whether guests that take more memory are being paused. */
gboolean croft_pressure_is_high(CroftPressure *pressure);

/*
 * Has idle sandboxes stopped until one more machine, with @bytes to load, would be admitted.
 * Returns TRUE if it would not have been and now would, though another caller may be first. The
 * wait is bounded, from the monotonic time @asked_at.
 */
gboolean croft_pressure_make_room(CroftPressure *pressure, gint64 bytes, gint64 asked_at);

/* Fills in the memory that is lacking now. */
void croft_pressure_measure(CroftPressure *pressure, CroftShortage *shortage);

typedef struct {
    gboolean high;
    gint64 slack;       /* the bytes by which all guests together may grow before they are paused */
    GTimeSpan interval; /* until the next sample */
} CroftPressureSample;

/* From one thread. Returns FALSE, with only the interval, if the memory cannot be read. */
gboolean croft_pressure_sample(CroftPressure *pressure, CroftPressureSample *sample);

/* Waits until memory is wanted. Returns FALSE once the service exits. */
gboolean croft_pressure_await_need(CroftPressure *pressure);

/* After each attempt to free memory. @give_up ends a pressure that nothing can relieve. */
void croft_pressure_end_round(CroftPressure *pressure, gboolean freed, gboolean give_up);

/* Ends every wait. Call it once host->exiting is cancelled. */
void croft_pressure_cancel(CroftPressure *pressure);
