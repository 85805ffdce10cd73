/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/database.h"

#include <fcntl.h>
#include <sqlite3.h>

#include "common/file.h"

#define IDLE_CONNECTIONS_MAX 4
#define BUSY_TIMEOUT_MS 10000
/*
 * The log is given this much space in advance and keeps it, so that on a full filesystem the
 * records can still be changed, and a delete can make room.
 */
#define LOG_RESERVE_BYTES (8 << 20)

typedef struct {
    sqlite3 *handle;
    GHashTable *statements; /* by their SQL */
    int commit;             /* the CroftCommit in force, or -1 */
} Connection;

struct CroftDatabase {
    char *path;
    GAsyncQueue *idle;
    /* SQLite's own wait for the write lock is a poll, with sleeps of many milliseconds. */
    GRecMutex write_lock;
    Connection *writer;
    GThread *in_transaction;
};

static void finalize_statement(gpointer statement)
{
    sqlite3_finalize(statement);
}

static void connection_free(gpointer data)
{
    Connection *connection = data;

    g_hash_table_unref(connection->statements);
    sqlite3_close(connection->handle);
    g_free(connection);
}

static gboolean fail_sqlite(Connection *connection, GError **error)
{
    int cause = sqlite3_extended_errcode(connection->handle);
    CroftError code = CROFT_ERROR_INTERNAL;

    if (cause == SQLITE_CONSTRAINT_FOREIGNKEY)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, "What this is about has just been deleted");
    if (cause == SQLITE_CONSTRAINT_UNIQUE)
        code = CROFT_ERROR_NAME_TAKEN;
    else if (cause == SQLITE_FULL || cause == SQLITE_IOERR_SHMSIZE)
        code = CROFT_ERROR_CAPACITY_EXCEEDED;
    return croft_fail(error, code, "Cannot use the records: %s",
                      sqlite3_errmsg(connection->handle));
}

static gboolean run_script(Connection *connection, const char *sql, GError **error)
{
    return sqlite3_exec(connection->handle, sql, NULL, NULL, NULL) == SQLITE_OK ||
           fail_sqlite(connection, error);
}

static Connection *connection_new(const char *path, GError **error)
{
    Connection *connection = g_new0(Connection, 1);
    int flags = SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX;

    connection->statements =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, finalize_statement);
    connection->commit = -1;
    if (sqlite3_open_v2(path, &connection->handle, flags, NULL) != SQLITE_OK) {
        fail_sqlite(connection, error);
        connection_free(connection);
        return NULL;
    }
    sqlite3_busy_timeout(connection->handle, BUSY_TIMEOUT_MS);
    return connection;
}

static sqlite3_stmt *prepare(Connection *connection, const char *sql)
{
    sqlite3_stmt *statement = g_hash_table_lookup(connection->statements, sql);

    if (statement == NULL &&
        sqlite3_prepare_v2(connection->handle, sql, -1, &statement, NULL) == SQLITE_OK)
        g_hash_table_insert(connection->statements, g_strdup(sql), statement);
    return statement;
}

static GVariant *read_row(sqlite3_stmt *statement)
{
    GVariantBuilder row = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (int i = 0; i < sqlite3_column_count(statement); i++) {
        int type = sqlite3_column_type(statement, i);
        GVariant *value;

        if (type == SQLITE_NULL)
            continue;
        if (type == SQLITE_INTEGER)
            value = g_variant_new_int64(sqlite3_column_int64(statement, i));
        else
            value = g_variant_new_take_string(
                g_utf8_make_valid((const char *)sqlite3_column_text(statement, i), -1));
        g_variant_builder_add(&row, "{sv}", sqlite3_column_name(statement, i), value);
    }
    return g_variant_ref_sink(g_variant_builder_end(&row));
}

static GPtrArray *run(Connection *connection, const char *sql, const char *types, va_list args,
                      GError **error)
{
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    sqlite3_stmt *statement = prepare(connection, sql);
    int result;

    if (statement == NULL) {
        fail_sqlite(connection, error);
        return NULL;
    }
    g_assert((int)strlen(types) == sqlite3_bind_parameter_count(statement));
    for (int i = 0; types[i] != '\0'; i++) {
        if (types[i] == 's')
            sqlite3_bind_text(statement, i + 1, va_arg(args, const char *), -1, SQLITE_STATIC);
        else if (types[i] == 'i')
            sqlite3_bind_int(statement, i + 1, va_arg(args, int));
        else
            sqlite3_bind_int64(statement, i + 1, va_arg(args, gint64));
    }
    while ((result = sqlite3_step(statement)) == SQLITE_ROW)
        g_ptr_array_add(rows, read_row(statement));
    if (result != SQLITE_DONE)
        fail_sqlite(connection, error);
    sqlite3_reset(statement);
    sqlite3_clear_bindings(statement);
    return result == SQLITE_DONE ? g_steal_pointer(&rows) : NULL;
}

static gboolean in_transaction(CroftDatabase *database)
{
    return g_atomic_pointer_get(&database->in_transaction) == g_thread_self();
}

static gboolean set_commit(Connection *writer, CroftCommit commit, GError **error)
{
    const char *sql =
        commit == CROFT_COMMIT_DURABLE ? "PRAGMA synchronous=FULL" : "PRAGMA synchronous=NORMAL";

    if (writer->commit != (int)commit && !run_script(writer, sql, error))
        return FALSE;
    writer->commit = commit;
    return TRUE;
}

gboolean croft_database_transact(CroftDatabase *database, CroftCommit commit,
                                 CroftTransactionFunc func, gpointer data, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&database->write_lock);
    Connection *writer = database->writer;

    if (in_transaction(database))
        return func(data, error);
    if (!set_commit(writer, commit, error) || !run_script(writer, "BEGIN IMMEDIATE", error))
        return FALSE;

    g_atomic_pointer_set(&database->in_transaction, g_thread_self());
    gboolean done = func(data, error) && run_script(writer, "COMMIT", error);
    g_atomic_pointer_set(&database->in_transaction, NULL);
    if (!done)
        run_script(writer, "ROLLBACK", NULL);
    return done;
}

gboolean croft_database_write(CroftDatabase *database, CroftCommit commit, GError **error,
                              const char *sql, const char *types, ...)
{
    G_GNUC_UNUSED g_autoptr(GRecMutexLocker) locker = g_rec_mutex_locker_new(&database->write_lock);
    va_list args;

    if (!in_transaction(database) && !set_commit(database->writer, commit, error))
        return FALSE;
    va_start(args, types);
    g_autoptr(GPtrArray) rows = run(database->writer, sql, types, args, error);
    va_end(args);
    return rows != NULL;
}

static GPtrArray *query(CroftDatabase *database, const char *sql, const char *types, va_list args,
                        GError **error)
{
    if (in_transaction(database))
        return run(database->writer, sql, types, args, error);

    Connection *reader = g_async_queue_try_pop(database->idle);
    if (reader == NULL && (reader = connection_new(database->path, error)) == NULL)
        return NULL;

    GPtrArray *rows = run(reader, sql, types, args, error);
    if (g_async_queue_length(database->idle) < IDLE_CONNECTIONS_MAX)
        g_async_queue_push_front(database->idle, reader);
    else
        connection_free(reader);
    return rows;
}

GPtrArray *croft_database_query(CroftDatabase *database, GError **error, const char *sql,
                                const char *types, ...)
{
    va_list args;

    va_start(args, types);
    GPtrArray *rows = query(database, sql, types, args, error);
    va_end(args);
    return rows;
}

GVariant *croft_database_get(CroftDatabase *database, GError **error, const char *sql,
                             const char *types, ...)
{
    va_list args;

    va_start(args, types);
    g_autoptr(GPtrArray) rows = query(database, sql, types, args, error);
    va_end(args);
    if (rows == NULL)
        return NULL;
    if (rows->len == 0) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no such record");
        return NULL;
    }
    return g_variant_ref(rows->pdata[0]);
}

typedef struct {
    CroftDatabase *database;
    int first;
    const char *const *migrations;
} Upgrade;

static gboolean migrate(gpointer data, GError **error)
{
    Upgrade *upgrade = data;
    Connection *writer = upgrade->database->writer;
    g_autoptr(GVariant) row =
        croft_database_get(upgrade->database, error, "PRAGMA user_version", "");
    gint64 latest = upgrade->first - 1 + g_strv_length((char **)upgrade->migrations);

    if (row == NULL)
        return FALSE;

    gint64 version = croft_vardict_number(row, "user_version");
    if (version < 0 || version > latest)
        return croft_fail(error, CROFT_ERROR_INTERNAL,
                          "The records have version %" G_GINT64_FORMAT
                          ", from a later Croft: install that one again",
                          version);
    if (version > 0 && version < upgrade->first)
        return croft_fail(
            error, CROFT_ERROR_INTERNAL,
            "The records have version %" G_GINT64_FORMAT
            ", from a Croft that was never released: this one reads version %d and later",
            version, upgrade->first);
    for (version = MAX(version, upgrade->first - 1); version < latest; version++) {
        g_autofree char *stamp = g_strdup_printf("PRAGMA user_version=%d", (int)version + 1);
        if (!run_script(writer, upgrade->migrations[version + 1 - upgrade->first], error) ||
            !run_script(writer, stamp, error))
            return FALSE;
    }
    return TRUE;
}

static void reserve_log(CroftDatabase *database)
{
    g_autofree char *path = g_strconcat(database->path, "-wal", NULL);
    croft_autofd int fd = croft_file_open(path, O_WRONLY, 0, NULL);
    int persist = TRUE;

    sqlite3_file_control(database->writer->handle, NULL, SQLITE_FCNTL_PERSIST_WAL, &persist);
    if (fd < 0 || fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, LOG_RESERVE_BYTES) < 0)
        g_message("No space is set aside for %s, so a full disk will block changes", path);
}

CroftDatabase *croft_database_open(const char *path, int first, const char *const *migrations,
                                   GError **error)
{
    g_autoptr(CroftDatabase) database = g_new0(CroftDatabase, 1);
    Upgrade upgrade = {database, first, migrations};

    database->path = g_strdup(path);
    database->idle = g_async_queue_new_full(connection_free);
    g_rec_mutex_init(&database->write_lock);
    database->writer = connection_new(path, error);
    if (database->writer == NULL ||
        !run_script(database->writer,
                    "PRAGMA journal_mode=WAL; PRAGMA foreign_keys=ON;"
                    "PRAGMA secure_delete=FAST",
                    error) ||
        !croft_database_transact(database, CROFT_COMMIT_DURABLE, migrate, &upgrade, error)) {
        g_prefix_error(error, "%s: ", path);
        return NULL;
    }
    reserve_log(database);
    return g_steal_pointer(&database);
}

void croft_database_close(CroftDatabase *database)
{
    g_async_queue_unref(database->idle);
    g_clear_pointer(&database->writer, connection_free);
    g_rec_mutex_clear(&database->write_lock);
    g_free(database->path);
    g_free(database);
}
