/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/parallel.h"

#include "machine/base/operation.h"

typedef struct {
    guint count;
    CroftParallelFunc func;
    gpointer data;
    CroftOperation *operation;
    gint next;
    GError *error;
} Work;

static gpointer work_through(gpointer data)
{
    Work *work = data;

    croft_operation_set(work->operation);
    while (g_atomic_pointer_get(&work->error) == NULL) {
        guint index = g_atomic_int_add(&work->next, 1);
        GError *error = NULL;

        if (index >= work->count)
            break;
        if (!work->func(index, work->data, &error) &&
            !g_atomic_pointer_compare_and_exchange(&work->error, NULL, error))
            g_error_free(error);
    }
    return NULL;
}

gboolean croft_parallel(guint count, guint threads, CroftParallelFunc func, gpointer data,
                        GError **error)
{
    Work work = {count, func, data, croft_operation_get()};
    g_autoptr(GPtrArray) others = g_ptr_array_new();

    for (guint i = 1; i < MIN(count, threads); i++)
        g_ptr_array_add(others, g_thread_new("parallel", work_through, &work));
    work_through(&work);
    for (guint i = 0; i < others->len; i++)
        g_thread_join(others->pdata[i]);
    if (work.error == NULL)
        return TRUE;
    g_propagate_error(error, work.error);
    return FALSE;
}
