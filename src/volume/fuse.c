/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/fuse.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "api/limits.h"
#include "channel/volume.h"
#include "volume/contents.h"
#include "volume/folder.h"
#include "volume/inode.h"
#include "volume/locks.h"
#include "volume/replies.h"

/* How long a guest trusts a name or attributes. An open is checked whatever their age. */
#define CACHE_SECONDS 1
#define REMEMBERED_MAX 65536
#define PREFERRED_IO_BYTES (128 * 1024)
#define SECTOR_BYTES 512
/* "." and ".." come before the entries' places. */
#define DOTS 2

/* A handle is the number of the request that opened it, and this flag. */
#define HANDLE_APPENDS 1

static gboolean take(CroftFuseCall *call, void *out, gsize size)
{
    if (call->input_size < size)
        return FALSE;
    memcpy(out, call->input, size);
    call->input += size;
    call->input_size -= size;
    return TRUE;
}

#define TAKE(call, value) take(call, &(value), sizeof(value))

static const char *take_text(CroftFuseCall *call)
{
    const guint8 *text = call->input, *end = memchr(text, '\0', call->input_size);

    if (end == NULL)
        return NULL;
    call->input = end + 1;
    call->input_size -= end + 1 - text;
    return (const char *)text;
}

#define PUT(call, value)                                                                           \
    g_byte_array_append((call)->output, (const guint8 *)&(value), sizeof(value))

static CroftFs *fs_of(const CroftFuseCall *call)
{
    return call->client->fs;
}

static int get_subject(const CroftFuseCall *call, CroftFsInode *inode)
{
    return croft_fs_get(call->client, call->header.nodeid, inode);
}

static gboolean is_current(const CroftFuseCall *call, GHashTable *versions, guint64 id)
{
    gpointer version;

    return g_hash_table_lookup_extended(versions, CROFT_FS_KEY(id), NULL, &version) &&
           GPOINTER_TO_SIZE(version) >= croft_fs_get_version(fs_of(call), id);
}

static void set_current(const CroftFuseCall *call, GHashTable *versions, guint64 id)
{
    if (g_hash_table_size(versions) >= REMEMBERED_MAX)
        g_hash_table_remove_all(versions);
    g_hash_table_insert(versions, CROFT_FS_KEY(id),
                        GSIZE_TO_POINTER(croft_fs_get_version(fs_of(call), id)));
}

/* No time of access is kept: sandboxes that only read could signal by it. */
static struct fuse_attr describe(const CroftFuseCall *call, const CroftFsInode *inode)
{
    struct timespec mtime = croft_fs_timespec(inode->mtime),
                    ctime = croft_fs_timespec(inode->ctime);

    if (S_ISREG(inode->mode))
        set_current(call, call->described, inode->id);
    return (struct fuse_attr){
        .ino = inode->id,
        .size = inode->size,
        .blocks = inode->size > 0 ? croft_fs_space_for(inode->size) / SECTOR_BYTES : 0,
        .atime = mtime.tv_sec,
        .mtime = mtime.tv_sec,
        .ctime = ctime.tv_sec,
        .atimensec = mtime.tv_nsec,
        .mtimensec = mtime.tv_nsec,
        .ctimensec = ctime.tv_nsec,
        .mode = inode->mode,
        .nlink = inode->links,
        .uid = inode->uid,
        .gid = inode->gid,
        .blksize = PREFERRED_IO_BYTES,
    };
}

/* These two pass @result on, and reply only if it is 0. */
static int put_entry(CroftFuseCall *call, const CroftFsInode *inode, int result)
{
    if (result != 0)
        return result;

    struct fuse_entry_out out = {inode->id, .entry_valid = CACHE_SECONDS,
                                 .attr_valid = CACHE_SECONDS, .attr = describe(call, inode)};
    PUT(call, out);
    return 0;
}

static int put_attributes(CroftFuseCall *call, const CroftFsInode *inode, int result)
{
    if (result != 0)
        return result;

    struct fuse_attr_out out = {CACHE_SECONDS, .attr = describe(call, inode)};
    PUT(call, out);
    return 0;
}

static int do_lookup(CroftFuseCall *call)
{
    const char *name = take_text(call);
    CroftFsInode inode;

    if (name == NULL)
        return EINVAL;
    return put_entry(call, &inode,
                     croft_fs_lookup(call->client, call->header.nodeid, name, &inode));
}

static int do_getattr(CroftFuseCall *call)
{
    CroftFsInode inode;

    return put_attributes(call, &inode, get_subject(call, &inode));
}

static int do_setattr(CroftFuseCall *call)
{
    struct fuse_setattr_in in;
    CroftFsInode inode;
    int result = TAKE(call, in) ? get_subject(call, &inode) : EINVAL;

    if (result != 0)
        return result;
    if (in.valid & FATTR_MODE)
        inode.mode = (inode.mode & S_IFMT) | (in.mode & ALLPERMS);
    if (in.valid & FATTR_UID)
        inode.uid = in.uid;
    if (in.valid & FATTR_GID)
        inode.gid = in.gid;
    if (in.valid & FATTR_SIZE)
        result = croft_fs_truncate(fs_of(call), &inode, in.size);
    if (result == 0 && (in.valid & FATTR_MTIME))
        result = croft_fs_set_mtime(fs_of(call), &inode,
                                    in.valid & FATTR_MTIME_NOW
                                        ? croft_fs_now()
                                        : croft_fs_nanoseconds((gint64)in.mtime, in.mtimensec));
    if (result == 0 && (result = croft_fs_put(fs_of(call), &inode)) == 0)
        result = get_subject(call, &inode);
    /* A file that is being written is synced when it is closed. */
    if (!croft_fs_holds(call->client, inode.id) ||
        !g_hash_table_contains(fs_of(call)->unsynced, CROFT_FS_KEY(inode.id)))
        call->inode_to_sync = inode.id;
    return put_attributes(call, &inode, result);
}

static int do_readlink(CroftFuseCall *call)
{
    g_autofree char *target = NULL;
    CroftFsInode inode;
    int result = get_subject(call, &inode);

    if (result == 0)
        result = S_ISLNK(inode.mode) ? croft_fs_get_target(fs_of(call), inode.id, &target) : EINVAL;
    if (result == 0)
        g_byte_array_append(call->output, (const guint8 *)target, strlen(target));
    return result;
}

static int make(CroftFuseCall *call, const char *name, mode_t mode, const char *target,
                CroftFsInode *inode)
{
    *inode = (CroftFsInode){.mode = mode, .uid = call->header.uid, .gid = call->header.gid};
    if (name == NULL)
        return EINVAL;
    return put_entry(call, inode,
                     croft_fs_create(call->client, call->header.nodeid, name, inode, target));
}

static int do_symlink(CroftFuseCall *call)
{
    const char *name = take_text(call), *target = take_text(call);
    CroftFsInode inode;

    if (target == NULL || target[0] == '\0')
        return EINVAL;
    call->syncs_names = TRUE;
    return strlen(target) < PATH_MAX ? make(call, name, S_IFLNK | ACCESSPERMS, target, &inode)
                                     : ENAMETOOLONG;
}

static int do_mknod(CroftFuseCall *call)
{
    struct fuse_mknod_in in;
    CroftFsInode inode;

    if (!TAKE(call, in))
        return EINVAL;
    if (!S_ISREG(in.mode) && !S_ISFIFO(in.mode) && !S_ISSOCK(in.mode))
        return EPERM;
    call->syncs_names = TRUE;
    return make(call, take_text(call), in.mode & (S_IFMT | ALLPERMS), NULL, &inode);
}

static int do_mkdir(CroftFuseCall *call)
{
    struct fuse_mkdir_in in;
    CroftFsInode inode;

    call->syncs_names = TRUE;
    return TAKE(call, in)
               ? make(call, take_text(call), S_IFDIR | (in.mode & ALLPERMS), NULL, &inode)
               : EINVAL;
}

static int do_remove(CroftFuseCall *call)
{
    const char *name = take_text(call);

    call->syncs_names = TRUE;
    return name != NULL ? croft_fs_unlink(call->client, call->header.nodeid, name,
                                          call->header.opcode == FUSE_RMDIR)
                        : EINVAL;
}

static int do_rename(CroftFuseCall *call)
{
    struct fuse_rename2_in in = {0};
    gsize size = call->header.opcode == FUSE_RENAME ? sizeof(struct fuse_rename_in) : sizeof in;
    const char *name = take(call, &in, size) ? take_text(call) : NULL, *new_name = take_text(call);
    CroftFsInode inode;

    if (name == NULL || new_name == NULL || (in.flags & ~RENAME_NOREPLACE) != 0)
        return EINVAL;

    int result = croft_fs_lookup(call->client, call->header.nodeid, name, &inode);
    if (result != 0)
        return result;
    call->inode_to_sync = inode.id;
    return croft_fs_rename(call->client, call->header.nodeid, name, in.newdir, new_name,
                           in.flags == 0);
}

static int do_link(CroftFuseCall *call)
{
    struct fuse_link_in in;
    const char *name = TAKE(call, in) ? take_text(call) : NULL;
    CroftFsInode inode;
    int result = name != NULL ? croft_fs_get(call->client, in.oldnodeid, &inode) : EINVAL;

    call->syncs_names = TRUE;
    if (result == 0)
        result = croft_fs_link(call->client, call->header.nodeid, name, &inode);
    return put_entry(call, &inode, result);
}

/* The guest keeps its cache of a file only if nobody else has changed that since. */
static void put_handle(CroftFuseCall *call, guint64 id, guint32 flags)
{
    struct fuse_open_out out = {call->header.unique << 1};

    if (call->client->read_only)
        out.open_flags = FOPEN_NOFLUSH;
    /* It cannot know where an append lands, so it must not cache one. */
    if ((flags & O_ACCMODE) != O_RDONLY && (flags & O_APPEND))
        out = (struct fuse_open_out){out.fh | HANDLE_APPENDS, FOPEN_DIRECT_IO};
    if (is_current(call, call->opened, id))
        out.open_flags |= FOPEN_KEEP_CACHE;
    else if (!(out.fh & HANDLE_APPENDS))
        set_current(call, call->opened, id);
    call->stale_inode = is_current(call, call->described, id) ? 0 : id;
    call->inode_to_hold = id;
    PUT(call, out);
}

static int do_open(CroftFuseCall *call)
{
    struct fuse_open_in in;
    CroftFsInode inode;
    int result = TAKE(call, in) ? get_subject(call, &inode) : EINVAL;

    if (result != 0)
        return result;
    if (!S_ISREG(inode.mode))
        return EINVAL;
    if (call->client->read_only && (in.flags & O_ACCMODE) != O_RDONLY)
        return EROFS;
    put_handle(call, inode.id, in.flags);
    return 0;
}

static int do_create(CroftFuseCall *call)
{
    struct fuse_create_in in;
    CroftFsInode inode;

    if (!TAKE(call, in))
        return EINVAL;

    int result = make(call, take_text(call), S_IFREG | (in.mode & ALLPERMS), NULL, &inode);
    /* Another sandbox was quicker. On this error the guest's kernel looks the name up again. */
    if (result == EEXIST && !(in.flags & O_EXCL))
        return ESTALE;
    if (result != 0)
        return result;
    /* For the sync at its close. */
    croft_fs_note_change(fs_of(call), inode.id);
    set_current(call, call->described, inode.id);
    put_handle(call, inode.id, in.flags);
    return 0;
}

guint64 croft_fuse_get_created(const guint8 *body, gsize size)
{
    struct fuse_entry_out entry = {0};

    if (size == sizeof entry + sizeof(struct fuse_open_out))
        memcpy(&entry, body, sizeof entry);
    return entry.nodeid;
}

static int get_file_unlocked(const CroftFuseCall *call, CroftFsInode *inode)
{
    CROFT_FS_LOCK(fs_of(call));
    int result = get_subject(call, inode);

    return result == 0 && !S_ISREG(inode->mode) ? EINVAL : result;
}

static int do_read(CroftFuseCall *call)
{
    struct fuse_read_in in;
    CroftFsInode inode;
    gsize start = call->output->len, done = 0;

    if (!TAKE(call, in) || in.size > CROFT_FUSE_DATA_MAX)
        return EINVAL;

    int result = get_file_unlocked(call, &inode);
    if (result != 0 || in.offset >= (guint64)inode.size)
        return result;
    g_byte_array_set_size(call->output, start + in.size);
    result = croft_fs_read(fs_of(call), inode.id, (gint64)in.offset, call->output->data + start,
                           in.size, &done);
    g_byte_array_set_size(call->output, start + done);
    return result;
}

static int append(const CroftFuseCall *call, CroftFsInode *inode, const struct fuse_write_out *out)
{
    CroftFs *fs = fs_of(call);
    int result = croft_fs_store_reply(
        fs, (CroftFsReply){call->session, call->header.unique, (const guint8 *)out, sizeof *out,
                           inode->id, inode->size, inode->size + out->size});

    if (result != 0)
        return result;
    result = croft_fs_write(fs, inode, inode->size, call->input, out->size);
    croft_fs_end_append(fs, result == 0);
    return result;
}

static int do_write(CroftFuseCall *call)
{
    struct fuse_write_in in;
    CroftFsInode inode;
    int result = TAKE(call, in) && in.size == call->input_size ? get_subject(call, &inode) : EINVAL;

    if (result != 0)
        return result;

    struct fuse_write_out out = {in.size};
    /* A write that passes through its cache leaves that as right as it was. */
    gboolean stays_current = !(in.fh & HANDLE_APPENDS) && is_current(call, call->opened, inode.id);
    result = (in.fh & HANDLE_APPENDS) && (in.flags & O_APPEND)
                 ? append(call, &inode, &out)
                 : croft_fs_write(fs_of(call), &inode, in.offset, call->input, in.size);
    if (result != 0)
        return result;
    if (stays_current)
        set_current(call, call->opened, inode.id);
    if (in.flags & O_DSYNC)
        call->inode_to_sync = inode.id;
    PUT(call, out);
    return 0;
}

static int do_fallocate(CroftFuseCall *call)
{
    struct fuse_fallocate_in in;
    CroftFsInode inode;
    int result = TAKE(call, in) ? get_subject(call, &inode) : EINVAL;

    if (result != 0 || in.mode != 0)
        return result != 0 ? result : EOPNOTSUPP;

    guint64 end = MIN(in.offset, G_MAXINT64) + MIN(in.length, G_MAXINT64);
    return end > (guint64)inode.size ? croft_fs_truncate(fs_of(call), &inode, end) : 0;
}

/* To one that only reads it is always full: what others have open must not show. */
static int do_statfs(CroftFuseCall *call)
{
    CroftFs *fs = fs_of(call);
    gboolean read_only = call->client->read_only;
    guint64 blocks =
        read_only ? 0 : MAX(fs->size - croft_fs_count_used(fs), 0) / CROFT_FS_BLOCK_BYTES;
    struct fuse_statfs_out out = {{
        .blocks = fs->size / CROFT_FS_BLOCK_BYTES,
        .bfree = blocks,
        .bavail = blocks,
        .files = CROFT_VOLUME_NAMES_MAX,
        .ffree = read_only ? 0 : MAX(CROFT_VOLUME_NAMES_MAX - fs->names, 0),
        .bsize = CROFT_FS_BLOCK_BYTES,
        .namelen = CROFT_FS_NAME_MAX,
        .frsize = CROFT_FS_BLOCK_BYTES,
    }};

    PUT(call, out);
    return 0;
}

static int do_release(CroftFuseCall *call)
{
    struct fuse_release_in in;

    if (TAKE(call, in))
        call->has_changed_locks = croft_fs_drop_locks(call->client, call->header.nodeid, 0, in.fh);
    croft_fs_release(call->client, call->header.nodeid);
    return 0;
}

static int do_sync(CroftFuseCall *call)
{
    if (!call->client->read_only)
        call->inode_to_sync = call->header.nodeid;
    return 0;
}

/* A close syncs too, since sync(2) does not reach a FUSE server. */
static int do_flush(CroftFuseCall *call)
{
    guint64 id = call->header.nodeid;
    struct fuse_flush_in in;

    if (!TAKE(call, in))
        return EINVAL;
    call->has_changed_locks = croft_fs_drop_locks(call->client, id, in.lock_owner, 0);
    return do_sync(call);
}

/* None waits here. On EAGAIN the agent asks again for a caller that would. */
static int do_lock(CroftFuseCall *call)
{
    guint64 id = call->header.nodeid;
    struct fuse_lk_in in;
    CroftVolumeLock found = {.type = F_UNLCK};

    if (!TAKE(call, in) || !croft_fs_holds(call->client, id))
        return EBADF;

    CroftVolumeLock lock = {in.owner,
                            in.fh,
                            in.lk.start,
                            in.lk.end,
                            in.lk.pid,
                            in.lk.type,
                            (in.lk_flags & FUSE_LK_FLOCK) != 0};
    gboolean conflicts = croft_fs_find_conflict(call->client, id, &lock, &found);
    if (call->header.opcode == FUSE_GETLK) {
        struct fuse_lk_out out = {{found.start, found.end, found.type, found.pid}};

        PUT(call, out);
        return 0;
    }
    /* As on Linux, where two that each turn a shared flock() into an exclusive one do not deadlock.
     */
    if (conflicts && lock.is_flock)
        lock.type = F_UNLCK;

    int result = !conflicts || lock.is_flock ? croft_fs_set_lock(call->client, id, &lock) : 0;
    call->has_changed_locks = !conflicts || lock.is_flock;
    /* What the last holder wrote must be seen now. */
    if (lock.type != F_UNLCK && !is_current(call, call->described, id))
        call->stale_inode = id;
    return result == 0 && conflicts ? EAGAIN : result;
}

static int do_opendir(CroftFuseCall *call)
{
    struct fuse_open_out out = {0};
    CroftFsInode inode;
    int result = get_subject(call, &inode);

    PUT(call, out);
    return result;
}

static int do_nothing(CroftFuseCall *call)
{
    return 0;
}

/* FALSE if it does not fit before @end. */
static gboolean put_dirent(CroftFuseCall *call, gsize end, const CroftFsEntry *entry, gint64 offset)
{
    static const guint8 padding[sizeof(guint64)];
    gboolean plus = call->header.opcode == FUSE_READDIRPLUS;
    struct fuse_dirent dirent = {entry->inode, offset, strlen(entry->name),
                                 (entry->mode & S_IFMT) >> 12};
    struct fuse_entry_out unknown = {0};
    gsize size = FUSE_DIRENT_SIZE(&dirent);
    CroftFsInode inode;

    if (call->output->len + size + (plus ? sizeof unknown : 0) > end)
        return FALSE;
    if (plus && (offset <= DOTS ||
                 put_entry(call, &inode, croft_fs_get(call->client, entry->inode, &inode)) != 0))
        PUT(call, unknown);
    PUT(call, dirent);
    g_byte_array_append(call->output, (const guint8 *)entry->name, dirent.namelen);
    g_byte_array_append(call->output, padding, size - sizeof dirent - dirent.namelen);
    return TRUE;
}

static int do_readdir(CroftFuseCall *call)
{
    g_autoptr(GArray) entries = NULL;
    guint64 folder = call->header.nodeid, parent;
    struct fuse_read_in in;
    int result;

    if (!TAKE(call, in) || in.size > CROFT_FUSE_DATA_MAX || in.offset > G_MAXINT64)
        return EINVAL;
    if ((result = croft_fs_list(call->client, folder, MAX((gint64)in.offset - DOTS, 0),
                                (int)(in.size / FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + 1)),
                                &entries)) != 0 ||
        (result = croft_fs_get_parent(fs_of(call), folder, &parent)) != 0)
        return result;

    gsize end = call->output->len + in.size;
    const CroftFsEntry dots[DOTS] = {{0, (char *)".", folder, S_IFDIR},
                                     {0, (char *)"..", parent, S_IFDIR}};
    gboolean fits = TRUE;
    for (guint64 i = in.offset; fits && i < DOTS; i++)
        fits = put_dirent(call, end, &dots[i], (gint64)i + 1);
    for (guint i = 0; fits && i < entries->len; i++) {
        const CroftFsEntry *entry = &g_array_index(entries, CroftFsEntry, i);

        fits = put_dirent(call, end, entry, entry->place + DOTS);
    }
    return 0;
}

#define NAMES (CROFT_FUSE_CHANGES | CROFT_FUSE_ROWS | CROFT_FUSE_ONCE)

static const CroftFuseOperation operations[] = {
    [FUSE_LOOKUP] = {do_lookup},
    [FUSE_GETATTR] = {do_getattr},
    [FUSE_SETATTR] = {do_setattr, NAMES},
    [FUSE_READLINK] = {do_readlink},
    [FUSE_SYMLINK] = {do_symlink, NAMES},
    [FUSE_MKNOD] = {do_mknod, NAMES},
    [FUSE_MKDIR] = {do_mkdir, NAMES},
    [FUSE_UNLINK] = {do_remove, NAMES},
    [FUSE_RMDIR] = {do_remove, NAMES},
    [FUSE_RENAME] = {do_rename, NAMES},
    [FUSE_RENAME2] = {do_rename, NAMES},
    [FUSE_LINK] = {do_link, NAMES},
    [FUSE_CREATE] = {do_create, NAMES},
    [FUSE_OPEN] = {do_open},
    [FUSE_READ] = {do_read, CROFT_FUSE_UNLOCKED},
    [FUSE_WRITE] = {do_write, CROFT_FUSE_CHANGES},
    [FUSE_FALLOCATE] = {do_fallocate, CROFT_FUSE_CHANGES},
    [FUSE_STATFS] = {do_statfs},
    [FUSE_RELEASE] = {do_release},
    [FUSE_FSYNC] = {do_sync},
    [FUSE_FSYNCDIR] = {do_sync},
    [FUSE_FLUSH] = {do_flush},
    [FUSE_GETLK] = {do_lock, CROFT_FUSE_CHANGES | CROFT_FUSE_LOCKS},
    [FUSE_SETLK] = {do_lock, CROFT_FUSE_CHANGES | CROFT_FUSE_LOCKS},
    [FUSE_SETLKW] = {do_lock, CROFT_FUSE_CHANGES | CROFT_FUSE_LOCKS},
    [FUSE_OPENDIR] = {do_opendir},
    [FUSE_READDIR] = {do_readdir},
    [FUSE_READDIRPLUS] = {do_readdir},
    [FUSE_RELEASEDIR] = {do_nothing},
};

const CroftFuseOperation *croft_fuse_find_operation(guint32 opcode)
{
    return opcode < G_N_ELEMENTS(operations) && operations[opcode].run != NULL ? &operations[opcode]
                                                                               : NULL;
}
