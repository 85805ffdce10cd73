/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A counting semaphore for each name, with a bounded FIFO queue of waiting threads. */
#pragma once

#include "common/error.h"

typedef struct CroftSemaphores CroftSemaphores;

CroftSemaphores *croft_semaphores_new(guint active_max, guint waiting_max, GTimeSpan timeout);
void croft_semaphores_free(CroftSemaphores *semaphores);

/*
 * Fails as rate_limited if the queue is full, the timeout passes, or the peer of @socket (or -1)
 * disconnects.
 */
CROFT_MUST_USE gboolean croft_semaphores_acquire(CroftSemaphores *semaphores, const char *name,
                                                 int socket, GError **error);
void croft_semaphores_release(CroftSemaphores *semaphores, const char *name);
