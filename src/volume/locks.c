/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/locks.h"

#include <errno.h>
#include <fcntl.h>

typedef struct {
    CroftVolumeLock lock;
    CroftFsClient *client; /* NULL once it has left */
    char sandbox[CROFT_ID_LENGTH + 1];
    gint64 lapses_at;
} Held;

/* Without those that have lapsed, or that @client's sandbox left behind. May be NULL. */
static GArray *get_locks(const CroftFsClient *client, guint64 inode)
{
    GArray *locks = g_hash_table_lookup(client->fs->locks, CROFT_FS_KEY(inode));

    for (guint i = locks != NULL ? locks->len : 0; i-- > 0;) {
        const Held *held = &g_array_index(locks, Held, i);

        if (held->client == NULL && (g_str_equal(held->sandbox, client->sandbox) ||
                                     held->lapses_at <= g_get_monotonic_time()))
            g_array_remove_index_fast(locks, i);
    }
    return locks;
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
    if (locks == NULL) {
        locks = g_array_new(FALSE, FALSE, sizeof(Held));
        g_hash_table_insert(client->fs->locks, CROFT_FS_KEY(inode), locks);
    }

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

static gboolean leave_file(gpointer inode, gpointer locks, gpointer client)
{
    gint64 now = g_get_monotonic_time();
    GArray *all = locks;

    for (guint i = all->len; i-- > 0;) {
        Held *held = &g_array_index(all, Held, i);

        if (client != NULL && held->client == client) {
            held->client = NULL;
            held->lapses_at = now + CROFT_FS_LOCK_GRACE;
        } else if (held->client == NULL && held->lapses_at <= now) {
            g_array_remove_index_fast(all, i);
        }
    }
    return all->len == 0;
}

void croft_fs_leave_locks(CroftFsClient *client)
{
    if (client->locks > 0)
        g_hash_table_foreach_remove(client->fs->locks, leave_file, client);
}

gboolean croft_fs_has_locks(CroftFs *fs)
{
    g_hash_table_foreach_remove(fs->locks, leave_file, NULL);
    return g_hash_table_size(fs->locks) > 0;
}
