/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Two hosts merge their accounts through an etcd in memory, and keep copies of each other's. */
#include "common/json.h"
#include "machine/account/merge.h"
#include "machine/account/shared-rows.h"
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
static guint revoked;

/* The linker puts these two in the place of the functions that need a bus. */
/* NOLINTBEGIN(bugprone-reserved-identifier) */
CroftEtcd *__wrap_croft_cluster_get_etcd(CroftHost *host);
void __wrap_croft_signal_revoked(CroftHost *host, GStrv ids);

CroftEtcd *__wrap_croft_cluster_get_etcd(CroftHost *host)
{
    return &memory_etcd.etcd;
}

void __wrap_croft_signal_revoked(CroftHost *host, GStrv ids)
{
    revoked += g_strv_length(ids);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static CroftHost *use(int number)
{
    test_host.records = hosts[number].records;
    return &hosts[number];
}

static void setup(void)
{
    records_up();
    memory_etcd_up();
    for (int i = 0; i < 2; i++) {
        records_make_version(CROFT_RECORDS_FIRST_VERSION - 1 +
                             g_strv_length((char **)croft_records_migrations));
        hosts[i] = test_host;
        hosts[i].cluster = &cluster;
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

static gboolean catch_up(int number, GError **error)
{
    g_autoptr(GPtrArray) entries =
        croft_etcd_list(&memory_etcd.etcd, CROFT_SHARED_PREFIX, CROFT_ETCD_CURRENT, NULL, NULL);

    return croft_shared_apply(use(number), entries, TRUE, error);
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
    croft_assert_ok(catch_up(0, &error), error);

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

    croft_assert_ok(catch_up(0, &error), error);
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
    ck_assert(!catch_up(0, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "lost");
    ck_assert_int_eq(records_read("SELECT count(*) FROM keys"), 1);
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
                             a_seal_opens_only_unchanged_with_its_secret_and_key)
