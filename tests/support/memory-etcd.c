/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/memory-etcd.h"

#include "common/json.h"
#include "common/vardict.h"

typedef struct {
    char *value; /* in base64 */
    gint64 revision;
} Stored;

MemoryEtcd memory_etcd;

static GTree *stored; /* by the key, decoded */
static gint64 revision;
static GQueue late;

static char *decode(GVariant *object, const char *name)
{
    const char *text = croft_vardict_text(object, name);
    gsize length;
    g_autofree guchar *bytes = text != NULL ? g_base64_decode(text, &length) : NULL;

    return bytes != NULL ? g_strndup((char *)bytes, length) : NULL;
}

static GVariant *get_element(GVariant *object, const char *name, gsize index)
{
    g_autoptr(GVariant) list = g_variant_lookup_value(object, name, NULL);
    GVariant *element = NULL;

    ck_assert_uint_le(g_variant_n_children(list), CROFT_ETCD_OPERATIONS_MAX);
    if (index < g_variant_n_children(list))
        g_variant_get_child(list, index, "v", &element);
    return element;
}

static GPtrArray *list_keys(GVariant *range)
{
    g_autofree char *from = decode(range, "key"), *end = decode(range, "range_end");
    GPtrArray *keys = g_ptr_array_new();

    for (GTreeNode *node = g_tree_lower_bound(stored, from); node != NULL;
         node = g_tree_node_next(node)) {
        char *key = g_tree_node_key(node);

        if (end != NULL ? strcmp(key, end) >= 0 : !g_str_equal(key, from))
            break;
        g_ptr_array_add(keys, key);
    }
    return keys;
}

static void apply(GVariant *change)
{
    g_autoptr(GVariant) request = NULL;
    const char *kind;

    g_variant_get_child(change, 0, "{&sv}", &kind, &request);
    if (g_str_equal(kind, "request_put")) {
        Stored entry = {g_strdup(croft_vardict_text(request, "value")), revision};

        g_tree_insert(stored, decode(request, "key"), g_memdup2(&entry, sizeof entry));
        return;
    }

    g_autoptr(GPtrArray) keys = list_keys(request);
    for (guint i = 0; i < keys->len; i++)
        g_tree_remove(stored, keys->pdata[i]);
}

static gboolean transact(GVariant *txn)
{
    for (gsize i = 0;; i++) {
        g_autoptr(GVariant) condition = get_element(txn, "compare", i);

        if (condition == NULL)
            break;

        g_autofree char *key = decode(condition, "key");
        const Stored *entry = g_tree_lookup(stored, key);
        if ((entry != NULL ? entry->revision : 0) !=
            croft_vardict_number(condition, "mod_revision"))
            return FALSE;
    }
    revision++;
    for (gsize i = 0;; i++) {
        g_autoptr(GVariant) change = get_element(txn, "success", i);

        if (change == NULL)
            return TRUE;
        apply(change);
    }
}

static char *read_range(GVariant *request)
{
    g_autoptr(GPtrArray) keys = list_keys(request);
    GString *json = g_string_new("{\"kvs\":[");

    for (guint i = 0; i < keys->len; i++) {
        const Stored *entry = g_tree_lookup(stored, keys->pdata[i]);
        g_autofree char *key = g_base64_encode(keys->pdata[i], strlen(keys->pdata[i]));

        g_string_append_printf(json, "%s{\"key\":\"%s\",\"value\":\"%s\",\"mod_revision\":\"%d\"}",
                               i > 0 ? "," : "", key, entry->value, (int)entry->revision);
    }
    return g_string_free(g_string_append(json, "]}"), FALSE);
}

static char *request(CroftEtcd *etcd, const char *path, const char *json, GError **error)
{
    g_autoptr(GVariant) parsed = croft_json_parse(json, strlen(json), G_MAXUINT, NULL);
    gboolean is_read = g_str_equal(path, "kv/range");

    if (memory_etcd.before_request != NULL)
        memory_etcd.before_request();
    memory_etcd.transactions += !is_read;
    if (g_rand_double(memory_etcd.rand) >= memory_etcd.fault_rate) {
        if (is_read)
            return read_range(parsed);

        gboolean succeeded = transact(parsed);
        return g_strdup_printf("{\"succeeded\":%s,\"header\":{\"revision\":\"%d\"}}",
                               succeeded ? "true" : "false", (int)revision);
    }
    if (!is_read && g_rand_boolean(memory_etcd.rand))
        g_queue_push_tail(&late, g_variant_ref(parsed));
    else if (!is_read && g_rand_boolean(memory_etcd.rand))
        transact(parsed);
    croft_fail(error, is_read ? CROFT_ERROR_UNAVAILABLE : CROFT_ERROR_INTERRUPTED, "timed out");
    return NULL;
}

gboolean memory_etcd_deliver_late(void)
{
    g_autoptr(GVariant) txn = g_queue_pop_head(&late);

    if (txn != NULL)
        transact(txn);
    return txn != NULL;
}

static int compare_keys(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

static void stored_free(gpointer entry)
{
    g_free(((Stored *)entry)->value);
    g_free(entry);
}

void memory_etcd_up(void)
{
    memory_etcd = (MemoryEtcd){{request}, croft_test_rand_new()};
    stored = g_tree_new_full(compare_keys, NULL, g_free, stored_free);
}

void memory_etcd_down(void)
{
    g_queue_clear_full(&late, (GDestroyNotify)g_variant_unref);
    g_tree_unref(stored);
    g_rand_free(memory_etcd.rand);
}
