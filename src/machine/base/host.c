/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/base/host.h"

#include "machine/base/operation.h"

#define JOBS_AT_ONCE 256

typedef struct {
    CroftJobFunc func;
    char *id;
    CroftOperation *operation;
} Job;

static void run_job(gpointer item, gpointer data)
{
    g_autofree Job *job = item;
    g_autoptr(CroftOperation) operation = job->operation;
    CroftHost *host = data;

    croft_operation_set(operation);
    job->func(host, job->id);
    croft_operation_set(NULL);
    g_free(job->id);
    croft_service_release(host->service);
}

GThreadPool *croft_host_jobs_new(CroftHost *host)
{
    return g_thread_pool_new(run_job, host, JOBS_AT_ONCE, FALSE, NULL);
}

void croft_host_defer(CroftHost *host, CroftJobFunc func, const char *id)
{
    Job job = {func, g_strdup(id), croft_operation_new(NULL)};

    croft_service_hold(host->service);
    g_thread_pool_push(host->jobs, g_memdup2(&job, sizeof job), NULL);
}

typedef struct {
    CroftHost *host;
    CroftWorkFunc func;
    gpointer data;
    GAsyncQueue *done; /* gets the work itself */
    CroftOperation *operation;
    GError *error;
} Work;

static void work_clear(gpointer data)
{
    Work *work = data;

    if (work->error != NULL && !croft_error_is_exiting(work->error))
        g_message("Work that nobody waited for failed: %s", work->error->message);
    g_clear_error(&work->error);
    croft_operation_unref(work->operation);
    g_async_queue_unref(work->done);
}

static gpointer run_work(gpointer data)
{
    Work *work = data;
    CroftService *service = work->host->service;

    croft_operation_set(work->operation);
    work->func(work->data, &work->error);
    g_async_queue_push(work->done, work);
    g_atomic_rc_box_release_full(work, work_clear);
    croft_service_release(service);
    return NULL;
}

gboolean croft_host_run_for(CroftHost *host, GTimeSpan timeout, CroftWorkFunc func, gpointer data,
                            GError **error)
{
    Work *work = g_atomic_rc_box_new(Work);

    *work =
        (Work){host, func, data, g_async_queue_new(), croft_operation_ref(croft_operation_get())};
    croft_service_hold(host->service);
    g_thread_unref(g_thread_new("work", run_work, g_atomic_rc_box_acquire(work)));

    gboolean failed = g_async_queue_timeout_pop(work->done, timeout) != NULL && work->error != NULL;
    if (failed)
        g_propagate_error(error, g_steal_pointer(&work->error));
    g_atomic_rc_box_release_full(work, work_clear);
    return !failed;
}

gboolean croft_error_is_exiting(const GError *error)
{
    return g_error_matches(error, G_IO_ERROR, G_IO_ERROR_CANCELLED);
}

gboolean croft_error_is_interruption(const GError *error)
{
    return croft_error_is_exiting(error) || g_error_matches(error, CROFT_OPERATION_ERROR, 0);
}

gboolean croft_error_is_transient(const GError *error)
{
    return croft_error_is_interruption(error) || croft_error_info(error)->retryable ||
           g_error_matches(error, CROFT_ERROR, CROFT_ERROR_FORBIDDEN);
}
