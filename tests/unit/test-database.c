/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/database.h"
#include "support/disks.h"

#define SCHEMA "CREATE TABLE things (name TEXT UNIQUE, count INTEGER)"
#define THREADS 6
#define ROUNDS 200

static CroftDatabase *database;

static gboolean reopen(int first, const char *const *migrations, GError **error)
{
    g_autofree char *path = g_build_filename(croft_test_folder, "test.db", NULL);

    g_clear_pointer(&database, croft_database_close);
    database = croft_database_open(path, first, migrations, error);
    return database != NULL;
}

static void set_up(void)
{
    croft_test_folder_up();
    ck_assert(reopen(1, (const char *[]){SCHEMA, NULL}, NULL));
}

static void tear_down(void)
{
    g_clear_pointer(&database, croft_database_close);
    croft_test_folder_down();
}

static gboolean insert(const char *name, gint64 count, GError **error)
{
    return croft_database_write(database, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO things (name, count) VALUES (?, ?)", "sx", name,
                                count);
}

static gint64 ask(const char *sql)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) row = croft_database_get(database, &error, sql, "");

    croft_assert_ok(row, error);
    return croft_vardict_number(row, "n");
}

START_TEST(values_come_back_as_they_went_in)
{
    static const char *const names[] = {"",      "007", "1e3", "NULL", "'; DROP TABLE things; --",
                                        "日本\n"};
    g_autoptr(GError) error = NULL;

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        croft_assert_ok(insert(names[i], G_MININT64 + (gint64)i, &error), error);

        g_autoptr(GVariant) row = croft_database_get(
            database, &error, "SELECT * FROM things WHERE name = ?", "s", names[i]);
        ck_assert_str_eq(croft_vardict_text(row, "name"), names[i]);
        ck_assert(croft_vardict_number(row, "count") == G_MININT64 + (gint64)i);
    }
    ck_assert(!insert("007", 0, &error));
    croft_assert_error(error, CROFT_ERROR_NAME_TAKEN, "things.name");
    ck_assert(croft_database_write(database, CROFT_COMMIT_LAZY, NULL,
                                   "CREATE TABLE parts (thing TEXT REFERENCES things (name))", ""));
    ck_assert(!croft_database_write(database, CROFT_COMMIT_LAZY, &error,
                                    "INSERT INTO parts VALUES ('gone')", ""));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "deleted");

    ck_assert(insert(NULL, 5, NULL));
    const char *by_count = "SELECT * FROM things WHERE count = ?";
    g_autoptr(GVariant) nameless = croft_database_get(database, &error, by_count, "i", 5);
    ck_assert_ptr_null(croft_vardict_text(nameless, "name"));
    ck_assert_ptr_null(croft_database_get(database, &error, by_count, "i", 6));
    croft_assert_error(error, CROFT_ERROR_NOT_FOUND, "no such record");
}
END_TEST

START_TEST(migrations_run_once_and_together)
{
    const char *add = "ALTER TABLE things ADD COLUMN n INTEGER DEFAULT 3";
    g_autoptr(GError) error = NULL;

    ck_assert(insert("kept", 1, NULL));
    ck_assert(!reopen(1, (const char *[]){SCHEMA, add, "nonsense", NULL}, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "syntax error");
    for (int i = 0; i < 2; i++)
        croft_assert_ok(reopen(1, (const char *[]){SCHEMA, add, NULL}, &error), error);
    ck_assert_int_eq(ask("SELECT n FROM things"), 3);
    ck_assert(!reopen(1, (const char *[]){SCHEMA, NULL}, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "from a later Croft");
}
END_TEST

START_TEST(a_schema_may_begin_at_a_later_version)
{
    const char *add = "ALTER TABLE things ADD COLUMN n INTEGER DEFAULT 3";
    g_autoptr(GError) error = NULL;

    ck_assert(insert("kept", 1, NULL));
    ck_assert(!reopen(2, (const char *[]){"nonsense", NULL}, &error));
    croft_assert_error(error, CROFT_ERROR_INTERNAL, "never released");
    croft_assert_ok(reopen(1, (const char *[]){SCHEMA, "", NULL}, &error), error);
    croft_assert_ok(reopen(2, (const char *[]){"nonsense", add, NULL}, &error), error);
    ck_assert_int_eq(ask("SELECT n FROM things"), 3);
    ck_assert_int_eq(ask("SELECT user_version AS n FROM pragma_user_version"), 3);
}
END_TEST

/* Adds two rows that cancel out, and fails between them unless @data says otherwise. */
static gboolean add_pair(gpointer data, GError **error)
{
    ck_assert(insert(NULL, 7, error));
    ck_assert_int_eq(ask("SELECT sum(count) AS n FROM things"), 7);
    return GPOINTER_TO_INT(data) ? insert(NULL, -7, error)
                                 : croft_fail(error, CROFT_ERROR_WRONG_STATE, "Given up");
}

static gpointer add_pairs(gpointer seed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(GPOINTER_TO_UINT(seed));
    guint added = 0;

    for (int round = 0; round < ROUNDS; round++) {
        gboolean whole = g_rand_boolean(rand);

        ck_assert_int_eq(croft_database_transact(database, CROFT_COMMIT_LAZY, add_pair,
                                                 GINT_TO_POINTER(whole), NULL),
                         whole);
        ck_assert_int_eq(ask("SELECT sum(count) AS n FROM things"), 0);
        added += whole;
    }
    return GUINT_TO_POINTER(added);
}

START_TEST(no_thread_sees_half_a_transaction)
{
    g_autoptr(GRand) rand = croft_test_rand_new();
    GThread *threads[THREADS];
    guint added = 0;

    for (int i = 0; i < THREADS; i++)
        threads[i] = g_thread_new(NULL, add_pairs, GUINT_TO_POINTER(g_rand_int(rand)));
    for (int i = 0; i < THREADS; i++)
        added += GPOINTER_TO_UINT(g_thread_join(threads[i]));
    ck_assert_int_eq(ask("SELECT count(*) AS n FROM things"), 2 * added);
}
END_TEST

static gboolean insert_and_die(gpointer data, GError **error)
{
    return insert("half", 100, error) && raise(SIGKILL) == 0;
}

START_TEST(a_kill_keeps_lazy_commits_and_drops_open_ones)
{
    int status;

    g_clear_pointer(&database, croft_database_close);
    if (fork() == 0)
        _exit(reopen(1, (const char *[]){SCHEMA, NULL}, NULL) && insert("whole", 1, NULL) &&
              croft_database_transact(database, CROFT_COMMIT_DURABLE, insert_and_die, NULL, NULL));
    ck_assert(wait(&status) > 0 && WIFSIGNALED(status));
    ck_assert(reopen(1, (const char *[]){SCHEMA, NULL}, NULL));
    ck_assert_int_eq(ask("SELECT sum(count) AS n FROM things"), 1);
}
END_TEST

CROFT_TEST_MAIN_WITH_FIXTURE(set_up, tear_down, values_come_back_as_they_went_in,
                             migrations_run_once_and_together,
                             a_schema_may_begin_at_a_later_version,
                             no_thread_sees_half_a_transaction,
                             a_kill_keeps_lazy_commits_and_drops_open_ones)
