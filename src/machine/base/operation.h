/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An operation is one call or background job, on however many threads. One of a higher priority can
 * interrupt it: it then fails at its first long wait for a guest.
 */
#pragma once

#include "common/error.h"
#include "common/names.h"

/* How long an interrupted operation waits for any one thing. */
#define CROFT_INTERRUPTED_TIMEOUT (3 * G_TIME_SPAN_SECOND)
/* How often a wait checks for an interruption. */
#define CROFT_INTERRUPT_POLL (100 * G_TIME_SPAN_MILLISECOND)

/* The error of an operation that was interrupted. Its only code is 0. */
#define CROFT_OPERATION_ERROR (croft_operation_error_quark())
GQuark croft_operation_error_quark(void);

#define CROFT_REQUEST_ID_MAX 64

/* The caller of an operation, for the history and the journal. What does not apply is empty. */
typedef struct {
    char key[CROFT_ID_LENGTH + 1];
    char guest[CROFT_ID_LENGTH + 1]; /* the sandbox from which the call came */
    char request_id[CROFT_REQUEST_ID_MAX + 1];
} CroftActor;

typedef struct CroftOperation CroftOperation;

/* It has the actor of this thread's operation. @caller_left is NULL for the service's own work. */
CroftOperation *croft_operation_new(GCancellable *caller_left);
/* These two take NULL too. */
CroftOperation *croft_operation_ref(CroftOperation *operation);
void croft_operation_unref(CroftOperation *operation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftOperation, croft_operation_unref)

/* This thread's, or NULL. Setting it takes no reference. */
CroftOperation *croft_operation_get(void);
void croft_operation_set(CroftOperation *operation);

/* That of this thread's operation; all empty if there is none. Set it before other threads join. */
const CroftActor *croft_actor_get(void);
void croft_actor_set(const CroftActor *actor);

/* Whether this thread works for a caller. */
gboolean croft_operation_is_call(void);

/* What is cancelled when that caller leaves, or NULL. */
GCancellable *croft_operation_get_caller_left(void);

/* An interruption lasts until it is taken back, and several may overlap. */
void croft_operation_interrupt(CroftOperation *operation);
void croft_operation_end_interruption(CroftOperation *operation);

/* Whether this thread may go on with a wait that began at the monotonic time @since. */
CROFT_MUST_USE gboolean croft_operation_may_wait(gint64 since, GError **error);

/* For waits that can be given up without leaving anything half done. */
CROFT_MUST_USE gboolean croft_operation_check_caller(GError **error);
