/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * One thread watches and never waits for a guest; another frees memory. The pressure is high from
 * when the available memory is about to fall below a floor, half the reserve, until the whole
 * reserve is back or nothing more is worth stopping. It is polled, since the kernel's pressure
 * figures rise only once reclaim stalls, and without swap that is just before it kills.
 */
#include "machine/sandbox/pressure/monitor.h"

#include "machine/node/capacity.h"
#include "machine/node/headroom.h"
#include "machine/sandbox/pressure/evict.h"

#define LOOK_INTERVAL_MIN (20 * G_TIME_SPAN_MILLISECOND)
#define LOOK_INTERVAL_MAX (500 * G_TIME_SPAN_MILLISECOND)
/* More than a processor can touch of new memory in a second. */
#define BYTES_A_SECOND_MAX (4 * CROFT_GIB)
/* What it may take to see that a guest grows, and to pause it. */
#define REACTION_TIME (250 * G_TIME_SPAN_MILLISECOND)
#define RETRY_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)
#define SUSPEND_AFTER (10 * G_TIME_SPAN_SECOND)
/* Long enough for a sandbox that was just used to count as idle. */
#define WAKE_TIMEOUT (CROFT_PLAN_IDLE_FOR_WAKE + 5 * G_TIME_SPAN_SECOND)
#define WAKE_TIMEOUT_MAX (120 * G_TIME_SPAN_SECOND)
/* A reserve above this part of all memory would leave the sandboxes too little. */
#define RESERVE_PART_MAX 4
/* All guests together may grow by this part of the reserve before they are paused. */
#define SLACK_PART 8

struct CroftPressure {
    CroftHost *host;
    CroftThrottle *throttle;
    CroftEvictor *evictor;
    GThread *watcher;
    GThread *worker;

    GMutex lock; /* over the rest */
    GCond changed;
    gboolean high;
    gint64 goal;     /* the available memory at which it ends */
    gint64 stuck_at; /* when the last round ended, if it freed nothing; else 0 */
    GArray *wakes;   /* the bytes that each caller of croft_pressure_make_room() waits for */
};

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

static void measure(gpointer data, CroftShortage *shortage)
{
    CroftPressure *pressure = data;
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

typedef struct {
    CroftHeadroom headroom;
    gint64 claimed;
    gint64 time;
    gint64 loss; /* of available memory, over the last REACTION_TIME */
} Trend;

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

/* Returns the time until the next look. */
static GTimeSpan look(CroftPressure *pressure, Trend *trend)
{
    CroftHeadroom headroom = {0};

    if (!croft_headroom_read(&headroom, NULL))
        return LOOK_INTERVAL_MAX;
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
    gboolean high = pressure->high;
    g_mutex_unlock(&pressure->lock);

    if (high) {
        croft_throttle_review(pressure->throttle, reserve / SLACK_PART);
        return LOOK_INTERVAL_MIN;
    }
    croft_throttle_release(pressure->throttle);

    double seconds = (double)margin / BYTES_A_SECOND_MAX / g_get_num_processors();
    return CLAMP((GTimeSpan)(seconds * G_TIME_SPAN_SECOND), LOOK_INTERVAL_MIN, LOOK_INTERVAL_MAX);
}

static gpointer watch(gpointer data)
{
    CroftPressure *pressure = data;
    GPollFD leaving = {g_cancellable_get_fd(pressure->host->exiting), G_IO_IN};
    Trend trend = {0};

    while (!is_exiting(pressure))
        g_poll(&leaving, 1, (int)(look(pressure, &trend) / G_TIME_SPAN_MILLISECOND));
    if (leaving.fd >= 0)
        g_cancellable_release_fd(pressure->host->exiting);
    /* Calls that wait for these turns would keep the service from leaving. */
    croft_throttle_release(pressure->throttle);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);
    g_cond_broadcast(&pressure->changed);
    return NULL;
}

static gboolean await_need(CroftPressure *pressure)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&pressure->lock);

    while (!is_exiting(pressure) && !pressure->high && pressure->wakes->len == 0)
        g_cond_wait(&pressure->changed, &pressure->lock);
    return !is_exiting(pressure);
}

/* Returns whether the host is below its floor, with nothing to be done about it. */
static gboolean run_round(CroftPressure *pressure)
{
    CroftShortage before, after;

    measure(pressure, &before);
    gboolean freed = (before.urgent > 0 || before.wanted > 0 || before.wake > 0) &&
                     croft_evictor_run(pressure->evictor);
    measure(pressure, &after);

    g_mutex_lock(&pressure->lock);
    pressure->stuck_at = freed ? 0 : g_get_monotonic_time();
    /* Above the floor no busy sandbox is stopped, and none should stay paused. */
    if (!freed && before.wanted > 0 && after.urgent <= 0)
        pressure->high = FALSE;
    g_cond_broadcast(&pressure->changed);
    g_mutex_unlock(&pressure->lock);
    if (!freed)
        g_usleep(RETRY_INTERVAL);
    return !freed && after.urgent > 0;
}

static gpointer work(gpointer data)
{
    CroftPressure *pressure = data;
    gint64 stuck_since = 0;

    while (await_need(pressure)) {
        croft_service_hold(pressure->host->service);
        if (!run_round(pressure) || !croft_pressure_is_high(pressure))
            stuck_since = 0;
        else if (stuck_since == 0)
            stuck_since = g_get_monotonic_time();
        else if (g_get_monotonic_time() - stuck_since >= SUSPEND_AFTER)
            croft_throttle_suspend(pressure->throttle);
        croft_service_release(pressure->host->service);
    }
    return NULL;
}

CroftPressure *croft_pressure_new(CroftHost *host)
{
    CroftPressure *pressure = g_new0(CroftPressure, 1);

    pressure->host = host;
    pressure->throttle = croft_throttle_new(host);
    pressure->evictor = croft_evictor_new(host, pressure->throttle, measure, pressure);
    pressure->wakes = g_array_new(FALSE, FALSE, sizeof(gint64));
    g_mutex_init(&pressure->lock);
    g_cond_init(&pressure->changed);
    return pressure;
}

void croft_pressure_start(CroftPressure *pressure)
{
    pressure->watcher = g_thread_new("memory-watch", watch, pressure);
    pressure->worker = g_thread_new("memory-free", work, pressure);
}

void croft_pressure_stop(CroftPressure *pressure)
{
    g_clear_pointer(&pressure->watcher, g_thread_join);
    g_clear_pointer(&pressure->worker, g_thread_join);
}

void croft_pressure_free(CroftPressure *pressure)
{
    croft_evictor_free(pressure->evictor);
    croft_throttle_free(pressure->throttle);
    g_array_unref(pressure->wakes);
    g_mutex_clear(&pressure->lock);
    g_cond_clear(&pressure->changed);
    g_free(pressure);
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

guint croft_pressure_count_stops(CroftPressure *pressure)
{
    return croft_evictor_count(pressure->evictor);
}

guint croft_pressure_count_paused(CroftPressure *pressure)
{
    return croft_throttle_count(pressure->throttle);
}
