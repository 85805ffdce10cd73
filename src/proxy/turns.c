/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/turns.h"

#include <glib/gi18n.h>
#include <poll.h>

#define LOOK_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)

struct CroftTurns {
    guint active_max, waiting_max;
    GTimeSpan patience;
    GMutex lock;
    GHashTable *lines;
};

typedef struct {
    guint active;
    GQueue waiting; /* of Waiter, who is handed the turn of one that ends */
} Line;

typedef struct {
    GCond called;
    gboolean has_turn;
} Waiter;

CroftTurns *croft_turns_new(guint active_max, guint waiting_max, GTimeSpan patience)
{
    CroftTurns *turns = g_new(CroftTurns, 1);

    *turns = (CroftTurns){active_max, waiting_max, patience};
    g_mutex_init(&turns->lock);
    turns->lines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return turns;
}

void croft_turns_free(CroftTurns *turns)
{
    g_hash_table_unref(turns->lines);
    g_mutex_clear(&turns->lock);
    g_free(turns);
}

static gboolean has_left(int socket)
{
    return poll(&(struct pollfd){socket, POLLRDHUP}, 1, 0) > 0;
}

static gboolean wait_in(CroftTurns *turns, Line *line, int socket)
{
    gint64 deadline = g_get_monotonic_time() + turns->patience;
    Waiter waiter = {0};

    g_cond_init(&waiter.called);
    g_queue_push_tail(&line->waiting, &waiter);
    while (!waiter.has_turn && !has_left(socket) && g_get_monotonic_time() < deadline)
        g_cond_wait_until(&waiter.called, &turns->lock, g_get_monotonic_time() + LOOK_INTERVAL);
    if (!waiter.has_turn)
        g_queue_remove(&line->waiting, &waiter);
    g_cond_clear(&waiter.called);
    return waiter.has_turn;
}

gboolean croft_turns_begin(CroftTurns *turns, const char *name, int socket, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turns->lock);
    Line *line = g_hash_table_lookup(turns->lines, name);

    if (line == NULL) {
        line = g_new0(Line, 1);
        g_hash_table_insert(turns->lines, g_strdup(name), line);
    }
    if (line->active < turns->active_max) {
        line->active++;
        return TRUE;
    }
    return (line->waiting.length < turns->waiting_max && wait_in(turns, line, socket)) ||
           croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                      _("Too many requests are under way: try again when some have finished"));
}

void croft_turns_end(CroftTurns *turns, const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turns->lock);
    Line *line = g_hash_table_lookup(turns->lines, name);
    Waiter *next = g_queue_pop_head(&line->waiting);

    if (next != NULL) {
        next->has_turn = TRUE;
        g_cond_signal(&next->called);
    } else if (--line->active == 0) {
        g_hash_table_remove(turns->lines, name);
    }
}
