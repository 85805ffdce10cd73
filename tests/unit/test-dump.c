/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A sandbox's rows on their way to another host, and the records of its copy in S3. */
#include "common/json.h"
#include "machine/records/dump.h"
#include "machine/records/s3-copies.h"
#include "machine/records/transits.h"
#include "support/records.h"

#define ID "00000000000000000001"
#define ODD "it''s \"é\" \\ 🙂\n\t"

static void add_sandbox(void)
{
    records_add_sandbox(&test_ann, 1, "stopped");
    records_write("UPDATE sandboxes SET disk_item = 'd', place = 9, expires_at = 1 << 60");
    records_write("INSERT INTO pairs VALUES ('" ID "', 'label', 'a', '" ODD "'),"
                  " ('" ID "', 'variable', 'N', '007')");
    records_write("INSERT INTO ports (id, sandbox, port, token, public, localhost)"
                  " VALUES ('p', '" ID "', 80, 't', 0, 0)");
    records_write("INSERT INTO history (owner, sandbox, name, time, action)"
                  " VALUES (1, '" ID "', 's1', 2, 'first'), (1, '" ID "', 's1', 1, 'second')");
    records_write("INSERT INTO requests (owner, realm, key, digest, sandbox, owner_access,"
                  " created_at, claim, errand, holder, done, bytes)"
                  " VALUES (1, '', 'k', '', '" ID "', 0, 1, 'c', 'c', 'h', 1, 600)");
    records_write("INSERT INTO results SELECT id, 0, 'output' FROM requests");
}

static GVariant *parse(const char *json)
{
    g_autoptr(GError) error = NULL;
    GVariant *dump = croft_json_parse(json, strlen(json), G_MAXINT, &error);

    croft_assert_ok(dump, error);
    return dump;
}

/* As JSON. It leaves no record here, and the sandbox in transit. */
static char *send_away(void)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) dump = croft_dump_make(&test_host, ID, &error);

    croft_assert_ok(dump, error);
    croft_assert_ok(croft_transit_begin(&test_host, ID, CROFT_ROLE_LEAVING, "b", 5, &error) &&
                        croft_dump_erase(&test_host, ID, &error),
                    error);
    return croft_json_format(dump);
}

static void load(const char *json)
{
    g_autoptr(GVariant) dump = parse(json);
    g_autoptr(GError) error = NULL;

    croft_assert_ok(croft_dump_load(&test_host, dump, ID, test_ben.id, 4, "new", NULL, &error),
                    error);
}

START_TEST(a_sandbox_comes_through_whole_and_without_events)
{
    add_sandbox();

    double events = records_read("SELECT count(*) FROM events");
    g_autofree char *json = send_away();
    ck_assert(records_read("(SELECT count(*) FROM history) + (SELECT count(*) FROM requests)"
                           " + (SELECT count(*) FROM pairs) + (SELECT count(*) FROM ports)") == 0);
    load(json);
    ck_assert(records_read("SELECT count(*) FROM events") == events);
    ck_assert(records_read("SELECT owner = 2 AND epoch = 4 AND disk_item = 'new' AND place = 9"
                           " AND expires_at = 1 << 60 AND delete_at IS NULL FROM sandboxes"));
    ck_assert(records_read("SELECT value = '" ODD "' FROM labelled WHERE owner = 2"));
    ck_assert(records_read("SELECT value = '007' FROM pairs WHERE kind = 'variable'"));
    ck_assert(records_read("SELECT id = 'p' AND token = 't' FROM ports"));
    ck_assert(records_read("SELECT group_concat(action) = 'first,second'"
                           " FROM (SELECT * FROM history WHERE owner = 2 ORDER BY id)"));
    ck_assert(records_read("SELECT text = 'output' AND owner = 2 AND holder IS NULL"
                           " FROM results JOIN requests ON id = request"));
    ck_assert(records_read("SELECT disks + request_bytes FROM accounts WHERE owner = 1") == 0);
}
END_TEST

START_TEST(another_release_may_have_other_columns_and_tables)
{
    g_autoptr(GError) error = NULL;

    add_sandbox();

    g_autofree char *json = send_away();
    g_autoptr(GString) other = g_string_new(json);
    ck_assert_uint_eq(g_string_replace(other, "\"egress\"", "\"x) ; DROP TABLE ports\"", 0), 1);
    ck_assert_uint_eq(g_string_replace(other, "\"history\"", "\"novelties\"", 0), 1);
    load(other->str);
    ck_assert(records_read("SELECT egress = 'open' FROM sandboxes"));

    g_autoptr(GVariant) later = parse("{\"version\": 2}");
    ck_assert(!croft_dump_load(&test_host, later, ID, 1, 1, "d", NULL, &error));
    croft_assert_error(error, CROFT_ERROR_WRONG_STATE, "later release");
}
END_TEST

START_TEST(a_long_history_keeps_its_newest)
{
    add_sandbox();
    records_write("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20)"
                  " INSERT INTO history (owner, sandbox, name, time, action, command)"
                  " SELECT 1, '" ID "', 's1', i, 'exec', hex(zeroblob(1 << 19)) FROM n");

    g_autoptr(GVariant) dump = croft_dump_make(&test_host, ID, NULL);
    g_autoptr(GVariant) history = g_variant_lookup_value(dump, "history", NULL);
    g_autoptr(GVariant) last = g_variant_get_child_value(history, 14);
    ck_assert_uint_eq(g_variant_n_children(history), 15);
    ck_assert_int_eq(croft_vardict_number(last, "time"), 20);
}
END_TEST

static gboolean note_call(gpointer is_called, GError **error)
{
    return *(gboolean *)is_called = TRUE;
}

START_TEST(a_change_is_refused_while_the_record_is_away)
{
    g_autoptr(GError) error = NULL;
    gboolean is_called = FALSE;

    add_sandbox();
    croft_assert_ok(croft_transit_begin(&test_host, ID, CROFT_ROLE_LEAVING, "b", 5, &error), error);
    ck_assert(!croft_records_change_sandbox(&test_host, ID, note_call, &is_called, &error));
    croft_assert_error(error, CROFT_ERROR_UNAVAILABLE, "between two hosts");
    ck_assert(!is_called);
    ck_assert(croft_transit_end(&test_host, ID, NULL));
    ck_assert(croft_records_change_sandbox(&test_host, ID, note_call, &is_called, NULL));
    ck_assert(is_called);
}
END_TEST

static guint count(GStrv list)
{
    g_auto(GStrv) taken = list;

    ck_assert_ptr_nonnull(taken);
    return g_strv_length(taken);
}

static void copy_now(const char *object)
{
    g_autofree CroftS3Copy *copy = croft_s3_copy_begin(&test_host, ID, NULL);
    g_autofree char *contents = g_strdup_printf("{\"disk\": [{\"object\": \"%s\"}]}", object);
    CroftS3Copy done = {0, copy->changes, 0, copy->runs, FALSE, 1, contents};

    ck_assert(croft_s3_object_put(&test_host, object, NULL, NULL, NULL) &&
              croft_s3_object_set_used(&test_host, object, ID, TRUE, NULL) &&
              croft_s3_copy_finish(&test_host, ID, &done, NULL));
    ck_assert_uint_eq(count(croft_s3_copies_list_due(&test_host, NULL)), 0);
}

START_TEST(a_copy_is_due_after_each_change_that_it_must_have)
{
    static const char *const changes[] = {
        "DELETE FROM ports",
        "UPDATE sandboxes SET egress = 'none'",
        "UPDATE pairs SET value = ''",
        "UPDATE sandboxes SET memory_item = 'm'",
    };

    add_sandbox();
    ck_assert_uint_eq(count(croft_s3_copies_list_due(&test_host, NULL)), 1);
    for (gsize i = 0; i < G_N_ELEMENTS(changes); i++) {
        copy_now("one");
        records_write("%s", changes[i]);
        ck_assert_uint_eq(count(croft_s3_copies_list_due(&test_host, NULL)), 1);
    }
    copy_now("two");
    ck_assert_uint_eq(count(croft_s3_objects_list_unused(&test_host, NULL)), 1);
    records_write("DELETE FROM sandboxes");
    ck_assert_uint_eq(count(croft_s3_copies_list_orphaned(&test_host, NULL)), 1);
    ck_assert(croft_s3_copy_delete(&test_host, ID, NULL));
    ck_assert_uint_eq(count(croft_s3_objects_list_unused(&test_host, NULL)), 2);
}
END_TEST

START_TEST(the_records_follow_what_the_bucket_has)
{
    add_sandbox();
    copy_now("one");
    ck_assert(
        croft_s3_copies_match(&test_host, "[\"" ID "\", \"gone\"]", "[\"one\", \"x\"]", NULL));
    ck_assert_uint_eq(count(croft_s3_copies_list_due(&test_host, NULL)), 0);
    ck_assert_uint_eq(count(croft_s3_copies_list_orphaned(&test_host, NULL)), 1);
    ck_assert_uint_eq(count(croft_s3_objects_list_unused(&test_host, NULL)), 1);
    ck_assert(croft_s3_copies_match(&test_host, "[\"" ID "\"]", "[]", NULL));
    ck_assert_uint_eq(count(croft_s3_copies_list_due(&test_host, NULL)), 1);
    ck_assert(records_read("SELECT copied_at IS NULL FROM copies WHERE subject = '" ID "'"));
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(records_up, records_down,
                             a_sandbox_comes_through_whole_and_without_events,
                             another_release_may_have_other_columns_and_tables,
                             a_long_history_keeps_its_newest,
                             a_change_is_refused_while_the_record_is_away,
                             a_copy_is_due_after_each_change_that_it_must_have,
                             the_records_follow_what_the_bucket_has)
