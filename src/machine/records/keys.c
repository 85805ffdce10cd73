/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/keys.h"

#include "common/json.h"
#include "machine/records/row.h"

/* The kind of the pair that a key has if it reaches all sandboxes at /mcp. */
#define ALL_SANDBOXES "all-sandboxes"

#define SELECT_KEYS                                                                                \
    "SELECT k.*, o.name AS owner_name, o.uid, o.uid IS 0 AS of_root, EXISTS (SELECT 1 FROM pairs"  \
    " WHERE subject = k.id AND kind = '" ALL_SANDBOXES "') AS all_sandboxes,"                      \
    " coalesce(voucher, i.id) = i.id AS is_vouched_here,"                                          \
    " instr(a.barred_by, coalesce(voucher, i.id)) > 0 AS is_barred"                                \
    " FROM keys k JOIN owners o ON o.id = k.owner JOIN accounts a ON a.owner = o.id, instance i "

#define ABSENT "sandbox NOT IN (SELECT id FROM sandboxes)"

/* The key ?1 and those that were made with it. */
#define FAMILY                                                                                     \
    "WITH RECURSIVE family (id) AS (SELECT ?1 UNION"                                               \
    " SELECT k.id FROM keys k JOIN family f ON k.parent = f.id) SELECT id FROM family"

/* Those that a CroftKeyViewer sees: ?1 is its key, ?2 its owner, ?3 sees_all, ?4 its sandbox. */
#define VISIBLE                                                                                    \
    "k.owner = ?2 AND (?3 OR k.id IN (" FAMILY ")) AND ?4 IN ('', coalesce(k.sandbox, ''))"

CROFT_ROW_TYPE(key_type, CroftKeyRecord, CROFT_COLUMN(CroftKeyRecord, id),
               CROFT_COLUMN(CroftKeyRecord, owner), CROFT_COLUMN(CroftKeyRecord, hash),
               CROFT_COLUMN(CroftKeyRecord, name), CROFT_COLUMN(CroftKeyRecord, scopes),
               CROFT_COLUMN(CroftKeyRecord, isolated), CROFT_COLUMN(CroftKeyRecord, sandbox),
               CROFT_COLUMN(CroftKeyRecord, ssh_key), CROFT_COLUMN(CroftKeyRecord, audience),
               CROFT_COLUMN(CroftKeyRecord, all_sandboxes), CROFT_COLUMN(CroftKeyRecord, parent),
               CROFT_COLUMN(CroftKeyRecord, generation), CROFT_COLUMN(CroftKeyRecord, of_member),
               CROFT_COLUMN(CroftKeyRecord, created_at), CROFT_COLUMN(CroftKeyRecord, expires_at),
               CROFT_COLUMN(CroftKeyRecord, last_used), CROFT_COLUMN(CroftKeyRecord, refreshes),
               CROFT_COLUMN(CroftKeyRecord, refreshed_at), CROFT_COLUMN(CroftKeyRecord, owner_name),
               CROFT_COLUMN(CroftKeyRecord, uid), CROFT_COLUMN(CroftKeyRecord, of_root),
               CROFT_COLUMN(CroftKeyRecord, voucher), CROFT_COLUMN(CroftKeyRecord, signer),
               CROFT_COLUMN(CroftKeyRecord, is_vouched_here),
               CROFT_COLUMN(CroftKeyRecord, is_barred), CROFT_COLUMN(CroftKeyRecord, cluster));

CroftKeyRecord *croft_records_get_key(CroftHost *host, const char *id, GError **error)
{
    GVariant *row = croft_database_get(host->records, error, SELECT_KEYS "WHERE k.id = ?", "s", id);

    return croft_row_decode(&key_type, row);
}

GPtrArray *croft_records_list_keys(CroftHost *host, const CroftKeyViewer *viewer,
                                   gint64 expired_before, GError **error)
{
    GPtrArray *rows =
        croft_database_query(host->records, error,
                             SELECT_KEYS "WHERE " VISIBLE " AND coalesce(expires_at >= ?5, 1)"
                                         " ORDER BY created_at, k.rowid",
                             "sxisx", viewer->key, viewer->owner->id, viewer->sees_all,
                             viewer->owner->sandbox, expired_before);

    return croft_rows_decode(&key_type, rows);
}

gint64 croft_records_count_visible_key(CroftHost *host, const CroftKeyViewer *viewer,
                                       const char *id, GError **error)
{
    const CroftOwner *owner = viewer->owner;
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT count(*) AS count FROM keys k WHERE id = ?5 AND (?6 OR (" VISIBLE "))", "sxissi",
        viewer->key, owner->id, viewer->sees_all, owner->sandbox, id, owner->is_root);

    return croft_row_take_number(row, "count");
}

gint64 croft_records_count_live_keys(CroftHost *host, gint64 owner, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        "SELECT count(*) AS count FROM keys WHERE owner = ? AND coalesce(expires_at > ?, 1)", "xx",
        owner, g_get_real_time());

    return croft_row_take_number(row, "count");
}

GStrv croft_records_list_expired_keys(CroftHost *host, gint64 from, gint64 to, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT id FROM keys WHERE expires_at > ? AND expires_at <= ?", "xx",
        from, to);

    return croft_rows_get_texts(rows, "id");
}

GStrv croft_records_list_key_ids(CroftHost *host, GError **error)
{
    return croft_rows_get_texts(
        croft_database_query(host->records, error, "SELECT id FROM keys", ""), "id");
}

GStrv croft_records_list_restricted_keys(CroftHost *host, const char *sandbox, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT id FROM keys WHERE sandbox = ? ORDER BY generation", "s",
        sandbox);

    return croft_rows_get_texts(rows, "id");
}

GStrv croft_records_list_stale_keys(CroftHost *host, gint64 owner, gint64 expired_before, int most,
                                    GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT id FROM keys WHERE owner = ? AND expires_at < ? LIMIT ?",
        "xxi", owner, expired_before, most);

    return croft_rows_get_texts(rows, "id");
}

char *croft_records_get_key_path(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, error,
        "WITH RECURSIVE paths (parent, path) AS (SELECT parent, id FROM keys WHERE id = ? UNION ALL"
        " SELECT k.parent, k.id || '.' || path FROM keys k JOIN paths p ON k.id = p.parent)"
        " SELECT coalesce(max(path), '') AS path FROM paths WHERE parent IS NULL",
        "s", id);

    return row != NULL ? g_strdup(croft_vardict_text(row, "path")) : NULL;
}

/* Also removes the pairs of keys that have gone. */
static gboolean allow_all_sandboxes(CroftDatabase *records, const char *id, GError **error)
{
    return croft_database_write(
               records, CROFT_COMMIT_DURABLE, error,
               "DELETE FROM pairs WHERE kind = ? AND subject NOT IN (SELECT id FROM keys)", "s",
               ALL_SANDBOXES) &&
           croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                                "INSERT INTO pairs VALUES (?, ?, '', '')", "ss", id, ALL_SANDBOXES);
}

gboolean croft_records_add_key(CroftHost *host, const CroftKeyRecord *key, GError **error)
{
    return croft_database_write(
               host->records, CROFT_COMMIT_DURABLE, error,
               "INSERT INTO keys (id, owner, hash, name, scopes, isolated, sandbox, ssh_key,"
               " audience, parent, generation, of_member, created_at, expires_at, voucher, signer)"
               " VALUES (?, ?, ?, ?, ?, ?, nullif(?, ''), ?, ?, nullif(?, ''), ?, ?, ?,"
               " nullif(?, 0), ?, ?)",
               "sxsssissssxixxss", key->id, key->owner, key->hash, key->name, key->scopes,
               key->isolated, key->sandbox, key->ssh_key, key->audience, key->parent,
               key->generation, key->of_member, key->created_at, key->expires_at, key->voucher,
               key->signer) &&
           (!key->all_sandboxes || allow_all_sandboxes(host->records, key->id, error));
}

gboolean croft_records_touch_key(CroftHost *host, const char *id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE keys SET last_used = ? WHERE id = ?", "xs",
                                g_get_real_time(), id);
}

gboolean croft_records_note_refresh(CroftHost *host, const char *id, gint64 refreshes,
                                    GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE keys SET refreshes = ?, refreshed_at = ? WHERE id = ?",
                                "xxs", refreshes, g_get_real_time(), id);
}

GStrv croft_records_delete_key(CroftHost *host, const char *id, GError **error)
{
    return croft_rows_revoke(host, FAMILY, "DELETE FROM keys WHERE id = ?", id, error);
}

gboolean croft_records_prune_keys(CroftHost *host, gint64 expired_before, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM keys WHERE expires_at < ?", "x", expired_before);
}

GPtrArray *croft_records_list_unchecked_keys(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, SELECT_KEYS "WHERE of_member IS NULL GROUP BY k.owner", "");

    return croft_rows_decode(&key_type, rows);
}

gboolean croft_records_set_membership(CroftHost *host, gint64 owner, gboolean is_member,
                                      GError **error)
{
    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "UPDATE keys SET of_member = ? WHERE owner = ? AND of_member IS NULL", "ix", is_member,
        owner);
}

GPtrArray *croft_records_list_vouched_keys(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        SELECT_KEYS "WHERE k.id IN (SELECT min(keys.id) FROM keys, instance WHERE of_member"
                    " AND coalesce(voucher, instance.id) = instance.id GROUP BY owner)",
        "");

    return croft_rows_decode(&key_type, rows);
}

gboolean croft_records_set_barred(CroftHost *host, gint64 owner, gboolean is_barred, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE accounts SET barred_by = replace(barred_by, ' ' || id, '')"
                                " || iif(?, ' ' || id, '') FROM instance WHERE owner = ?",
                                "ix", is_barred, owner);
}

GVariant *croft_records_get_key_uses(CroftHost *host, gint64 owner, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT id, last_used FROM keys WHERE owner = ? AND last_used", "x",
        owner);
    GVariantBuilder uses = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (rows == NULL)
        return NULL;
    for (guint i = 0; i < rows->len; i++)
        croft_vardict_add_number(&uses, croft_vardict_text(rows->pdata[i], "id"),
                                 croft_vardict_number(rows->pdata[i], "last_used"));
    return g_variant_builder_end(&uses);
}

gboolean croft_records_add_key_uses(CroftHost *host, GVariant *uses, GError **error)
{
    g_autofree char *json = croft_json_format(uses);

    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE keys SET last_used = u.value FROM json_each(?) u"
                                " WHERE keys.id = u.key AND u.value > coalesce(last_used, 0)",
                                "s", json);
}

GStrv croft_records_list_departures(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT sandbox FROM departures WHERE sandbox NOT IN (SELECT id FROM sandboxes)", "");

    return croft_rows_get_texts(rows, "sandbox");
}

gboolean croft_records_add_departure(CroftHost *host, const char *sandbox, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT OR IGNORE INTO departures SELECT sandbox FROM keys"
                                " WHERE sandbox = coalesce(?, sandbox) AND " ABSENT,
                                "s", sandbox);
}

gboolean croft_records_delete_departure(CroftHost *host, const char *sandbox, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM departures WHERE sandbox = ?", "s", sandbox);
}

GStrv croft_records_delete_keys_of_absent(CroftHost *host, GError **error)
{
    return croft_rows_revoke(host, "SELECT id FROM keys WHERE sandbox != ? AND " ABSENT,
                             "DELETE FROM keys WHERE sandbox != ? AND " ABSENT, "", error);
}
