/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Work that may block, done in a child with the user's rights. Its stdin is the caller's DATA and
 * its stdout goes to the caller. It is never killed: when the caller leaves its pipes close, and
 * it cleans up.
 */
#pragma once

#include "agent/stream.h"

typedef enum {
    WORKER_READS,  /* as the request's user, in their home */
    WORKER_WRITES, /* the same, and it takes input */
    WORKER_SYSTEM, /* as root, and never frozen */
} WorkerKind;

typedef bool (*WorkerFunc)(CroftFields request, CroftBuffer *result, Failure *failure);

bool worker_start(Stream *stream, CroftFields request, WorkerFunc func, WorkerKind kind,
                  Failure *failure);

/* The rest is for the child. An INFO arrives before any output that is written after it. */
void worker_send_info(const CroftBuffer *fields);

/* Once stdin has ended: fails unless that was the caller's EOF. */
bool worker_check_input_complete(Failure *failure);

bool worker_is_abandoned(int wait_ms);
