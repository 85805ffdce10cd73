/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define OPEN_FOLDERS_MAX 16
#define READ_SIZE (4 * CROFT_PAGE_BYTES)

void croft_fd_clear(int *fd)
{
    int saved = errno;

    if (*fd >= 0)
        close(g_steal_fd(fd));
    errno = saved;
}

int croft_file_open(const char *path, int flags, mode_t mode, GError **error)
{
    int fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW, mode);

    if (fd < 0)
        croft_fail_errno(error, "Cannot open %s", path);
    return fd;
}

GString *croft_fd_read(int fd, gsize bytes_max, gboolean one_line)
{
    GString *bytes = g_string_new(NULL);
    char part[READ_SIZE];
    gssize n;

    do {
        n = read(fd, part, sizeof part);
        g_string_append_len(bytes, part, MAX(n, 0));
    } while (n > 0 && bytes->len <= bytes_max && !(one_line && part[n - 1] == '\n'));
    if (n >= 0 && bytes->len <= bytes_max)
        return bytes;

    int cause = n < 0 ? errno : EFBIG;
    g_string_free(bytes, TRUE);
    errno = cause;
    return NULL;
}

GString *croft_file_read(const char *path, int flags, gsize bytes_max)
{
    croft_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | flags);

    return fd >= 0 ? croft_fd_read(fd, bytes_max, FALSE) : NULL;
}

gboolean croft_fd_write_at(int fd, const void *bytes, gsize length, gint64 offset, GError **error)
{
    for (gsize done = 0; done < length;) {
        gssize written = pwrite(fd, (const char *)bytes + done, length - done, offset + done);
        if (written < 0 && errno != EINTR)
            return croft_fail_errno(error, "Cannot write");
        done += MAX(written, 0);
    }
    return TRUE;
}

static gboolean copy_extent(int from, int to, off_t start, off_t end, GError **error)
{
    off_t in = start, out = start;

    while (in < end) {
        gssize copied = copy_file_range(from, &in, to, &out, end - in, 0);
        if (copied == 0)
            return croft_fail(error, CROFT_ERROR_INTERNAL, "A file shrank while it was copied");
        if (copied < 0 && errno != EINTR)
            return croft_fail_errno(error, "Cannot copy");
    }
    return TRUE;
}

gboolean croft_fd_copy(int from, int to, GError **error)
{
    struct stat source;

    if (fstat(from, &source) < 0 || ftruncate(to, 0) < 0)
        return croft_fail_errno(error, "Cannot copy");
    if (ioctl(to, FICLONE, from) == 0)
        return TRUE;
    if (ftruncate(to, source.st_size) < 0)
        return croft_fail_errno(error, "Cannot copy");

    for (off_t end = 0;;) {
        off_t start = lseek(from, end, SEEK_DATA);
        if (start < 0 && errno == ENXIO)
            return TRUE;
        if (start < 0 || (end = lseek(from, start, SEEK_HOLE)) < 0)
            return croft_fail_errno(error, "Cannot copy");
        if (!copy_extent(from, to, start, end, error))
            return FALSE;
    }
}

gboolean croft_file_sync(const char *path, GError **error)
{
    croft_autofd int fd = open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0 || fsync(fd) < 0)
        return croft_fail_errno(error, "Cannot flush %s", path);
    return TRUE;
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    return remove(path) < 0 && errno != ENOENT ? -1 : 0;
}

gboolean croft_file_remove_tree(const char *path, GError **error)
{
    if (nftw(path, remove_entry, OPEN_FOLDERS_MAX, FTW_DEPTH | FTW_PHYS) < 0 && errno != ENOENT)
        return croft_fail_errno(error, "Cannot remove %s", path);
    return TRUE;
}
