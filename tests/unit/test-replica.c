/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Two hosts merge and change their accounts through an etcd in memory. */
#include "common/json.h"
#include "etcd/watcher.h"
#include "machine/account/budget.h"
#include "machine/account/env.h"
#include "machine/account/keys.h"
#include "machine/account/merge.h"
#include "machine/account/owner-admin.h"
#include "machine/account/replica.h"
#include "machine/account/shared-rows.h"
#include "machine/account/tokens.h"
#include "machine/account/usage.h"
#include "machine/base/queue.h"
#include "machine/cluster/cluster-private.h"
#include "machine/cluster/seal.h"
#include "machine/records/keys.h"
#include "machine/records/schema.h"
#include "support/memory-etcd.h"
#include "support/records.h"

#define KEYS 250

static CroftMembership membership = {"any", .secret = "the secret"};
static CroftCluster cluster = {&membership};
static CroftHost hosts[2];
static CroftHost *used;
static guint revoked;

static gboolean catch_up(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) entries =
        croft_etcd_list(&memory_etcd.etcd, CROFT_SHARED_PREFIX, CROFT_ETCD_CURRENT, NULL, error);

    return entries != NULL && croft_shared_apply(host, entries, TRUE, error);
}

/* The linker puts these in the place of the functions that need a bus or a thread. */
__typeof__(croft_cluster_get_etcd) __wrap_croft_cluster_get_etcd;
__typeof__(croft_cluster_check_quorum) __wrap_croft_cluster_check_quorum;
__typeof__(croft_cluster_list_hosts) __wrap_croft_cluster_list_hosts;
__typeof__(croft_remote_call_all) __wrap_croft_remote_call_all;
__typeof__(croft_etcd_watcher_new) __wrap_croft_etcd_watcher_new;
__typeof__(croft_etcd_watcher_await) __wrap_croft_etcd_watcher_await;
void __wrap_croft_signal_revoked(CroftHost *host, GStrv ids);

CroftEtcd *__wrap_croft_cluster_get_etcd(CroftHost *host)
{
    return &memory_etcd.etcd;
}

gboolean __wrap_croft_cluster_check_quorum(CroftHost *host, GError **error)
{
    return TRUE;
}

GPtrArray *__wrap_croft_cluster_list_hosts(CroftHost *host)
{
    return g_ptr_array_new();
}

/* So the other host is always behind, until it makes a change itself. */
GPtrArray *__wrap_croft_remote_call_all(CroftHost *host, const CroftRemoteRequest *request)
{
    g_variant_unref(g_variant_ref_sink(request->arguments));
    return g_ptr_array_new();
}

CroftEtcdWatcher *__wrap_croft_etcd_watcher_new(CroftEtcd *etcd, const char *prefix,
                                                CroftEtcdWatchFunc func, gpointer data)
{
    return (CroftEtcdWatcher *)hosts;
}

gboolean __wrap_croft_etcd_watcher_await(CroftEtcdWatcher *watcher, gint64 revision,
                                         GTimeSpan timeout, GError **error)
{
    return catch_up(used, error);
}

void __wrap_croft_signal_revoked(CroftHost *host, GStrv ids)
{
    revoked += g_strv_length(ids);
}

static CroftHost *use(int number)
{
    test_host.records = hosts[number].records;
    return used = &hosts[number];
}

static void setup(void)
{
    records_up();
    memory_etcd_up();
    cluster.is_member = FALSE;
    revoked = 0;
    for (int i = 0; i < 2; i++) {
        records_make_version(CROFT_RECORDS_FIRST_VERSION - 1 +
                             g_strv_length((char **)croft_records_migrations));
        hosts[i] = test_host;
        hosts[i].cluster = &cluster;
        hosts[i].secret = i == 0 ? "one" : "two";
        records_write("UPDATE instance SET secret = '%s'", hosts[i].secret);
        test_host.records = NULL;
    }
}

static void teardown(void)
{
    for (int i = 0; i < 2; i++)
        croft_database_close(hosts[i].records);
    test_host.records = NULL;
    memory_etcd_down();
    records_down();
}

/* Each key but every tenth is made by the one before. */
static void add_keys(int first, int count)
{
    for (int i = first; i < first + count; i++)
        records_write("INSERT INTO keys (id, owner, hash, name, scopes, isolated, parent,"
                      " generation, created_at) VALUES ('%020d', 1, 'h', 'é\"', 'read', 0,"
                      " iif(%d, '%020d', NULL), 1, 1 << 60)",
                      9999 - i, i % 10, 10000 - i);
}

static gboolean merge(int number, GError **error)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);

    return croft_accounts_merge(use(number), notes, error);
}

static char *dump(int number)
{
    GString *all = g_string_new(NULL);

    for (int kind = 0; kind < CROFT_N_SHARED; kind++) {
        g_autoptr(GError) error = NULL;
        g_autoptr(GPtrArray) names = croft_records_list_shared(use(number), kind, &error);

        croft_assert_ok(names, error);
        for (guint i = 0; i < names->len; i++) {
            const CroftSharedName *name = names->pdata[i];
            g_autoptr(GVariant) value = NULL;

            croft_assert_ok(croft_records_get_shared(use(number), kind, name->owner, name->name,
                                                     &value, &error),
                            error);
            g_string_append_printf(all, "\n%s %s ", name->owner_name, name->name);
            croft_json_append(all, value);
        }
    }
    return g_string_free(all, FALSE);
}

START_TEST(a_merge_that_keeps_failing_ends_with_everything_on_both_hosts)
{
    g_autoptr(GError) error = NULL;

    for (int i = 0; i < 2; i++) {
        use(i);
        add_keys(i * KEYS, KEYS);
        records_write("INSERT INTO pairs VALUES ('owner 1', 'owner-variable', 'V%d', char(1, 233)),"
                      " ('owner 1', 'owner-variable', 'id', '12')",
                      i);
        records_write(
            "INSERT INTO registries VALUES (2, 'r%d', 'u', 'p', 1), (2, 'r', 'u', 'p', %d)", i, i);
        records_write("UPDATE accounts SET %s",
                      i == 0 ? "max_budget = 0.1" : "max_memory = 1 << 53");
        memory_etcd.fault_rate = 0.2;
        while (!merge(i, NULL))
            memory_etcd_deliver_late();
    }
    memory_etcd.fault_rate = 0;
    croft_assert_ok(catch_up(use(0), &error), error);

    g_autofree char *first = dump(0), *second = dump(1);
    ck_assert(g_str_equal(first, second));
    ck_assert_int_eq(records_read("SELECT count(*) FROM keys WHERE name = 'é\"'"), 2 * KEYS);
    ck_assert_int_eq(records_read("SELECT count(DISTINCT signer) FROM keys"), 2);
    ck_assert_int_eq(records_read("SELECT count(*) FROM pairs"), 3);
    ck_assert_int_eq(records_read("SELECT count(*) FROM pairs WHERE value = char(1, 233)"), 2);
    ck_assert_int_eq(records_read("SELECT count(*) FROM registries"), 3);
    ck_assert(records_read("SELECT max_budget = 0.1 AND max_memory = 1 << 53 FROM accounts"));
    ck_assert_uint_eq(revoked, 0);
}
END_TEST

START_TEST(a_key_that_was_revoked_meanwhile_does_not_come_back_with_a_host)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();
    g_autofree char *path = NULL, *key = NULL;

    use(0);
    add_keys(0, 20);
    croft_assert_ok(merge(0, &error), error);
    path = croft_records_get_key_path(use(0), "00000000000000009997", NULL);
    key = croft_shared_key(CROFT_SHARED_KEY, "ann", path);
    croft_etcd_txn_delete_prefix(txn, key);
    ck_assert_int_gt(croft_etcd_commit(&memory_etcd.etcd, txn, NULL), 0);

    croft_assert_ok(croft_records_reset_shared(use(0), &error) && merge(0, &error), error);
    ck_assert_int_eq(records_read("SELECT count(*) FROM keys"), 12);
    ck_assert_uint_eq(revoked, 8);
}
END_TEST

START_TEST(a_conflict_is_named_and_changes_nothing)
{
    g_autoptr(GError) error = NULL;

    for (int i = 0; i < 2; i++) {
        use(i);
        records_write("INSERT INTO pairs VALUES ('owner 1', 'owner-variable', 'id', '%d')", i);
        records_write("UPDATE accounts SET max_running = %d WHERE owner = 2", i);
    }
    croft_assert_ok(merge(0, &error), error);
    memory_etcd.transactions = 0;
    ck_assert(!merge(1, &error));
    croft_assert_error(error, CROFT_ERROR_WRONG_STATE,
                       "the limit running of ben, the variable id of ann");
    ck_assert_uint_eq(memory_etcd.transactions, 0);
}
END_TEST

START_TEST(owners_who_were_apart_stay_apart)
{
    g_autoptr(GError) error = NULL;
    CroftOwner owner;

    use(1);
    records_write("UPDATE owners SET uid = 7 WHERE name = 'ben'");
    records_write("INSERT INTO owners VALUES (3, 1001, 'ann'), (4, NULL, 'cy'), (5, 8, 'cy')");
    croft_assert_ok(merge(0, &error) && merge(1, &error), error);
    ck_assert(records_read("SELECT group_concat(name, ' ') = 'ann:1000 ben:7 ann cy cy:8 root ben'"
                           " FROM (SELECT name FROM owners ORDER BY id)"));

    croft_assert_ok(catch_up(use(0), &error), error);
    records_write("UPDATE instance SET joined = 1");
    croft_assert_ok(croft_records_add_user(use(0), 9, "cy", &error), error);
    croft_assert_ok(croft_owner_for_name(use(0), "cy", &owner, &error), error);
    ck_assert_int_ne(croft_records_find_user(use(0), 9, NULL), owner.id);
}
END_TEST

START_TEST(an_etcd_that_was_emptied_deletes_nothing)
{
    g_autoptr(GError) error = NULL;

    use(0);
    add_keys(0, 1);
    ck_assert(!catch_up(use(0), &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "lost");
    ck_assert_int_eq(records_read("SELECT count(*) FROM keys"), 1);
}
END_TEST

static void join_both(void)
{
    g_autoptr(GError) error = NULL;

    cluster.is_member = TRUE;
    croft_assert_ok(merge(0, &error) && merge(1, &error), error);
    croft_replica_start(used);
}

static char *make_key(int number, const CroftRights *maker)
{
    g_autoptr(GError) error = NULL;
    GVariant *made = croft_key_create(use(number), maker, &(CroftKeySpec){NULL}, &error);

    croft_assert_ok(made, error);

    g_autoptr(GVariant) held = g_variant_ref_sink(made);
    return g_strdup(croft_vardict_text(held, "key"));
}

static gboolean takes(int number, const char *key, CroftRights *rights)
{
    ck_assert(catch_up(use(number), NULL));
    return croft_key_authenticate(used, key, NULL, rights, NULL);
}

START_TEST(a_key_and_its_tokens_hold_on_both_hosts_until_it_is_revoked)
{
    CroftRights user = {test_ann, .scopes = CROFT_SCOPES_ALL}, parent, rights;
    g_autoptr(GError) error = NULL;
    g_autofree char *early = make_key(0, &user);

    ck_assert(croft_key_authenticate(used, early, NULL, &parent, NULL));

    g_autofree char *derived = croft_key_derive(used, &parent, "00000000000000000001", NULL);
    join_both();

    g_autofree char *child = make_key(1, &parent);
    ck_assert(takes(1, derived, &rights) && takes(0, child, &rights));

    g_autofree CroftKeyRecord *record = croft_records_get_key(used, rights.key, NULL);
    g_autoptr(GVariant) first = g_variant_ref_sink(croft_tokens_issue(used, record, "c", 0));
    GVariant *floating =
        croft_tokens_refresh(use(1), croft_vardict_text(first, "refreshToken"), "c", 0, &error);
    croft_assert_ok(floating, error);

    g_autoptr(GVariant) second = g_variant_ref_sink(floating);
    ck_assert(takes(0, croft_vardict_text(second, "accessToken"), &rights));
    ck_assert_int_eq(records_read("SELECT sum(refreshes) FROM keys"), 1);

    croft_assert_ok(croft_key_revoke(use(1), &user, parent.key, &error), error);
    ck_assert(!takes(0, child, &rights) && !takes(0, derived, &rights));
    ck_assert_uint_ge(revoked, 4);
}
END_TEST

static gboolean set_variable(int number, const char *name)
{
    g_autoptr(GVariant) pair = g_variant_ref_sink(g_variant_new_parsed("{%s: 'x'}", name));

    return croft_env_set(use(number), test_ann.id, pair, NULL);
}

/* The second host gets in before the first one's transaction, after it has read. */
static void overtake(void)
{
    static int requests;

    if (++requests < 3)
        return;
    memory_etcd.before_request = NULL;
    ck_assert(catch_up(use(1), NULL));
    ck_assert(set_variable(1, "B"));
    use(0);
}

START_TEST(a_change_that_is_overtaken_is_made_again)
{
    CroftQueues *queues = hosts[1].queues = croft_queues_new();

    join_both();
    memory_etcd.transactions = 0;
    memory_etcd.before_request = overtake;
    ck_assert(set_variable(0, "A"));
    ck_assert_uint_eq(memory_etcd.transactions, 3);
    ck_assert_int_eq(records_read("SELECT count(*) FROM pairs"), 2);
    croft_queues_free(queues);
}
END_TEST

static void set_budget(const char *amount)
{
    g_autoptr(GVariant) limits =
        g_variant_ref_sink(g_variant_new_parsed("{'budget': <%s>}", amount));
    g_autoptr(GError) error = NULL;
    GVariant *owner = croft_owners_set_quota(use(0), "ben", limits, &error);

    croft_assert_ok(owner, error);
    g_variant_unref(g_variant_ref_sink(owner));
}

/* Each host spends that much more. Returns how many events there are on both. */
static int spend(double amount)
{
    int events = 0;

    for (int i = 0; i < 4; i++) {
        g_autoptr(GError) error = NULL;

        ck_assert(catch_up(use(i % 2), NULL));
        records_write("UPDATE accounts SET spent = spent + %g, month = %" G_GINT64_FORMAT,
                      i < 2 ? amount : 0, croft_month_start(g_get_real_time(), 0));
        g_ptr_array_unref(croft_budget_review(used, NULL));
        croft_assert_ok(croft_budget_share(used, &error), error);
        events += i < 2 ? 0 : (int)records_read("SELECT count(*) FROM events");
    }
    return events;
}

START_TEST(a_budget_is_spent_together_and_each_event_comes_once)
{
    hosts[0].settings.prices[0] = 1;
    join_both();
    set_budget("10.1");
    ck_assert_int_eq(spend(4), 0);
    ck_assert_int_eq(spend(0.5), 1);
    ck_assert(!croft_budget_is_spent(use(0), test_ben.id));
    ck_assert_int_eq(spend(1), 2);
    ck_assert(croft_budget_is_spent(use(0), test_ben.id));
    ck_assert_int_eq(spend(1), 2);

    set_budget("100");
    ck_assert_int_eq(spend(0), 2);
    set_budget("10.1");
    ck_assert_int_eq(spend(0), 4);
}
END_TEST

START_TEST(a_seal_opens_only_unchanged_with_its_secret_and_key)
{
    g_autoptr(GVariant) value = g_variant_ref_sink(g_variant_new_parsed("{'a': <'b'>}"));
    g_autoptr(GVariant) sealed = g_variant_ref_sink(croft_seal("secret", "key", value));
    g_autoptr(GVariant) opened = croft_unseal("secret", "key", sealed, NULL);
    const char *text = croft_vardict_text(sealed, "sealed");

    ck_assert(g_variant_equal(opened, value));
    ck_assert_ptr_null(croft_unseal("other", "key", sealed, NULL));
    ck_assert_ptr_null(croft_unseal("secret", "other", sealed, NULL));
    /* The last digits hold padding. */
    for (gsize i = 0; i < 2 * (strlen(text) - 4); i++) {
        g_autofree char *changed = g_strdup(text);

        changed[i / 2] = i % 2 ? '\0' : text[i / 2] == 'A' ? 'B' : 'A';

        g_autoptr(GVariant) forged = g_variant_ref_sink(
            g_variant_new_parsed("{'format': <int64 1>, 'sealed': <%s>}", changed));
        ck_assert_ptr_null(croft_unseal("secret", "key", forged, NULL));
    }
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(setup, teardown,
                             a_merge_that_keeps_failing_ends_with_everything_on_both_hosts,
                             a_key_that_was_revoked_meanwhile_does_not_come_back_with_a_host,
                             a_conflict_is_named_and_changes_nothing,
                             owners_who_were_apart_stay_apart,
                             an_etcd_that_was_emptied_deletes_nothing,
                             a_key_and_its_tokens_hold_on_both_hosts_until_it_is_revoked,
                             a_change_that_is_overtaken_is_made_again,
                             a_budget_is_spent_together_and_each_event_comes_once,
                             a_seal_opens_only_unchanged_with_its_secret_and_key)
