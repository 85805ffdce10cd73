/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/simulated-hosts.h"

#include "machine/base/signals.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/event-log.h"
#include "machine/cluster/usage-copies.h"
#include "machine/cluster/usage-sums.h"
#include "machine/records/schema.h"

struct CroftEtcdTxn {
    char *key;
    gint64 expected;
    GVariant *value;
};

SimulatedHost simulated[SIMULATED_HOSTS];

static SimulatedHost *current;
static SimulatedCommit next_commit;
static GPtrArray *changes; /* a CroftEtcdEntry for each revision */
static CroftEtcdTxn *late;

static void entry_free(gpointer data)
{
    CroftEtcdEntry *entry = data;

    g_free(entry->key);
    g_variant_unref(entry->value);
    g_free(entry);
}

void simulated_reinstall(SimulatedHost *host)
{
    test_host.records = host->host.records;
    records_make_version(CROFT_RECORDS_FIRST_VERSION - 1 +
                         g_strv_length((char **)croft_records_migrations));
    host->host.records = test_host.records;
}

void simulated_up(void)
{
    records_up();
    simulated[0].host.records = test_host.records;
    changes = g_ptr_array_new_with_free_func(entry_free);
    for (int i = 0; i < SIMULATED_HOSTS; i++) {
        g_snprintf(simulated[i].name, sizeof simulated[i].name, "host%d", i);
        croft_settings_init(&simulated[i].host.settings);
        simulated[i].is_up = TRUE;
        simulated_reinstall(&simulated[i]);
    }
}

void simulated_down(void)
{
    for (int i = 0; i < SIMULATED_HOSTS; i++)
        g_clear_pointer(&simulated[i].host.records, croft_database_close);
    test_host.records = NULL;
    g_clear_pointer(&late, croft_etcd_txn_free);
    g_clear_pointer(&changes, g_ptr_array_unref);
    records_down();
}

CroftHost *simulated_use(SimulatedHost *host)
{
    current = host;
    test_host.records = host->host.records;
    return &host->host;
}

void simulated_repeat(SimulatedHost *host, SimulatedCommit commit)
{
    g_autoptr(GError) error = NULL;
    GTimeSpan pause = 0;

    next_commit = commit;
    if (!host->repeat(host->data, &pause, &error))
        ck_assert_msg(commit != SIMULATED_COMMIT_WORKS, "%s", error->message);
}

static CroftEtcdEntry *find_entry(const char *key)
{
    for (guint i = changes->len; i-- > 0;) {
        if (g_str_equal(((CroftEtcdEntry *)changes->pdata[i])->key, key))
            return changes->pdata[i];
    }
    return NULL;
}

gboolean simulated_watch(SimulatedHost *host)
{
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    g_autoptr(GError) error = NULL;
    gboolean is_whole = host->watched < 0;

    for (guint i = MAX(host->watched, 0); i < changes->len; i++) {
        CroftEtcdEntry *entry = changes->pdata[i];

        /* The whole is not in the order of the revisions. */
        if (!is_whole || find_entry(entry->key) == entry)
            g_ptr_array_insert(entries, is_whole ? 0 : -1, entry);
    }
    host->watched =
        host->on_changes(entries, is_whole, changes->len, host->data, &error) ? changes->len : -1L;
    ck_assert_msg(error == NULL || error->code == CROFT_ERROR_UNAVAILABLE, "%s",
                  error != NULL ? error->message : "");
    return error == NULL;
}

CroftRepeater *croft_repeater_new(const char *name, GTimeSpan period, CroftRepeatFunc func,
                                  gpointer data)
{
    current->repeat = func;
    return (CroftRepeater *)current;
}

void croft_repeater_free(CroftRepeater *repeater)
{
    ((SimulatedHost *)repeater)->repeat = NULL;
}

void croft_repeater_wake(CroftRepeater *repeater)
{
}

void croft_signal_events_added(CroftHost *host)
{
}

CroftEtcdWatcher *croft_etcd_watcher_new(CroftEtcd *etcd, const char *prefix,
                                         CroftEtcdWatchFunc func, gpointer data)
{
    current->on_changes = func;
    current->data = data;
    current->watched = -1;
    return (CroftEtcdWatcher *)current;
}

void croft_etcd_watcher_free(CroftEtcdWatcher *watcher)
{
    ((SimulatedHost *)watcher)->on_changes = NULL;
}

CroftEtcdTxn *croft_etcd_txn_new(void)
{
    return g_rc_box_new0(CroftEtcdTxn);
}

static void txn_clear(gpointer data)
{
    CroftEtcdTxn *txn = data;

    g_free(txn->key);
    g_clear_pointer(&txn->value, g_variant_unref);
}

void croft_etcd_txn_free(CroftEtcdTxn *txn)
{
    g_rc_box_release_full(txn, txn_clear);
}

void croft_etcd_txn_expect(CroftEtcdTxn *txn, const char *key, gint64 revision)
{
    txn->expected = revision;
}

void croft_etcd_txn_put(CroftEtcdTxn *txn, const char *key, GVariant *value, gint64 lease)
{
    txn->key = g_strdup(key);
    txn->value = g_variant_ref_sink(value);
}

static gint64 apply(const CroftEtcdTxn *txn)
{
    const CroftEtcdEntry *old = find_entry(txn->key);

    if (txn->expected != (old != NULL ? old->revision : 0))
        return 0;

    CroftEtcdEntry entry = {g_strdup(txn->key), g_variant_ref(txn->value), changes->len + 1};
    g_ptr_array_add(changes, g_memdup2(&entry, sizeof entry));
    return entry.revision;
}

gint64 croft_etcd_commit(CroftEtcd *etcd, const CroftEtcdTxn *txn, GError **error)
{
    g_autoptr(CroftEtcdTxn) earlier = g_steal_pointer(&late);

    if (earlier != NULL)
        apply(earlier);
    if (next_commit == SIMULATED_COMMIT_WORKS)
        return apply(txn);
    if (next_commit == SIMULATED_COMMIT_UNANSWERED)
        apply(txn);
    if (next_commit == SIMULATED_COMMIT_LATE)
        late = g_rc_box_acquire((CroftEtcdTxn *)txn);
    croft_fail(error, CROFT_ERROR_INTERRUPTED, "etcd did not answer");
    return -1;
}

gboolean croft_cluster_is_member(CroftHost *host)
{
    return ((SimulatedHost *)host)->is_member;
}

const char *croft_cluster_get_name(CroftHost *host)
{
    return ((SimulatedHost *)host)->name;
}

CroftEtcd *croft_cluster_get_etcd(CroftHost *host)
{
    return NULL;
}

gboolean croft_cluster_check_quorum(CroftHost *host, GError **error)
{
    return TRUE;
}

void croft_cluster_host_free(CroftClusterHost *member)
{
    g_free(member);
}

static SimulatedHost *find_member(const char *name)
{
    for (int i = 0; i < SIMULATED_HOSTS; i++) {
        if (simulated[i].is_member && g_str_equal(simulated[i].name, name))
            return &simulated[i];
    }
    return NULL;
}

CroftClusterHost *croft_cluster_find_host(CroftHost *host, const char *name, GError **error)
{
    SimulatedHost *found = find_member(name);

    if (found == NULL) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no host %s", name);
        return NULL;
    }
    return g_memdup2(&(CroftClusterHost){found->name, NULL, found->is_up},
                     sizeof(CroftClusterHost));
}

GPtrArray *croft_cluster_list_hosts(CroftHost *host)
{
    GPtrArray *hosts = g_ptr_array_new_with_free_func(g_free);

    for (int i = 0; i < SIMULATED_HOSTS; i++) {
        if (simulated[i].is_member)
            g_ptr_array_add(hosts, croft_cluster_find_host(host, simulated[i].name, NULL));
    }
    return hosts;
}

GVariant *croft_remote_call(CroftHost *host, const char *target, const CroftRemoteRequest *request,
                            GError **error)
{
    static const CroftRemoteOperation operations[] = {
        {CROFT_READ_EVENTS, croft_event_log_handle_read},
        {CROFT_SUM_USAGE, croft_cluster_handle_sum_usage},
        {CROFT_OFFER_USAGE, croft_usage_copies_handle_offer},
        {CROFT_READ_SPANS, croft_usage_copies_handle_read},
        {CROFT_WRITE_SPANS, croft_usage_copies_handle_write},
    };
    g_autoptr(GVariant) arguments = g_variant_ref_sink(
        request->arguments != NULL ? request->arguments : g_variant_new("a{sv}", NULL));
    SimulatedHost *other = find_member(target);

    for (gsize i = 0; other != NULL && other->is_up && i < G_N_ELEMENTS(operations); i++) {
        if (g_str_equal(operations[i].name, request->operation)) {
            CroftRemoteCall call = {&other->host, croft_cluster_get_name(host), arguments};
            GVariant *result = operations[i].handle(&call, error);

            croft_assert_ok(result, error != NULL ? *error : NULL);
            return g_variant_take_ref(result);
        }
    }
    croft_fail(error, CROFT_ERROR_UNAVAILABLE, "The host %s is down", target);
    return NULL;
}

static void answer_free(gpointer data)
{
    CroftRemoteAnswer *answer = data;

    g_clear_pointer(&answer->result, g_variant_unref);
    g_clear_error(&answer->error);
    g_free(answer);
}

GPtrArray *croft_remote_call_all(CroftHost *host, const CroftRemoteRequest *request)
{
    g_autoptr(GVariant) arguments = g_variant_ref_sink(request->arguments);
    GPtrArray *answers = g_ptr_array_new_with_free_func(answer_free);

    for (int i = 0; i < SIMULATED_HOSTS; i++) {
        if (!simulated[i].is_member)
            continue;

        CroftRemoteAnswer *answer = g_new0(CroftRemoteAnswer, 1);
        answer->host = simulated[i].name;
        answer->result =
            croft_remote_call(host, answer->host,
                              &(CroftRemoteRequest){request->operation, arguments}, &answer->error);
        g_ptr_array_add(answers, answer);
    }
    return answers;
}

/* The directory is empty. */

void croft_home_free(CroftHome *home)
{
    g_free(home);
}

CroftHome *croft_directory_get(CroftHost *host, const char *id, CroftEtcdRead read, GError **error)
{
    croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no %s", id);
    return NULL;
}

CroftHome *croft_directory_find(CroftHost *host, const char *kind, const char *owner,
                                const char *name, CroftEtcdRead read, GError **error)
{
    return croft_directory_get(host, name, read, error);
}
