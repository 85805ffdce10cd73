/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "etcd/etcd.h"

#include "common/json.h"
#include "common/vardict.h"

/* Entries in one answer. A value has at most 1.5 MB, but nearly all have under 300 bytes. */
#define PAGE_ENTRIES 1000
#define PAGE_ENTRIES_MIN 8

struct CroftEtcdTxn {
    GPtrArray *conditions, *changes; /* of a{sv} */
};

GVariant *croft_etcd_call(CroftEtcd *etcd, const char *path, GVariant *request, GError **error)
{
    g_autofree char *json = croft_json_format(request);
    g_autofree char *text = etcd->request(etcd, path, json, error);
    g_autoptr(GVariant) answer =
        text != NULL ? croft_json_parse(text, strlen(text), G_MAXUINT, error) : NULL;

    if (answer != NULL && !g_variant_is_of_type(answer, G_VARIANT_TYPE_VARDICT)) {
        croft_fail(error, CROFT_ERROR_INTERNAL, "etcd's answer to %s is no object", path);
        return NULL;
    }
    return g_steal_pointer(&answer);
}

gint64 croft_etcd_number(GVariant *object, const char *name)
{
    const char *text = object != NULL ? croft_vardict_text(object, name) : NULL;

    /* A member's id is unsigned, and keeps its bits. */
    return text != NULL ? (gint64)g_ascii_strtoull(text, NULL, 10) : 0;
}

static gint64 revision_of(GVariant *answer)
{
    g_autoptr(GVariant) header = g_variant_lookup_value(answer, "header", G_VARIANT_TYPE_VARDICT);

    return croft_etcd_number(header, "revision");
}

char *croft_etcd_key(const char *first, ...)
{
    GString *key = g_string_new(NULL);
    va_list parts;

    g_string_append_uri_escaped(key, first, NULL, FALSE);
    va_start(parts, first);
    for (const char *part; (part = va_arg(parts, const char *)) != NULL;)
        g_string_append_uri_escaped(g_string_append_c(key, '/'), part, NULL, FALSE);
    va_end(parts);
    return g_string_free(key, FALSE);
}

GStrv croft_etcd_key_split(const char *key)
{
    GStrv parts = g_strsplit(key, "/", -1);

    for (char **part = parts; *part != NULL; part++) {
        char *plain = g_uri_unescape_string(*part, NULL);

        if (plain != NULL) {
            g_free(*part);
            *part = plain;
        }
    }
    return parts;
}

/* With @beyond 1 it is the first key after all that start with @key. */
static GVariant *encode_key(const char *key, int beyond)
{
    g_autofree char *whole = g_strconcat(CROFT_ETCD_PREFIX, key, NULL);
    gsize length = strlen(whole);

    whole[length - 1] = (char)(whole[length - 1] + beyond);
    return g_variant_new_take_string(g_base64_encode((guchar *)whole, length));
}

GVariant *croft_etcd_describe_range(const char *prefix)
{
    return g_variant_new_parsed("{'key': %v, 'range_end': %v}", encode_key(prefix, 0),
                                encode_key(prefix, 1));
}

static char *decode(GVariant *pair, const char *name)
{
    const char *text = croft_vardict_text(pair, name);
    gsize length = 0;
    g_autofree guchar *bytes = g_base64_decode(text != NULL ? text : "", &length);

    return g_strndup(length > 0 ? (char *)bytes : "", length);
}

void croft_etcd_entry_free(CroftEtcdEntry *entry)
{
    g_free(entry->key);
    g_clear_pointer(&entry->value, g_variant_unref);
    g_free(entry);
}

CroftEtcdEntry *croft_etcd_entry_parse(GVariant *pair, gboolean is_deleted, GError **error)
{
    gboolean is_object = pair != NULL && g_variant_is_of_type(pair, G_VARIANT_TYPE_VARDICT);
    g_autofree char *key = is_object ? decode(pair, "key") : g_strdup("");
    g_autofree char *json = is_object ? decode(pair, "value") : g_strdup("");
    g_autoptr(GVariant) value =
        is_deleted ? NULL : croft_json_parse(json, strlen(json), G_MAXUINT, NULL);

    if (!g_str_has_prefix(key, CROFT_ETCD_PREFIX) ||
        (!is_deleted && (value == NULL || !g_variant_is_of_type(value, G_VARIANT_TYPE_VARDICT)))) {
        g_autofree char *quoted = croft_quote(key);

        croft_fail(error, CROFT_ERROR_INTERNAL, "The key %s in etcd is not one that Croft wrote",
                   quoted);
        return NULL;
    }

    CroftEtcdEntry entry = {g_strdup(key + strlen(CROFT_ETCD_PREFIX)), g_steal_pointer(&value),
                            croft_etcd_number(pair, "mod_revision")};
    return g_memdup2(&entry, sizeof entry);
}

static gboolean add_entries(GPtrArray *entries, GVariant *answer, GError **error)
{
    g_autoptr(GVariant) pairs = g_variant_lookup_value(answer, "kvs", G_VARIANT_TYPE("av"));

    for (gsize i = 0; pairs != NULL && i < g_variant_n_children(pairs); i++) {
        g_autoptr(GVariant) pair = NULL;

        g_variant_get_child(pairs, i, "v", &pair);
        CroftEtcdEntry *entry = croft_etcd_entry_parse(pair, FALSE, error);
        if (entry == NULL)
            return FALSE;
        g_ptr_array_add(entries, entry);
    }
    return TRUE;
}

static GPtrArray *new_entries(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)croft_etcd_entry_free);
}

CroftEtcdEntry *croft_etcd_get(CroftEtcd *etcd, const char *key, CroftEtcdRead read, GError **error)
{
    g_autoptr(GPtrArray) entries = new_entries();
    g_autoptr(GVariant) answer =
        croft_etcd_call(etcd, "kv/range",
                        g_variant_new_parsed("{'key': %v, 'serializable': <%b>}",
                                             encode_key(key, 0), read == CROFT_ETCD_STALE_OK),
                        error);

    if (answer == NULL || !add_entries(entries, answer, error))
        return NULL;
    if (entries->len == 0) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, "There is no such record");
        return NULL;
    }
    return g_ptr_array_steal_index(entries, 0);
}

GPtrArray *croft_etcd_list(CroftEtcd *etcd, const char *prefix, CroftEtcdRead read,
                           gint64 *revision, GError **error)
{
    g_autoptr(GPtrArray) entries = new_entries();
    gint64 as_of = 0, limit = PAGE_ENTRIES;

    for (gboolean more = TRUE; more;) {
        const CroftEtcdEntry *last = entries->len > 0 ? entries->pdata[entries->len - 1] : NULL;
        /* Keys are printable, so none lies between the last and this. */
        g_autofree char *from = last != NULL ? g_strconcat(last->key, " ", NULL) : g_strdup(prefix);
        g_autoptr(GError) failure = NULL;
        g_autoptr(GVariant) answer = croft_etcd_call(
            etcd, "kv/range",
            g_variant_new_parsed("{'key': %v, 'range_end': %v, 'limit': <%x>, 'revision': <%x>,"
                                 " 'serializable': <%b>}",
                                 encode_key(from, 0), encode_key(prefix, 1), limit, as_of,
                                 read == CROFT_ETCD_STALE_OK),
            &failure);

        if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_TOO_LARGE) &&
            limit > PAGE_ENTRIES_MIN) {
            limit /= 5;
            continue;
        }
        if (answer == NULL || !add_entries(entries, answer, &failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (as_of == 0)
            as_of = revision_of(answer);
        more = FALSE;
        g_variant_lookup(answer, "more", "b", &more);
    }
    if (revision != NULL)
        *revision = as_of;
    return g_steal_pointer(&entries);
}

CroftEtcdTxn *croft_etcd_txn_new(void)
{
    CroftEtcdTxn txn = {g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref),
                        g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref)};

    return g_memdup2(&txn, sizeof txn);
}

void croft_etcd_txn_free(CroftEtcdTxn *txn)
{
    g_ptr_array_unref(txn->conditions);
    g_ptr_array_unref(txn->changes);
    g_free(txn);
}

static void add(GPtrArray *list, GVariant *object)
{
    g_ptr_array_add(list, g_variant_ref_sink(object));
}

void croft_etcd_txn_expect(CroftEtcdTxn *txn, const char *key, gint64 revision)
{
    add(txn->conditions,
        g_variant_new_parsed("{'key': %v, 'target': <'MOD'>, 'mod_revision': <%x>}",
                             encode_key(key, 0), revision));
}

void croft_etcd_txn_put(CroftEtcdTxn *txn, const char *key, GVariant *value, gint64 lease)
{
    g_autofree char *json = croft_json_format(value);
    g_autofree char *encoded = g_base64_encode((guchar *)json, strlen(json));

    add(txn->changes,
        g_variant_new_parsed("{'request_put': <{'key': %v, 'value': <%s>, 'lease': <%x>}>}",
                             encode_key(key, 0), encoded, lease));
}

void croft_etcd_txn_delete(CroftEtcdTxn *txn, const char *key)
{
    add(txn->changes,
        g_variant_new_parsed("{'request_delete_range': <{'key': %v}>}", encode_key(key, 0)));
}

void croft_etcd_txn_delete_prefix(CroftEtcdTxn *txn, const char *prefix)
{
    add(txn->changes,
        g_variant_new_parsed("{'request_delete_range': %v}", croft_etcd_describe_range(prefix)));
}

static GVariant *as_array(const GPtrArray *list)
{
    return g_variant_new_array(G_VARIANT_TYPE_VARDICT, (GVariant **)list->pdata, list->len);
}

gint64 croft_etcd_commit(CroftEtcd *etcd, const CroftEtcdTxn *txn, GError **error)
{
    g_autoptr(GVariant) answer =
        croft_etcd_call(etcd, "kv/txn",
                        g_variant_new_parsed("{'compare': %v, 'success': %v}",
                                             as_array(txn->conditions), as_array(txn->changes)),
                        error);
    gboolean succeeded = FALSE;

    if (answer == NULL)
        return -1;
    g_variant_lookup(answer, "succeeded", "b", &succeeded);
    return succeeded ? revision_of(answer) : 0;
}

gint64 croft_etcd_grant_lease(CroftEtcd *etcd, gint64 seconds, GError **error)
{
    g_autoptr(GVariant) answer =
        croft_etcd_call(etcd, "lease/grant", g_variant_new_parsed("{'TTL': <%x>}", seconds), error);

    return answer != NULL ? croft_etcd_number(answer, "ID") : -1;
}

gboolean croft_etcd_renew_lease(CroftEtcd *etcd, gint64 lease, GError **error)
{
    g_autoptr(GVariant) answer = croft_etcd_call(
        etcd, "lease/keepalive", g_variant_new_parsed("{'ID': <%x>}", lease), error);

    if (answer == NULL)
        return FALSE;

    /* The answer to a dead lease is a success that has no TTL. */
    g_autoptr(GVariant) result = g_variant_lookup_value(answer, "result", G_VARIANT_TYPE_VARDICT);
    return croft_etcd_number(result, "TTL") > 0 ||
           croft_fail(error, CROFT_ERROR_NOT_FOUND, "The lease has run out");
}
