/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What every part of croft-machined shares. Any thread may use it. */
#pragma once

#include "common/database.h"
#include "common/service.h"
#include "common/settings.h"

typedef struct CroftHost CroftHost;

typedef void (*CroftJobFunc)(CroftHost *host, const char *id);

struct CroftHost {
    CroftSettings settings;
    const char *guest_ca;
    const char *secret; /* see account/hmac.h */
    CroftService *service;
    CroftDatabase *records;
    struct CroftQueues *queues;
    struct CroftStoreClient *store;
    struct CroftPeer *networkd;
    struct CroftPeer *proxyd;
    struct CroftHypervisor *hypervisor;
    struct CroftMachines *machines;
    struct CroftPools *pools;
    struct CroftUnitSync *unit_sync;
    struct CroftPressure *pressure;
    struct CroftMonitor *monitor;
    struct CroftBuilds *builds;
    struct CroftCluster *cluster;
    GThreadPool *jobs;

    /* The only calls that go up the layers. main.c sets them. */
    CroftJobFunc
        on_sandbox_changed; /* its state, cause or networks; or it is gone. Must not block */
    CroftJobFunc on_machine_exited; /* without being discarded. Runs as a job of its own */
    CroftJobFunc on_link_restarted; /* that of a machine, before the link is used again */
    CroftJobFunc on_home_elsewhere; /* of a thing that is recorded here. Runs as a job of its own */

    /* Ends the waits that have no bound. The next start finishes what they were part of. */
    GCancellable *exiting;
    guint closed;   /* CroftClosed */
    gint restoring; /* how many calls are bringing back what a shutdown or a drain stopped */
};

/* Why no sandbox may start. */
typedef enum {
    CROFT_CLOSED_FOR_SHUTDOWN = 1,
    CROFT_CLOSED_BY_DRAIN = 2,
    CROFT_CLOSED_AT_ALL = CROFT_CLOSED_FOR_SHUTDOWN | CROFT_CLOSED_BY_DRAIN,
} CroftClosed;

static inline gboolean croft_host_is_closed(CroftHost *host, CroftClosed causes)
{
    return (g_atomic_int_get(&host->closed) & causes) != 0;
}

GThreadPool *croft_host_jobs_new(CroftHost *host);

/* Runs @func on another thread as a new operation. The service does not exit before it returns. */
void croft_host_defer(CroftHost *host, CroftJobFunc func, const char *id);

/* Frees its data. */
typedef gboolean (*CroftWorkFunc)(gpointer data, GError **error);

/*
 * Runs @func on a new thread, as part of this operation. After @timeout this returns TRUE, and the
 * work goes on.
 */
CROFT_MUST_USE gboolean croft_host_run_for(CroftHost *host, GTimeSpan timeout, CroftWorkFunc func,
                                           gpointer data, GError **error);

/* Whether @error only says that the service is exiting. */
gboolean croft_error_is_exiting(const GError *error);

/* The same, or that the operation was interrupted. The next one finishes what it began. */
gboolean croft_error_is_interruption(const GError *error);

/* The same, or that another service was unavailable or the host full. A guest's error never is. */
gboolean croft_error_is_transient(const GError *error);
