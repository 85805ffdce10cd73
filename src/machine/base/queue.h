/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A lock for each id, with a queue of waiting operations that is ordered by priority and then by
 * arrival.
 */
#pragma once

#include "common/error.h"

typedef struct CroftQueues CroftQueues;
typedef struct CroftLock CroftLock;

typedef enum {
    CROFT_PRIORITY_NORMAL,
    CROFT_PRIORITY_STOP, /* one that the host decides on */
    CROFT_PRIORITY_DELETE,
} CroftPriority;

CroftQueues *croft_queues_new(void);
void croft_queues_free(CroftQueues *queues);

/*
 * Waits behind earlier operations of at least @priority, and interrupts a holder of a lower one. At
 * normal priority it fails if the caller disconnects. Any thread may release the lock.
 */
CroftLock *croft_lock_acquire(CroftQueues *queues, const char *id, CroftPriority priority,
                              GError **error);

/* At normal priority, and cannot fail: for locks that nobody holds for long. */
CroftLock *croft_lock_wait(CroftQueues *queues, const char *id);

/* NULL if there would be a wait. */
CroftLock *croft_lock_try(CroftQueues *queues, const char *id);

/* Whether a call has the lock or waits for it. Those of the guest of sandbox @id do not count. */
gboolean croft_queues_have_call(CroftQueues *queues, const char *id);

void croft_lock_release(CroftLock *lock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftLock, croft_lock_release)

/* Holds the lock until the end of the scope. */
#define CROFT_HOLD_LOCK(queues, id)                                                                \
    G_GNUC_UNUSED g_autoptr(CroftLock) G_PASTE(lock_, __LINE__) = croft_lock_wait(queues, id)
