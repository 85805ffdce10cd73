/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/pressure/monitor.h"

#include "machine/node/pressure.h"
#include "machine/sandbox/pressure/evict.h"
#include "machine/sandbox/pressure/throttle.h"

#define RETRY_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)
#define SUSPEND_AFTER (10 * G_TIME_SPAN_SECOND)

struct CroftMonitor {
    CroftHost *host;
    CroftThrottle *throttle;
    CroftEvictor *evictor;
    GThread *watcher;
    GThread *worker;
};

static gpointer watch(gpointer data)
{
    CroftMonitor *monitor = data;
    CroftHost *host = monitor->host;
    GPollFD exiting = {g_cancellable_get_fd(host->exiting), G_IO_IN};

    while (!g_cancellable_is_cancelled(host->exiting)) {
        CroftPressureSample sample;
        gboolean known = croft_pressure_sample(host->pressure, &sample);

        if (sample.high)
            croft_throttle_review(monitor->throttle, sample.slack);
        else if (known)
            croft_throttle_release(monitor->throttle);
        g_poll(&exiting, 1, (int)(sample.interval / G_TIME_SPAN_MILLISECOND));
    }
    if (exiting.fd >= 0)
        g_cancellable_release_fd(host->exiting);
    /* Calls that wait for these locks would keep the service from exiting. */
    croft_throttle_release(monitor->throttle);
    croft_pressure_cancel(host->pressure);
    return NULL;
}

/* Returns whether the host is below its floor, with nothing to be done about it. */
static gboolean run_round(CroftMonitor *monitor)
{
    CroftPressure *pressure = monitor->host->pressure;
    CroftShortage before, after;

    croft_pressure_measure(pressure, &before);
    gboolean freed = (before.urgent > 0 || before.wanted > 0 || before.wake > 0) &&
                     croft_evictor_run(monitor->evictor);
    croft_pressure_measure(pressure, &after);

    /* Above the floor no busy sandbox is stopped, and none should stay paused. */
    croft_pressure_end_round(pressure, freed, !freed && before.wanted > 0 && after.urgent <= 0);
    if (!freed)
        g_usleep(RETRY_INTERVAL);
    return !freed && after.urgent > 0;
}

static gpointer work(gpointer data)
{
    CroftMonitor *monitor = data;
    CroftHost *host = monitor->host;
    gint64 stuck_since = 0;

    while (croft_pressure_await_need(host->pressure)) {
        croft_service_hold(host->service);
        if (!run_round(monitor) || !croft_pressure_is_high(host->pressure))
            stuck_since = 0;
        else if (stuck_since == 0)
            stuck_since = g_get_monotonic_time();
        else if (g_get_monotonic_time() - stuck_since >= SUSPEND_AFTER)
            croft_throttle_suspend(monitor->throttle);
        croft_service_release(host->service);
    }
    return NULL;
}

CroftMonitor *croft_monitor_new(CroftHost *host)
{
    CroftMonitor *monitor = g_new0(CroftMonitor, 1);

    monitor->host = host;
    monitor->throttle = croft_throttle_new(host);
    monitor->evictor = croft_evictor_new(host, monitor->throttle);
    return monitor;
}

void croft_monitor_start(CroftMonitor *monitor)
{
    monitor->watcher = g_thread_new("memory-watch", watch, monitor);
    monitor->worker = g_thread_new("memory-free", work, monitor);
}

void croft_monitor_stop(CroftMonitor *monitor)
{
    g_clear_pointer(&monitor->watcher, g_thread_join);
    g_clear_pointer(&monitor->worker, g_thread_join);
}

void croft_monitor_free(CroftMonitor *monitor)
{
    croft_evictor_free(monitor->evictor);
    croft_throttle_free(monitor->throttle);
    g_free(monitor);
}

guint croft_monitor_count_stops(CroftMonitor *monitor)
{
    return croft_evictor_count(monitor->evictor);
}

guint croft_monitor_count_paused(CroftMonitor *monitor)
{
    return croft_throttle_count(monitor->throttle);
}
