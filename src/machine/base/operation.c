/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/operation.h"

#include <glib/gi18n.h>

struct CroftOperation {
    GCancellable *caller_left;
    CroftActor actor;
    gint interruptions;
};

static _Thread_local CroftOperation *current;

GQuark croft_operation_error_quark(void)
{
    return g_quark_from_static_string("croft-operation-error");
}

CroftOperation *croft_operation_new(GCancellable *caller_left)
{
    CroftOperation *operation = g_atomic_rc_box_new0(CroftOperation);

    g_set_object(&operation->caller_left, caller_left);
    operation->actor = *croft_actor_get();
    return operation;
}

CroftOperation *croft_operation_ref(CroftOperation *operation)
{
    return operation != NULL ? g_atomic_rc_box_acquire(operation) : NULL;
}

static void operation_clear(gpointer data)
{
    g_clear_object(&((CroftOperation *)data)->caller_left);
}

void croft_operation_unref(CroftOperation *operation)
{
    if (operation != NULL)
        g_atomic_rc_box_release_full(operation, operation_clear);
}

CroftOperation *croft_operation_get(void)
{
    return current;
}

void croft_operation_set(CroftOperation *operation)
{
    current = operation;
}

const CroftActor *croft_actor_get(void)
{
    static const CroftActor nobody;

    return current != NULL ? &current->actor : &nobody;
}

void croft_actor_set(const CroftActor *actor)
{
    current->actor = *actor;
}

gboolean croft_operation_is_call(void)
{
    return current != NULL && current->caller_left != NULL;
}

GCancellable *croft_operation_get_caller_left(void)
{
    return current != NULL ? current->caller_left : NULL;
}

void croft_operation_interrupt(CroftOperation *operation)
{
    g_atomic_int_inc(&operation->interruptions);
}

void croft_operation_end_interruption(CroftOperation *operation)
{
    g_atomic_int_add(&operation->interruptions, -1);
}

gboolean croft_operation_may_wait(gint64 since, GError **error)
{
    if (current == NULL || g_atomic_int_get(&current->interruptions) == 0 ||
        g_get_monotonic_time() - since < CROFT_INTERRUPTED_TIMEOUT)
        return TRUE;
    g_set_error_literal(error, CROFT_OPERATION_ERROR, 0,
                        _("This was interrupted, because the sandbox is being stopped or deleted"));
    return FALSE;
}

gboolean croft_operation_check_caller(GError **error)
{
    if (current == NULL || !g_cancellable_is_cancelled(current->caller_left))
        return TRUE;
    g_set_error_literal(error, CROFT_OPERATION_ERROR, 0, "The caller has left");
    return FALSE;
}
