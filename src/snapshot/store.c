/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/store.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/names.h"
#include "common/paths.h"

static const char *const migrations[] = {
    "CREATE TABLE items (id TEXT PRIMARY KEY, kind TEXT NOT NULL,"
    " parent TEXT REFERENCES items (id), name TEXT UNIQUE, image TEXT, properties TEXT,"
    " size INTEGER NOT NULL, created_at INTEGER NOT NULL, sealed INTEGER NOT NULL,"
    " growing INTEGER NOT NULL DEFAULT 0) WITHOUT ROWID;"
    "CREATE INDEX items_by_parent ON items (parent);"
    "CREATE TABLE holds (holder TEXT NOT NULL, item TEXT NOT NULL REFERENCES items (id),"
    " PRIMARY KEY (holder, item)) WITHOUT ROWID;"
    "CREATE INDEX holds_by_item ON holds (item);",
    "ALTER TABLE items ADD COLUMN layer INTEGER NOT NULL DEFAULT 0;",
    "ALTER TABLE items ADD COLUMN scope TEXT;"
    "ALTER TABLE items ADD COLUMN key TEXT;"
    "CREATE INDEX items_by_key ON items (key) WHERE key IS NOT NULL;"
    "UPDATE items SET scope = '' WHERE name IS NOT NULL;",
    NULL,
};

struct CroftStore {
    char *directory;
    int directory_lock;
    CroftDatabase *records;
    CroftGarbageFunc on_garbage;
    gpointer data;

    GMutex lock; /* over pins, and so that nothing is opened while it is being deleted */
    GCond unlocked;
    GHashTable *pins; /* id or key to Pin */
};

typedef struct {
    guint count;
    gboolean locked;
    gboolean collect_later; /* it would have been collected */
} Pin;

/* With no records every folder would look like garbage, so their loss must stop us. */
static gboolean check_records_exist(const char *directory, const char *path, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(directory, 0, error);
    struct stat info;
    const char *name;

    if (folder == NULL)
        return FALSE;
    if (stat(path, &info) == 0 && info.st_size > 0)
        return TRUE;
    while ((name = g_dir_read_name(folder)) != NULL) {
        if (croft_id_is_valid(name))
            return croft_fail(error, CROFT_ERROR_INTERNAL,
                              _("%s is missing or empty, though the store has items: restore it, "
                                "or move the items away"),
                              path);
    }
    return TRUE;
}

CroftStore *croft_store_open(CroftGarbageFunc on_garbage, gpointer data, GError **error)
{
    g_autoptr(CroftStore) store = g_new0(CroftStore, 1);

    store->directory = croft_path(CROFT_STATE_DIR "/store");
    store->on_garbage = on_garbage;
    store->data = data;
    store->pins = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_mutex_init(&store->lock);
    g_cond_init(&store->unlocked);

    /* A second instance would take what the first is making for garbage. */
    store->directory_lock = open(store->directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->directory_lock < 0 || flock(store->directory_lock, LOCK_EX) < 0) {
        croft_fail_errno(error, "Cannot lock %s", store->directory);
        return NULL;
    }

    g_autofree char *path = g_build_filename(store->directory, "store.db", NULL);
    if (!check_records_exist(store->directory, path, error))
        return NULL;
    store->records = croft_database_open(path, 1, migrations, error);
    return store->records != NULL ? g_steal_pointer(&store) : NULL;
}

void croft_store_close(CroftStore *store)
{
    g_clear_pointer(&store->records, croft_database_close);
    croft_fd_clear(&store->directory_lock);
    g_hash_table_unref(store->pins);
    g_mutex_clear(&store->lock);
    g_cond_clear(&store->unlocked);
    g_free(store->directory);
    g_free(store);
}

CroftDatabase *croft_store_records(CroftStore *store)
{
    return store->records;
}

const char *croft_store_directory(CroftStore *store)
{
    return store->directory;
}

void croft_store_note_garbage(CroftStore *store)
{
    store->on_garbage(store->data);
}

int croft_store_scratch(CroftStore *store, GError **error)
{
    int fd = open(store->directory, O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);

    if (fd < 0)
        croft_fail_errno(error, "Cannot make a file in %s", store->directory);
    return fd;
}

gboolean croft_scratch_install(int fd, const char *path, mode_t mode, GError **error)
{
    g_autofree char *self = g_strdup_printf("/proc/self/fd/%d", fd);
    g_autofree char *directory = g_path_get_dirname(path);
    g_autofree char *next = g_build_filename(directory, CROFT_SCRATCH_NAME, NULL);

    unlink(next);
    if (fchmod(fd, mode) < 0 || fsync(fd) < 0 ||
        linkat(AT_FDCWD, self, AT_FDCWD, next, AT_SYMLINK_FOLLOW) < 0 || rename(next, path) < 0)
        return croft_fail_errno(error, "Cannot write %s", path);
    return croft_file_sync(directory, error);
}

const char *croft_kind_name(CroftKind kind)
{
    if (kind == CROFT_KIND_IMAGE)
        return "image";
    return kind == CROFT_KIND_DISK ? "disk" : "memory";
}

static void pin(CroftStore *store, const char *id, gboolean locked)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    Pin *held = g_hash_table_lookup(store->pins, id);

    if (held == NULL) {
        held = g_new0(Pin, 1);
        g_hash_table_insert(store->pins, g_strdup(id), held);
    }
    held->count++;
    while (locked && held->locked)
        g_cond_wait(&store->unlocked, &store->lock);
    held->locked |= locked;
}

static void unpin(CroftStore *store, const char *id, gboolean locked)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);
    Pin *held = g_hash_table_lookup(store->pins, id);

    if (locked) {
        held->locked = FALSE;
        g_cond_broadcast(&store->unlocked);
    }
    if (--held->count > 0)
        return;
    if (held->collect_later)
        croft_store_note_garbage(store);
    g_hash_table_remove(store->pins, id);
}

struct CroftStoreLock {
    CroftStore *store;
    char *key;
};

CroftStoreLock *croft_store_lock(CroftStore *store, const char *key)
{
    CroftStoreLock *lock = g_new(CroftStoreLock, 1);

    *lock = (CroftStoreLock){store, g_strdup(key)};
    pin(store, key, TRUE);
    return lock;
}

void croft_store_unlock(CroftStoreLock *lock)
{
    unpin(lock->store, lock->key, TRUE);
    g_free(lock->key);
    g_free(lock);
}

static CroftItem *item_new(CroftStore *store, const char *id, gboolean locked)
{
    CroftItem *item = g_new0(CroftItem, 1);

    pin(store, id, locked);
    item->store = store;
    item->id = g_strdup(id);
    item->directory = g_build_filename(store->directory, id, NULL);
    item->locked = locked;
    item->recorded = TRUE;
    return item;
}

void croft_item_close(CroftItem *item)
{
    g_autoptr(GError) error = NULL;

    if (!item->recorded && !croft_file_remove_tree(item->directory, &error))
        g_message("%s", error->message);
    unpin(item->store, item->id, item->locked);
    g_clear_pointer(&item->parent, croft_item_close);
    g_clear_pointer(&item->properties, g_variant_unref);
    g_free(item->id);
    g_free(item->directory);
    g_free(item->name);
    g_free(item->image);
    g_free(item->scope);
    g_free(item->key);
    g_free(item);
}

static gboolean load(CroftItem *item, CroftKind kinds, GError **error)
{
    g_autofree char *quoted = croft_quote(item->id);
    g_autoptr(GPtrArray) rows = croft_database_query(
        item->store->records, error, "SELECT * FROM items WHERE id = ?", "s", item->id);

    if (rows == NULL)
        return FALSE;
    if (rows->len == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, _("The store has no item %s"), quoted);

    GVariant *row = rows->pdata[0];
    item->kind = CROFT_KIND_MEMORY;
    while (item->kind > CROFT_KIND_IMAGE &&
           !g_str_equal(croft_kind_name(item->kind), croft_vardict_text(row, "kind")))
        item->kind >>= 1;
    if (!(item->kind & kinds))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Item %s is of the wrong kind for this: %s"), quoted,
                          croft_kind_name(item->kind));
    item->name = g_strdup(croft_vardict_text(row, "name"));
    item->image = g_strdup(croft_vardict_text(row, "image"));
    item->scope = g_strdup(croft_vardict_text(row, "scope"));
    item->key = g_strdup(croft_vardict_text(row, "key"));
    item->size = croft_vardict_number(row, "size");
    item->created_at = croft_vardict_number(row, "created_at");
    item->sealed = croft_vardict_number(row, "sealed") != 0;
    item->layer = croft_vardict_number(row, "layer") != 0;

    const char *properties = croft_vardict_text(row, "properties");
    if (properties != NULL && (item->properties = g_variant_parse(
                                   G_VARIANT_TYPE("a{ss}"), properties, NULL, NULL, error)) == NULL)
        return FALSE;

    const char *parent = croft_vardict_text(row, "parent");
    return parent == NULL ||
           (item->parent = croft_item_open(item->store, parent, CROFT_KIND_ANY, error)) != NULL;
}

CroftItem *croft_item_open(CroftStore *store, const char *id, CroftKind kinds, GError **error)
{
    g_autoptr(CroftItem) item = item_new(store, id, FALSE);

    return load(item, kinds, error) ? g_steal_pointer(&item) : NULL;
}

CroftItem *croft_item_open_locked(CroftStore *store, const char *id, CroftKind kinds,
                                  GError **error)
{
    g_autoptr(CroftItem) item = item_new(store, id, TRUE);

    return load(item, kinds, error) ? g_steal_pointer(&item) : NULL;
}

gboolean croft_item_try_open(CroftStore *store, const char *id, CroftItem **item, GError **error)
{
    g_autoptr(GError) cause = NULL;

    *item = croft_item_open(store, id, CROFT_KIND_ANY, &cause);
    if (*item != NULL || g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&cause));
    return FALSE;
}

gboolean croft_item_find(CroftStore *store, const char *key, CroftItem **item, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        store->records, error, "SELECT id FROM items WHERE key = ? LIMIT 1", "s", key);

    *item = NULL;
    return rows != NULL &&
           (rows->len == 0 ||
            croft_item_try_open(store, croft_vardict_text(rows->pdata[0], "id"), item, error));
}

CroftItem *croft_item_begin(CroftStore *store, CroftKind kind, GError **error)
{
    g_autofree char *id = croft_id_new();
    g_autoptr(CroftItem) item = item_new(store, id, FALSE);

    item->kind = kind;
    item->created_at = g_get_real_time();
    if (mkdir(item->directory, 0700) < 0) {
        croft_fail_errno(error, "Cannot make %s", item->directory);
        return NULL;
    }
    item->recorded = FALSE;
    return g_steal_pointer(&item);
}

gboolean croft_item_rename(CroftItem *item, const char *id, GError **error)
{
    g_autofree char *directory = g_build_filename(item->store->directory, id, NULL);

    if (!croft_file_remove_tree(directory, error))
        return FALSE;
    if (rename(item->directory, directory) < 0)
        return croft_fail_errno(error, "Cannot make %s", directory);
    pin(item->store, id, FALSE);
    unpin(item->store, item->id, FALSE);
    g_free(item->id);
    g_free(item->directory);
    item->id = g_strdup(id);
    item->directory = g_steal_pointer(&directory);
    return TRUE;
}

gboolean croft_item_hold(const CroftItem *item, const char *holder, GError **error)
{
    return croft_database_write(item->store->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT OR IGNORE INTO holds VALUES (?, ?)", "ss", holder,
                                item->id);
}

typedef struct {
    CroftItem *const *items;
    const char *holder;
} InsertArgs;

static gboolean insert_items(gpointer data, GError **error)
{
    InsertArgs *args = data;

    for (CroftItem *const *each = args->items; *each != NULL; each++) {
        const CroftItem *item = *each;
        CroftDatabase *records = item->store->records;
        g_autofree char *properties =
            item->properties != NULL ? g_variant_print(item->properties, FALSE) : NULL;

        if (!croft_database_write(records, CROFT_COMMIT_DURABLE, error,
                                  "UPDATE items SET name = NULL WHERE name = ?", "s", item->name) ||
            !croft_database_write(
                records, CROFT_COMMIT_DURABLE, error,
                "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?)", "ssssssxxiiss",
                item->id, croft_kind_name(item->kind),
                item->parent != NULL ? item->parent->id : NULL, item->name, item->image, properties,
                item->size, item->created_at, item->sealed, item->layer, item->scope, item->key))
            return FALSE;
        if (args->holder != NULL && (each[1] == NULL || each[1]->parent != item) &&
            !croft_item_hold(item, args->holder, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_items_record(CroftItem *const *items, const char *holder, GError **error)
{
    CroftStore *store = items[0]->store;
    InsertArgs args = {items, holder};

    for (CroftItem *const *each = items; *each != NULL; each++) {
        if (!croft_file_sync((*each)->directory, error))
            return FALSE;
    }
    if (!croft_file_sync(store->directory, error) ||
        !croft_database_transact(store->records, CROFT_COMMIT_DURABLE, insert_items, &args, error))
        return FALSE;
    for (CroftItem *const *each = items; *each != NULL; each++)
        (*each)->recorded = TRUE;
    return TRUE;
}

gboolean croft_holder_check(const char *holder, GError **error)
{
    gsize length = 0;

    while (g_ascii_isprint(holder[length]))
        length++;
    if (length > 0 && length <= CROFT_HOLDER_MAX && holder[length] == '\0')
        return TRUE;
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A holder is 1 to %d printable ASCII characters"), CROFT_HOLDER_MAX);
}

typedef struct {
    CroftDatabase *records;
    const char *prefix;
    GVariant *holds;
} HoldsArgs;

static gboolean replace_holds(gpointer data, GError **error)
{
    HoldsArgs *args = data;
    GVariantIter iter;
    const char *holder, *id;

    /* DEL sorts after every character of a holder. */
    if (!croft_database_write(args->records, CROFT_COMMIT_DURABLE, error,
                              "DELETE FROM holds WHERE holder >= ?1 AND holder < ?1 || char(127)",
                              "s", args->prefix))
        return FALSE;
    g_variant_iter_init(&iter, args->holds);
    while (g_variant_iter_next(&iter, "(&s&s)", &holder, &id)) {
        if (!croft_holder_check(holder, error))
            return FALSE;
        if (!g_str_has_prefix(holder, args->prefix))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("Holder %s does not start with the prefix"), holder);
        if (!croft_database_write(
                args->records, CROFT_COMMIT_DURABLE, error,
                "INSERT OR IGNORE INTO holds SELECT ?, id FROM items WHERE id = ?", "ss", holder,
                id))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_store_set_holds(CroftStore *store, const char *prefix, GVariant *holds,
                               GError **error)
{
    HoldsArgs args = {store->records, prefix, holds};

    if (!croft_database_transact(store->records, CROFT_COMMIT_DURABLE, replace_holds, &args, error))
        return FALSE;
    croft_store_note_garbage(store);
    return TRUE;
}

typedef struct {
    CroftStore *store;
    GPtrArray *ids;
    GMutexLocker *locker;
} DeleteArgs;

static gboolean delete_unused(gpointer data, GError **error)
{
    DeleteArgs *args = data;
    CroftStore *store = args->store;
    guint before;

    /* Taken only now, so that opening an item never waits for another call's flush. */
    args->locker = g_mutex_locker_new(&store->lock);
    do {
        g_autoptr(GPtrArray) rows =
            croft_database_query(store->records, error,
                                 "SELECT id FROM items AS it WHERE name IS NULL"
                                 " AND NOT EXISTS (SELECT 1 FROM holds WHERE item = it.id)"
                                 " AND NOT EXISTS (SELECT 1 FROM items WHERE parent = it.id)",
                                 "");

        if (rows == NULL)
            return FALSE;
        before = args->ids->len;
        for (guint i = 0; i < rows->len; i++) {
            const char *id = croft_vardict_text(rows->pdata[i], "id");
            Pin *held = g_hash_table_lookup(store->pins, id);

            if (held != NULL) {
                held->collect_later = TRUE;
                continue;
            }
            if (!croft_database_write(store->records, CROFT_COMMIT_LAZY, error,
                                      "DELETE FROM items WHERE id = ?", "s", id))
                return FALSE;
            g_ptr_array_add(args->ids, g_strdup(id));
        }
    } while (args->ids->len > before);
    return TRUE;
}

gboolean croft_store_delete_unused(CroftStore *store, GPtrArray *ids, GError **error)
{
    DeleteArgs args = {store, ids};
    guint before = ids->len;

    /* A power cut can only bring back records that are still unused, and go again at the start. */
    gboolean done =
        croft_database_transact(store->records, CROFT_COMMIT_LAZY, delete_unused, &args, error);
    g_clear_pointer(&args.locker, g_mutex_locker_free);
    if (!done)
        g_ptr_array_set_size(ids, (int)before);
    return done;
}

gboolean croft_store_find_orphans(CroftStore *store, GPtrArray *ids, GError **error)
{
    g_autoptr(GDir) folder = g_dir_open(store->directory, 0, error);
    const char *name;

    if (folder == NULL)
        return FALSE;
    while ((name = g_dir_read_name(folder)) != NULL) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&store->lock);

        if (!croft_id_is_valid(name) || g_hash_table_contains(store->pins, name))
            continue;

        g_autoptr(GPtrArray) rows = croft_database_query(
            store->records, error, "SELECT 1 FROM items WHERE id = ?", "s", name);
        if (rows == NULL)
            return FALSE;
        if (rows->len == 0)
            g_ptr_array_add(ids, g_strdup(name));
    }
    return TRUE;
}

gboolean croft_store_remove_folder(CroftStore *store, const char *id, GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftStoreLock) lock = croft_store_lock(store, id);
    g_autofree char *directory = g_build_filename(store->directory, id, NULL);
    g_autoptr(GPtrArray) rows =
        croft_database_query(store->records, error, "SELECT 1 FROM items WHERE id = ?", "s", id);

    return rows != NULL && (rows->len > 0 || croft_file_remove_tree(directory, error));
}
