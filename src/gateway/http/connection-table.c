/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/connection-table.h"

#include <glib/gi18n.h>

typedef struct {
    char *key_id;
    gboolean confirmed, revoked;
    gint64 expires;
} Entry;

struct CroftConnectionTable {
    GMutex lock;
    GCond request_ended;
    GHashTable *entries; /* by CroftHttpRequest, whose socket is open while it is here */
    CroftGroupUsage *usage;
};

static void entry_free(gpointer data)
{
    Entry *entry = data;

    g_free(entry->key_id);
    g_free(entry);
}

CroftConnectionTable *croft_connection_table_new(void)
{
    CroftConnectionTable *table = g_new0(CroftConnectionTable, 1);

    g_mutex_init(&table->lock);
    g_cond_init(&table->request_ended);
    table->entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free);
    table->usage = croft_group_usage_new(CROFT_RESOURCE_CONNECTIONS);
    return table;
}

void croft_connection_table_free(CroftConnectionTable *table)
{
    g_hash_table_unref(table->entries);
    croft_group_usage_free(table->usage);
    g_mutex_clear(&table->lock);
    g_cond_clear(&table->request_ended);
    g_free(table);
}

static gboolean check_room(const CroftGroupUsage *usage, const CroftLimitGroup *groups,
                           GError **error)
{
    for (gsize i = 0; i < CROFT_LIMIT_GROUPS && groups[i].kind != NULL; i++) {
        if (!croft_group_usage_has_room(usage, &groups[i], 1))
            return croft_fail(
                error, CROFT_ERROR_RATE_LIMITED,
                _("Too many connections are open (%s may have %d): close some, or wait"),
                _(groups[i].kind->description),
                (int)groups[i].kind->max[CROFT_RESOURCE_CONNECTIONS]);
    }
    return croft_group_usage_total_has_room(usage, &groups[0], 1) ||
           croft_fail(error, CROFT_ERROR_RATE_LIMITED,
                      _("Too many connections are open on this host: close some, or wait"));
}

gboolean croft_connection_table_charge(CroftHttpRequest *request,
                                       const CroftLimitGroup groups[CROFT_LIMIT_GROUPS],
                                       GError **error)
{
    CroftConnectionTable *table = request->connections;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);

    croft_group_usage_add(table->usage, request->groups, -1);

    gboolean has_room = check_room(table->usage, groups, error);
    if (has_room) {
        memcpy(request->groups, groups, sizeof request->groups);
        if (!g_hash_table_contains(table->entries, request))
            g_hash_table_insert(table->entries, request, g_new0(Entry, 1));
    }
    croft_group_usage_add(table->usage, request->groups, 1);
    return has_room;
}

gboolean croft_connection_table_is_full(CroftConnectionTable *table, const CroftLimitGroup *group)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);

    return !croft_group_usage_has_room(table->usage, group, 1);
}

void croft_connection_table_remove(CroftHttpRequest *request)
{
    CroftConnectionTable *table = request->connections;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);

    croft_group_usage_add(table->usage, request->groups, -1);
    g_hash_table_remove(table->entries, request);
    g_cond_signal(&table->request_ended);
}

void croft_connection_table_propose_key(CroftHttpRequest *request, const char *id)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&request->connections->lock);
    Entry *entry = g_hash_table_lookup(request->connections->entries, request);

    g_free(entry->key_id);
    *entry = (Entry){g_strdup(id)};
}

gboolean croft_connection_table_confirm_key(CroftHttpRequest *request, gint64 expires,
                                            GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&request->connections->lock);
    Entry *entry = g_hash_table_lookup(request->connections->entries, request);

    if (entry->revoked)
        return croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                          _("The key has been revoked: make another with croft key create"));
    entry->confirmed = TRUE;
    entry->expires = expires;
    return TRUE;
}

void croft_connection_table_forget_key(CroftHttpRequest *request)
{
    croft_connection_table_propose_key(request, NULL);
}

/* Either those with @id, or those that expired before @now. */
static void revoke_where(CroftConnectionTable *table, const char *id, gint64 now)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    GHashTableIter iter;
    CroftHttpRequest *request;
    Entry *entry;

    g_hash_table_iter_init(&iter, table->entries);
    while (g_hash_table_iter_next(&iter, (gpointer *)&request, (gpointer *)&entry)) {
        if (id != NULL ? g_strcmp0(entry->key_id, id) != 0
                       : entry->expires == 0 || entry->expires > now)
            continue;
        entry->revoked = TRUE;
        if (entry->confirmed) {
            g_atomic_int_set(&request->revoked, TRUE);
            shutdown(request->socket, SHUT_RDWR);
        }
    }
}

void croft_connection_table_revoke(CroftConnectionTable *table, const char *id)
{
    revoke_where(table, id, 0);
}

void croft_connection_table_revoke_expired(CroftConnectionTable *table)
{
    revoke_where(table, NULL, g_get_real_time());
}

static void key_in_use_free(gpointer data)
{
    CroftKeyInUse *key = data;

    g_free(key->id);
    g_free(key->key);
    g_free(key);
}

GPtrArray *croft_connection_table_list_keys(CroftConnectionTable *table)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    GPtrArray *keys = g_ptr_array_new_with_free_func(key_in_use_free);
    GHashTableIter iter;
    CroftHttpRequest *request;
    Entry *entry;

    g_hash_table_iter_init(&iter, table->entries);
    while (g_hash_table_iter_next(&iter, (gpointer *)&request, (gpointer *)&entry)) {
        if (!entry->confirmed || entry->key_id == NULL ||
            !g_hash_table_add(seen, request->credential))
            continue;

        CroftKeyInUse key = {g_strdup(entry->key_id), g_strdup(request->credential),
                             request->site->audience};
        g_ptr_array_add(keys, g_memdup2(&key, sizeof key));
    }
    return keys;
}

static void cut(gpointer request, gpointer entry, gpointer unused)
{
    shutdown(((CroftHttpRequest *)request)->socket, SHUT_RDWR);
}

void croft_connection_table_close_all(CroftConnectionTable *table, GTimeSpan grace)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&table->lock);
    gint64 deadline = g_get_monotonic_time() + grace;

    while (g_hash_table_size(table->entries) > 0 &&
           g_cond_wait_until(&table->request_ended, &table->lock, deadline))
        continue;
    g_hash_table_foreach(table->entries, cut, NULL);
}
