/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/home-cache.h"

#include "common/names.h"
#include "machine/records/named.h"

/* Of one generation. When it is full, the one before it is dropped. */
#define ENTRIES_MAX 65536
#define ASK_TIMEOUT (2 * G_TIME_SPAN_SECOND)

G_LOCK_DEFINE_STATIC(cache);
static GHashTable *recent, *older;

static CroftHome *copy(const CroftHome *home)
{
    CroftHome other = {g_strdup(home->kind), g_strdup(home->id),   g_strdup(home->owner),
                       g_strdup(home->name), g_strdup(home->host), home->epoch,
                       home->revision};

    return g_memdup2(&other, sizeof other);
}

static char *key_of(const char *kind, const char *owner, const char *name)
{
    return croft_id_is_valid(name) ? g_strconcat(kind, " ", name, NULL)
                                   : g_strconcat(kind, " ", name, " ", owner, NULL);
}

/* Takes @key. A NULL @home removes it. */
static void put(char *key, const CroftHome *home)
{
    G_LOCK(cache);
    if (recent == NULL || g_hash_table_size(recent) >= ENTRIES_MAX) {
        g_clear_pointer(&older, g_hash_table_unref);
        older = recent;
        recent =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)croft_home_free);
    }
    if (older != NULL)
        g_hash_table_remove(older, key);
    g_hash_table_remove(recent, key);
    if (home != NULL)
        g_hash_table_insert(recent, g_steal_pointer(&key), copy(home));
    G_UNLOCK(cache);
    g_free(key);
}

static CroftHome *get(const char *key)
{
    G_LOCK(cache);
    const CroftHome *home = recent != NULL ? g_hash_table_lookup(recent, key) : NULL;
    if (home == NULL && older != NULL)
        home = g_hash_table_lookup(older, key);

    CroftHome *found = home != NULL ? copy(home) : NULL;
    G_UNLOCK(cache);
    return found;
}

void croft_home_cache_add(const CroftHome *home)
{
    put(key_of(home->kind, home->owner, home->id), home);
    put(key_of(home->kind, home->owner, home->name), home);
}

void croft_home_cache_clear(void)
{
    G_LOCK(cache);
    g_clear_pointer(&recent, g_hash_table_unref);
    g_clear_pointer(&older, g_hash_table_unref);
    G_UNLOCK(cache);
}

static CroftHome *read_home(CroftHost *host, const char *kind, const char *owner, const char *name,
                            CroftEtcdRead read, GError **error)
{
    return croft_id_is_valid(name) ? croft_directory_get(host, name, read, error)
                                   : croft_directory_find(host, kind, owner, name, read, error);
}

GVariant *croft_home_cache_handle_find(CroftRemoteCall *call, GError **error)
{
    const char *kind = "", *owner = "", *name = "";

    g_variant_lookup(call->arguments, "kind", "&s", &kind);
    g_variant_lookup(call->arguments, "owner", "&s", &owner);
    g_variant_lookup(call->arguments, "name", "&s", &name);

    g_autofree CroftNamed *named =
        croft_id_is_valid(name) ? croft_records_get_named(call->host, name, error)
                                : croft_records_find_named(call->host, kind, owner, name, error);
    if (named == NULL)
        return NULL;
    if (named->is_moving)
        return g_variant_new("a{sv}", NULL);
    return g_variant_new_parsed(
        "{'kind': <%s>, 'id': <%s>, 'owner': <%s>, 'name': <%s>, 'epoch': <%x>}", named->kind,
        named->id, named->owner_name, named->name, named->epoch);
}

/* So that running sandboxes can be reached whatever has become of etcd. */
static CroftHome *ask_hosts(CroftHost *host, const char *kind, const char *owner, const char *name)
{
    CroftRemoteRequest request = {
        CROFT_FIND_HOME,
        g_variant_new_parsed("{'kind': <%s>, 'owner': <%s>, 'name': <%s>}", kind,
                             owner != NULL ? owner : "", name),
        ASK_TIMEOUT};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    CroftHome latest = {NULL};

    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];
        GVariant *found = answer->result;
        CroftHome home = {.host = answer->host};

        if (found != NULL && g_variant_lookup(found, "kind", "&s", &home.kind) &&
            g_variant_lookup(found, "id", "&s", &home.id) &&
            g_variant_lookup(found, "owner", "&s", &home.owner) &&
            g_variant_lookup(found, "name", "&s", &home.name) &&
            g_variant_lookup(found, "epoch", "x", &home.epoch) && home.epoch > latest.epoch)
            latest = home;
    }
    return latest.host != NULL ? copy(&latest) : NULL;
}

gboolean croft_home_cache_find(CroftHost *host, const char *kind, const char *owner,
                               const char *name, gboolean is_afresh, CroftHome **home,
                               GError **error)
{
    g_autoptr(GError) failure = NULL;

    *home = NULL;
    if (!croft_id_is_valid(name) && (owner == NULL || !croft_name_check(kind, name, NULL)))
        return TRUE;

    g_autofree char *key = key_of(kind, owner, name);
    if (!is_afresh && (*home = get(key)) != NULL)
        return TRUE;
    if (croft_cluster_check_quorum(host, &failure))
        *home = read_home(host, kind, owner, name, CROFT_ETCD_CURRENT, &failure);
    if (*home == NULL && failure->code != CROFT_ERROR_NOT_FOUND &&
        (*home = ask_hosts(host, kind, owner, name)) == NULL)
        *home = read_home(host, kind, owner, name, CROFT_ETCD_STALE_OK, NULL);

    /* One member's view cannot prove that there is none. */
    if (*home == NULL && failure->code != CROFT_ERROR_NOT_FOUND) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (*home != NULL && !g_str_equal((*home)->kind, kind))
        g_clear_pointer(home, croft_home_free);
    if (*home != NULL)
        croft_home_cache_add(*home);
    else
        put(g_steal_pointer(&key), NULL);
    return TRUE;
}
