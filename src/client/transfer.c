/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/transfer.h"

#include <fcntl.h>
#include <glib/gi18n.h>
#include <stdatomic.h>
#include <unistd.h>

#include "client/local.h"
#include "common/file.h"

#define READ_SIZE (256 * 1024)

static atomic_llong transferred;

gint64 croft_transferred_bytes(void)
{
    return transferred;
}

void croft_transferred_add(gsize size)
{
    transferred += (gint64)size;
}

gboolean croft_upload_fd(CroftHttp *http, int fd, const char *name, GError **error)
{
    g_autofree guint8 *bytes = g_malloc(READ_SIZE);
    gssize n;

    while ((n = read(fd, bytes, READ_SIZE)) > 0) {
        if (!croft_http_write(http, bytes, n, error))
            return FALSE;
        croft_transferred_add(n);
    }
    return n == 0 || croft_local_fail(error, _("Cannot read"), name);
}

GVariant *croft_upload_file(const CroftTarget *target, const char *path, GError **error)
{
    croft_autofd int fd =
        g_str_equal(path, "-") ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);

    if (fd < 0) {
        croft_local_fail(error, _("Cannot read"), path);
        return NULL;
    }

    /* Chunked, because a size says little of a log that grows, or of a file in /proc. */
    g_autoptr(CroftHttp) http = croft_http_begin(target, CROFT_HTTP_CHUNKED, NULL, error);
    if (http == NULL || !croft_upload_fd(http, fd, path, error) || !croft_http_finish(http, error))
        return NULL;
    return croft_http_read_json(http, error);
}

gboolean croft_download_file(const CroftTarget *target, const char *path, mode_t mode,
                             GError **error)
{
    g_autoptr(CroftLocalFile) file = croft_local_file_create(path, mode, error);
    g_autoptr(CroftHttp) http = file != NULL ? croft_http_open(target, error) : NULL;
    const guint8 *bytes;
    gssize size = -1;

    while (http != NULL && (size = croft_http_read(http, &bytes, error)) > 0) {
        if (!croft_local_file_write(file, bytes, size, error))
            return FALSE;
        croft_transferred_add(size);
    }
    return size == 0 && croft_local_file_commit(file, error);
}
