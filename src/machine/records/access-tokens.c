/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/access-tokens.h"

#include "machine/records/row.h"

#define SELECT_TOKENS "SELECT t.*, signer FROM access_tokens t JOIN keys k ON k.id = t.key "
#define LIMIT " LIMIT " G_STRINGIFY(CROFT_ACCESS_TOKENS_LISTED_MAX)

CROFT_ROW_TYPE(token_type, CroftAccessTokenRecord, CROFT_COLUMN(CroftAccessTokenRecord, sandbox),
               CROFT_COLUMN(CroftAccessTokenRecord, key),
               CROFT_COLUMN(CroftAccessTokenRecord, signer));

gboolean croft_records_add_access_token(CroftHost *host, const char *sandbox, const char *key,
                                        GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT OR IGNORE INTO access_tokens SELECT s.id, k.id"
                                " FROM sandboxes s, keys k WHERE s.id = ? AND k.id = ?",
                                "ss", sandbox, key);
}

GPtrArray *croft_records_list_access_tokens(CroftHost *host, const char *sandbox, GError **error)
{
    GPtrArray *rows =
        sandbox != NULL
            ? croft_database_query(host->records, error, SELECT_TOKENS "WHERE t.sandbox = ?" LIMIT,
                                   "s", sandbox)
            : croft_database_query(host->records, error,
                                   SELECT_TOKENS
                                   "JOIN sandboxes s ON s.id = t.sandbox"
                                   " WHERE NOT at_rest OR auto_resume NOT NULL"
                                   " ORDER BY state = 'running' DESC, last_activity DESC" LIMIT,
                                   "");

    return croft_rows_decode(&token_type, rows);
}
