/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/wake.h"

#include "common/bus-names.h"
#include "machine/base/peer.h"
#include "machine/node/nic.h"
#include "machine/records/sandbox-status.h"
#include "machine/records/selection.h"
#include "machine/sandbox/policy.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/resume.h"

#define NETWORKD CROFT_NETWORK_BUS_NAME
#define RETRY_PAUSE G_TIME_SPAN_SECOND
/* After a wake that failed, since a full host has much to do for each try. */
#define WAKE_PAUSE (5 * G_TIME_SPAN_SECOND)

static struct {
    CroftHost *host;
    GThread *thread;
    guint watch, subscription;
    GHashTable *told; /* the sleepers that croft-networkd may have; the thread's own */

    GMutex lock; /* guards the fields below */
    GCond changed;
    gboolean is_running;
    gboolean needs_review, has_uses;
    GHashTable *stale;  /* a set of ids */
    GHashTable *waking; /* from an id to the time of the next try, as gint64 */
} self;

static GHashTable *id_table_new(GDestroyNotify free_value)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

void croft_wake_note_change(const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    if (self.is_running)
        g_hash_table_add(self.stale, g_strdup(id));
    g_cond_signal(&self.changed);
}

static void raise_flag(gboolean *flag)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    *flag = TRUE;
    g_cond_signal(&self.changed);
}

/* Also on its way down, up or to another host, so that a peer waits and is not refused. */
gboolean croft_wake_is_sleeper(const CroftSandbox *sandbox)
{
    return (sandbox->state == CROFT_STOPPING || sandbox->state == CROFT_STOPPED ||
            sandbox->state == CROFT_STARTING) &&
           (croft_sandbox_wakes_on_use(sandbox) || sandbox->cause == CROFT_CAUSE_MOVE) &&
           croft_address_is_valid(sandbox->host, sandbox->address_index);
}

static gboolean tell(const char *id, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(self.host, id, &failure);

    if (sandbox == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (sandbox != NULL && croft_wake_is_sleeper(sandbox)) {
        g_hash_table_add(self.told, g_strdup(id));
        return croft_policy_set_sleeper(sandbox, error);
    }
    if (g_hash_table_contains(self.told, id) &&
        !croft_peer_do(self.host->networkd, "RemoveSleeper", g_variant_new("(s)", id), error))
        return FALSE;
    g_hash_table_remove(self.told, id);
    return TRUE;
}

static gboolean review(GError **error)
{
    g_autoptr(GVariant) ids =
        croft_peer_get(self.host->networkd, "ListSleepers", NULL, "as", error);
    g_autoptr(GPtrArray) selected =
        ids != NULL ? croft_records_select(self.host, CROFT_SELECT_WITH_CAUSE, error) : NULL;

    if (selected == NULL)
        return FALSE;

    g_autofree const char **sleepers = g_variant_get_strv(ids, NULL);
    for (const char **id = sleepers; *id != NULL; id++) {
        g_hash_table_add(self.told, g_strdup(*id));
        croft_wake_note_change(*id);
    }
    for (guint i = 0; i < selected->len; i++)
        croft_wake_note_change(((const CroftSandboxSummary *)selected->pdata[i])->id);
    return TRUE;
}

static void set_next_try(const char *id, gint64 time)
{
    g_hash_table_insert(self.waking, g_strdup(id), g_memdup2(&time, sizeof time));
}

static void wake(CroftHost *host, const char *id)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, &error);

    if (sandbox != NULL && !croft_sandbox_is_down(sandbox) && !croft_sandbox_use(sandbox, &error))
        croft_sandbox_log(sandbox, "a peer's connection did not wake it: %s", error->message);
    /* It may be one that should not be a sleeper any more. */
    croft_wake_note_change(id);

    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    if (self.is_running)
        set_next_try(id, error != NULL ? g_get_monotonic_time() + WAKE_PAUSE : 0);
}

static gboolean has_come(gpointer id, gpointer time, gpointer unused)
{
    return *(gint64 *)time <= g_get_monotonic_time();
}

/* One try at a time for each sandbox. */
static gboolean may_wake(const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);

    g_hash_table_foreach_remove(self.waking, has_come, NULL);
    if (g_hash_table_contains(self.waking, id))
        return FALSE;
    set_next_try(id, G_MAXINT64);
    return TRUE;
}

static gboolean take_uses(GError **error)
{
    g_autoptr(GVariant) ids = croft_peer_get(self.host->networkd, "TakeUses", NULL, "as", error);
    g_autofree const char **used = ids != NULL ? g_variant_get_strv(ids, NULL) : NULL;

    for (const char **id = used; id != NULL && *id != NULL; id++) {
        g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(self.host, *id, NULL);

        if (sandbox != NULL && sandbox->state == CROFT_RUNNING)
            croft_sandbox_touch(sandbox);
        else if (!g_cancellable_is_cancelled(self.host->exiting) && may_wake(*id))
            croft_host_defer(self.host, wake, *id);
    }
    return ids != NULL;
}

typedef struct {
    gboolean review, uses;
    char *stale;
} Work;

/* FALSE when the service exits. One stale id at a time, so that uses never wait for many. */
static gboolean await_work(Work *work, gint64 not_before)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&self.lock);
    GHashTableIter each;

    while (self.is_running && g_get_monotonic_time() < not_before)
        g_cond_wait_until(&self.changed, &self.lock, not_before);
    while (self.is_running && !self.needs_review && !self.has_uses &&
           g_hash_table_size(self.stale) == 0)
        g_cond_wait(&self.changed, &self.lock);

    *work = (Work){self.needs_review, self.has_uses};
    self.needs_review = self.has_uses = FALSE;
    g_hash_table_iter_init(&each, self.stale);
    if (self.is_running && g_hash_table_iter_next(&each, (gpointer *)&work->stale, NULL))
        g_hash_table_iter_steal(&each);
    return self.is_running;
}

static gpointer run(gpointer unused)
{
    gint64 not_before = 0;

    for (Work work; await_work(&work, not_before); g_free(work.stale)) {
        g_autoptr(GError) error = NULL;

        if ((!work.uses || take_uses(&error)) && (!work.review || review(&error)) &&
            (work.stale == NULL || tell(work.stale, &error)))
            continue;
        g_debug("croft-networkd does not know all sleepers: %s", error->message);
        /* Such as another Subnet: that takes a restart, and a review follows it. */
        if (g_error_matches(error, CROFT_ERROR, CROFT_ERROR_INVALID_REQUEST))
            continue;
        if (work.review)
            raise_flag(&self.needs_review);
        if (work.stale != NULL)
            croft_wake_note_change(work.stale);
        not_before = g_get_monotonic_time() + RETRY_PAUSE;
    }
    return NULL;
}

static void on_networkd(GDBusConnection *bus, const char *name, const char *owner, gpointer unused)
{
    raise_flag(&self.needs_review);
    raise_flag(&self.has_uses);
}

static void on_used(GDBusConnection *bus, const char *sender, const char *path,
                    const char *interface, const char *name, GVariant *parameters, gpointer unused)
{
    raise_flag(&self.has_uses);
}

void croft_wake_start(CroftHost *host)
{
    GDBusConnection *bus = croft_service_bus(host->service);

    self.host = host;
    self.told = id_table_new(NULL);
    self.stale = id_table_new(NULL);
    self.waking = id_table_new(g_free);
    raise_flag(&self.is_running);
    self.subscription =
        g_dbus_connection_signal_subscribe(bus, NETWORKD, NETWORKD ".Manager", "Used", NULL, NULL,
                                           G_DBUS_SIGNAL_FLAGS_NONE, on_used, NULL, NULL);
    self.watch = g_bus_watch_name_on_connection(bus, NETWORKD, G_BUS_NAME_WATCHER_FLAGS_NONE,
                                                on_networkd, NULL, NULL, NULL);
    self.thread = g_thread_new("wake", run, NULL);
}

void croft_wake_stop(void)
{
    g_bus_unwatch_name(self.watch);
    g_dbus_connection_signal_unsubscribe(croft_service_bus(self.host->service), self.subscription);
    g_mutex_lock(&self.lock);
    self.is_running = FALSE;
    g_cond_signal(&self.changed);
    g_mutex_unlock(&self.lock);
    g_thread_join(self.thread);
    g_hash_table_unref(self.told);
    g_hash_table_unref(self.stale);
    g_hash_table_unref(self.waking);
}
