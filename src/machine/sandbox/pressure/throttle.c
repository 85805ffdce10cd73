/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/pressure/throttle.h"

#include "common/notice.h"
#include "machine/base/journal.h"
#include "machine/node/guest.h"
#include "machine/node/headroom.h"
#include "machine/records/selection.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/stop.h"

#define CALLS_AT_ONCE 16

struct CroftThrottle {
    CroftHost *host;
    GThreadPool *pausing;   /* takes sandboxes' ids */
    GThreadPool *releasing; /* takes paused sandboxes */
    GMutex lock;            /* guards the fields below */
    gboolean on;
    GHashTable *baselines; /* from a machine's id to its bytes when it was first seen */
    GHashTable *queued;    /* the ids in pausing */
    GHashTable *paused;    /* sandboxes with their locks, by id */
};

static void release(gpointer item, gpointer data)
{
    g_autoptr(CroftSandbox) sandbox = item;
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    g_autoptr(GError) error = NULL;

    if (machine == NULL)
        return;
    /* While the service exits, no thread may be left to wait for the guest. */
    if (!(g_cancellable_is_cancelled(sandbox->host->exiting)
              ? croft_machine_run(machine, &error)
              : croft_guest_continue_nowait(machine, &error))) {
        croft_sandbox_log(sandbox, "it does not run again yet: %s", error->message);
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    }
}

static CroftSandbox *pause_if_running(CroftHost *host, const char *id)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_try_lock(host, id);

    if (sandbox == NULL || sandbox->state != CROFT_RUNNING)
        return NULL;

    g_autoptr(CroftMachine) machine = croft_machines_find(host, sandbox->machine);
    if (!croft_machine_pause(machine, NULL)) {
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
        return NULL;
    }
    croft_sandbox_log(sandbox, "it is paused until the host has more memory");
    return g_steal_pointer(&sandbox);
}

static void pause_one(gpointer item, gpointer data)
{
    g_autofree char *id = item;
    CroftThrottle *throttle = data;
    CroftSandbox *sandbox = pause_if_running(throttle->host, id);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->lock);

    g_hash_table_remove(throttle->queued, id);
    if (sandbox != NULL && throttle->on)
        g_hash_table_insert(throttle->paused, (char *)sandbox->id, sandbox);
    else if (sandbox != NULL)
        g_thread_pool_push(throttle->releasing, sandbox, NULL);
}

CroftThrottle *croft_throttle_new(CroftHost *host)
{
    CroftThrottle *throttle = g_new0(CroftThrottle, 1);

    throttle->host = host;
    throttle->pausing = g_thread_pool_new(pause_one, throttle, CALLS_AT_ONCE, FALSE, NULL);
    throttle->releasing = g_thread_pool_new(release, NULL, CALLS_AT_ONCE, FALSE, NULL);
    g_mutex_init(&throttle->lock);
    throttle->baselines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    throttle->queued = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    throttle->paused = g_hash_table_new(g_str_hash, g_str_equal);
    return throttle;
}

void croft_throttle_free(CroftThrottle *throttle)
{
    croft_throttle_release(throttle);
    g_thread_pool_free(throttle->pausing, FALSE, TRUE);
    g_thread_pool_free(throttle->releasing, FALSE, TRUE);
    g_hash_table_unref(throttle->baselines);
    g_hash_table_unref(throttle->queued);
    g_hash_table_unref(throttle->paused);
    g_mutex_clear(&throttle->lock);
    g_free(throttle);
}

static void review_one(CroftThrottle *throttle, const char *id, CroftMachine *machine, gint64 share)
{
    gint64 bytes = croft_headroom_used_by(machine);
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->lock);
    gpointer baseline;

    if (!g_hash_table_lookup_extended(throttle->baselines, machine->id, NULL, &baseline)) {
        g_hash_table_insert(throttle->baselines, g_strdup(machine->id), GSIZE_TO_POINTER(bytes));
    } else if (bytes - (gint64)GPOINTER_TO_SIZE(baseline) > share &&
               !g_hash_table_contains(throttle->paused, id) &&
               g_hash_table_add(throttle->queued, g_strdup(id))) {
        g_thread_pool_push(throttle->pausing, g_strdup(id), NULL);
    }
}

void croft_throttle_review(CroftThrottle *throttle, gint64 slack)
{
    g_autoptr(GPtrArray) selected =
        croft_records_select(throttle->host, CROFT_SELECT_RUNNING, NULL);

    g_mutex_lock(&throttle->lock);
    throttle->on = TRUE;
    g_mutex_unlock(&throttle->lock);
    for (guint i = 0; selected != NULL && i < selected->len; i++) {
        const CroftSandboxSummary *sandbox = selected->pdata[i];
        g_autoptr(CroftMachine) machine = croft_machines_find(throttle->host, sandbox->machine);

        if (machine != NULL)
            review_one(throttle, sandbox->id, machine, slack / selected->len);
    }
}

static GList *take_all_locked(CroftThrottle *throttle)
{
    GList *sandboxes = g_hash_table_get_values(throttle->paused);

    g_hash_table_remove_all(throttle->paused);
    return sandboxes;
}

void croft_throttle_release(CroftThrottle *throttle)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->lock);
    g_autoptr(GList) sandboxes = take_all_locked(throttle);

    throttle->on = FALSE;
    g_hash_table_remove_all(throttle->baselines);
    for (GList *each = sandboxes; each != NULL; each = each->next)
        g_thread_pool_push(throttle->releasing, each->data, NULL);
}

CroftSandbox *croft_throttle_take(CroftThrottle *throttle, const char *id)
{
    gpointer sandbox = NULL;

    g_mutex_lock(&throttle->lock);
    g_hash_table_steal_extended(throttle->paused, id, NULL, &sandbox);
    g_mutex_unlock(&throttle->lock);
    if (sandbox == NULL)
        return NULL;

    g_autoptr(CroftMachine) machine =
        croft_machines_find(throttle->host, ((CroftSandbox *)sandbox)->machine);
    g_atomic_int_set(&machine->needs_reconcile, TRUE);
    return sandbox;
}

void croft_throttle_suspend(CroftThrottle *throttle)
{
    g_mutex_lock(&throttle->lock);
    g_autoptr(GList) sandboxes = take_all_locked(throttle);
    g_mutex_unlock(&throttle->lock);

    for (GList *each = sandboxes; each != NULL; each = each->next) {
        g_autoptr(CroftSandbox) sandbox = each->data;
        g_autoptr(GError) error = NULL;

        if (croft_sandbox_suspend(sandbox, CROFT_CAUSE_MEMORY, &error))
            croft_journal_notice(CROFT_NOTICE_MEMORY_NOT_FREED, sandbox->id,
                                 "Sandbox %s: suspended, because the host is short of memory and "
                                 "no sandbox can be saved",
                                 sandbox->id);
        else
            croft_sandbox_log(sandbox, "it was not suspended: %s", error->message);
    }
}

guint croft_throttle_count(CroftThrottle *throttle)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&throttle->lock);

    return g_hash_table_size(throttle->paused);
}
