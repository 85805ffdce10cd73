/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/event-log.h"

#include <glib/gi18n.h>

#include "etcd/watcher.h"
#include "machine/base/signals.h"
#include "machine/cluster/cluster.h"
#include "machine/cluster/repeater.h"
#include "machine/records/event-log.h"
#include "machine/records/instance.h"
#include "machine/records/records.h"

#define PREFIX "events/"
#define BATCH_MAX 256
#define PAGE_MAX 2000
/* Above the ids of any host that has always been alone, so that the two can be told apart. */
#define FIRST_ID G_GINT64_CONSTANT(1000000000000)
/* Every host reads every batch. With this pause for each host, they make 100 a second at most. */
#define PAUSE_PER_HOST (10 * G_TIME_SPAN_MILLISECOND)
#define PERIOD (10 * G_TIME_SPAN_SECOND)
#define AWAIT_TIMEOUT (5 * G_TIME_SPAN_SECOND)
#define AWAIT_POLL (20 * G_TIME_SPAN_MILLISECOND)

struct CroftEventLog {
    CroftHost *host;
    char *key;
    CroftEtcdWatcher *watcher;
    CroftRepeater *publisher;
    gboolean is_ending; /* atomic */

    GMutex lock;
    /* Of this host's key, once the copy has its batch. It is -1 until etcd has been read. */
    gint64 own_revision;
};

static const char *host_of(const CroftEtcdEntry *batch)
{
    return batch->key + strlen(PREFIX);
}

GVariant *croft_event_log_handle_read(CroftRemoteCall *call, GError **error)
{
    g_autofree CroftEventLogState *state = croft_records_get_event_log(call->host, error);
    g_autofree CroftEventBatch *page =
        state != NULL
            ? croft_records_pack_cluster_events(
                  call->host, croft_vardict_number(call->arguments, "after"), state->last_id,
                  (int)croft_vardict_number(call->arguments, "limit"), error)
            : NULL;

    if (page == NULL)
        return NULL;
    return g_variant_new_parsed("{'revision': <%x>, 'lastId': <%x>, 'expired': <%x>,"
                                " 'events': <%s>, 'count': <%x>, 'last': <%x>}",
                                state->revision, state->last_id, state->expired, page->events,
                                page->count, page->last);
}

/* The events that it stores stay above last_id, and so unread, until they are all there. */
static gboolean copy_from(CroftEventLog *log, const char *source, CroftEventLogState *state,
                          GError **error)
{
    for (gint64 after = state->last_id; !g_atomic_int_get(&log->is_ending);) {
        CroftRemoteRequest request = {
            CROFT_READ_EVENTS,
            g_variant_new_parsed("{'after': <%x>, 'limit': <%x>}", after, (gint64)PAGE_MAX)};
        g_autoptr(GVariant) page = croft_remote_call(log->host, source, &request, error);

        if (page == NULL ||
            !croft_records_add_cluster_events(log->host, croft_vardict_text(page, "events"), error))
            return FALSE;

        gint64 expired = croft_vardict_number(page, "expired");
        if (expired > after && !croft_records_note_lost_events(log->host, expired, error))
            return FALSE;
        if (croft_vardict_number(page, "count") < PAGE_MAX) {
            state->revision = croft_vardict_number(page, "revision");
            state->last_id = MAX(state->last_id, croft_vardict_number(page, "lastId"));
            return croft_records_set_event_log(log->host, state, error);
        }
        after = croft_vardict_number(page, "last");
    }
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("croft-machined is stopping"));
}

/* @batch replaced one that this copy lacks. Its own host has that, and most likely all others. */
static gboolean catch_up(CroftEventLog *log, const CroftEtcdEntry *batch, CroftEventLogState *state,
                         GError **error)
{
    gint64 needed = croft_vardict_number(batch->value, "previous"), best = state->revision;
    CroftRemoteRequest request = {CROFT_READ_EVENTS, g_variant_new("a{sv}", NULL)};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(log->host, &request);
    const CroftRemoteAnswer *source = NULL, *silent = NULL;

    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result == NULL) {
            if (silent == NULL || g_str_equal(answer->host, host_of(batch)))
                silent = answer;
        } else if (croft_vardict_number(answer->result, "revision") > best) {
            best = croft_vardict_number(answer->result, "revision");
            source = answer;
        }
    }
    if (best < needed && silent != NULL)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("Only the host %s may have some events that this one missed: %s"),
                          silent->host, silent->error->message);
    if (source != NULL && !copy_from(log, source->host, state, error))
        return FALSE;
    /* They went with a host that was forgotten. */
    return state->revision >= needed ||
           croft_records_note_lost_events(log->host, ++state->last_id, error);
}

typedef struct {
    CroftEventLog *log;
    GPtrArray *batches; /* by revision */
    const CroftEtcdEntry *own;
    CroftEventLogState *state;
} Reading;

static gboolean store_batch(CroftHost *host, const CroftEtcdEntry *batch, CroftEventLogState *state,
                            GError **error)
{
    /*
     * The revision makes hosts agree again after a loss that only some of them had. "through"
     * keeps ids growing for the followers of a host that has joined.
     */
    gint64 least = MAX(FIRST_ID + batch->revision * BATCH_MAX,
                       croft_vardict_number(batch->value, "through") + 1);
    gint64 first = MAX(state->last_id + 1, least);

    state->last_id = first + croft_vardict_number(batch->value, "count") - 1;
    state->revision = batch->revision;
    return croft_records_add_event_batch(host, host_of(batch),
                                         croft_vardict_text(batch->value, "events"), first, error);
}

static gboolean store(gpointer data, GError **error)
{
    Reading *reading = data;
    CroftHost *host = reading->log->host;
    CroftEventLogState *state = reading->state;

    for (guint i = 0; i < reading->batches->len; i++) {
        const CroftEtcdEntry *batch = reading->batches->pdata[i];

        if (batch->revision > state->revision && !store_batch(host, batch, state, error))
            return FALSE;
    }
    if (reading->own != NULL) {
        g_autofree CroftInstance *instance = croft_records_get_instance(host, error);
        gint64 last = instance != NULL ? croft_events_get_last(host, error) : -1;
        gint64 through = croft_vardict_number(reading->own->value, "through");

        if (last < 0)
            return FALSE;
        /* An earlier host of this name may have written it, or these records before a restore. */
        if (g_strcmp0(croft_vardict_text(reading->own->value, "instance"), instance->id) == 0)
            state->published = MAX(state->published, MIN(through, last));
    }
    return croft_records_set_event_log(host, state, error) &&
           croft_records_prune_cluster_events(host, BATCH_MAX * (int)reading->batches->len, error);
}

static int compare_revisions(gconstpointer a, gconstpointer b)
{
    gint64 one = (*(CroftEtcdEntry *const *)a)->revision;
    gint64 other = (*(CroftEtcdEntry *const *)b)->revision;

    return (one > other) - (one < other);
}

static gboolean on_batches(GPtrArray *entries, gboolean is_whole, gint64 revision, gpointer data,
                           GError **error)
{
    CroftEventLog *log = data;
    g_autoptr(GPtrArray) batches = g_ptr_array_new();
    g_autofree CroftEventLogState *state = croft_records_get_event_log(log->host, error);
    Reading reading = {log, batches, NULL, state};
    const CroftEtcdEntry *after_gap = NULL;

    if (state == NULL)
        return FALSE;

    /* etcd goes back if it is restored from a backup. */
    if (is_whole)
        state->revision = MIN(state->revision, revision);

    gint64 missed = state->revision;
    for (guint i = 0; i < entries->len; i++) {
        CroftEtcdEntry *batch = entries->pdata[i];

        if (batch->value == NULL)
            continue;
        g_ptr_array_add(batches, batch);
        if (g_str_equal(batch->key, log->key))
            reading.own = batch;
        if (is_whole && croft_vardict_number(batch->value, "previous") > missed) {
            missed = croft_vardict_number(batch->value, "previous");
            after_gap = batch;
        }
    }
    g_ptr_array_sort(batches, compare_revisions);
    if (after_gap != NULL && !catch_up(log, after_gap, state, error))
        return FALSE;

    /* This host is the one that is sure to have its batch, once it has replaced it. */
    CroftCommit commit = reading.own != NULL ? CROFT_COMMIT_DURABLE : CROFT_COMMIT_LAZY;
    if (!croft_records_transact(log->host, commit, store, &reading, error))
        return FALSE;

    g_mutex_lock(&log->lock);
    if (is_whole || reading.own != NULL)
        log->own_revision = reading.own != NULL ? reading.own->revision : 0;
    g_mutex_unlock(&log->lock);
    croft_signal_events_added(log->host);
    croft_event_log_wake(log);
    return TRUE;
}

static gboolean put_batch(CroftEventLog *log, gint64 previous, const CroftEventBatch *batch,
                          gint64 through, GError **error)
{
    g_autofree CroftInstance *instance = croft_records_get_instance(log->host, error);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    if (instance == NULL)
        return FALSE;
    /* So a batch whose fate is unknown is never written twice. */
    croft_etcd_txn_expect(txn, log->key, previous);
    croft_etcd_txn_put(txn, log->key,
                       g_variant_new_parsed("{'instance': <%s>, 'previous': <%x>, 'through': <%x>,"
                                            " 'count': <%x>, 'events': <%s>}",
                                            instance->id, previous, through, batch->count,
                                            batch->events),
                       0);
    return croft_etcd_commit(croft_cluster_get_etcd(log->host), txn, error) >= 0;
}

/* It is woken again when the watcher has stored the batch. */
static gboolean publish(gpointer data, GTimeSpan *pause, GError **error)
{
    CroftEventLog *log = data;
    CroftHost *host = log->host;

    /* Before the state, which is then at least as new. */
    g_mutex_lock(&log->lock);
    gint64 previous = log->own_revision;
    g_mutex_unlock(&log->lock);

    g_autofree CroftEventLogState *state = croft_records_get_event_log(host, error);
    gint64 last = state != NULL ? croft_events_get_last(host, error) : -1;
    if (last < 0)
        return FALSE;
    /* The first host writes a batch even if it is empty, which shows that the copy is current. */
    if (previous < 0 || (last <= state->published && state->revision > 0))
        return TRUE;

    g_autofree CroftEventBatch *batch =
        croft_records_pack_own_events(host, state->published, last, BATCH_MAX, error);
    if (batch == NULL || !croft_cluster_check_quorum(host, error))
        return FALSE;
    if (batch->count == BATCH_MAX)
        return put_batch(log, previous, batch, batch->last, error);

    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);
    *pause = PAUSE_PER_HOST * hosts->len;
    return put_batch(log, previous, batch, last, error);
}

CroftEventLog *croft_event_log_new(CroftHost *host)
{
    CroftEventLog *log = g_new(CroftEventLog, 1);

    *log = (CroftEventLog){host, g_strconcat(PREFIX, croft_cluster_get_name(host), NULL),
                           .own_revision = -1};
    g_mutex_init(&log->lock);
    log->publisher = croft_repeater_new("events", PERIOD, publish, log);
    log->watcher = croft_etcd_watcher_new(croft_cluster_get_etcd(host), PREFIX, on_batches, log);
    return log;
}

void croft_event_log_free(CroftEventLog *log)
{
    g_atomic_int_set(&log->is_ending, TRUE);
    croft_etcd_watcher_free(log->watcher);
    croft_repeater_free(log->publisher);
    g_mutex_clear(&log->lock);
    g_free(log->key);
    g_free(log);
}

gboolean croft_event_log_await(CroftHost *host, gint64 own_id, GError **error)
{
    for (gint64 deadline = g_get_monotonic_time() + AWAIT_TIMEOUT;
         g_get_monotonic_time() < deadline; g_usleep(AWAIT_POLL)) {
        g_autofree CroftEventLogState *state = croft_records_get_event_log(host, error);

        if (state == NULL ||
            (state->revision > 0 && state->published >= MAX(own_id, state->alone_to)))
            return state != NULL;
    }
    return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                      _("This host is still exchanging events with the cluster: try again"));
}

void croft_event_log_wake(CroftEventLog *log)
{
    croft_repeater_wake(log->publisher);
}
