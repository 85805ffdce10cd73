/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/repeater.h"

#define WAKE_DELAY (50 * G_TIME_SPAN_MILLISECOND)
#define RETRY_PAUSE G_TIME_SPAN_SECOND

struct CroftRepeater {
    const char *name;
    GTimeSpan period;
    CroftRepeatFunc func;
    gpointer data;
    GThread *thread;

    GMutex lock;
    GCond changed;
    gboolean is_woken, is_ending;
};

/* With the lock held. */
static void wait_for(CroftRepeater *repeater, GTimeSpan time, gboolean or_wake)
{
    gint64 deadline = g_get_monotonic_time() + time;

    while (!repeater->is_ending && !(or_wake && repeater->is_woken) &&
           g_cond_wait_until(&repeater->changed, &repeater->lock, deadline))
        ;
}

static gpointer run(gpointer data)
{
    CroftRepeater *repeater = data;

    g_mutex_lock(&repeater->lock);
    while (!repeater->is_ending) {
        g_autoptr(GError) error = NULL;
        GTimeSpan pause = 0;

        repeater->is_woken = FALSE;
        g_mutex_unlock(&repeater->lock);
        if (!repeater->func(repeater->data, &pause, &error)) {
            g_debug("%s: %s", repeater->name, error->message);
            pause = MAX(pause, RETRY_PAUSE);
        }
        g_mutex_lock(&repeater->lock);
        wait_for(repeater, pause, FALSE);
        if (error == NULL && !repeater->is_woken) {
            wait_for(repeater, repeater->period, TRUE);
            wait_for(repeater, WAKE_DELAY, FALSE);
        }
    }
    g_mutex_unlock(&repeater->lock);
    return NULL;
}

CroftRepeater *croft_repeater_new(const char *name, GTimeSpan period, CroftRepeatFunc func,
                                  gpointer data)
{
    CroftRepeater *repeater = g_new(CroftRepeater, 1);

    *repeater = (CroftRepeater){name, period, func, data};
    g_mutex_init(&repeater->lock);
    g_cond_init(&repeater->changed);
    repeater->thread = g_thread_new(name, run, repeater);
    return repeater;
}

static void set_flag(CroftRepeater *repeater, gboolean *flag)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&repeater->lock);

    if (!*flag)
        g_cond_signal(&repeater->changed);
    *flag = TRUE;
}

void croft_repeater_free(CroftRepeater *repeater)
{
    set_flag(repeater, &repeater->is_ending);
    g_thread_join(repeater->thread);
    g_cond_clear(&repeater->changed);
    g_mutex_clear(&repeater->lock);
    g_free(repeater);
}

void croft_repeater_wake(CroftRepeater *repeater)
{
    set_flag(repeater, &repeater->is_woken);
}
