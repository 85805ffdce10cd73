/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/access/semaphores.h"

#include <glib/gi18n.h>
#include <poll.h>

#define PEER_CHECK_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)

struct CroftSemaphores {
    guint active_max, waiting_max;
    GTimeSpan timeout;
    GMutex lock;
    GHashTable *by_name;
};

typedef struct {
    guint active;
    GQueue waiting; /* of Waiter; a release goes straight to the first */
} Semaphore;

typedef struct {
    GCond released;
    gboolean has_acquired;
} Waiter;

CroftSemaphores *croft_semaphores_new(guint active_max, guint waiting_max, GTimeSpan timeout)
{
    CroftSemaphores *semaphores = g_new(CroftSemaphores, 1);

    *semaphores = (CroftSemaphores){active_max, waiting_max, timeout};
    g_mutex_init(&semaphores->lock);
    semaphores->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return semaphores;
}

void croft_semaphores_free(CroftSemaphores *semaphores)
{
    g_hash_table_unref(semaphores->by_name);
    g_mutex_clear(&semaphores->lock);
    g_free(semaphores);
}

static gboolean has_left(int socket)
{
    return poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) > 0;
}

static gboolean wait_for_release(CroftSemaphores *semaphores, Semaphore *semaphore, int socket)
{
    gint64 deadline = g_get_monotonic_time() + semaphores->timeout;
    Waiter waiter = {0};

    g_cond_init(&waiter.released);
    g_queue_push_tail(&semaphore->waiting, &waiter);
    while (!waiter.has_acquired && !has_left(socket) && g_get_monotonic_time() < deadline)
        g_cond_wait_until(&waiter.released, &semaphores->lock,
                          g_get_monotonic_time() + PEER_CHECK_INTERVAL);
    if (!waiter.has_acquired)
        g_queue_remove(&semaphore->waiting, &waiter);
    g_cond_clear(&waiter.released);
    return waiter.has_acquired;
}

gboolean croft_semaphores_acquire(CroftSemaphores *semaphores, const char *name, int socket,
                                  GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&semaphores->lock);
    Semaphore *semaphore = g_hash_table_lookup(semaphores->by_name, name);

    if (semaphore == NULL) {
        semaphore = g_new0(Semaphore, 1);
        g_hash_table_insert(semaphores->by_name, g_strdup(name), semaphore);
    }
    if (semaphore->active < semaphores->active_max) {
        semaphore->active++;
        return TRUE;
    }
    return (semaphore->waiting.length < semaphores->waiting_max &&
            wait_for_release(semaphores, semaphore, socket)) ||
           croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                      _("Too many requests are under way: try again when some have finished"));
}

void croft_semaphores_release(CroftSemaphores *semaphores, const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&semaphores->lock);
    Semaphore *semaphore = g_hash_table_lookup(semaphores->by_name, name);
    Waiter *next = g_queue_pop_head(&semaphore->waiting);

    if (next != NULL) {
        next->has_acquired = TRUE;
        g_cond_signal(&next->released);
    } else if (--semaphore->active == 0) {
        g_hash_table_remove(semaphores->by_name, name);
    }
}
