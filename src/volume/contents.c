/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "volume/contents.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/limits.h"
#include "common/file.h"
#include "volume/inode.h"

int croft_fs_read(CroftFs *fs, guint64 id, gint64 offset, void *data, gsize size, gsize *done)
{
    croft_autofd int fd = croft_fs_open_contents(fs, id, O_RDONLY | O_NOATIME);
    gssize n = fd >= 0 ? 1 : -1;

    for (*done = 0; n > 0 && *done < size; *done += MAX(n, 0))
        n = pread(fd, (guint8 *)data + *done, size - *done, offset + (gint64)*done);
    if (n >= 0)
        return 0;
    return errno == ENOENT ? ESTALE : errno;
}

/* Opens the file for a change after which it has at least @size bytes. */
static int begin(CroftFs *fs, const CroftFsInode *inode, guint64 size, int *fd)
{
    if (!S_ISREG(inode->mode))
        return S_ISDIR(inode->mode) ? EISDIR : EINVAL;
    if (size > CROFT_VOLUME_SIZE_MAX)
        return EFBIG;

    int result = croft_fs_begin_change(fs);
    if (result == 0)
        result = croft_fs_make_room(fs, croft_fs_space_for((gint64)size) -
                                            croft_fs_space_for(inode->size));
    if (result == 0 && (*fd = croft_fs_open_contents(fs, inode->id, O_WRONLY)) < 0)
        result = errno;
    return result;
}

/* A guest tells by the mtime that its cache is stale, and the kernel's own moves only each tick. */
static void finish(CroftFs *fs, int fd, CroftFsInode *inode, gint64 size)
{
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, croft_fs_timespec(croft_fs_now())});
    fs->bytes += croft_fs_space_for(size) - croft_fs_space_for(inode->size);
    inode->size = size;
    croft_fs_note_change(fs, inode->id);
}

int croft_fs_write(CroftFs *fs, CroftFsInode *inode, guint64 offset, const void *data, gsize size)
{
    croft_autofd int fd = -1;
    int result = begin(fs, inode, MIN(offset, G_MAXINT64) + size, &fd);
    gsize done = 0;

    while (result == 0 && done < size) {
        gssize n = pwrite(fd, (const guint8 *)data + done, size - done, (gint64)(offset + done));

        if (n < 0)
            result = errno;
        else
            done += n;
    }
    if (done > 0)
        finish(fs, fd, inode, MAX(inode->size, (gint64)(offset + done)));
    return result;
}

int croft_fs_truncate(CroftFs *fs, CroftFsInode *inode, guint64 size)
{
    croft_autofd int fd = -1;
    int result = begin(fs, inode, size, &fd);

    if (result != 0)
        return result;
    if (ftruncate(fd, (gint64)size) < 0)
        return errno;
    finish(fs, fd, inode, (gint64)size);
    return 0;
}
