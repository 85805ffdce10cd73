/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A service's records, in SQLite. Any thread may call; each borrows a connection, so a reader never
 * waits for a writer's flush.
 *
 * @types has a letter for each argument that follows it: s (const char *, or NULL), i (int),
 * x (gint64). A row is an a{sv} from column name to s or x, without the NULL columns.
 */
#pragma once

#include "common/error.h"
#include "common/vardict.h"

typedef struct CroftDatabase CroftDatabase;

typedef gboolean (*CroftTransactionFunc)(gpointer data, GError **error);

typedef enum {
    /* On the disk when the call returns. */
    CROFT_COMMIT_DURABLE,
    /* Survives the service's death. A power cut may lose it, until a durable commit follows. */
    CROFT_COMMIT_LAZY,
} CroftCommit;

/*
 * @migrations is NULL-terminated. Its first entry makes version @first from nothing, and each other
 * makes the next. Records of any other version are refused.
 */
CroftDatabase *croft_database_open(const char *path, int first, const char *const *migrations,
                                   GError **error);
void croft_database_close(CroftDatabase *database);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftDatabase, croft_database_close)

/* Statements that @func runs on this thread take effect together, and only if it returns TRUE. */
CROFT_MUST_USE gboolean croft_database_transact(CroftDatabase *database, CroftCommit commit,
                                                CroftTransactionFunc func, gpointer data,
                                                GError **error);

/*
 * Inside a transaction @commit is ignored. Breaking a UNIQUE constraint is NAME_TAKEN, and
 * referring to a row that has gone NOT_FOUND.
 */
CROFT_MUST_USE gboolean croft_database_write(CroftDatabase *database, CroftCommit commit,
                                             GError **error, const char *sql, const char *types,
                                             ...);

/* Returns an array of rows. */
GPtrArray *croft_database_query(CroftDatabase *database, GError **error, const char *sql,
                                const char *types, ...);

/* Returns the first row, or fails with NOT_FOUND. */
GVariant *croft_database_get(CroftDatabase *database, GError **error, const char *sql,
                             const char *types, ...);
