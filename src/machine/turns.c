/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/turns.h"

struct CroftTurns {
    GMutex lock;
    GHashTable *queues; /* only those that someone is in */
};

/* One for each queue, shared by all who are in it. */
struct CroftTurn {
    CroftTurns *turns;
    char *id;
    GCond moved;
    guint64 next_ticket;
    guint64 serving;
};

static void queue_free(gpointer data)
{
    CroftTurn *queue = data;

    g_cond_clear(&queue->moved);
    g_free(queue->id);
    g_free(queue);
}

CroftTurns *croft_turns_new(void)
{
    CroftTurns *turns = g_new0(CroftTurns, 1);

    g_mutex_init(&turns->lock);
    turns->queues = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, queue_free);
    return turns;
}

void croft_turns_free(CroftTurns *turns)
{
    g_hash_table_unref(turns->queues);
    g_mutex_clear(&turns->lock);
    g_free(turns);
}

static CroftTurn *join(CroftTurns *turns, const char *id, gboolean wait)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turns->lock);
    CroftTurn *queue = g_hash_table_lookup(turns->queues, id);

    if (queue != NULL && !wait)
        return NULL;
    if (queue == NULL) {
        queue = g_new0(CroftTurn, 1);
        queue->turns = turns;
        queue->id = g_strdup(id);
        g_cond_init(&queue->moved);
        g_hash_table_insert(turns->queues, queue->id, queue);
    }
    for (guint64 ticket = queue->next_ticket++; queue->serving != ticket;)
        g_cond_wait(&queue->moved, &turns->lock);
    return queue;
}

CroftTurn *croft_turn_take(CroftTurns *turns, const char *id)
{
    return join(turns, id, TRUE);
}

CroftTurn *croft_turn_try(CroftTurns *turns, const char *id)
{
    return join(turns, id, FALSE);
}

void croft_turn_end(CroftTurn *turn)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turn->turns->lock);

    if (++turn->serving == turn->next_ticket)
        g_hash_table_remove(turn->turns->queues, turn->id);
    else
        g_cond_broadcast(&turn->moved);
}
