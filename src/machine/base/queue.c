/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/queue.h"

#include "machine/base/operation.h"

struct CroftQueues {
    GMutex mutex;
    GHashTable *by_id; /* only those that are not empty */
};

typedef struct {
    char *id;
    GQueue waiters; /* the holder's comes first */
} Queue;

struct CroftLock {
    CroftQueues *queues;
    Queue *queue;
    CroftPriority priority;
    CroftOperation *operation; /* or NULL */
    gboolean is_call;
    gboolean is_interrupted;
    GCond granted;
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

    g_mutex_init(&queues->mutex);
    queues->by_id = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, queue_free);
    return queues;
}

void croft_queues_free(CroftQueues *queues)
{
    g_hash_table_unref(queues->by_id);
    g_mutex_clear(&queues->mutex);
    g_free(queues);
}

static CroftLock *enqueue(CroftQueues *queues, const char *id, CroftPriority priority)
{
    Queue *queue = g_hash_table_lookup(queues->by_id, id);
    CroftLock *lock = g_new(CroftLock, 1);

    if (queue == NULL) {
        queue = g_new0(Queue, 1);
        queue->id = g_strdup(id);
        g_hash_table_insert(queues->by_id, queue->id, queue);
    }
    *lock = (CroftLock){queues, queue, priority, croft_operation_ref(croft_operation_get()),
                        croft_operation_is_call() && !g_str_equal(croft_actor_get()->guest, id)};
    g_cond_init(&lock->granted);

    GList *ahead = queue->waiters.tail;
    while (ahead != queue->waiters.head && ((CroftLock *)ahead->data)->priority < priority)
        ahead = ahead->prev;
    g_queue_insert_after(&queue->waiters, ahead, lock);

    CroftLock *holder = g_queue_peek_head(&queue->waiters);
    if (holder->priority < priority && holder->operation != NULL && !holder->is_interrupted) {
        holder->is_interrupted = TRUE;
        croft_operation_interrupt(holder->operation);
    }
    return lock;
}

static void dequeue(CroftLock *lock)
{
    Queue *queue = lock->queue;

    g_queue_remove(&queue->waiters, lock);
    if (g_queue_is_empty(&queue->waiters))
        g_hash_table_remove(lock->queues->by_id, queue->id);
    else
        g_cond_signal(&((CroftLock *)g_queue_peek_head(&queue->waiters))->granted);
    if (lock->is_interrupted)
        croft_operation_end_interruption(lock->operation);
    croft_operation_unref(lock->operation);
    g_cond_clear(&lock->granted);
    g_free(lock);
}

static CroftLock *await(CroftQueues *queues, const char *id, CroftPriority priority,
                        gboolean needs_caller, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues->mutex);
    CroftLock *lock = enqueue(queues, id, priority);

    while (g_queue_peek_head(&lock->queue->waiters) != lock) {
        g_cond_wait_until(&lock->granted, &queues->mutex,
                          g_get_monotonic_time() + CROFT_INTERRUPT_POLL);
        if (needs_caller && !croft_operation_check_caller(error)) {
            dequeue(lock);
            return NULL;
        }
    }
    return lock;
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
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues->mutex);

    return g_hash_table_contains(queues->by_id, id) ? NULL
                                                    : enqueue(queues, id, CROFT_PRIORITY_NORMAL);
}

gboolean croft_queues_have_call(CroftQueues *queues, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&queues->mutex);
    const Queue *queue = g_hash_table_lookup(queues->by_id, id);

    for (GList *each = queue != NULL ? queue->waiters.head : NULL; each != NULL;
         each = each->next) {
        if (((CroftLock *)each->data)->is_call)
            return TRUE;
    }
    return FALSE;
}

void croft_lock_release(CroftLock *lock)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock->queues->mutex);

    dequeue(lock);
}
