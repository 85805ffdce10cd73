/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "client/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gi18n.h>
#include <locale.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/libarchive.h"
#include "client/local.h"
#include "client/transfer.h"
#include "common/file.h"

#define BLOCK_SIZE (256 * 1024)
#define PSEUDO_FILE_BYTES_MAX (64 * 1024 * 1024)
#define EXTRACT_FLAGS                                                                              \
    (ARCHIVE_EXTRACT_SECURE_NODOTDOT | ARCHIVE_EXTRACT_SECURE_SYMLINKS |                           \
     ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS | ARCHIVE_EXTRACT_SAFE_WRITES | ARCHIVE_EXTRACT_PERM | \
     ARCHIVE_EXTRACT_TIME | ARCHIVE_EXTRACT_SPARSE)

static CroftLibarchive lib;

typedef struct archive Archive;
typedef struct archive_entry Entry;
typedef struct archive_entry_linkresolver LinkResolver;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Entry, lib.archive_entry_free)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(LinkResolver, lib.archive_entry_linkresolver_free)

/* Entries go from @reader to @writer. One of them is the disk and the other is @http. */
typedef struct CroftTarWriter {
    CroftHttp *http;
    Archive *reader, *writer;
    const char *name; /* of the current entry */
    GError *http_error;
    gboolean complete;
} Copy;

static void copy_clear(Copy *copy)
{
    /* Freeing would otherwise pad the current entry, and close the archive as if it were whole. */
    if (copy->writer != NULL && !copy->complete)
        lib.archive_write_fail(copy->writer);
    lib.archive_free(copy->writer);
    lib.archive_free(copy->reader);
    g_clear_error(&copy->http_error);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Copy, copy_clear)

static gboolean prepare(GError **error)
{
    /* In a UTF-8 locale libarchive would normalise names; in this one they stay as they are. */
    setlocale(LC_CTYPE, "C");
    return croft_libarchive_load(&lib, error);
}

static gboolean fail(Copy *copy, Archive *archive, GError **error)
{
    const char *cause = lib.archive_error_string(archive);

    if (copy->http_error != NULL) {
        g_propagate_error(error, g_steal_pointer(&copy->http_error));
        return FALSE;
    }

    g_autofree char *name = croft_quote(copy->name != NULL ? copy->name : ".");
    int number = lib.archive_errno(archive);
    gboolean is_system = number > 0 && number != EILSEQ;
    return croft_fail(error,
                      number == ENOSPC   ? CROFT_ERROR_DISK_FULL
                      : number == EACCES ? CROFT_ERROR_FORBIDDEN
                                         : CROFT_ERROR_INTERNAL,
                      _("Cannot copy %s: %s%s%s"), name, cause != NULL ? cause : _("it failed"),
                      is_system ? ": " : "", is_system ? g_strerror(number) : "");
}

/* Sets @entry to NULL at the end. A warning is about a name's encoding, which we do not change. */
static gboolean next_entry(Copy *copy, Entry **entry, GError **error)
{
    copy->name = NULL;

    int result = lib.archive_read_next_header(copy->reader, entry);
    if (result == ARCHIVE_EOF)
        *entry = NULL;
    else if ((result != ARCHIVE_OK && result != ARCHIVE_WARN) ||
             (copy->name = lib.archive_entry_pathname(*entry)) == NULL)
        return fail(copy, copy->reader, error);
    return TRUE;
}

static la_ssize_t send_block(Archive *archive, void *data, const void *bytes, size_t size)
{
    Copy *copy = data;

    if (copy->http_error != NULL || !croft_http_write(copy->http, bytes, size, &copy->http_error))
        return -1;
    croft_transferred_add(size);
    return (la_ssize_t)size;
}

/* The writer wants a hole's zeros too, and drops them. */
static gboolean send_data(Copy *copy, gint64 size, GError **error)
{
    static const guint8 zeros[BLOCK_SIZE / 4];
    gint64 done = 0;

    for (int result = ARCHIVE_OK; result != ARCHIVE_EOF;) {
        const void *bytes;
        la_int64_t offset;
        size_t length;

        result = lib.archive_read_data_block(copy->reader, &bytes, &length, &offset);
        if (result != ARCHIVE_OK && result != ARCHIVE_EOF)
            return fail(copy, copy->reader, error);
        if (result == ARCHIVE_EOF) {
            offset = size;
            length = 0;
        }
        for (gint64 gap; (gap = MIN(offset - done, (gint64)sizeof zeros)) > 0; done += gap) {
            if (lib.archive_write_data(copy->writer, zeros, gap) < 0)
                return fail(copy, copy->writer, error);
        }
        if (length > 0 && lib.archive_write_data(copy->writer, bytes, length) < 0)
            return fail(copy, copy->writer, error);
        done += (gint64)length;
    }
    return TRUE;
}

static gboolean is_copied(Entry *entry)
{
    mode_t type = lib.archive_entry_filetype(entry);

    return type == AE_IFREG || type == AE_IFDIR || type == AE_IFLNK || type == AE_IFIFO ||
           lib.archive_entry_hardlink(entry) != NULL;
}

/* Files in /proc and /sys report a size of 0 or one page, whatever they hold. */
static gboolean may_misreport_size(Entry *entry)
{
    gint64 size = lib.archive_entry_size(entry);

    return lib.archive_entry_filetype(entry) == AE_IFREG && (size == 0 || size == CROFT_PAGE_BYTES);
}

static gboolean send_entry(Copy *copy, LinkResolver *links, Entry *entry, const char *name,
                           GError **error)
{
    g_autoptr(GString) contents = NULL;
    Entry *unused = NULL;

    if (!is_copied(entry))
        return TRUE;
    if (may_misreport_size(entry)) {
        contents = croft_file_read(copy->name, O_NONBLOCK, PSEUDO_FILE_BYTES_MAX);
        if (contents == NULL)
            return croft_local_fail(error, _("Cannot read"), copy->name);
        lib.archive_entry_set_size(entry, (la_int64_t)contents->len);
    }
    lib.archive_entry_copy_pathname(entry, name);
    copy->name = lib.archive_entry_pathname(entry);
    lib.archive_entry_unset_atime(entry);
    lib.archive_entry_unset_ctime(entry);
    lib.archive_entry_linkify(links, &entry, &unused);
    if (lib.archive_write_header(copy->writer, entry) < ARCHIVE_WARN)
        return fail(copy, copy->writer, error);
    if (lib.archive_entry_filetype(entry) != AE_IFREG || lib.archive_entry_size(entry) == 0)
        return TRUE;
    if (contents != NULL)
        return lib.archive_write_data(copy->writer, contents->str, contents->len) >= 0 ||
               fail(copy, copy->writer, error);
    return send_data(copy, lib.archive_entry_size(entry), error);
}

static gboolean open_writer(Copy *copy, GError **error)
{
    lib.archive_write_set_format_pax_restricted(copy->writer);
    lib.archive_write_set_options(copy->writer, "hdrcharset=BINARY");
    lib.archive_write_set_bytes_per_block(copy->writer, BLOCK_SIZE);
    lib.archive_write_set_bytes_in_last_block(copy->writer, 1);
    return lib.archive_write_open(copy->writer, copy, NULL, send_block, NULL) == ARCHIVE_OK ||
           fail(copy, copy->writer, error);
}

static gboolean open_upload(Copy *copy, const char *path, GError **error)
{
    lib.archive_read_disk_set_symlink_hybrid(copy->reader);
    lib.archive_read_disk_set_behavior(copy->reader, ARCHIVE_READDISK_NO_XATTR |
                                                         ARCHIVE_READDISK_NO_ACL |
                                                         ARCHIVE_READDISK_NO_FFLAGS);
    if (lib.archive_read_disk_open(copy->reader, path) != ARCHIVE_OK)
        return fail(copy, copy->reader, error);
    return open_writer(copy, error);
}

static gboolean upload(const CroftTarget *target, const char *path, const char *name,
                       CroftTarFilter filter, gpointer data, GError **error)
{
    if (!prepare(error))
        return FALSE;

    g_autoptr(CroftHttp) http = croft_http_begin(target, CROFT_HTTP_CHUNKED, NULL, error);
    g_autoptr(LinkResolver) links = lib.archive_entry_linkresolver_new();
    g_auto(Copy) copy = {http, lib.archive_read_disk_new(), lib.archive_write_new()};
    Entry *entry;

    lib.archive_entry_linkresolver_set_strategy(links, ARCHIVE_FORMAT_TAR_PAX_RESTRICTED);
    if (http == NULL || !open_upload(&copy, path, error) || !next_entry(&copy, &entry, error))
        return FALSE;

    /* A folder's own entry is left out: the destination keeps its mode. */
    for (gsize root_length = entry != NULL ? strlen(copy.name) : 0; entry != NULL;) {
        const char *below = copy.name + root_length;
        g_autofree char *relative = g_strdup(name != NULL ? name : below + strspn(below, "/"));
        gboolean is_folder = lib.archive_entry_filetype(entry) == AE_IFDIR, is_excluded = FALSE;

        if (filter != NULL && *relative != '\0' &&
            !filter(relative, is_folder, &is_excluded, data, error))
            return FALSE;
        if (!is_excluded)
            lib.archive_read_disk_descend(copy.reader);
        if ((*relative != '\0' && !is_excluded &&
             !send_entry(&copy, links, entry, relative, error)) ||
            !next_entry(&copy, &entry, error))
            return FALSE;
    }
    return croft_tar_writer_close(&copy, error) && croft_http_finish(http, error);
}

gboolean croft_tar_upload(const CroftTarget *target, const char *path, const char *name,
                          GError **error)
{
    return upload(target, path, name, NULL, NULL, error);
}

gboolean croft_tar_upload_filtered(const CroftTarget *target, const char *folder,
                                   CroftTarFilter filter, gpointer data, GError **error)
{
    return upload(target, folder, NULL, filter, data, error);
}

CroftTarWriter *croft_tar_writer_new(CroftHttp *http, GError **error)
{
    if (!prepare(error))
        return NULL;

    g_autoptr(CroftTarWriter) tar = g_new0(CroftTarWriter, 1);
    tar->http = http;
    tar->writer = lib.archive_write_new();
    return open_writer(tar, error) ? g_steal_pointer(&tar) : NULL;
}

void croft_tar_writer_free(CroftTarWriter *tar)
{
    copy_clear(tar);
    g_free(tar);
}

static gboolean write_header(Copy *copy, const char *name, const struct stat *status,
                             const char *link, GError **error)
{
    g_autoptr(Entry) entry = lib.archive_entry_new();

    copy->name = name;
    lib.archive_entry_copy_pathname(entry, name);
    lib.archive_entry_copy_symlink(entry, link);
    lib.archive_entry_set_mode(entry, status->st_mode);
    lib.archive_entry_set_mtime(entry, status->st_mtime, 0);
    lib.archive_entry_set_size(entry, S_ISREG(status->st_mode) ? status->st_size : 0);
    return lib.archive_write_header(copy->writer, entry) >= ARCHIVE_WARN ||
           fail(copy, copy->writer, error);
}

static gboolean write_file(Copy *copy, const char *path, gint64 size, GError **error)
{
    croft_autofd int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    g_autofree guint8 *bytes = g_malloc(BLOCK_SIZE);
    gssize n = 0;

    for (; fd >= 0 && size > 0 && (n = read(fd, bytes, MIN(size, BLOCK_SIZE))) > 0; size -= n) {
        if (lib.archive_write_data(copy->writer, bytes, n) < 0)
            return fail(copy, copy->writer, error);
    }
    if (fd < 0 || n < 0)
        return croft_local_fail(error, _("Cannot read"), path);
    if (size == 0)
        return TRUE;

    g_autofree char *quoted = croft_quote(path);
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("%s shrank while it was read: try again"),
                      quoted);
}

gboolean croft_tar_writer_add_path(CroftTarWriter *tar, const char *name, const char *path,
                                   const struct stat *status, GError **error)
{
    mode_t mode = status->st_mode;
    g_autofree char *link = NULL;

    if (S_ISSOCK(mode) || S_ISCHR(mode) || S_ISBLK(mode))
        return TRUE;
    if (S_ISLNK(mode) && (link = g_file_read_link(path, NULL)) == NULL)
        return croft_local_fail(error, _("Cannot read"), path);
    return write_header(tar, name, status, link, error) &&
           (!S_ISREG(mode) || write_file(tar, path, status->st_size, error));
}

gboolean croft_tar_writer_add_bytes(CroftTarWriter *tar, const char *name, const void *bytes,
                                    gsize size, GError **error)
{
    struct stat status = {.st_mode = S_IFREG | S_IRUSR | S_IWUSR, .st_size = (off_t)size};

    return write_header(tar, name, &status, NULL, error) &&
           (lib.archive_write_data(tar->writer, bytes, size) >= 0 || fail(tar, tar->writer, error));
}

gboolean croft_tar_writer_close(CroftTarWriter *tar, GError **error)
{
    tar->name = NULL;
    tar->complete = lib.archive_write_close(tar->writer) == ARCHIVE_OK;
    return tar->complete || fail(tar, tar->writer, error);
}

static la_ssize_t receive_block(Archive *archive, void *data, const void **bytes)
{
    Copy *copy = data;

    if (copy->http_error != NULL)
        return -1;

    gssize size = croft_http_read(copy->http, (const guint8 **)bytes, &copy->http_error);
    croft_transferred_add(MAX(size, 0));
    return size;
}

static gboolean open_download(Copy *copy, GError **error)
{
    lib.archive_read_support_format_tar(copy->reader);
    return lib.archive_read_open(copy->reader, copy, NULL, receive_block, NULL) == ARCHIVE_OK ||
           fail(copy, copy->reader, error);
}

/* The guest says only after the archive's end whether it could read everything. */
static gboolean read_to_end(CroftHttp *http, GError **error)
{
    const guint8 *bytes;
    gssize size;

    while ((size = croft_http_read(http, &bytes, error)) > 0)
        continue;
    return size == 0;
}

/* Sets @length to -1 at the end of the entry. */
static gboolean next_block(Copy *copy, const void **bytes, gssize *length, la_int64_t *offset,
                           GError **error)
{
    size_t size = 0;
    int result = lib.archive_read_data_block(copy->reader, bytes, &size, offset);

    *length = result == ARCHIVE_OK ? (gssize)size : -1;
    return result == ARCHIVE_OK || result == ARCHIVE_EOF || fail(copy, copy->reader, error);
}

static gboolean extract_entry(Copy *copy, Entry *entry, GError **error)
{
    const void *bytes;
    la_int64_t offset;
    gssize length;

    lib.archive_entry_set_perm(entry, lib.archive_entry_perm(entry) & ACCESSPERMS);
    lib.archive_entry_acl_clear(entry);
    /* A hard link with data would be opened, and it may be a link to a symbolic link. */
    if (lib.archive_entry_hardlink(entry) != NULL)
        lib.archive_entry_set_size(entry, 0);
    if (lib.archive_write_header(copy->writer, entry) != ARCHIVE_OK)
        return fail(copy, copy->writer, error);

    while (lib.archive_entry_size(entry) > 0) {
        if (!next_block(copy, &bytes, &length, &offset, error))
            return FALSE;
        if (length < 0)
            break;
        if (lib.archive_write_data_block(copy->writer, bytes, length, offset) < ARCHIVE_OK)
            return fail(copy, copy->writer, error);
    }
    return lib.archive_write_finish_entry(copy->writer) == ARCHIVE_OK ||
           fail(copy, copy->writer, error);
}

static gboolean names_the_folder_itself(const char *name)
{
    return name[strspn(name, "./")] == '\0' && strstr(name, "..") == NULL;
}

gboolean croft_tar_download(CroftHttp *http, const char *folder, GError **error)
{
    if (!prepare(error))
        return FALSE;

    g_auto(Copy) copy = {http, lib.archive_read_new(), lib.archive_write_disk_new()};
    Entry *entry;

    if (g_mkdir_with_parents(folder, ACCESSPERMS) < 0 || chdir(folder) < 0)
        return croft_local_fail(error, _("Cannot write"), folder);
    lib.archive_write_disk_set_options(copy.writer, EXTRACT_FLAGS);
    if (!open_download(&copy, error))
        return FALSE;
    do {
        if (!next_entry(&copy, &entry, error))
            return FALSE;
        if (entry != NULL && is_copied(entry) && !names_the_folder_itself(copy.name) &&
            !extract_entry(&copy, entry, error))
            return FALSE;
    } while (entry != NULL);
    copy.complete = lib.archive_write_close(copy.writer) == ARCHIVE_OK;
    return copy.complete ? read_to_end(http, error) : fail(&copy, copy.writer, error);
}

gboolean croft_tar_download_file(CroftHttp *http, const char *path, mode_t mode, GError **error)
{
    if (!prepare(error))
        return FALSE;

    g_autoptr(CroftLocalFile) file = croft_local_file_create(path, mode, error);
    g_auto(Copy) copy = {http, lib.archive_read_new()};
    const void *bytes;
    la_int64_t offset;
    gssize length;
    Entry *entry;

    if (file == NULL || !open_download(&copy, error) || !next_entry(&copy, &entry, error))
        return FALSE;
    if (entry == NULL || lib.archive_entry_filetype(entry) != AE_IFREG)
        return croft_fail(error, CROFT_ERROR_INTERNAL, _("The sandbox sent no file"));
    do {
        if (!next_block(&copy, &bytes, &length, &offset, error))
            return FALSE;
        if (length > 0 && (!croft_local_file_skip_to(file, offset, error) ||
                           !croft_local_file_write(file, bytes, length, error)))
            return FALSE;
    } while (length >= 0);
    return croft_local_file_skip_to(file, lib.archive_entry_size(entry), error) &&
           read_to_end(http, error) && croft_local_file_commit(file, error);
}
