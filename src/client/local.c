/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/local.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"

#define SPARE_FOLDER "/var/tmp"
#define PRIVATE_MODE (S_IRUSR | S_IWUSR)

struct CroftLocalFile {
    int fd;
    char *path;
    gboolean replaces;     /* through a temporary file; FALSE for a pipe or a device */
    gboolean is_elsewhere; /* the temporary file is in SPARE_FOLDER: @path's folder refused it */
    gboolean is_private;   /* it gets PRIVATE_MODE, whatever the old file had */
    gint64 size;
};

static const guint8 zeros[CROFT_PAGE_BYTES];
/* There is one temporary file at a time. Its path is global so that a signal can remove it. */
static char temporary_path[PATH_MAX];

gboolean croft_local_fail(GError **error, const char *action, const char *path)
{
    int cause = errno;
    g_autofree char *quoted = croft_quote(path);
    CroftError code = CROFT_ERROR_INTERNAL;

    if (cause == ENOENT || cause == ENOTDIR)
        code = CROFT_ERROR_NOT_FOUND;
    else if (cause == EACCES || cause == EPERM || cause == EROFS)
        code = CROFT_ERROR_FORBIDDEN;
    else if (cause == ENOSPC || cause == EDQUOT)
        code = CROFT_ERROR_DISK_FULL;
    else if (cause == EISDIR || cause == ENAMETOOLONG)
        code = CROFT_ERROR_INVALID_REQUEST;
    return croft_fail(error, code, "%s %s: %s", action, quoted, g_strerror(cause));
}

gboolean croft_local_write_all(int fd, const void *bytes, gsize size)
{
    for (gsize done = 0; done < size;) {
        gssize n = write(fd, (const char *)bytes + done, size - done);

        if (n >= 0)
            done += n;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return FALSE;
    }
    return TRUE;
}

gboolean croft_local_is_stdout(const char *path)
{
    return g_str_equal(path, "-") || g_str_equal(path, "/dev/stdout");
}

static void remove_temporary(int number)
{
    unlink(temporary_path);
    signal(number, SIG_DFL);
    raise(number);
}

static int open_replacement(const char *folder, mode_t mode)
{
    static const int fatal[] = {SIGINT, SIGTERM, SIGHUP};

    for (gsize i = 0; i < G_N_ELEMENTS(fatal); i++) {
        if (signal(fatal[i], remove_temporary) == SIG_IGN)
            signal(fatal[i], SIG_IGN);
    }
    g_snprintf(temporary_path, sizeof temporary_path, "%s/.croft-XXXXXX", folder);
    return g_mkstemp_full(temporary_path, O_WRONLY | O_CLOEXEC, (int)mode);
}

static CroftLocalFile *create(const char *path, mode_t mode, gboolean is_private, GError **error)
{
    g_autoptr(CroftLocalFile) file = g_new0(CroftLocalFile, 1);
    g_autofree char *resolved = realpath(path, NULL);
    struct stat old;
    gboolean exists = stat(path, &old) == 0;

    file->path = g_strdup(resolved != NULL ? resolved : path);
    file->is_private = is_private;
    if (croft_local_is_stdout(path)) {
        file->fd = dup(STDOUT_FILENO);
    } else if (exists && !S_ISREG(old.st_mode)) {
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        g_autofree char *folder = g_path_get_dirname(file->path);

        file->fd = open_replacement(folder, exists ? PRIVATE_MODE : mode & ACCESSPERMS);
        if (file->fd < 0 && exists && access(path, W_OK) == 0) {
            file->fd = open_replacement(SPARE_FOLDER, PRIVATE_MODE);
            file->is_elsewhere = TRUE;
        }
        file->replaces = file->fd >= 0;
    }
    if (file->fd < 0 || (file->replaces && !file->is_elsewhere && exists && !is_private &&
                         fchmod(file->fd, old.st_mode & ACCESSPERMS) < 0)) {
        croft_local_fail(error, _("Cannot write"), path);
        return NULL;
    }
    return g_steal_pointer(&file);
}

CroftLocalFile *croft_local_file_create(const char *path, mode_t mode, GError **error)
{
    return create(path, mode, FALSE, error);
}

void croft_local_file_free(CroftLocalFile *file)
{
    if (file->replaces)
        unlink(temporary_path);
    croft_fd_clear(&file->fd);
    g_free(file->path);
    g_free(file);
}

/* The length of the leading run of pages that are all holes, or all data. */
static gsize measure_run(const guint8 *bytes, gsize size, gint64 offset, gboolean *is_zeros)
{
    gsize run = 0;

    while (run < size) {
        gsize part = MIN(size - run, CROFT_PAGE_BYTES - (offset + run) % CROFT_PAGE_BYTES);
        gboolean part_is_zeros = memcmp(bytes + run, zeros, part) == 0;

        if (run > 0 && part_is_zeros != *is_zeros)
            break;
        *is_zeros = part_is_zeros;
        run += part;
    }
    return run;
}

gboolean croft_local_file_write(CroftLocalFile *file, const void *bytes, gsize size, GError **error)
{
    for (gsize done = 0, run; done < size; done += run, file->size += (gint64)run) {
        const guint8 *start = (const guint8 *)bytes + done;
        gboolean is_hole = FALSE;

        run = file->replaces ? measure_run(start, size - done, file->size, &is_hole) : size;
        if (is_hole)
            continue;
        if ((file->replaces && lseek(file->fd, file->size, SEEK_SET) < 0) ||
            !croft_local_write_all(file->fd, start, run))
            return croft_local_fail(error, _("Cannot write"), file->path);
    }
    return TRUE;
}

gboolean croft_local_file_skip_to(CroftLocalFile *file, gint64 offset, GError **error)
{
    if (file->replaces)
        file->size = MAX(file->size, offset);
    while (file->size < offset) {
        if (!croft_local_file_write(file, zeros, MIN(offset - file->size, CROFT_PAGE_BYTES), error))
            return FALSE;
    }
    return TRUE;
}

/* For a file that may be written but not replaced. */
static gboolean copy_into_old_file(const CroftLocalFile *file)
{
    croft_autofd int from = open(temporary_path, O_RDONLY | O_CLOEXEC);
    croft_autofd int old = from >= 0 ? open(file->path, O_WRONLY | O_CLOEXEC) : -1;
    gssize copied;

    if (old < 0 || (file->is_private && fchmod(old, PRIVATE_MODE) < 0))
        return FALSE;
    /* Allocate first, so that a full disk leaves the old contents. */
    if (fallocate(old, FALLOC_FL_KEEP_SIZE, 0, file->size) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return FALSE;
    while ((copied = sendfile(old, from, NULL, G_MAXINT32)) > 0)
        continue;
    return copied == 0 && ftruncate(old, file->size) == 0 && close(g_steal_fd(&old)) == 0;
}

gboolean croft_local_file_commit(CroftLocalFile *file, GError **error)
{
    if (!file->replaces)
        return TRUE;
    if (ftruncate(file->fd, file->size) < 0 || close(g_steal_fd(&file->fd)) < 0)
        return croft_local_fail(error, _("Cannot write"), file->path);
    if (!file->is_elsewhere && rename(temporary_path, file->path) == 0) {
        file->replaces = FALSE;
        return TRUE;
    }
    /* EPERM is another user's file in a sticky folder, and EBUSY a file that is a mount point. */
    return ((file->is_elsewhere || errno == EPERM || errno == EBUSY) && copy_into_old_file(file)) ||
           croft_local_fail(error, _("Cannot write"), file->path);
}

gboolean croft_local_write_private(const char *path, const char *text, GError **error)
{
    g_autoptr(CroftLocalFile) file = create(path, PRIVATE_MODE, TRUE, error);

    if (file == NULL || !croft_local_file_write(file, text, strlen(text), error))
        return FALSE;
    /* The umask may have cleared some of the bits. */
    if (file->replaces && (fchmod(file->fd, PRIVATE_MODE) < 0 || fsync(file->fd) < 0))
        return croft_local_fail(error, _("Cannot write"), path);
    return croft_local_file_commit(file, error);
}
