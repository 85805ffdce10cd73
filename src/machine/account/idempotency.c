/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/idempotency.h"

#include <glib/gi18n.h>

#include "machine/account/digest.h"
#include "machine/base/operation.h"
#include "machine/records/sandboxes.h"

/* Roughly what a row and its index entries take. */
#define ROW_BYTES 512
/* Others wait while a part is written. */
#define PART_BYTES ((gsize)192 * 1024)
/* The one part that the records keep when a command's sandbox is deleted. */
#define SUMMARY_PART (-1)

void croft_idempotency_free(CroftIdempotency *idempotency)
{
    g_clear_pointer(&idempotency->lock, croft_lock_release);
    g_clear_pointer(&idempotency->earlier, g_variant_unref);
    g_free(idempotency->realm);
    g_free(idempotency->key);
    g_free(idempotency->digest);
    g_free(idempotency->sandbox);
    g_free(idempotency->sandbox_name);
    g_free(idempotency);
}

static gboolean check_key(const char *key, GError **error)
{
    gsize length = 0;

    while (g_ascii_isprint(key[length]))
        length++;
    return (length > 0 && length <= CROFT_IDEMPOTENCY_KEY_MAX && key[length] == '\0') ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("An idempotency key is 1 to %d printable ASCII characters, such as a UUID"),
                      CROFT_IDEMPOTENCY_KEY_MAX);
}

/*
 * A redeployed client may retry with another of its owner's keys, so those share a realm. Whoever
 * is tied to a sandbox can neither read that realm nor use its keys up.
 */
static char *get_realm(const CroftOwner *owner)
{
    gboolean is_guest = owner->sandbox[0] != '\0' && croft_actor_get()->guest[0] != '\0';

    return g_strconcat(owner->sandbox, is_guest ? " guest" : "", NULL);
}

gboolean croft_idempotency_reread(CroftIdempotency *idempotency, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        idempotency->host->records, error,
        "SELECT * FROM requests WHERE owner = ? AND realm = ? AND key = ? AND created_at > ?",
        "xssx", idempotency->owner, idempotency->realm, idempotency->key,
        g_get_real_time() - CROFT_IDEMPOTENCY_AGE_MAX);

    g_clear_pointer(&idempotency->earlier, g_variant_unref);
    if (rows != NULL && rows->len > 0)
        idempotency->earlier = g_variant_ref(rows->pdata[0]);
    return rows != NULL;
}

static gboolean is_same(const CroftIdempotency *idempotency, const char *sandbox)
{
    const char *earlier = croft_row_text(idempotency->earlier, "sandbox");

    if (!g_str_equal(idempotency->digest, croft_row_text(idempotency->earlier, "digest")))
        return FALSE;
    /* A name may have passed to another sandbox since. */
    if (idempotency->sandbox != NULL)
        return g_strcmp0(earlier, idempotency->sandbox) == 0;
    return g_strcmp0(earlier, sandbox) == 0 ||
           g_strcmp0(croft_row_text(idempotency->earlier, "sandbox_name"), sandbox) == 0;
}

CroftIdempotency *croft_idempotency_begin(CroftHost *host, const CroftOwner *owner, const char *key,
                                          const char *sandbox, GVariant *request, GError **error)
{
    g_autoptr(CroftIdempotency) idempotency = g_new0(CroftIdempotency, 1);
    g_autoptr(CroftSandbox) found = NULL;
    g_autoptr(GError) missing = NULL;

    *idempotency = (CroftIdempotency){
        host, NULL, owner->id, get_realm(owner), g_strdup(key), croft_digest(request)};
    if (!check_key(key, error))
        return NULL;

    g_autofree char *queue =
        g_strdup_printf("%" G_GINT64_FORMAT "/%s/%s", idempotency->owner, idempotency->realm, key);
    if ((idempotency->lock =
             croft_lock_acquire(host->queues, queue, CROFT_PRIORITY_NORMAL, error)) == NULL)
        return NULL;
    if (sandbox != NULL && (found = croft_sandbox_find(host, owner, sandbox, &missing)) != NULL) {
        idempotency->sandbox = g_strdup(found->id);
        idempotency->sandbox_name = g_strdup(found->name);
        idempotency->owner_access = found->owner_access;
    }
    if (!croft_idempotency_reread(idempotency, error))
        return NULL;
    if (idempotency->earlier == NULL && missing != NULL) {
        g_propagate_error(error, g_steal_pointer(&missing));
        return NULL;
    }
    if (idempotency->earlier != NULL)
        idempotency->owner_access |= croft_row_number(idempotency->earlier, "owner_access") != 0;
    if (idempotency->earlier == NULL || is_same(idempotency, sandbox))
        return g_steal_pointer(&idempotency);

    g_autofree char *quoted = croft_quote(key);
    croft_fail(error, CROFT_ERROR_IDEMPOTENCY_CONFLICT,
               _("The idempotency key %s was used for another request in the last 24 hours: send "
                 "that one again unchanged, or use a new key"),
               quoted);
    return NULL;
}

typedef struct {
    const CroftIdempotency *idempotency;
    const char *made, *claim, *holder;
} Entry;

static gboolean insert(gpointer data, GError **error)
{
    const Entry *entry = data;
    const CroftIdempotency *idempotency = entry->idempotency;
    CroftDatabase *records = idempotency->host->records;
    g_autoptr(GVariant) account =
        croft_database_get(records, error, "SELECT request_bytes FROM accounts WHERE owner = ?",
                           "x", idempotency->owner);

    if (account == NULL)
        return FALSE;
    if (croft_row_number(account, "request_bytes") >= CROFT_IDEMPOTENCY_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("Your idempotency keys of the last 24 hours take 2 GiB, which is the "
                            "most: wait for some to expire, or send no key"));
    /* An expired one may still be there. */
    return croft_database_write(records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM requests WHERE owner = ? AND realm = ? AND key = ?",
                                "xss", idempotency->owner, idempotency->realm, idempotency->key) &&
           croft_database_write(
               records, CROFT_COMMIT_LAZY, error,
               "INSERT INTO requests (owner, realm, key, digest, sandbox, sandbox_name,"
               " owner_access, created_at, made, claim, errand, holder, bytes)"
               " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?10, ?10, ?11, ?12)",
               "xsssssixsssi", idempotency->owner, idempotency->realm, idempotency->key,
               idempotency->digest, idempotency->sandbox, idempotency->sandbox_name,
               idempotency->owner_access, g_get_real_time(), entry->made, entry->claim,
               entry->holder, ROW_BYTES);
}

gboolean croft_idempotency_record(const CroftIdempotency *idempotency, const char *made,
                                  GError **error)
{
    Entry entry = {idempotency, made};

    return idempotency == NULL || insert(&entry, error);
}

gboolean croft_idempotency_record_claim(const CroftIdempotency *idempotency, const char *claim,
                                        const char *holder, GError **error)
{
    Entry entry = {idempotency, NULL, claim, holder};

    return croft_database_transact(idempotency->host->records, CROFT_COMMIT_DURABLE, insert, &entry,
                                   error);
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
        g_autofree guchar *part = g_base64_decode(croft_row_text(parts->pdata[i], "text"), &size);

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
