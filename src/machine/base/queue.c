/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/queue.h"

#include "machine/base/operation.h"

struct CroftQueues {
    GMutex lock;
    GHashTable *queues; /* only those that someone is in */
};

typedef struct {
    char *id;
    GQueue queues; /* the holder's comes first */
} Queue;

struct CroftLock {
    CroftQueues *queues;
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

CroftQueues *croft_queues_new(void)
{
    CroftQueues *queues = g_new0(CroftQueues, 1);

    g_mutex_init(&queues->lock);
    queues->queues = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, queue_free);
    return queues;
}

void croft_queues_free(CroftQueues *queues)
{
    g_hash_table_unref(queues->queues);
    g_mutex_clear(&queues->lock);
    g_free(queues);
}

static CroftLock *join_locked(CroftQueues *queues, const char *id, CroftPriority priority)
{
    Queue *queue = g_hash_table_lookup(queues->queues, id);
    CroftLock *turn = g_new(CroftLock, 1);

    if (queue == NULL) {
        queue = g_new0(Queue, 1);
        queue->id = g_strdup(id);
        g_hash_table_insert(queues->queues, queue->id, queue);
    }
    *turn = (CroftLock){queues, queue, priority, croft_operation_ref(croft_operation_get()),
                        croft_operation_is_call() && !g_str_equal(croft_actor_get()->guest, id)};
    g_cond_init(&turn->begun);

    GList *ahead = queue->queues.tail;
    while (ahead != queue->queues.head && ((CroftLock *)ahead->data)->priority < priority)
        ahead = ahead->prev;
    g_queue_insert_after(&queue->queues, ahead, turn);

    CroftLock *holder = g_queue_peek_head(&queue->queues);
    if (holder->priority < priority && holder->operation != NULL && !holder->is_interrupted) {
        holder->is_interrupted = TRUE;
        croft_operation_interrupt(holder->operation);
    }
    return turn;
}

static void leave_locked(CroftLock *turn)
{
    Queue *queue = turn->queue;

    g_queue_remove(&queue->queues, turn);
    if (g_queue_is_empty(&queue->queues))
        g_hash_table_remove(turn->queues->queues, queue->id);
    else
        g_cond_signal(&((CroftLock *)g_queue_peek_head(&queue->queues))->begun);
    if (turn->is_interrupted)
        croft_operation_end_interruption(turn->operation);
    croft_operation_unref(turn->operation);
    g_cond_clear(&turn->begun);
    g_free(turn);
}

static CroftLock *await(CroftQueues *queues, const char *id, CroftPriority priority,
                        gboolean needs_caller, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues->lock);
    CroftLock *turn = join_locked(queues, id, priority);

    while (g_queue_peek_head(&turn->queue->queues) != turn) {
        g_cond_wait_until(&turn->begun, &queues->lock,
                          g_get_monotonic_time() + CROFT_INTERRUPT_POLL);
        if (needs_caller && !croft_operation_check_caller(error)) {
            leave_locked(turn);
            return NULL;
        }
    }
    return turn;
}

CroftLock *croft_lock_acquire(CroftQueues *queues, const char *id, CroftPriority priority,
                              GError **error)
{
    return await(queues, id, priority, priority == CROFT_PRIORITY_NORMAL, error);
}

CroftLock *croft_lock_wait(CroftQueues *queues, const char *id)
{
    return await(queues, id, CROFT_PRIORITY_NORMAL, FALSE, NULL);
}

CroftLock *croft_lock_try(CroftQueues *queues, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues->lock);

    return g_hash_table_contains(queues->queues, id)
               ? NULL
               : join_locked(queues, id, CROFT_PRIORITY_NORMAL);
}

gboolean croft_queues_have_call(CroftQueues *queues, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues->lock);
    const Queue *queue = g_hash_table_lookup(queues->queues, id);

    for (GList *each = queue != NULL ? queue->queues.head : NULL; each != NULL; each = each->next) {
        if (((CroftLock *)each->data)->is_call)
            return TRUE;
    }
    return FALSE;
}

void croft_lock_release(CroftLock *turn)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&turn->queues->lock);

    leave_locked(turn);
}
