/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The directory of two hosts, on an etcd in memory that loses requests and answers. */
#include "common/json.h"
#include "machine/cluster/cluster-private.h"
#include "machine/cluster/directory.h"
#include "machine/records/named.h"
#include "machine/records/records.h"
#include "support/records.h"

#define STEPS 600
#define NAMES 5

typedef struct {
    char *value; /* in base64 */
    gint64 revision;
} Stored;

static GHashTable *stored; /* by the key, decoded */
static gint64 revision;
static GRand *rand_source;
static double fault_rate;
static GQueue late; /* transactions that timed out, and have yet to arrive */
static CroftHost hosts[2];

static char *decode(GVariant *object, const char *name)
{
    const char *text = croft_vardict_text(object, name);
    gsize length;
    g_autofree guchar *bytes = text != NULL ? g_base64_decode(text, &length) : NULL;

    return bytes != NULL ? g_strndup((char *)bytes, length) : NULL;
}

static GVariant *get_element(GVariant *object, const char *name, gsize index)
{
    g_autoptr(GVariant) list = g_variant_lookup_value(object, name, NULL);
    GVariant *element = NULL;

    if (index < g_variant_n_children(list))
        g_variant_get_child(list, index, "v", &element);
    return element;
}

static gboolean transact(GVariant *txn)
{
    for (gsize i = 0;; i++) {
        g_autoptr(GVariant) condition = get_element(txn, "compare", i);

        if (condition == NULL)
            break;

        g_autofree char *key = decode(condition, "key");
        const Stored *entry = g_hash_table_lookup(stored, key);
        if ((entry != NULL ? entry->revision : 0) !=
            croft_vardict_number(condition, "mod_revision"))
            return FALSE;
    }
    revision++;
    for (gsize i = 0;; i++) {
        g_autoptr(GVariant) change = get_element(txn, "success", i);
        g_autoptr(GVariant) request = NULL;
        const char *kind;

        if (change == NULL)
            return TRUE;
        ck_assert_uint_lt(i, CROFT_ETCD_OPERATIONS_MAX);
        g_variant_get_child(change, 0, "{&sv}", &kind, &request);

        g_autofree char *key = decode(request, "key");
        Stored entry = {g_strdup(croft_vardict_text(request, "value")), revision};
        if (g_str_equal(kind, "request_put"))
            g_hash_table_insert(stored, g_strdup(key), g_memdup2(&entry, sizeof entry));
        else
            g_hash_table_remove(stored, key);
    }
}

static char *read_range(GVariant *request)
{
    g_autofree char *from = decode(request, "key"), *end = decode(request, "range_end");
    GString *json = g_string_new("{\"kvs\":[");
    GHashTableIter each;
    const char *key;
    const Stored *entry;

    g_hash_table_iter_init(&each, stored);
    while (g_hash_table_iter_next(&each, (gpointer *)&key, (gpointer *)&entry)) {
        if (end != NULL ? strcmp(key, from) < 0 || strcmp(key, end) >= 0 : !g_str_equal(key, from))
            continue;

        g_autofree char *encoded = g_base64_encode((const guchar *)key, strlen(key));
        g_string_append_printf(json, "%s{\"key\":\"%s\",\"value\":\"%s\",\"mod_revision\":\"%d\"}",
                               json->str[json->len - 1] == '[' ? "" : ",", encoded, entry->value,
                               (int)entry->revision);
    }
    return g_string_free(g_string_append(json, "]}"), FALSE);
}

static char *request(CroftEtcd *etcd, const char *path, const char *json, GError **error)
{
    g_autoptr(GVariant) parsed = croft_json_parse(json, strlen(json), G_MAXUINT, NULL);
    gboolean fails = g_rand_double(rand_source) < fault_rate;

    if (g_str_equal(path, "kv/range") && fails) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, "no quorum");
        return NULL;
    }
    if (g_str_equal(path, "kv/range"))
        return read_range(parsed);
    if (!fails) {
        gboolean succeeded = transact(parsed);

        return g_strdup_printf("{\"succeeded\":%s,\"header\":{\"revision\":\"%d\"}}",
                               succeeded ? "true" : "false", (int)revision);
    }
    if (g_rand_boolean(rand_source))
        g_queue_push_tail(&late, g_variant_ref(parsed));
    else if (g_rand_boolean(rand_source))
        transact(parsed);
    croft_fail(error, CROFT_ERROR_INTERRUPTED, "timed out");
    return NULL;
}

/* These two stand in for the ones that call croft-clusterd. */
CroftEtcd *croft_cluster_get_etcd(CroftHost *host)
{
    static CroftEtcd etcd = {request};

    return &etcd;
}

gboolean croft_cluster_check_quorum(CroftHost *host, GError **error)
{
    return TRUE;
}

static void stored_free(gpointer entry)
{
    g_free(((Stored *)entry)->value);
    g_free(entry);
}

static void on_changed(CroftHost *host, const char *id)
{
}

static void setup(void)
{
    static CroftMembership memberships[] = {{"one"}, {"two"}};
    static CroftCluster clusters[2];

    records_up();
    for (int i = 0; i < 2; i++) {
        records_make_version(4);
        records_upgrade();
        clusters[i] = (CroftCluster){&memberships[i], .directory = croft_directory_new()};
        hosts[i] = (CroftHost){.records = g_steal_pointer(&test_host.records),
                               .cluster = &clusters[i],
                               .on_sandbox_changed = on_changed};
        croft_cluster_set_member(&hosts[i], TRUE);
    }
    stored = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, stored_free);
    rand_source = croft_test_rand_new();
}

static void teardown(void)
{
    for (int i = 0; i < 2; i++) {
        croft_database_close(hosts[i].records);
        croft_directory_free(hosts[i].cluster->directory);
    }
    g_hash_table_unref(stored);
    g_rand_free(rand_source);
    records_down();
}

static gboolean record(CroftHost *host, const char *id, const char *name)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, NULL,
                                "INSERT INTO volumes (id, owner, name, maker, size, created_at)"
                                " VALUES (?, 1, ?, '', 1, 1)",
                                "ss", id, name);
}

static gboolean create(CroftHost *host, const char *name, gboolean is_recorded, GError **error)
{
    g_autofree char *id = croft_id_new();
    g_autoptr(CroftReservation) reservation =
        croft_directory_reserve(host, CROFT_KIND_VOLUME, test_ann.id, (const char *[]){id, NULL},
                                (const char *[]){name, NULL}, NULL, error);

    return reservation != NULL && is_recorded && record(host, id, name);
}

static gboolean has(CroftHost *host, const char *name)
{
    return croft_records_has_named(host, CROFT_KIND_VOLUME, test_ann.id, name);
}

static void delete (CroftHost *host, const char *name, gboolean is_settled)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL, "DELETE FROM volumes WHERE name = ? RETURNING id", "s", name);

    if (row != NULL && is_settled)
        croft_directory_settle(host, croft_vardict_text(row, "id"));
}

static void deliver_late(void)
{
    g_autoptr(GVariant) txn = g_queue_pop_head(&late);

    if (txn != NULL)
        transact(txn);
}

static void assert_agreement(void)
{
    guint count = 0;

    for (int i = 0; i < 2; i++) {
        g_autoptr(GPtrArray) records = croft_records_list_named(&hosts[i], NULL);

        for (guint j = 0; j < records->len; j++, count++) {
            const CroftNamed *named = records->pdata[j];
            g_autoptr(CroftHome) home = croft_directory_find(&hosts[i], named->kind, "ann",
                                                             named->name, CROFT_ETCD_CURRENT, NULL);

            ck_assert_ptr_nonnull(home);
            ck_assert_str_eq(home->id, named->id);
            ck_assert_str_eq(home->host, croft_cluster_get_name(&hosts[i]));
        }
    }
    ck_assert_uint_eq(g_hash_table_size(stored), 3 * count);
}

START_TEST(no_name_is_given_twice_and_none_is_lost)
{
    guint made = 0;

    fault_rate = 0.15;
    for (int step = 0; step < STEPS; step++) {
        CroftHost *host = &hosts[g_rand_int_range(rand_source, 0, 2)];
        g_autofree char *name = g_strdup_printf("v%d", g_rand_int_range(rand_source, 0, NAMES));
        int choice = g_rand_int_range(rand_source, 0, 10);

        if (choice < 5)
            made += create(host, name, choice > 0, NULL);
        else if (choice < 8)
            delete (host, name, choice > 5); /* or its service is killed before it settles */
        else if (choice < 9)
            deliver_late();
        else if (croft_directory_sync(host, NULL, NULL))
            continue;
        ck_assert_msg(!has(&hosts[0], name) || !has(&hosts[1], name), "step %d: %s twice", step,
                      name);
    }
    ck_assert_uint_gt(made, STEPS / 30);

    fault_rate = 0;
    while (late.length > 0)
        deliver_late();
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    for (int i = 0; i < 2; i++)
        ck_assert(croft_directory_sync(&hosts[i], notes, NULL));
    ck_assert_uint_eq(notes->len, 0);
    assert_agreement();
}
END_TEST

START_TEST(a_name_that_a_crash_left_behind_can_be_used_at_once)
{
    g_autoptr(GError) error = NULL;

    croft_assert_ok(create(&hosts[0], "data", TRUE, &error), error);
    ck_assert(!create(&hosts[1], "data", TRUE, &error));
    croft_assert_error(error, CROFT_ERROR_NAME_TAKEN, "data");
    delete (&hosts[0], "data", FALSE);
    croft_assert_ok(create(&hosts[0], "data", TRUE, &error), error);
    assert_agreement();
}
END_TEST

START_TEST(many_names_are_reserved_all_or_none)
{
    g_auto(GStrv) ids = g_new0(char *, 65), names = g_new0(char *, 65);
    g_autoptr(GError) error = NULL;
    guint taken = 0;

    for (int i = 0; i < 64; i++) {
        ids[i] = croft_id_new();
        names[i] = g_strdup_printf("copy-%d", i);
    }
    croft_assert_ok(create(&hosts[1], "copy-60", TRUE, &error), error);
    ck_assert_ptr_null(croft_directory_reserve(&hosts[0], CROFT_KIND_VOLUME, test_ann.id,
                                               (const char *const *)ids, (const char *const *)names,
                                               &taken, &error));
    croft_assert_error(error, CROFT_ERROR_NAME_TAKEN, "copy-60");
    ck_assert_uint_eq(taken, 60);
    assert_agreement();
}
END_TEST

START_TEST(a_host_that_joins_renames_what_clashes)
{
    g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *longest = g_strnfill(CROFT_NAME_MAX, 'x');
    g_autoptr(GError) error = NULL;

    croft_assert_ok(create(&hosts[0], "data", TRUE, &error), error);
    croft_assert_ok(create(&hosts[0], longest, TRUE, &error), error);
    ck_assert(record(&hosts[1], "00000000000000000001", "data"));
    ck_assert(record(&hosts[1], "abcdef00000000000002", longest));
    ck_assert(record(&hosts[1], "00000000000000000003", "other"));

    croft_assert_ok(croft_directory_sync(&hosts[1], notes, &error), error);
    strcpy(longest + CROFT_NAME_MAX - 9, "-abcdef00");
    ck_assert(has(&hosts[1], "data-two") && has(&hosts[1], longest) && has(&hosts[1], "other"));
    ck_assert_uint_eq(notes->len, 2);
    assert_agreement();
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(setup, teardown, no_name_is_given_twice_and_none_is_lost,
                             a_name_that_a_crash_left_behind_can_be_used_at_once,
                             many_names_are_reserved_all_or_none,
                             a_host_that_joins_renames_what_clashes)
