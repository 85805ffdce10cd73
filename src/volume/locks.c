/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/locks.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define WITH_MARK G_MAXINT64

typedef struct {
    CroftVolumeLock lock;
    CroftFsClient *client; /* NULL once it has left */
    char sandbox[CROFT_ID_LENGTH + 1];
    gint64 lapses_at;
} Held;

static char *mark_of(const char *sandbox)
{
    return g_strconcat(sandbox, CROFT_VOLUME_SAVED_SUFFIX, NULL);
}

static gboolean is_marked(const CroftFs *fs, const char *sandbox)
{
    g_autofree char *mark = mark_of(sandbox);

    return faccessat(fs->folder, mark, F_OK, 0) == 0;
}

static gboolean has_lapsed(const CroftFs *fs, const Held *held)
{
    return held->lapses_at == WITH_MARK ? !is_marked(fs, held->sandbox)
                                        : held->lapses_at <= g_get_monotonic_time();
}

/* Without those that have lapsed, or that @client's sandbox left behind. May be NULL. */
static GArray *get_locks(const CroftFsClient *client, guint64 inode)
{
    GArray *locks = g_hash_table_lookup(client->fs->locks, CROFT_FS_KEY(inode));

    for (guint i = locks != NULL ? locks->len : 0; i-- > 0;) {
        const Held *held = &g_array_index(locks, Held, i);

        if (held->client == NULL &&
            (g_str_equal(held->sandbox, client->sandbox) || has_lapsed(client->fs, held)))
            g_array_remove_index_fast(locks, i);
    }
    return locks;
}

static GArray *need_list(CroftFs *fs, guint64 inode)
{
    if (!g_hash_table_contains(fs->locks, CROFT_FS_KEY(inode)))
        g_hash_table_insert(fs->locks, CROFT_FS_KEY(inode),
                            g_array_new(FALSE, FALSE, sizeof(Held)));
    return g_hash_table_lookup(fs->locks, CROFT_FS_KEY(inode));
}

static void forget_if_empty(CroftFs *fs, guint64 inode, const GArray *locks)
{
    if (locks != NULL && locks->len == 0)
        g_hash_table_remove(fs->locks, CROFT_FS_KEY(inode));
}

static gboolean overlap(const CroftVolumeLock *a, const CroftVolumeLock *b)
{
    return a->is_flock == b->is_flock && a->start <= b->end && b->start <= a->end;
}

gboolean croft_fs_find_conflict(CroftFsClient *client, guint64 inode, const CroftVolumeLock *wanted,
                                CroftVolumeLock *found)
{
    const GArray *locks = get_locks(client, inode);

    for (guint i = 0; locks != NULL && wanted->type != F_UNLCK && i < locks->len; i++) {
        const Held *held = &g_array_index(locks, Held, i);

        if (overlap(&held->lock, wanted) &&
            (held->lock.type == F_WRLCK || wanted->type == F_WRLCK) &&
            !(held->client == client && held->lock.owner == wanted->owner)) {
            *found = held->lock;
            found->pid = held->client == client ? found->pid : 0;
            return TRUE;
        }
    }
    forget_if_empty(client->fs, inode, locks);
    return FALSE;
}

static void add(CroftFsClient *client, GArray *locks, CroftVolumeLock lock, guint64 start,
                guint64 end)
{
    Held held = {lock, client};

    g_strlcpy(held.sandbox, client->sandbox, sizeof held.sandbox);
    held.lock.start = start;
    held.lock.end = end;
    g_array_append_val(locks, held);
    client->locks++;
}

static guint count_own(const CroftFsClient *client, const GArray *locks)
{
    guint count = 0;

    for (guint i = 0; i < locks->len; i++)
        count += g_array_index(locks, Held, i).client == client;
    return count;
}

int croft_fs_set_lock(CroftFsClient *client, guint64 inode, const CroftVolumeLock *lock)
{
    GArray *locks = get_locks(client, inode);

    if (lock->start > lock->end ||
        (lock->type != F_RDLCK && lock->type != F_WRLCK && lock->type != F_UNLCK))
        return EINVAL;
    if (locks == NULL)
        locks = need_list(client->fs, inode);

    gboolean adds = lock->type != F_UNLCK;
    for (guint i = 0; !adds && i < locks->len; i++) {
        const Held *held = &g_array_index(locks, Held, i);

        adds = held->client == client && held->lock.owner == lock->owner &&
               held->lock.start < lock->start && held->lock.end > lock->end;
    }

    int result = adds && (client->locks >= CROFT_FS_LOCKS_MAX ||
                          count_own(client, locks) >= CROFT_FS_FILE_LOCKS_MAX)
                     ? ENOLCK
                     : 0;
    /* So that a server that ends from now on is followed by a grace period. */
    if (result == 0 && adds)
        result = croft_fs_begin_change(client->fs);
    for (guint i = result == 0 ? locks->len : 0; i-- > 0;) {
        Held old = g_array_index(locks, Held, i);

        if (old.client != client || old.lock.owner != lock->owner || !overlap(&old.lock, lock))
            continue;
        g_array_remove_index(locks, i);
        client->locks--;
        if (old.lock.start < lock->start)
            add(client, locks, old.lock, old.lock.start, lock->start - 1);
        if (old.lock.end > lock->end)
            add(client, locks, old.lock, lock->end + 1, old.lock.end);
    }
    if (result == 0 && lock->type != F_UNLCK)
        add(client, locks, *lock, lock->start, lock->end);
    forget_if_empty(client->fs, inode, locks);
    return result;
}

gboolean croft_fs_drop_locks(CroftFsClient *client, guint64 inode, guint64 owner, guint64 handle)
{
    GArray *locks = client->locks > 0 ? get_locks(client, inode) : NULL;
    guint before = client->locks;

    for (guint i = locks != NULL ? locks->len : 0; i-- > 0;) {
        const Held *held = &g_array_index(locks, Held, i);

        if (held->client == client &&
            (handle != 0 ? held->lock.handle == handle
                         : held->lock.owner == owner && !held->lock.is_flock)) {
            g_array_remove_index_fast(locks, i);
            client->locks--;
        }
    }
    forget_if_empty(client->fs, inode, locks);
    return client->locks != before;
}

void croft_fs_list_locks(const CroftFsClient *client, guint64 inode, GByteArray *list)
{
    const GArray *locks = g_hash_table_lookup(client->fs->locks, CROFT_FS_KEY(inode));

    for (guint i = 0; locks != NULL && i < locks->len; i++) {
        const Held *held = &g_array_index(locks, Held, i);

        if (held->client == client)
            g_byte_array_append(list, (const guint8 *)&held->lock, sizeof held->lock);
    }
}

static gboolean forget_saved(CroftFs *fs, const char *sandbox, GError **error)
{
    return CROFT_FS_WRITE(fs, error, "DELETE FROM saved_locks WHERE sandbox = ?", "s", sandbox);
}

static int save_locks(CroftFs *fs, gpointer data)
{
    const CroftFsClient *client = data;
    GHashTableIter files;
    GError *error = NULL;
    gpointer inode;
    GArray *locks;

    g_hash_table_iter_init(&files, fs->locks);
    while (g_hash_table_iter_next(&files, &inode, (gpointer *)&locks)) {
        for (guint i = 0; i < locks->len; i++) {
            const Held *held = &g_array_index(locks, Held, i);

            if (held->client == client &&
                !CROFT_FS_WRITE(fs, &error, "INSERT INTO saved_locks VALUES (?, ?, ?, ?, ?, ?)",
                                "sxxxii", client->sandbox, (gint64)GPOINTER_TO_SIZE(inode),
                                (gint64)held->lock.start, (gint64)held->lock.end, held->lock.type,
                                held->lock.is_flock))
                return croft_fs_errno(error);
        }
    }
    /* For the mark. */
    return fsync(fs->folder) == 0 ? 0 : errno;
}

/* Those of @client, or the saved ones of @sandbox if that is NULL. */
static void set_lapse(CroftFs *fs, const char *sandbox, const CroftFsClient *client, gint64 time)
{
    GHashTableIter files;
    GArray *locks;

    g_hash_table_iter_init(&files, fs->locks);
    while (g_hash_table_iter_next(&files, NULL, (gpointer *)&locks)) {
        for (guint i = 0; i < locks->len; i++) {
            Held *held = &g_array_index(locks, Held, i);

            if (client != NULL
                    ? held->client == client
                    : held->lapses_at == WITH_MARK && g_str_equal(held->sandbox, sandbox)) {
                held->client = NULL;
                held->lapses_at = time;
            }
        }
    }
}

void croft_fs_leave_locks(CroftFsClient *client)
{
    if (client->locks == 0)
        return;

    gboolean is_saved = is_marked(client->fs, client->sandbox) &&
                        croft_fs_transact(client->fs, save_locks, client) == 0;
    set_lapse(client->fs, client->sandbox, client,
              is_saved ? WITH_MARK : g_get_monotonic_time() + CROFT_FS_LOCK_GRACE);
}

void croft_fs_resume_locks(CroftFs *fs, const char *sandbox)
{
    g_autofree char *mark = mark_of(sandbox);
    gboolean was_saved = unlinkat(fs->folder, mark, 0) == 0;
    g_autoptr(GVariant) any =
        croft_database_get(fs->database, NULL,
                           "SELECT inode FROM saved_locks WHERE sandbox = ? LIMIT 1", "s", sandbox);
    g_autoptr(GError) error = NULL;

    if (any == NULL)
        return;
    set_lapse(fs, sandbox, NULL, was_saved ? g_get_monotonic_time() + CROFT_FS_LOCK_GRACE : 0);
    if (croft_fs_begin_change(fs) == 0 && !forget_saved(fs, sandbox, &error))
        g_warning("%s", error->message);
}

static gboolean load_saved(CroftFs *fs, const char *sandbox, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        fs->database, error, "SELECT * FROM saved_locks WHERE sandbox = ?", "s", sandbox);

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        GVariant *row = rows->pdata[i];
        Held held = {{.start = croft_vardict_number(row, "first"),
                      .end = croft_vardict_number(row, "last"),
                      .type = croft_vardict_number(row, "type"),
                      .is_flock = croft_vardict_number(row, "is_flock")},
                     .lapses_at = WITH_MARK};

        g_strlcpy(held.sandbox, sandbox, sizeof held.sandbox);
        g_array_append_val(need_list(fs, croft_vardict_number(row, "inode")), held);
    }
    return rows != NULL;
}

gboolean croft_fs_load_locks(CroftFs *fs, GError **error)
{
    g_autoptr(GPtrArray) rows =
        croft_database_query(fs->database, error, "SELECT DISTINCT sandbox FROM saved_locks", "");

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        const char *sandbox = croft_vardict_text(rows->pdata[i], "sandbox");

        if (!(is_marked(fs, sandbox) ? load_saved : forget_saved)(fs, sandbox, error))
            return FALSE;
    }
    return rows != NULL;
}

gboolean croft_fs_has_locks(CroftFs *fs)
{
    gint64 now = g_get_monotonic_time();
    gboolean found = FALSE;
    GHashTableIter files;
    GArray *locks;

    g_hash_table_iter_init(&files, fs->locks);
    while (g_hash_table_iter_next(&files, NULL, (gpointer *)&locks)) {
        for (guint i = locks->len; i-- > 0;) {
            const Held *held = &g_array_index(locks, Held, i);

            if (held->client == NULL && held->lapses_at <= now)
                g_array_remove_index_fast(locks, i);
            else
                found |= held->lapses_at != WITH_MARK;
        }
        if (locks->len == 0)
            g_hash_table_iter_remove(&files);
    }
    return found;
}
