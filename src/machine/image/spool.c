/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/limits.h"
#include "common/file.h"
#include "common/paths.h"
#include "machine/account/quota.h"
#include "machine/base/operation.h"
#include "machine/node/capacity.h"

#define READ_BYTES (256 << 10)
#define DISK_CHECK_BYTES (4 * CROFT_MIB)

CroftSpoolFile *croft_spool_file_new(CroftHost *host, gint64 owner, gint64 size_max,
                                     gint64 other_bytes, GError **error)
{
    g_autofree char *folder = croft_path(CROFT_STATE_DIR "/store");
    gint64 limit = croft_quota_get_storage_limit(host, owner, error);
    int fd = limit >= 0 && croft_capacity_check_disk(host, error)
                 ? croft_file_open(folder, O_TMPFILE | O_RDWR, 0600, error)
                 : -1;
    CroftSpoolFile spool = {host, fd, 0, size_max, limit - other_bytes};

    return fd >= 0 ? g_memdup2(&spool, sizeof spool) : NULL;
}

void croft_spool_file_free(CroftSpoolFile *spool)
{
    close(spool->fd);
    g_free(spool);
}

gboolean croft_spool_file_append(CroftSpoolFile *spool, const void *bytes, gsize length,
                                 GError **error)
{
    gint64 before = spool->size;

    spool->size += (gint64)length;
    if (spool->size > spool->size_max) {
        g_autofree char *most = croft_bytes_format(spool->size_max);

        return croft_fail(error, CROFT_ERROR_TOO_LARGE, _("The archive is larger than %s"), most);
    }
    if (spool->size > spool->quota)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("The archive is larger than your limit of storage allows"));
    return (before / DISK_CHECK_BYTES == spool->size / DISK_CHECK_BYTES ||
            croft_capacity_check_disk(spool->host, error)) &&
           croft_fd_write_at(spool->fd, bytes, length, before, error);
}

static gboolean await_input(CroftHost *host, int fd, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + CROFT_CONNECTION_STALL_SECONDS * G_TIME_SPAN_SECOND;

    while (!g_cancellable_set_error_if_cancelled(host->exiting, error) &&
           croft_operation_check_caller(error)) {
        if (poll(&(struct pollfd){fd, POLLIN}, 1, CROFT_INTERRUPT_POLL / G_TIME_SPAN_MILLISECOND) >
            0)
            return TRUE;
        if (g_get_monotonic_time() > deadline)
            return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The upload has stalled"));
    }
    return FALSE;
}

static gboolean check_not_cut(int fd, GError **error)
{
    struct pollfd hangup = {fd};
    struct stat info;

    return fstat(fd, &info) < 0 || !S_ISSOCK(info.st_mode) || poll(&hangup, 1, 0) <= 0 ||
           croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The upload was cut off"));
}

gboolean croft_spool_file_receive(CroftSpoolFile *spool, int fd, GError **error)
{
    g_autofree guint8 *bytes = g_malloc(READ_BYTES);

    while (await_input(spool->host, fd, error)) {
        gssize length = read(fd, bytes, READ_BYTES);

        if (length == 0)
            return check_not_cut(fd, error);
        if (length < 0 && errno != EAGAIN && errno != EINTR)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Cannot read the upload: %s"),
                              g_strerror(errno));
        if (length > 0 && !croft_spool_file_append(spool, bytes, length, error))
            return FALSE;
    }
    return FALSE;
}
