/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "job/tar.h"

#include <archive.h>
#include <glib/gi18n.h>
#include <locale.h>

#include "common/text.h"
#include "job/job.h"

#define BUFFER_BYTES (256 << 10)
#define FOLDERS_MAX 64
#define PADDING_BYTES_MAX (64 << 20)

struct CroftTar {
    struct archive *archive;
    GError *error; /* from our callback, which knows more than libarchive's text says */

    int fd;
    gint64 part_at, part_end; /* the end is negative for a stream */
    guint8 *buffer;
    CroftTar *source; /* uncompresses a part, so that what it gives can be hashed */
    struct sha256_ctx hash;
    CroftTarEntry *entry;
    gboolean put_back;
    gint64 size; /* of the current file */
    guint folders;

    CroftTarWriteFunc write;
    gpointer write_data;
};

void croft_tar_free(CroftTar *tar)
{
    /* Freeing would otherwise pad and close an unfinished archive, which then looks whole. */
    if (tar->write != NULL && tar->error == NULL)
        croft_fail(&tar->error, CROFT_ERROR_INTERNAL, "The archive is closed");
    archive_free(tar->archive);
    g_clear_pointer(&tar->source, croft_tar_free);
    g_clear_error(&tar->error);
    g_free(tar->buffer);
    g_free(tar);
}

gboolean croft_tar_refuse(GError **error, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *cause = g_strdup_vprintf(format, args);
    va_end(args);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The archive cannot be used: %s"),
                      cause);
}

static gboolean fail_archive(CroftTar *tar, GError **error)
{
    const char *cause = archive_error_string(tar->archive);
    g_autofree char *quoted = croft_quote(cause != NULL ? cause : "");

    if (tar->error != NULL) {
        g_propagate_error(error, g_error_copy(tar->error));
        return FALSE;
    }
    if (tar->write != NULL)
        return croft_fail(error, CROFT_ERROR_INTERNAL, "Cannot write the archive: %s", quoted);
    return croft_tar_refuse(error, _("it is damaged, cut short or not a tar file (%s)"), quoted);
}

static la_ssize_t on_read(struct archive *archive, void *data, const void **bytes)
{
    CroftTar *tar = data;
    gint64 length = MIN(tar->part_end - tar->part_at, BUFFER_BYTES);

    *bytes = tar->buffer;
    if (tar->error != NULL)
        return -1;
    if (tar->part_end < 0)
        return croft_job_read(tar->fd, tar->buffer, BUFFER_BYTES, &tar->error);
    tar->part_at += length;
    return croft_sparse_read(tar->fd, tar->buffer, length, tar->part_at - length, &tar->error)
               ? length
               : -1;
}

static CroftTar *open_archive(int fd, gint64 start, gint64 end, gboolean is_tar, GError **error)
{
    g_autoptr(CroftTar) tar = g_new0(CroftTar, 1);

    tar->archive = archive_read_new();
    tar->fd = fd;
    tar->part_at = start;
    tar->part_end = end;
    tar->buffer = g_malloc(BUFFER_BYTES);
    if (is_tar)
        archive_read_support_format_tar(tar->archive);
    else
        archive_read_support_format_raw(tar->archive);
    archive_read_support_filter_gzip(tar->archive);
    archive_read_support_filter_xz(tar->archive);
    archive_read_support_filter_zstd(tar->archive);
    if (archive_read_open(tar->archive, tar, NULL, on_read, NULL) != ARCHIVE_OK) {
        fail_archive(tar, error);
        return NULL;
    }
    return g_steal_pointer(&tar);
}

CroftTar *croft_tar_open(int fd, GError **error)
{
    return open_archive(fd, 0, -1, TRUE, error);
}

static la_ssize_t on_read_source(struct archive *archive, void *data, const void **bytes)
{
    CroftTar *tar = data;
    size_t length = 0;
    la_int64_t offset;

    if (tar->error != NULL)
        return -1;

    int status = archive_read_data_block(tar->source->archive, bytes, &length, &offset);
    if (status == ARCHIVE_EOF)
        return 0;
    if (status != ARCHIVE_OK) {
        fail_archive(tar->source, &tar->error);
        return -1;
    }
    sha256_update(&tar->hash, length, *bytes);
    return (la_ssize_t)length;
}

CroftTar *croft_tar_open_part(int fd, gint64 offset, gint64 size, GError **error)
{
    g_autoptr(CroftTar) tar = g_new0(CroftTar, 1);
    CroftTarEntry *whole;

    tar->archive = archive_read_new();
    tar->source = open_archive(fd, offset, offset + size, FALSE, error);
    if (tar->source == NULL || !croft_tar_next_entry(tar->source, &whole, error))
        return NULL;
    sha256_init(&tar->hash);
    archive_read_support_format_tar(tar->archive);
    if (archive_read_open(tar->archive, tar, NULL, on_read_source, NULL) != ARCHIVE_OK) {
        fail_archive(tar, error);
        return NULL;
    }
    return g_steal_pointer(&tar);
}

char *croft_digest_finish(struct sha256_ctx *hash)
{
    GString *text = g_string_new("sha256:");
    guint8 digest[SHA256_DIGEST_SIZE];

    sha256_digest(hash, sizeof digest, digest);
    for (gsize i = 0; i < sizeof digest; i++)
        g_string_append_printf(text, "%02x", digest[i]);
    return g_string_free(text, FALSE);
}

char *croft_tar_digest(CroftTar *tar, GError **error)
{
    const void *bytes;

    for (gint64 padding = 0; padding <= PADDING_BYTES_MAX;) {
        la_ssize_t got = on_read_source(tar->archive, tar, &bytes);

        if (got == 0)
            return croft_digest_finish(&tar->hash);
        if (got < 0) {
            fail_archive(tar, error);
            return NULL;
        }
        padding += got;
    }
    croft_tar_refuse(error, _("a layer goes on for more than 64 MiB after its last file"));
    return NULL;
}

GString *croft_decompress_part(int fd, gint64 offset, gint64 size, gint64 limit, GError **error)
{
    g_autoptr(CroftTar) tar = open_archive(fd, offset, offset + size, FALSE, error);
    g_autoptr(GString) text = g_string_new(NULL);
    char bytes[CROFT_PAGE_BYTES];
    CroftTarEntry *entry;

    if (tar == NULL || !croft_tar_next_entry(tar, &entry, error))
        return NULL;
    for (la_ssize_t got; (got = archive_read_data(tar->archive, bytes, sizeof bytes)) != 0;) {
        if (got < 0 || (gint64)text->len + got > limit) {
            croft_tar_refuse(error, _("a compressed file in it is damaged or too large"));
            return NULL;
        }
        g_string_append_len(text, bytes, got);
    }
    return g_steal_pointer(&text);
}

/*
 * In a UTF-8 locale libarchive normalizes names, and two files may become one. In the C locale it
 * cannot convert them, so it warns and keeps their bytes.
 */
static int read_header(CroftTar *tar)
{
    locale_t plain = newlocale(LC_CTYPE_MASK, "C", NULL), usual = uselocale(plain);
    int status = archive_read_next_header(tar->archive, &tar->entry);

    uselocale(usual);
    freelocale(plain);
    return status == ARCHIVE_WARN ? ARCHIVE_OK : status;
}

gboolean croft_tar_next_entry(CroftTar *tar, CroftTarEntry **entry, GError **error)
{
    if (tar->put_back) {
        tar->put_back = FALSE;
        *entry = tar->entry;
        return TRUE;
    }

    int status = read_header(tar);
    if (status == ARCHIVE_EOF)
        tar->entry = NULL;
    else if (status != ARCHIVE_OK || archive_entry_pathname(tar->entry) == NULL)
        return fail_archive(tar, error);
    *entry = tar->entry;
    tar->size = *entry != NULL ? archive_entry_size(*entry) : 0;
    return TRUE;
}

void croft_tar_put_back(CroftTar *tar)
{
    tar->put_back = TRUE;
}

gboolean croft_tar_next(CroftTar *tar, const char **name, gint64 *size, GError **error)
{
    CroftTarEntry *entry = NULL;

    *name = NULL;
    do {
        if (!croft_tar_next_entry(tar, &entry, error))
            return FALSE;
        if (entry == NULL)
            return TRUE;
    } while (archive_entry_filetype(entry) == AE_IFDIR && tar->folders++ < FOLDERS_MAX);

    const char *path = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_hardlink(entry) != NULL ||
        archive_entry_size(entry) < 0) {
        g_autofree char *quoted = croft_quote(path);
        return croft_tar_refuse(error, _("%s is not a regular file"), quoted);
    }
    *name = g_str_has_prefix(path, "./") ? path + 2 : path;
    *size = tar->size;
    return TRUE;
}

gboolean croft_tar_read(CroftTar *tar, CroftExtentFunc func, gpointer data, GError **error)
{
    for (gint64 end = 0;;) {
        const void *bytes;
        size_t length;
        la_int64_t offset;
        int status = archive_read_data_block(tar->archive, &bytes, &length, &offset);

        if (status == ARCHIVE_EOF)
            return TRUE;
        if (status != ARCHIVE_OK)
            return fail_archive(tar, error);
        if (length == 0)
            continue;
        if (offset < end || offset > tar->size || length > (guint64)(tar->size - offset))
            return croft_tar_refuse(error, _("a sparse file's map is out of order"));
        if (!func(offset, bytes, length, data, error))
            return FALSE;
        end = offset + (gint64)length;
    }
}

static gboolean copy_text(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                          GError **error)
{
    memcpy((char *)data + offset, bytes, length);
    return TRUE;
}

GString *croft_tar_read_text(CroftTar *tar, GError **error)
{
    if (tar->size > CROFT_MANIFEST_BYTES_MAX) {
        croft_tar_refuse(error, _("its manifest or its checksums are longer than 512 KiB"));
        return NULL;
    }

    g_autofree char *text = g_malloc0(tar->size + 1);
    return croft_tar_read(tar, copy_text, text, error) ? g_string_new_len(text, tar->size) : NULL;
}

GKeyFile *croft_manifest_parse(const GString *text, const char *group, int version, GError **error)
{
    g_autoptr(GKeyFile) manifest = g_key_file_new();
    gsize skipped = croft_text_skip_bom(text->str, text->len) - text->str;

    if (!g_utf8_validate_len(text->str, text->len, NULL) ||
        !g_key_file_load_from_data(manifest, text->str + skipped, text->len - skipped, 0, NULL)) {
        croft_tar_refuse(error, _("its manifest is damaged"));
        return NULL;
    }
    if (!g_key_file_has_group(manifest, group)) {
        croft_tar_refuse(error,
                         _("its manifest has no [%s] section (images go to \"croftctl image "
                           "import\", snapshots to \"croft snapshot import\")"),
                         group);
        return NULL;
    }

    int found = g_key_file_get_integer(manifest, group, "Version", NULL);
    if (found != version) {
        croft_tar_refuse(error, _("it has version %d, and this Croft reads version %d"), found,
                         version);
        return NULL;
    }
    return g_steal_pointer(&manifest);
}

static la_ssize_t on_write(struct archive *archive, void *data, const void *bytes, size_t length)
{
    CroftTar *tar = data;

    if (tar->error != NULL || !tar->write(bytes, length, tar->write_data, &tar->error))
        return -1;
    return (la_ssize_t)length;
}

CroftTar *croft_tar_create(CroftTarWriteFunc func, gpointer data)
{
    CroftTar *tar = g_new0(CroftTar, 1);

    tar->archive = archive_write_new();
    tar->write = func;
    tar->write_data = data;
    archive_write_set_format_pax_restricted(tar->archive);
    archive_write_set_options(tar->archive, "hdrcharset=BINARY");
    archive_write_set_bytes_per_block(tar->archive, BUFFER_BYTES);
    archive_write_set_bytes_in_last_block(tar->archive, 1);
    archive_write_open(tar->archive, tar, NULL, on_write, NULL);
    return tar;
}

gboolean croft_tar_add(CroftTar *tar, struct archive_entry *entry, GError **error)
{
    return archive_write_header(tar->archive, entry) >= ARCHIVE_WARN || fail_archive(tar, error);
}

gboolean croft_tar_write(CroftTar *tar, const void *bytes, gsize length, GError **error)
{
    return archive_write_data(tar->archive, bytes, length) == (la_ssize_t)length ||
           fail_archive(tar, error);
}

gboolean croft_tar_finish(CroftTar *tar, GError **error)
{
    return archive_write_close(tar->archive) == ARCHIVE_OK || fail_archive(tar, error);
}
