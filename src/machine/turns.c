/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/turns.h"

#include "machine/operation.h"

struct CroftTurns {
    GMutex lock;
    GHashTable *queues; /* only those that someone is in */
};

typedef struct {
    char *id;
    GQueue turns; /* the holder's comes first */
} Queue;

struct CroftTurn {
    CroftTurns *turns;
    Queue *queue;
    CroftPriority priority;
    CroftOperation *operation; /* or NULL */
    gboolean is_call;
    gboolean is_interrupted;
    GCond begun;
};

static void queue_free(gpointer data)
{
    Queue *queue = data;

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

static CroftTurn *join_locked(CroftTurns *turns, const char *id, CroftPriority priority)
{
    Queue *queue = g_hash_table_lookup(turns->queues, id);
    CroftTurn *turn = g_new(CroftTurn, 1);

    if (queue == NULL) {
        queue = g_new0(Queue, 1);
        queue->id = g_strdup(id);
        g_hash_table_insert(turns->queues, queue->id, queue);
    }
    *turn = (CroftTurn){turns, queue, priority, croft_operation_ref(croft_operation_get()),
                        croft_operation_is_call() && !g_str_equal(croft_actor_get()->guest, id)};
    g_cond_init(&turn->begun);

    GList *ahead = queue->turns.tail;
    while (ahead != queue->turns.head && ((CroftTurn *)ahead->data)->priority < priority)
        ahead = ahead->prev;
    g_queue_insert_after(&queue->turns, ahead, turn);

    CroftTurn *holder = g_queue_peek_head(&queue->turns);
    if (holder->priority < priority && holder->operation != NULL && !holder->is_interrupted) {
        holder->is_interrupted = TRUE;
        croft_operation_interrupt(holder->operation);
    }
    return turn;
}

static void leave_locked(CroftTurn *turn)
{
    Queue *queue = turn->queue;

    g_queue_remove(&queue->turns, turn);
    if (g_queue_is_empty(&queue->turns))
        g_hash_table_remove(turn->turns->queues, queue->id);
    else
        g_cond_signal(&((CroftTurn *)g_queue_peek_head(&queue->turns))->begun);
    if (turn->is_interrupted)
        croft_operation_end_interruption(turn->operation);
    croft_operation_unref(turn->operation);
    g_cond_clear(&turn->begun);
    g_free(turn);
}

static CroftTurn *await(CroftTurns *turns, const char *id, CroftPriority priority,
                        gboolean needs_caller, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turns->lock);
    CroftTurn *turn = join_locked(turns, id, priority);

    while (g_queue_peek_head(&turn->queue->turns) != turn) {
        g_cond_wait_until(&turn->begun, &turns->lock,
                          g_get_monotonic_time() + CROFT_INTERRUPT_POLL);
        if (needs_caller && !croft_operation_check_caller(error)) {
            leave_locked(turn);
            return NULL;
        }
    }
    return turn;
}

CroftTurn *croft_turn_await(CroftTurns *turns, const char *id, CroftPriority priority,
                            GError **error)
{
    return await(turns, id, priority, priority == CROFT_PRIORITY_NORMAL, error);
}

CroftTurn *croft_turn_take(CroftTurns *turns, const char *id)
{
    return await(turns, id, CROFT_PRIORITY_NORMAL, FALSE, NULL);
}

CroftTurn *croft_turn_try(CroftTurns *turns, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turns->lock);

    return g_hash_table_contains(turns->queues, id) ? NULL
                                                    : join_locked(turns, id, CROFT_PRIORITY_NORMAL);
}

gboolean croft_turns_have_call(CroftTurns *turns, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turns->lock);
    const Queue *queue = g_hash_table_lookup(turns->queues, id);

    for (GList *each = queue != NULL ? queue->turns.head : NULL; each != NULL; each = each->next) {
        if (((CroftTurn *)each->data)->is_call)
            return TRUE;
    }
    return FALSE;
}

void croft_turn_end(CroftTurn *turn)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turn->turns->lock);

    leave_locked(turn);
}
