/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Memory is polled, since the kernel's pressure figures rise only once reclaim stalls, and without
 * swap that is just before it kills.
 */
#include "machine/node/pressure.h"

#include "machine/node/capacity.h"
#include "machine/node/headroom.h"

#define SAMPLE_INTERVAL_MIN (20 * G_TIME_SPAN_MILLISECOND)
#define SAMPLE_INTERVAL_MAX (500 * G_TIME_SPAN_MILLISECOND)
/* More than a processor can touch of new memory in a second. */
#define BYTES_A_SECOND_MAX (4 * CROFT_GIB)
/* What it may take to see that a guest grows, and to pause it. */
#define REACTION_TIME (250 * G_TIME_SPAN_MILLISECOND)
/* Long enough for a sandbox that was just used to count as idle. */
#define WAKE_TIMEOUT (CROFT_PLAN_IDLE_FOR_WAKE + 5 * G_TIME_SPAN_SECOND)
#define WAKE_TIMEOUT_MAX (120 * G_TIME_SPAN_SECOND)
/* A reserve above this part of all memory would leave the sandboxes too little. */
#define RESERVE_PART_MAX 4
/* All guests together may grow by this part of the reserve before they are paused. */
#define SLACK_PART 8
typedef struct {
    CroftHeadroom headroom;
    gint64 claimed;
    gint64 time;
    gint64 loss; /* of available memory, over the last REACTION_TIME */
} Trend;

struct CroftPressure {
    CroftHost *host;
    Trend trend; /* the sampling thread's own */

    GMutex lock; /* guards the fields below */
    GCond changed;
    gboolean high;
    gint64 goal;     /* the available memory at which it ends */
    gint64 stuck_at; /* when the last round ended, if it freed nothing; else 0 */
    GArray *wakes;   /* the bytes that each caller of croft_pressure_make_room() waits for */
};

CroftPressure *croft_pressure_new(CroftHost *host)
{
    CroftPressure *pressure = g_new0(CroftPressure, 1);

    pressure->host = host;
    pressure->wakes = g_array_new(FALSE, FALSE, sizeof(gint64));
    g_mutex_init(&pressure->lock);
    g_cond_init(&pressure->changed);
    return pressure;
}

void croft_pressure_free(CroftPressure *pressure)
{
    g_array_unref(pressure->wakes);
    g_mutex_clear(&pressure->lock);
    g_cond_clear(&pressure->changed);
    g_free(pressure);
}

static gboolean is_exiting(CroftPressure *pressure)
{
    return g_cancellable_is_cancelled(pressure->host->exiting);
}

static gint64 reserve_of(CroftPressure *pressure, const CroftHeadroom *headroom)
{
    return MIN(pressure->host->settings.memory_reserve, headroom->total / RESERVE_PART_MAX);
}

static gint64 floor_of(CroftPressure *pressure, const CroftHeadroom *headroom)
{
    return reserve_of(pressure, headroom) / 2;
}

void croft_pressure_measure(CroftPressure *pressure, CroftShortage *shortage)
{
    CroftHeadroom headroom = {0};
    gint64 least = G_MAXINT64;

    *shortage = (CroftShortage){0};
    if (is_exiting(pressure) || !croft_headroom_read(&headroom, NULL))
        return;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);
    if (pressure->high) {
        shortage->urgent = floor_of(pressure, &headroom) - headroom.available;
        shortage->wanted = pressure->goal - headroom.available;
    }
    /* The smallest, so that one which cannot be had holds up no other. */
    for (guint i = 0; i < pressure->wakes->len; i++)
        least = MIN(least, g_array_index(pressure->wakes, gint64, i));
    if (pressure->wakes->len > 0)
        shortage->wake = croft_capacity_get_shortfall(pressure->host, least);
}

static void follow(Trend *trend, const CroftHeadroom *headroom)
{
    Trend next = {*headroom, croft_capacity_get_claimed(), g_get_monotonic_time()};
    double part = (double)MAX(next.time - trend->time, 1) / REACTION_TIME;
    /* What was claimed has its room already, and will stop growing by itself. */
    gint64 lost =
        trend->headroom.available - headroom->available - MAX(trend->claimed, next.claimed);

    /* A changed limit is no trend. */
    if (headroom->total == trend->headroom.total)
        next.loss =
            (gint64)((double)trend->loss * MAX(1 - part, 0) + (double)MAX(lost, 0) / MAX(part, 1));
    *trend = next;
}

gboolean croft_pressure_sample(CroftPressure *pressure, CroftPressureSample *sample)
{
    Trend *trend = &pressure->trend;
    CroftHeadroom headroom = {0};

    *sample = (CroftPressureSample){.interval = SAMPLE_INTERVAL_MAX};
    if (!croft_headroom_read(&headroom, NULL))
        return FALSE;
    follow(trend, &headroom);

    gint64 reserve = reserve_of(pressure, &headroom);
    gint64 margin = headroom.available - floor_of(pressure, &headroom) - trend->loss;
    g_mutex_lock(&pressure->lock);
    if (!pressure->high && margin < 0) {
        pressure->high = TRUE;
        pressure->goal = reserve + trend->loss;
        g_cond_broadcast(&pressure->changed);
    } else if (pressure->high && margin >= 0 && headroom.available >= pressure->goal) {
        pressure->high = FALSE;
    }
    sample->high = pressure->high;
    g_mutex_unlock(&pressure->lock);

    double seconds =
        sample->high ? 0 : (double)margin / BYTES_A_SECOND_MAX / g_get_num_processors();
    sample->slack = reserve / SLACK_PART;
    sample->interval =
        CLAMP((GTimeSpan)(seconds * G_TIME_SPAN_SECOND), SAMPLE_INTERVAL_MIN, SAMPLE_INTERVAL_MAX);
    return TRUE;
}

gboolean croft_pressure_await_need(CroftPressure *pressure)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);

    while (!is_exiting(pressure) && !pressure->high && pressure->wakes->len == 0)
        g_cond_wait(&pressure->changed, &pressure->lock);
    return !is_exiting(pressure);
}

void croft_pressure_end_round(CroftPressure *pressure, gboolean freed, gboolean give_up)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);

    pressure->stuck_at = freed ? 0 : g_get_monotonic_time();
    if (give_up)
        pressure->high = FALSE;
    g_cond_broadcast(&pressure->changed);
}

void croft_pressure_cancel(CroftPressure *pressure)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);

    g_cond_broadcast(&pressure->changed);
}

gboolean croft_pressure_is_high(CroftPressure *pressure)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);

    return pressure->high;
}

static void forget_wake(GArray *wakes, gint64 bytes)
{
    guint i = 0;

    while (g_array_index(wakes, gint64, i) != bytes)
        i++;
    g_array_remove_index_fast(wakes, i);
}

gboolean croft_pressure_make_room(CroftPressure *pressure, gint64 bytes, gint64 asked_at)
{
    CroftHost *host = pressure->host;
    CroftHeadroom headroom = {0};
    gboolean made = FALSE;

    if (!croft_headroom_read(&headroom, NULL) || croft_capacity_get_shortfall(host, bytes) <= 0 ||
        bytes + CROFT_MACHINE_START_BYTES > headroom.total - host->settings.memory_reserve)
        return FALSE;

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);
    g_array_append_val(pressure->wakes, bytes);
    g_cond_broadcast(&pressure->changed);
    /* It gives up only after a round that freed nothing, so a long save is waited for. */
    while (!made && !is_exiting(pressure) && pressure->stuck_at < asked_at + WAKE_TIMEOUT &&
           g_cond_wait_until(&pressure->changed, &pressure->lock, asked_at + WAKE_TIMEOUT_MAX))
        made = croft_capacity_get_shortfall(host, bytes) <= 0;
    forget_wake(pressure->wakes, bytes);
    return made;
}
