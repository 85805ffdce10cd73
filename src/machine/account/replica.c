/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/replica.h"

#include <glib/gi18n.h>

#include "etcd/watcher.h"
#include "machine/account/shared-rows.h"
#include "machine/base/queue.h"
#include "machine/records/owners.h"
#include "machine/records/records.h"

#define OWN_COPY_TIMEOUT (5 * G_TIME_SPAN_SECOND)
/* A host that has just been cut off holds a change up for this long. */
#define OTHER_COPIES_TIMEOUT (2 * G_TIME_SPAN_SECOND)
/* For which a change is tried again while other hosts change that owner's rows. */
#define CONTENTION_TIMEOUT (20 * G_TIME_SPAN_SECOND)

static GRWLock lock;
static CroftEtcdWatcher *watcher;

void croft_change_note(CroftChange *change, CroftSharedKind kind, const char *name)
{
    if (change->rows != NULL)
        g_ptr_array_add(change->rows, croft_shared_row_new(kind, NULL, name));
}

static gboolean fail_in_between(GError **error)
{
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("This host is joining or leaving its cluster: try again"));
}

static gboolean await(gint64 revision, GTimeSpan timeout, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&lock);

    if (watcher == NULL)
        return fail_in_between(error);
    return croft_etcd_watcher_await(watcher, revision, timeout, error);
}

gboolean croft_replica_catch_up(CroftHost *host, GError **error)
{
    if (!croft_cluster_is_member(host))
        return TRUE;
    if (!croft_cluster_check_quorum(host, error))
        return FALSE;

    g_autoptr(CroftEtcdEntry) last =
        croft_etcd_get(croft_cluster_get_etcd(host), CROFT_SHARED_LAST, CROFT_ETCD_CURRENT, error);
    return last != NULL && await(last->revision, OWN_COPY_TIMEOUT, error);
}

typedef struct {
    CroftChange change;
    CroftChangeFunc func;
    gpointer data;
    gboolean is_ready; /* the rows are, and the transaction fails only to be rolled back */
} Attempt;

/* Puts the owner's own row first, and fills them all in from the records. */
static gboolean read_rows(CroftChange *change, GError **error)
{
    CroftHost *host = change->host;
    g_autofree CroftOwnerRecord *owner = croft_records_get_owner(host, change->owner, error);
    CroftSharedRow *own = croft_shared_row_new(CROFT_SHARED_OWNER, NULL, CROFT_SHARED_ONLY);

    for (guint i = change->rows->len; i-- > 0;) {
        if (((CroftSharedRow *)change->rows->pdata[i])->kind == CROFT_SHARED_OWNER)
            g_ptr_array_remove_index(change->rows, i);
    }
    g_ptr_array_insert(change->rows, 0, own);
    if (owner == NULL ||
        (own->revision = croft_records_get_shared_revision(host, owner->id, error)) < 0)
        return FALSE;
    for (guint i = 0; i < change->rows->len; i++) {
        CroftSharedRow *row = change->rows->pdata[i];

        row->owner = g_strdup(owner->name);
        if (!croft_records_get_shared(host, row->kind, owner->id, row->name, &row->value, error))
            return FALSE;
        if (row->kind == CROFT_SHARED_SECRET && row->value != NULL)
            croft_shared_row_extend(row, change->secret);
    }
    return TRUE;
}

static gboolean run(gpointer data, GError **error)
{
    Attempt *attempt = data;
    CroftChange *change = &attempt->change;

    /* A join reads the records in a transaction too, so it misses no change that was made alone. */
    if (change->rows == NULL)
        return !croft_cluster_is_member(change->host) ? attempt->func(change, attempt->data, error)
                                                      : fail_in_between(error);
    attempt->is_ready = attempt->func(change, attempt->data, error) &&
                        (change->rows->len == 0 || read_rows(change, error));
    return FALSE;
}

/* Sets *@revision to that of the change, or to 0 if there was nothing to write. */
static gboolean commit(Attempt *attempt, gint64 *revision, GError **error)
{
    CroftHost *host = attempt->change.host;
    GPtrArray *rows = attempt->change.rows;
    g_autofree char *queue = g_strdup_printf("account %" G_GINT64_FORMAT, attempt->change.owner);
    gint64 deadline = g_get_monotonic_time() + CONTENTION_TIMEOUT;

    CROFT_HOLD_LOCK(host->queues, queue);
    do {
        g_ptr_array_set_size(rows, 0);
        attempt->is_ready = FALSE;
        if (!croft_replica_catch_up(host, error) ||
            (!croft_records_transact(host, CROFT_COMMIT_LAZY, run, attempt, error) &&
             !attempt->is_ready))
            return FALSE;
        if (rows->len == 0)
            return TRUE;
        *revision = croft_shared_rows_commit(host, rows, error);
    } while (*revision == 0 && g_get_monotonic_time() < deadline);

    if (*revision == 0)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("Too many changes are being made to this account at once: try again"));
    if (*revision < 0)
        return FALSE;

    g_autoptr(GError) cause = NULL;
    return await(*revision, OWN_COPY_TIMEOUT, &cause) ||
           croft_fail(error, CROFT_ERROR_INTERRUPTED,
                      _("The cluster has the change, but this host does not yet: %s"),
                      cause->message);
}

gboolean croft_replica_change(CroftHost *host, gint64 owner, CroftChangeFunc func, gpointer data,
                              GError **error)
{
    g_autoptr(GPtrArray) rows = croft_cluster_is_member(host) ? croft_shared_rows_new() : NULL;
    Attempt attempt = {{host, owner, .rows = rows}, func, data};
    gint64 revision = 0;

    if (rows == NULL)
        return croft_records_transact(host, CROFT_COMMIT_DURABLE, run, &attempt, error);
    if (!commit(&attempt, &revision, error))
        return FALSE;
    if (revision == 0 || attempt.change.is_quiet)
        return TRUE;

    /* A host that does not answer catches up later, or stops taking keys: see contact.h. */
    CroftRemoteRequest request = {CROFT_REPLICA_AWAIT,
                                  g_variant_new_parsed("{'revision': <%x>}", revision),
                                  OTHER_COPIES_TIMEOUT};
    g_ptr_array_unref(croft_remote_call_all(host, &request));
    return TRUE;
}

GVariant *croft_replica_handle_await(CroftRemoteCall *call, GError **error)
{
    return await(croft_vardict_number(call->arguments, "revision"), OTHER_COPIES_TIMEOUT, error)
               ? g_variant_new("a{sv}", NULL)
               : NULL;
}

static gboolean on_entries(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer host,
                           GError **error)
{
    return croft_shared_apply(host, entries, is_whole, error);
}

void croft_replica_start(CroftHost *host)
{
    G_GNUC_UNUSED g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(&lock);

    watcher =
        croft_etcd_watcher_new(croft_cluster_get_etcd(host), CROFT_SHARED_PREFIX, on_entries, host);
}

void croft_replica_stop(void)
{
    G_GNUC_UNUSED g_autoptr(GRWLockWriterLocker) locker = g_rw_lock_writer_locker_new(&lock);

    g_clear_pointer(&watcher, croft_etcd_watcher_free);
}

gint64 croft_replica_get_last_contact(CroftHost *host)
{
    G_GNUC_UNUSED g_autoptr(GRWLockReaderLocker) locker = g_rw_lock_reader_locker_new(&lock);
    gint64 watched = watcher != NULL ? croft_etcd_watcher_get_last_contact(watcher) : 0;
    /* A watch whose packets are dropped looks open for a while. */
    gint64 renewed = croft_cluster_get_last_contact(host);

    return MIN(watched, renewed);
}
