/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/last-known.h"

#include "common/quantity.h"
#include "machine/cluster/repeater.h"
#include "machine/records/volumes.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/snapshot.h"

/* HOST/KIND/OWNER/ID follow. */
#define PREFIX "listed"
/* For changes that have no event, as of labels. */
#define PERIOD (2 * G_TIME_SPAN_SECOND)
#define PAUSE_MIN (200 * G_TIME_SPAN_MILLISECOND)
/* So reading all the records takes a fiftieth of a processor at most. */
#define PAUSE_PER_READ_TIME 50
/* Well below etcd's limit for a request. */
#define TXN_BYTES_MAX (256 * 1024)

struct CroftLastKnown {
    CroftHost *host;
    CroftRepeater *writer;
    GHashTable *versions; /* of the keys in etcd; NULL if they must be read */
};

typedef struct {
    CroftHost *host;
    CroftEtcdTxn *txn;
    guint count;
    gsize bytes;
} Changes;

static GHashTable *versions_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static GHashTable *read_versions(CroftHost *host, GError **error)
{
    g_autofree char *prefix = croft_etcd_key(PREFIX, croft_cluster_get_name(host), "", NULL);
    g_autoptr(GPtrArray) entries =
        croft_etcd_list(croft_cluster_get_etcd(host), prefix, CROFT_ETCD_CURRENT, NULL, error);
    GHashTable *versions = entries != NULL ? versions_new() : NULL;

    for (guint i = 0; entries != NULL && i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];

        g_hash_table_insert(versions, g_strdup(entry->key),
                            g_strdup(croft_vardict_text(entry->value, "version")));
    }
    return versions;
}

static GVariant *describe_volume(const char *id, const char *name, gint64 size, gint64 created_at,
                                 gboolean for_e2b)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_text(&fields, "id", id);
    croft_vardict_add_text(&fields, "name", name);
    croft_vardict_add_number(&fields, "size", size);
    croft_vardict_add_time(&fields, "createdAt", created_at);
    if (for_e2b)
        croft_vardict_add_flag(&fields, "forE2b", TRUE);
    return g_variant_builder_end(&fields);
}

/* NULL if it has gone meanwhile. */
static GVariant *describe(CroftHost *host, const CroftListed *thing)
{
    if (g_str_equal(thing->kind, CROFT_KIND_SANDBOX)) {
        g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(host, thing->id, NULL);

        return sandbox != NULL ? croft_sandbox_describe(sandbox, FALSE, NULL) : NULL;
    }
    if (g_str_equal(thing->kind, CROFT_KIND_SNAPSHOT)) {
        g_autoptr(CroftSnapshot) snapshot = croft_snapshot_read(host, thing->id, NULL);

        return snapshot != NULL ? croft_snapshot_describe(snapshot, NULL) : NULL;
    }

    g_autofree CroftVolumeRecord *volume =
        croft_records_find_volume(host, &(CroftOwner){thing->owner}, thing->id, NULL);
    return volume != NULL ? describe_volume(volume->id, volume->name, volume->size,
                                            volume->created_at, volume->for_e2b)
                          : NULL;
}

static gboolean commit(Changes *changes, GError **error)
{
    g_autoptr(CroftEtcdTxn) txn = g_steal_pointer(&changes->txn);

    changes->count = changes->bytes = 0;
    return txn == NULL ||
           (!g_cancellable_set_error_if_cancelled(changes->host->exiting, error) &&
            croft_cluster_check_quorum(changes->host, error) &&
            croft_etcd_commit(croft_cluster_get_etcd(changes->host), txn, error) >= 0);
}

/* A NULL @value deletes the key. After a failure, @changes holds nothing. */
static gboolean change(Changes *changes, const char *key, GVariant *value, GError **error)
{
    if (changes->txn == NULL)
        changes->txn = croft_etcd_txn_new();
    if (value != NULL) {
        changes->bytes += g_variant_get_size(value);
        croft_etcd_txn_put(changes->txn, key, value, 0);
    } else {
        croft_etcd_txn_delete(changes->txn, key);
    }
    return (++changes->count < CROFT_ETCD_OPERATIONS_MAX && changes->bytes < TXN_BYTES_MAX) ||
           commit(changes, error);
}

/* As GVariant's text, since JSON would lose its types. */
static GVariant *pack(const CroftListed *thing, const char *version, GVariant *floating)
{
    g_autoptr(GVariant) row = g_variant_ref_sink(floating);
    g_autofree char *text = g_variant_print(row, TRUE);

    return g_variant_new_parsed("{'version': <%s>, 'createdAt': <%x>, 'makers': <%s>, 'row': <%s>}",
                                version, thing->created_at, thing->makers, text);
}

static gboolean write_changes(gpointer data, GTimeSpan *pause, GError **error)
{
    CroftLastKnown *known = data;
    CroftHost *host = known->host;
    g_autoptr(GHashTable) before =
        known->versions != NULL ? g_steal_pointer(&known->versions) : read_versions(host, error);
    g_autoptr(GHashTable) after = versions_new();
    Changes changes = {host};
    gint64 start = g_get_monotonic_time();
    g_autoptr(GPtrArray) things = before != NULL ? croft_listing_get_all(host, error) : NULL;

    if (things == NULL)
        return FALSE;
    *pause = MAX(PAUSE_MIN, (g_get_monotonic_time() - start) * PAUSE_PER_READ_TIME);
    for (guint i = 0; i < things->len; i++) {
        const CroftListed *thing = things->pdata[i];
        g_autofree char *key = croft_etcd_key(PREFIX, croft_cluster_get_name(host), thing->kind,
                                              thing->owner_name, thing->id, NULL);
        g_autofree char *version =
            g_compute_checksum_for_string(G_CHECKSUM_SHA256, thing->version, -1);

        if (g_strcmp0(g_hash_table_lookup(before, key), version) != 0) {
            GVariant *row = describe(host, thing);

            if (row == NULL)
                continue;
            if (!change(&changes, key, pack(thing, version, row), error))
                return FALSE;
        }
        g_hash_table_remove(before, key);
        g_hash_table_insert(after, g_steal_pointer(&key), g_steal_pointer(&version));
    }

    GHashTableIter iter;
    gpointer gone;
    for (g_hash_table_iter_init(&iter, before); g_hash_table_iter_next(&iter, &gone, NULL);) {
        if (!change(&changes, gone, NULL, error))
            return FALSE;
    }
    if (!commit(&changes, error))
        return FALSE;
    known->versions = g_steal_pointer(&after);
    return TRUE;
}

CroftLastKnown *croft_last_known_new(CroftHost *host)
{
    CroftLastKnown *known = g_new0(CroftLastKnown, 1);

    known->host = host;
    known->writer = croft_repeater_new("last-known", PERIOD, write_changes, known);
    return known;
}

void croft_last_known_free(CroftLastKnown *known)
{
    croft_repeater_free(known->writer);
    g_clear_pointer(&known->versions, g_hash_table_unref);
    g_free(known);
}

void croft_last_known_wake(CroftLastKnown *known)
{
    croft_repeater_wake(known->writer);
}

/* For one that was made in its host's last moments. Only its id and its names are known. */
static GVariant *describe_unknown(const CroftHome *home)
{
    if (g_str_equal(home->kind, CROFT_KIND_VOLUME))
        return describe_volume(home->id, home->name, 0, 0, FALSE);

    g_autofree char *never = croft_time_format(0);
    g_autoptr(GVariant) shared = g_variant_ref_sink(g_variant_new_parsed(
        "{'id': <%s>, 'name': <%s>, 'createdAt': <%s>, 'image': <''>, 'size': <''>,"
        " 'cpus': <int64 0>, 'memory': <int64 0>, 'disk': <int64 0>, 'isolated': <false>,"
        " 'egress': <'none'>, 'labels': <@a{ss} {}>}",
        home->id, home->name, never));
    g_autoptr(GVariant) own = g_variant_ref_sink(
        g_str_equal(home->kind, CROFT_KIND_SANDBOX)
            ? g_variant_new_parsed(
                  "{'owner': <%s>, 'state': <'starting'>, 'accelerator': <''>, 'noEnv': <false>,"
                  " 'access': <'self'>, 'networks': <@as []>, 'subdomain': <%s>,"
                  " 'hostedDomain': <''>, 'hasSavedMemory': <false>, 'lastActivityAt': <%s>,"
                  " 'idleStopMinutes': <0.0>}",
                  home->owner, home->id, never)
            : g_variant_new_parsed("{'madeBy': <'owner'>, 'hasMemory': <false>,"
                                   " 'shared': <false>, 'diskUsed': <int64 0>}"));
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(shared);
    GVariantIter iter;
    const char *name;
    GVariant *value;

    for (g_variant_iter_init(&iter, own); g_variant_iter_loop(&iter, "{&sv}", &name, &value);)
        g_variant_dict_insert_value(&fields, name, value);
    return g_variant_dict_end(&fields);
}

/* @stored may be NULL. */
static gboolean may_see(const CroftOwner *owner, const CroftHome *home, GVariant *stored,
                        GVariant *row)
{
    const char *text = stored != NULL ? croft_vardict_text(stored, "makers") : NULL;
    g_auto(GStrv) makers = g_strsplit(text != NULL ? text : "", " ", -1);
    gboolean is_snapshot = g_str_equal(home->kind, CROFT_KIND_SNAPSHOT);

    return owner == NULL ||
           (croft_owner_sees(owner, is_snapshot ? croft_vardict_text(row, "sandbox") : home->id) &&
            (owner->maker[0] == '\0' || g_strv_contains((const char **)makers, owner->maker)));
}

static void add_if_wanted(GVariantBuilder *list, const CroftListing *listing, const CroftHome *home,
                          GVariant *stored)
{
    const char *text = stored != NULL ? croft_vardict_text(stored, "row") : NULL;
    gint64 created_at = stored != NULL ? croft_vardict_number(stored, "createdAt") : 0;
    g_autoptr(GVariant) row =
        text != NULL ? g_variant_parse(G_VARIANT_TYPE_VARDICT, text, NULL, NULL, NULL) : NULL;

    if (row == NULL)
        row = g_variant_ref_sink(describe_unknown(home));
    if (!may_see(listing->owner, home, stored, row) ||
        !croft_listing_wants(listing, row, created_at))
        return;

    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(row);
    g_variant_dict_insert(&fields, "name", "s", home->name);
    g_variant_dict_insert(&fields, "host", "s", home->host);
    if (g_str_equal(home->kind, CROFT_KIND_SANDBOX)) {
        g_variant_dict_insert(&fields, "lastState", "s", croft_vardict_text(row, "state"));
        g_variant_dict_insert(&fields, "state", "s", CROFT_STATE_UNREACHABLE);
    } else {
        g_variant_dict_insert(&fields, "unreachable", "b", TRUE);
    }
    croft_listing_add(list, listing, g_variant_dict_end(&fields), created_at, home->id);
}

GVariant *croft_last_known_list(CroftHost *host, const char *name, const char *kind,
                                const CroftListing *listing, GError **error)
{
    g_autofree CroftOwnerRecord *record = NULL;

    if (listing->owner != NULL &&
        (record = croft_records_get_owner(host, listing->owner->id, error)) == NULL)
        return NULL;

    const char *owner = record != NULL ? record->name : NULL;
    g_autofree char *prefix = owner != NULL ? croft_etcd_key(PREFIX, name, kind, owner, "", NULL)
                                            : croft_etcd_key(PREFIX, name, kind, "", NULL);
    g_autoptr(GPtrArray) homes =
        croft_directory_list(host, name, owner, CROFT_ETCD_STALE_OK, error);
    g_autoptr(GPtrArray) entries = homes != NULL
                                       ? croft_etcd_list(croft_cluster_get_etcd(host), prefix,
                                                         CROFT_ETCD_STALE_OK, NULL, error)
                                       : NULL;
    if (entries == NULL)
        return NULL;

    g_autoptr(GHashTable) by_id = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < entries->len; i++) {
        const CroftEtcdEntry *entry = entries->pdata[i];

        g_hash_table_insert(by_id, strrchr(entry->key, '/') + 1, entry->value);
    }

    /* The directory says what there is. */
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    for (guint i = 0; i < homes->len; i++) {
        const CroftHome *home = homes->pdata[i];

        if (g_str_equal(home->kind, kind))
            add_if_wanted(&list, listing, home, g_hash_table_lookup(by_id, home->id));
    }
    return g_variant_builder_end(&list);
}

gboolean croft_last_known_remove(CroftHost *host, const char *name, GError **error)
{
    g_autofree char *prefix = croft_etcd_key(PREFIX, name, "", NULL);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    croft_etcd_txn_delete_prefix(txn, prefix);
    return croft_etcd_commit(croft_cluster_get_etcd(host), txn, error) >= 0;
}
