/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/sparse.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "common/file.h"
#include "common/quantity.h"

#define ROOM_CHECK_BYTES (4 * CROFT_MIB)

gboolean croft_is_zero(const void *bytes, gsize length)
{
    const guint8 *p = bytes;

    return length == 0 || (p[0] == 0 && memcmp(p, p + 1, length - 1) == 0);
}

gboolean croft_sparse_read(int fd, void *bytes, gsize length, gint64 offset, GError **error)
{
    gsize done = 0;

    while (done < length) {
        gssize got = pread(fd, (char *)bytes + done, length - done, offset + done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return croft_fail_errno(error, "Cannot read");
        done += MAX(got, 0);
    }
    memset((char *)bytes + done, 0, length - done);
    return TRUE;
}

gboolean croft_sparse_split(gint64 offset, const guint8 *bytes, gsize length, CroftExtentFunc func,
                            gpointer data, GError **error)
{
    gsize start = 0;

    for (gsize at = 0; at < length;) {
        gsize page = MIN(CROFT_PAGE_BYTES - (offset + at) % CROFT_PAGE_BYTES, length - at);

        if (croft_is_zero(bytes + at, page)) {
            if (at > start && !func(offset + start, bytes + start, at - start, data, error))
                return FALSE;
            start = at + page;
        }
        at += page;
    }
    return start == length || func(offset + start, bytes + start, length - start, data, error);
}

gboolean croft_sparse_foreach(int fd, gint64 size, CroftExtentFunc func, gpointer data,
                              GError **error)
{
    g_autofree guint8 *bytes = g_malloc(CROFT_EXTENT_BYTES_MAX);

    for (gint64 at = 0; at < size; at += CROFT_EXTENT_BYTES_MAX) {
        gint64 next = lseek(fd, at, SEEK_DATA);

        if (next >= size || (next < 0 && errno == ENXIO))
            break;
        if (next < 0)
            return croft_fail_errno(error, "Cannot read");
        at = next - next % CROFT_EXTENT_BYTES_MAX;

        gsize length = MIN(CROFT_EXTENT_BYTES_MAX, size - at);
        if (!croft_sparse_read(fd, bytes, length, at, error) ||
            !croft_sparse_split(at, bytes, length, func, data, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_room_check(int fd, gint64 bytes, gint64 reserve, GError **error)
{
    struct statvfs info;

    if (fstatvfs(fd, &info) < 0)
        return croft_fail_errno(error, "Cannot measure the free space");

    gint64 available = (gint64)(info.f_bavail * info.f_frsize);
    if (available - bytes >= reserve)
        return TRUE;

    g_autofree char *free_text = croft_bytes_format(available);
    g_autofree char *reserve_text = croft_bytes_format(reserve);
    return croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED,
                      _("The host's disk has no room for this (%s is free, and DiskReserve is %s): "
                        "delete sandboxes or snapshots"),
                      free_text, reserve_text);
}

gboolean croft_fail_over_allowance(GError **error)
{
    return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("The image needs more storage than your quota has left: delete images, "
                        "snapshots or sandboxes"));
}

static gboolean write_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                             GError **error)
{
    CroftOutput *output = data;

    if (output->allowance != NULL && (*output->allowance -= (gint64)length) < 0)
        return croft_fail_over_allowance(error);
    /* However short a write is, it can take a page at either end. */
    output->credit -= (gint64)length + 2 * CROFT_PAGE_BYTES;
    if (output->credit < 0 && output->reserve >= 0) {
        output->credit = ROOM_CHECK_BYTES;
        if (!croft_room_check(output->fd, (gint64)length + ROOM_CHECK_BYTES, output->reserve,
                              error))
            return FALSE;
    }
    return croft_fd_write_at(output->fd, bytes, length, offset, error);
}

gboolean croft_output_write(CroftOutput *output, const void *bytes, gsize length, gint64 offset,
                            GError **error)
{
    return croft_sparse_split(offset, bytes, length, write_extent, output, error);
}

gboolean croft_output_finish(CroftOutput *output, gint64 size, GError **error)
{
    return ftruncate(output->fd, size) == 0 || croft_fail_errno(error, "Cannot write");
}
