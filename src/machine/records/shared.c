/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/shared.h"

#include "common/json.h"
#include "common/names.h"
#include "machine/records/row.h"

#define VALUES_MAX 100000
#define STATEMENTS_MAX 2

#define KEY_ID "substr(?2, -" G_STRINGIFY(CROFT_ID_LENGTH) ")"
#define ONLY "'" CROFT_SHARED_ONLY "'"
#define VARIABLES_OF(owner) "subject = 'owner ' || " owner " AND kind = 'owner-variable'"

/* In each statement ?1 is the owner, ?2 the row's name, and ?3 its value. */
/* clang-format off */
static const struct {
    const char *name;
    const char *list; /* gives owner and name */
    const char *get;  /* gives value */
    const char *put[STATEMENTS_MAX];
    const char *revoked; /* gives each id that a deletion ends */
    const char *delete;
} kinds[CROFT_N_SHARED] = {
    [CROFT_SHARED_OWNER] = {
        "owners",
        "SELECT id AS owner, " ONLY " AS name FROM owners",
        "SELECT json_object('added', uid IS NULL, 'running', max_running,"
        " 'startsPerMinute', max_starts, 'memory', max_memory, 'storage', max_storage,"
        " 'snapshots', max_snapshots, 'budget', max_budget, 'barredBy', barred_by) AS value"
        " FROM owners JOIN accounts ON owner = id WHERE id = ?1 AND ?2 = " ONLY,
        {"UPDATE accounts SET max_running = ?3 ->> 'running', max_starts = ?3 ->> 'startsPerMinute',"
         " max_memory = ?3 ->> 'memory', max_storage = ?3 ->> 'storage',"
         " max_snapshots = ?3 ->> 'snapshots', max_budget = ?3 ->> 'budget',"
         " barred_by = ?3 ->> 'barredBy', revision = ?3 ->> 'revision' WHERE owner = ?1",
         /* No Unix user becomes an owner that was added. */
         "UPDATE owners SET uid = NULL WHERE id = ?1 AND uid < 0 AND ?3 ->> 'added'"},
    },
    [CROFT_SHARED_KEY] = {
        "keys",
        "WITH RECURSIVE paths (owner, id, name) AS (SELECT owner, id, id FROM keys"
        " WHERE parent IS NULL UNION ALL SELECT k.owner, k.id, p.name || '.' || k.id"
        " FROM keys k JOIN paths p ON k.parent = p.id) SELECT owner, name FROM paths",
        "SELECT json_object('hash', hash, 'name', name, 'scopes', scopes, 'isolated', isolated,"
        " 'sandbox', sandbox, 'sshKey', ssh_key, 'audience', audience, 'parent', parent,"
        " 'generation', generation, 'ofMember', of_member, 'createdAt', created_at,"
        " 'expiresAt', expires_at, 'refreshes', refreshes, 'refreshedAt', refreshed_at,"
        " 'signer', coalesce(signer, i.secret), 'voucher', coalesce(voucher, i.id),"
        " 'allSandboxes', EXISTS (SELECT 1 FROM pairs"
        "   WHERE subject = k.id AND kind = 'all-sandboxes')) AS value"
        " FROM keys k, instance i WHERE owner = ?1 AND k.id = " KEY_ID,
        {"INSERT INTO keys (id, owner, hash, name, scopes, isolated, sandbox, ssh_key, audience,"
         " parent, generation, of_member, created_at, expires_at, refreshes, refreshed_at, signer,"
         " voucher, cluster) SELECT " KEY_ID ", ?1, ?3 ->> 'hash', ?3 ->> 'name', ?3 ->> 'scopes',"
         " ?3 ->> 'isolated', ?3 ->> 'sandbox', ?3 ->> 'sshKey', ?3 ->> 'audience',"
         " ?3 ->> 'parent', ?3 ->> 'generation', ?3 ->> 'ofMember', ?3 ->> 'createdAt',"
         " ?3 ->> 'expiresAt', ?3 ->> 'refreshes', ?3 ->> 'refreshedAt', ?3 ->> 'signer',"
         " ?3 ->> 'voucher', ?3 ->> 'cluster'"
         " WHERE ?3 ->> 'parent' IS NULL OR ?3 ->> 'parent' IN (SELECT id FROM keys)"
         " ON CONFLICT DO UPDATE SET refreshes = excluded.refreshes,"
         " refreshed_at = excluded.refreshed_at, signer = excluded.signer,"
         " voucher = excluded.voucher, cluster = excluded.cluster",
         "INSERT OR IGNORE INTO pairs SELECT id, 'all-sandboxes', '', '' FROM keys"
         " WHERE id = " KEY_ID " AND ?3 ->> 'allSandboxes'"},
        "WITH RECURSIVE family (id) AS (SELECT id FROM keys WHERE owner = ?1 AND id = " KEY_ID
        " UNION SELECT k.id FROM keys k JOIN family f ON k.parent = f.id) SELECT id FROM family",
        "DELETE FROM keys WHERE owner = ?1 AND id = " KEY_ID,
    },
    [CROFT_SHARED_VARIABLES] = {
        "variables",
        "SELECT id AS owner, " ONLY " AS name FROM owners"
        " WHERE EXISTS (SELECT 1 FROM pairs WHERE " VARIABLES_OF("id") ")",
        "SELECT json_object('variables', json_group_object(name, value)) AS value FROM pairs"
        " WHERE " VARIABLES_OF("?1") " AND ?2 = " ONLY " GROUP BY subject",
        {"DELETE FROM pairs WHERE " VARIABLES_OF("?1") " AND ?3 NOT NULL",
         "INSERT INTO pairs SELECT 'owner ' || ?1, 'owner-variable', key, value"
         " FROM json_each(?3, '$.variables')"},
        NULL,
        "DELETE FROM pairs WHERE " VARIABLES_OF("?1") " AND ?2 = " ONLY,
    },
    [CROFT_SHARED_SECRET] = {
        "secrets",
        "SELECT owner, name FROM secrets",
        "SELECT json_object('id', id, 'upstream', upstream, 'header', header,"
        " 'createdAt', created_at) AS value FROM secrets WHERE owner = ?1 AND name = ?2",
        {"INSERT INTO secrets (id, owner, name, upstream, header, created_at) VALUES"
         " (?3 ->> 'id', ?1, ?2, ?3 ->> 'upstream', ?3 ->> 'header', ?3 ->> 'createdAt')"
         " ON CONFLICT (owner, name) DO UPDATE SET id = excluded.id, upstream = excluded.upstream,"
         " header = excluded.header, created_at = excluded.created_at"},
        "SELECT g.id FROM grants g JOIN secrets s ON s.id = secret WHERE owner = ?1 AND name = ?2",
        "DELETE FROM secrets WHERE owner = ?1 AND name = ?2",
    },
    [CROFT_SHARED_LOGIN] = {
        "logins",
        "SELECT owner, name FROM registries",
        "SELECT json_object('username', username, 'password', password, 'createdAt', created_at)"
        " AS value FROM registries WHERE owner = ?1 AND name = ?2",
        {"INSERT OR REPLACE INTO registries"
         " VALUES (?1, ?2, ?3 ->> 'username', ?3 ->> 'password', ?3 ->> 'createdAt')"},
        NULL,
        "DELETE FROM registries WHERE owner = ?1 AND name = ?2",
    },
    [CROFT_SHARED_SPENDING] = {
        "spending",
        "SELECT owner, source AS name FROM spending",
        "SELECT json_object('month', month, 'spent', spent) AS value FROM spending"
        " WHERE owner = ?1 AND source = ?2",
        {"INSERT OR REPLACE INTO spending VALUES (?1, ?2, ?3 ->> 'month', ?3 ->> 'spent')"},
        NULL,
        "DELETE FROM spending WHERE owner = ?1 AND source = ?2",
    },
    [CROFT_SHARED_NOTICE] = {
        "notices",
        "SELECT owner, type AS name FROM budget_notices",
        "SELECT json_object('month', month, 'budget', budget, 'used', used, 'source', source)"
        " AS value FROM budget_notices WHERE owner = ?1 AND type = ?2",
        /* The host whose notice the cluster took adds the event, together with its copy. */
        {"INSERT INTO events (owner, time, type, used, budget)"
         " SELECT ?1, ?3 ->> 'now', ?2, ?3 ->> 'used', ?3 ->> 'budget' FROM instance"
         " WHERE id = ?3 ->> 'source' AND NOT EXISTS (SELECT 1 FROM budget_notices"
         "   WHERE owner = ?1 AND type = ?2 AND month = ?3 ->> 'month'"
         "   AND abs(budget - (?3 ->> 'budget')) < 1e-6)",
         "INSERT OR REPLACE INTO budget_notices"
         " VALUES (?1, ?2, ?3 ->> 'month', ?3 ->> 'budget', ?3 ->> 'used', ?3 ->> 'source')"},
        NULL,
        "DELETE FROM budget_notices WHERE owner = ?1 AND type = ?2",
    },
};
/* clang-format on */

CROFT_ROW_TYPE(name_type, CroftSharedName, CROFT_COLUMN(CroftSharedName, owner),
               CROFT_COLUMN(CroftSharedName, owner_name), CROFT_COLUMN(CroftSharedName, name));

const char *croft_shared_kind_name(CroftSharedKind kind)
{
    return kinds[kind].name;
}

GPtrArray *croft_records_list_shared(CroftHost *host, CroftSharedKind kind, GError **error)
{
    g_autofree char *sql = g_strdup_printf("SELECT r.*, o.name AS owner_name FROM (%s) r"
                                           " JOIN owners o ON o.id = r.owner ORDER BY r.name",
                                           kinds[kind].list);

    return croft_rows_decode(&name_type, croft_database_query(host->records, error, sql, ""));
}

gboolean croft_records_get_shared(CroftHost *host, CroftSharedKind kind, gint64 owner,
                                  const char *name, GVariant **value, GError **error)
{
    g_autofree char *sql =
        g_strdup_printf("SELECT json_patch('{}', value) AS value FROM (%s)", kinds[kind].get);
    g_autoptr(GPtrArray) rows = croft_database_query(host->records, error, sql, "xs", owner, name);

    *value = NULL;
    if (rows == NULL || rows->len == 0)
        return rows != NULL;

    const char *json = croft_vardict_text(rows->pdata[0], "value");
    return (*value = croft_json_parse(json, strlen(json), VALUES_MAX, error)) != NULL;
}

gboolean croft_records_put_shared(CroftHost *host, CroftSharedKind kind, gint64 owner,
                                  const char *name, GVariant *value,
                                  const CroftSharedSource *source, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(value);

    /* A secret's value stays out of the records. */
    g_variant_dict_remove(&fields, "value");
    g_variant_dict_insert(&fields, "cluster", "s", source->cluster);
    g_variant_dict_insert(&fields, "revision", "x", source->revision);
    g_variant_dict_insert(&fields, "now", "x", g_get_real_time());

    g_autofree char *json = croft_json_format(g_variant_dict_end(&fields));
    for (int i = 0; i < STATEMENTS_MAX && kinds[kind].put[i] != NULL; i++) {
        if (!croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, kinds[kind].put[i],
                                  "xss", owner, name, json))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_records_delete_shared(CroftHost *host, CroftSharedKind kind, gint64 owner,
                                     const char *name, GStrvBuilder *revoked, GError **error)
{
    if (kinds[kind].revoked != NULL) {
        g_auto(GStrv) ids = croft_rows_get_texts(
            croft_database_query(host->records, error, kinds[kind].revoked, "xs", owner, name),
            "id");

        if (ids == NULL)
            return FALSE;
        g_strv_builder_addv(revoked, (const char **)ids);
    }
    return kinds[kind].delete == NULL ||
           croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, kinds[kind].delete,
                                "xs", owner, name);
}

gint64 croft_records_get_shared_revision(CroftHost *host, gint64 owner, GError **error)
{
    GVariant *row = croft_database_get(host->records, error,
                                       "SELECT iif(?1, (SELECT revision FROM accounts"
                                       " WHERE owner = ?1), accounts_revision) AS revision"
                                       " FROM instance",
                                       "x", owner);

    return croft_row_take_number(row, "revision");
}

gboolean croft_records_set_shared_revision(CroftHost *host, gint64 revision, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE instance SET accounts_revision = ?", "x", revision);
}

gboolean croft_records_reset_shared(CroftHost *host, GError **error)
{
    static const char *const statements[] = {
        "DELETE FROM slices",
        "DELETE FROM departures",
        "DELETE FROM spending",
        "UPDATE accounts SET revision = 0, announced = notice",
        "UPDATE instance SET accounts_revision = 0",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(statements); i++) {
        if (!croft_database_write(host->records, CROFT_COMMIT_DURABLE, error, statements[i], ""))
            return FALSE;
    }
    return TRUE;
}
