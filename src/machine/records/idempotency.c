/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/idempotency.h"

#include <glib/gi18n.h>

#include "machine/records/row.h"

/* Roughly what a row and its index entries take. */
#define ROW_BYTES 512

/* Others wait while a part is written. */
#define PART_BYTES ((gsize)192 * 1024)

/* The one part that the records keep when a command's sandbox is deleted. */
#define SUMMARY_PART (-1)

CROFT_ROW_TYPE(
    call_type, CroftIdempotencyRecord, CROFT_COLUMN(CroftIdempotencyRecord, id),
    CROFT_COLUMN(CroftIdempotencyRecord, owner), CROFT_COLUMN(CroftIdempotencyRecord, realm),
    CROFT_COLUMN(CroftIdempotencyRecord, key), CROFT_COLUMN(CroftIdempotencyRecord, digest),
    CROFT_COLUMN(CroftIdempotencyRecord, sandbox),
    CROFT_COLUMN(CroftIdempotencyRecord, sandbox_name),
    CROFT_COLUMN(CroftIdempotencyRecord, owner_access), CROFT_COLUMN(CroftIdempotencyRecord, made),
    CROFT_COLUMN(CroftIdempotencyRecord, claim), CROFT_COLUMN(CroftIdempotencyRecord, holder),
    CROFT_COLUMN_AS(CroftIdempotencyRecord, command_id, "errand"),
    CROFT_COLUMN(CroftIdempotencyRecord, done));

static gboolean take_first(GPtrArray *rows, CroftIdempotencyRecord **record)
{
    g_autoptr(GPtrArray) records = croft_rows_decode(&call_type, rows);

    *record = records != NULL && records->len > 0 ? g_ptr_array_steal_index(records, 0) : NULL;
    return records != NULL;
}

gboolean croft_records_find_call(CroftHost *host, gint64 owner, const char *realm, const char *key,
                                 CroftIdempotencyRecord **record, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT * FROM requests WHERE owner = ? AND realm = ? AND key = ? AND created_at > ?",
        "xssx", owner, realm, key, g_get_real_time() - CROFT_IDEMPOTENCY_AGE_MAX);

    return take_first(rows, record);
}

gboolean croft_records_find_claim(CroftHost *host, const char *claim, const char *holder,
                                  CroftIdempotencyRecord **record, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error, "SELECT * FROM requests WHERE claim = ? AND holder = ? AND NOT done",
        "ss", claim, holder);

    return take_first(rows, record);
}

GPtrArray *croft_records_list_making_calls(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT owner, realm, key FROM requests WHERE made NOT NULL AND created_at > ?", "x",
        g_get_real_time() - CROFT_IDEMPOTENCY_AGE_MAX);

    return croft_rows_decode(&call_type, rows);
}

gint64 croft_records_measure_calls(CroftHost *host, gint64 owner, GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error, "SELECT request_bytes FROM accounts WHERE owner = ?", "x", owner);

    return croft_row_take_number(row, "request_bytes");
}

gboolean croft_records_add_call(CroftHost *host, const CroftIdempotencyRecord *record,
                                GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM requests WHERE owner = ? AND realm = ? AND key = ?",
                                "xss", record->owner, record->realm, record->key) &&
           croft_database_write(
               host->records, CROFT_COMMIT_LAZY, error,
               "INSERT INTO requests (owner, realm, key, digest, sandbox, sandbox_name,"
               " owner_access, created_at, made, claim, errand, holder, bytes)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?10, ?10, ?11, ?12)",
               "xsssssixsssi", record->owner, record->realm, record->key, record->digest,
               record->sandbox, record->sandbox_name, record->owner_access, g_get_real_time(),
               record->made, record->claim, record->holder, ROW_BYTES);
}

gboolean croft_records_set_claim(CroftHost *host, gint64 id, const char *claim, const char *holder,
                                 GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE requests SET claim = ?, holder = ? WHERE id = ?", "ssx",
                                claim, holder, id);
}

gboolean croft_records_delete_call(CroftHost *host, gint64 id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM requests WHERE id = ?", "x", id);
}

gboolean croft_idempotency_forget(CroftHost *host, const char *made, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM requests WHERE made = ?", "s", made);
}

static GBytes *serialize(GVariant *result)
{
    g_autoptr(GVariant) boxed = g_variant_ref_sink(g_variant_new_variant(result));

    G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
    return g_variant_get_data_as_bytes(boxed);
}

static gboolean store_summary(CroftHost *host, gint64 request, GVariant *summary, GError **error)
{
    g_autoptr(GBytes) bytes = serialize(summary);
    g_autofree char *text = g_base64_encode(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));

    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "INSERT INTO results VALUES (?, ?, ?)", "xis", request,
                                SUMMARY_PART, text);
}

static gboolean store_parts(CroftHost *host, gint64 request, GVariant *result, gsize *stored,
                            GError **error)
{
    g_autoptr(GBytes) whole = serialize(result);
    gsize size;
    const guchar *bytes = g_bytes_get_data(whole, &size);

    for (gsize at = 0; at < size; at += PART_BYTES) {
        g_autofree char *text = g_base64_encode(bytes + at, MIN(size - at, PART_BYTES));

        *stored += strlen(text);
        /* A command's sandbox may go at any time, and takes the earlier parts along. */
        if (!croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                  "INSERT INTO results SELECT ?1, ?2, ?3 WHERE NOT EXISTS"
                                  " (SELECT 1 FROM requests WHERE id = ?1 AND errand NOT NULL"
                                  "  AND sandbox NOT IN (SELECT id FROM sandboxes))",
                                  "xis", request, (int)(at / PART_BYTES), text))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_result_store(CroftHost *host, gint64 request, GVariant *result, GVariant *summary,
                            GError **error)
{
    gsize stored = 0;

    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM results WHERE request = ?", "x", request) &&
           (summary == NULL || store_summary(host, request, summary, error)) &&
           (result == NULL || store_parts(host, request, result, &stored, error)) &&
           croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE requests SET done = TRUE, bytes = ?1 + ?2 * EXISTS"
                                " (SELECT 1 FROM results WHERE request = ?3 AND part = 0)"
                                " WHERE id = ?3",
                                "ixx", ROW_BYTES, (gint64)stored, request);
}

GVariant *croft_result_load(CroftHost *host, gint64 request, GError **error)
{
    g_autoptr(GPtrArray) parts = croft_database_query(
        host->records, error,
        "SELECT text FROM results WHERE request = ?1 AND (part = ?2) != EXISTS"
        " (SELECT 1 FROM results WHERE request = ?1 AND part = 0) ORDER BY part",
        "xi", request, SUMMARY_PART);

    if (parts == NULL)
        return NULL;
    if (parts->len == 0) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("The result of this idempotency key has just expired, or was deleted with its "
                     "sandbox"));
        return NULL;
    }

    GByteArray *whole = g_byte_array_new();
    for (guint i = 0; i < parts->len; i++) {
        gsize size;
        g_autofree guchar *part =
            g_base64_decode(croft_vardict_text(parts->pdata[i], "text"), &size);

        g_byte_array_append(whole, part, size);
    }

    g_autoptr(GBytes) bytes = g_byte_array_free_to_bytes(whole);
    g_autoptr(GVariant) boxed =
        g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE_VARIANT, bytes, FALSE));
    return g_variant_get_variant(boxed);
}

gboolean croft_idempotency_prune(CroftHost *host, int most, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM requests WHERE created_at <= ?1"
                                " AND (SELECT created_at FROM requests ORDER BY id LIMIT 1) <= ?1"
                                " AND id IN (SELECT id FROM requests ORDER BY id LIMIT ?2)",
                                "xi", g_get_real_time() - CROFT_IDEMPOTENCY_AGE_MAX, most);
}
