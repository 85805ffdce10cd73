/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* file.stat, file.read, archive.read and root.read on a disk, answered in the agent's records. */
#include <glib/gi18n.h>
#include <sys/sysmacros.h>

#include "channel/stream.h"
#include "job/folder.h"
#include "job/tar.h"
#include "job/tasks/tasks.h"

#define PERMISSION_BITS 07777
/* The longest answer that is worked out whole before any of it is sent. */
#define AT_ONCE_BYTES_MAX (32 << 20)
/* Further files with several names are stored once for each. */
#define LINKED_FILES_MAX 200000

typedef struct {
    int stream;
    GByteArray *unsent;
    gboolean at_once;
    gboolean too_large;
    CroftFilesystem *filesystem;

    CroftTar *tar;
    GString *name;       /* of the current entry */
    GHashTable *folders; /* those seen, since a crafted disk can have a folder inside itself */
    GHashTable *linked;  /* the first name of each file that has several */
    gboolean is_root;    /* it is to be unpacked as a root, so devices and attributes count */
    ext2_ino_t left_out; /* a folder whose contents are, or 0 */
} Reader;

static gboolean flush(Reader *reader, GError **error)
{
    gboolean sent =
        croft_job_write(reader->stream, reader->unsent->data, reader->unsent->len, error);

    g_byte_array_set_size(reader->unsent, 0);
    return sent;
}

static gboolean send_data(const void *bytes, gsize length, gpointer data, GError **error)
{
    Reader *reader = data;

    croft_record_append(reader->unsent, CROFT_RECORD_DATA, bytes, length);
    if (!reader->at_once)
        return flush(reader, error);
    reader->too_large = reader->unsent->len > AT_ONCE_BYTES_MAX;
    return !reader->too_large || croft_fail(error, CROFT_ERROR_TOO_LARGE, "The answer is too long");
}

static gboolean send_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer reader,
                            GError **error)
{
    return send_data(bytes, length, reader, error);
}

static void add_description(GByteArray *fields, const CroftNode *node)
{
    guint mode = node->inode.i_mode;

    croft_fields_add(fields, "type",
                     LINUX_S_ISREG(mode)   ? "file"
                     : LINUX_S_ISDIR(mode) ? "directory"
                                           : "other");
    croft_fields_add_number(fields, "size", croft_node_size(node));
    croft_fields_add_number(fields, "mode", mode & PERMISSION_BITS);
    croft_fields_add_number(fields, "modifiedAt", croft_node_modified_at(node));
}

static gboolean read_file(Reader *reader, const CroftNode *node, GError **error)
{
    g_autoptr(GByteArray) info = g_byte_array_new();

    if (!LINUX_S_ISREG(node->inode.i_mode))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          LINUX_S_ISDIR(node->inode.i_mode) ? _("It is a folder, not a file")
                                                            : _("It is not a regular file"));
    add_description(info, node);
    croft_record_append(reader->unsent, CROFT_RECORD_INFO, info->data, info->len);
    return croft_filesystem_read(reader->filesystem, node,
                                 (CroftByteRange){0, croft_node_size(node)}, send_extent, reader,
                                 error);
}

static gboolean write_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer tar,
                             GError **error)
{
    return croft_tar_write(tar, bytes, length, error);
}

/* libarchive wants to be given the holes too, and leaves them out. */
static gboolean write_zeros(CroftTar *tar, gint64 length, GError **error)
{
    static guint8 zeros[CROFT_EXTENT_BYTES_MAX];

    for (; length > 0; length -= sizeof zeros) {
        if (!croft_tar_write(tar, zeros, MIN((gsize)length, sizeof zeros), error))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_file(Reader *reader, const CroftNode *file, CroftTarEntry *entry,
                         GError **error)
{
    g_autoptr(GArray) map = croft_filesystem_map(reader->filesystem, file, error);
    CroftByteRange last = {croft_node_size(file), croft_node_size(file)};
    if (map == NULL)
        return FALSE;
    g_array_append_val(map, last);

    const CroftByteRange *ranges = &g_array_index(map, CroftByteRange, 0);
    archive_entry_set_size(entry, last.end);
    for (guint i = 0; i < map->len; i++)
        archive_entry_sparse_add_entry(entry, ranges[i].start, ranges[i].end - ranges[i].start);
    if (!croft_tar_add(reader->tar, entry, error))
        return FALSE;
    for (guint i = 0; i < map->len; i++) {
        if (!write_zeros(reader->tar, ranges[i].start - (i > 0 ? ranges[i - 1].end : 0), error) ||
            (ranges[i].start < ranges[i].end &&
             !croft_filesystem_read(reader->filesystem, file, ranges[i], write_extent, reader->tar,
                                    error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean add_link(Reader *reader, const CroftNode *link, CroftTarEntry *entry,
                         GError **error)
{
    g_autofree char *target = croft_filesystem_read_link(reader->filesystem, link, error);

    archive_entry_copy_symlink(entry, target);
    return target != NULL && croft_tar_add(reader->tar, entry, error);
}

static gboolean copy_attributes(Reader *reader, const CroftNode *node, CroftTarEntry *entry,
                                GError **error)
{
    g_autoptr(GVariant) attributes = NULL;

    if (!croft_filesystem_read_attributes(reader->filesystem, node, &attributes, error))
        return FALSE;
    for (gsize i = 0, size; attributes != NULL && i < g_variant_n_children(attributes); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(attributes, i, "(&s@ay)", &name, &value);

        const void *bytes = g_variant_get_fixed_array(value, &size, 1);
        archive_entry_xattr_add_entry(entry, name, size > 0 ? bytes : "", size);
    }
    return TRUE;
}

/* Linux keeps small numbers in the first word, and others in the second. */
static dev_t device_of(const CroftNode *node)
{
    guint32 small = node->inode.i_block[0], large = node->inode.i_block[1];

    return small != 0 ? makedev(small >> 8 & 0xff, small & 0xff)
                      : makedev(large >> 8 & 0xfff, (large & 0xff) | (large >> 12 & 0xfff00));
}

/* The name under which the archive has it already, or NULL. */
static const char *find_other_name(Reader *reader, const CroftNode *node)
{
    const char *other = g_hash_table_lookup(reader->linked, GUINT_TO_POINTER(node->number));

    if (other == NULL && node->inode.i_links_count > 1 &&
        g_hash_table_size(reader->linked) < LINKED_FILES_MAX)
        g_hash_table_insert(reader->linked, GUINT_TO_POINTER(node->number),
                            g_strdup(reader->name->str));
    return other;
}

static gboolean add_children(Reader *reader, const CroftNode *folder, GError **error);

static gboolean add_node(Reader *reader, ext2_ino_t number, GError **error)
{
    CroftNode node;

    if (reader->name->len > CROFT_PATH_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE, _("A path in it is longer than %d bytes"),
                          CROFT_PATH_BYTES_MAX);
    if (!croft_filesystem_load(reader->filesystem, number, &node, error))
        return FALSE;

    g_autoptr(CroftTarEntry) entry = archive_entry_new();
    archive_entry_copy_pathname(entry, reader->name->str);
    archive_entry_set_mode(entry, node.inode.i_mode);
    archive_entry_set_uid(entry, inode_uid(node.inode));
    archive_entry_set_gid(entry, inode_gid(node.inode));
    archive_entry_set_mtime(entry, croft_node_modified_at(&node) / G_USEC_PER_SEC, 0);
    archive_entry_set_size(entry, 0);
    if (reader->is_root && !copy_attributes(reader, &node, entry, error))
        return FALSE;

    guint type = node.inode.i_mode & LINUX_S_IFMT;
    gboolean may_be_linked =
        reader->is_root ? type != LINUX_S_IFDIR && type != LINUX_S_IFSOCK : type == LINUX_S_IFREG;
    const char *other = may_be_linked ? find_other_name(reader, &node) : NULL;
    if (other != NULL) {
        archive_entry_copy_hardlink(entry, other);
        return croft_tar_add(reader->tar, entry, error);
    }
    switch (type) {
    case LINUX_S_IFREG:
        return add_file(reader, &node, entry, error);
    case LINUX_S_IFLNK:
        return add_link(reader, &node, entry, error);
    case LINUX_S_IFDIR:
        return croft_tar_add(reader->tar, entry, error) &&
               (number == reader->left_out || add_children(reader, &node, error));
    case LINUX_S_IFIFO:
        return croft_tar_add(reader->tar, entry, error);
    case LINUX_S_IFCHR:
    case LINUX_S_IFBLK:
        archive_entry_set_rdev(entry, device_of(&node));
        return !reader->is_root || croft_tar_add(reader->tar, entry, error);
    default:
        /* A socket means nothing outside its guest. */
        return TRUE;
    }
}

static gboolean add_children(Reader *reader, const CroftNode *folder, GError **error)
{
    if (!g_hash_table_add(reader->folders, GUINT_TO_POINTER(folder->number)))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The disk's filesystem is damaged: a folder is in two places"));

    g_autoptr(GPtrArray) children = croft_filesystem_list(reader->filesystem, folder, error);
    gsize length = reader->name->len;
    for (guint i = 0; children != NULL && i < children->len; i++) {
        const CroftChild *child = children->pdata[i];

        g_string_append_printf(reader->name, "%s%s", length > 0 ? "/" : "", child->name);
        if (!add_node(reader, child->number, error))
            return FALSE;
        g_string_truncate(reader->name, length);
    }
    return children != NULL;
}

static gboolean read_archive(Reader *reader, const CroftNode *node, const char *path,
                             GError **error)
{
    gboolean is_file = LINUX_S_ISREG(node->inode.i_mode);

    if (!is_file && !LINUX_S_ISDIR(node->inode.i_mode))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("It is not a regular file"));

    g_autoptr(CroftTar) tar = reader->tar = croft_tar_create(send_data, reader);
    g_autoptr(GString) name = reader->name = g_string_new(is_file           ? strrchr(path, '/') + 1
                                                          : reader->is_root ? "."
                                                                            : "");
    g_autoptr(GHashTable) folders = reader->folders = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) linked = reader->linked = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return (name->len > 0 ? add_node(reader, node->number, error)
                          : add_children(reader, node, error)) &&
           croft_tar_finish(tar, error);
}

static gboolean read_root(Reader *reader, GError **error)
{
    CroftNode node;

    reader->is_root = TRUE;
    if (croft_filesystem_resolve(reader->filesystem, CROFT_MODULES_FOLDER, &node, NULL) &&
        node.number != EXT2_ROOT_INO)
        reader->left_out = node.number;
    return croft_filesystem_load(reader->filesystem, EXT2_ROOT_INO, &node, error) &&
           read_archive(reader, &node, "/", error);
}

static gboolean perform(CroftJob *job, Reader *reader, const char *path, GByteArray *result,
                        GError **error)
{
    g_autoptr(CroftChain) chain = croft_job_chain(job, error);
    g_autoptr(CroftFilesystem) filesystem = reader->filesystem =
        chain != NULL ? croft_filesystem_open(chain, error) : NULL;
    const char *operation = "", *user = "";
    CroftNode node;

    if (filesystem == NULL)
        return FALSE;
    g_variant_lookup(job->request, "operation", "&s", &operation);
    if (g_str_equal(operation, "root.read"))
        return read_root(reader, error);
    if (path[0] == '\0' || strlen(path) > CROFT_PATH_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A path has 1 to %d bytes"),
                          CROFT_PATH_BYTES_MAX);
    g_variant_lookup(job->request, "user", "&s", &user);

    g_autofree char *absolute = croft_folder_locate(filesystem, user, path, error);
    if (absolute == NULL || !croft_filesystem_resolve(filesystem, absolute, &node, error))
        return FALSE;

    if (g_str_equal(operation, "file.read"))
        return read_file(reader, &node, error);
    if (g_str_equal(operation, "archive.read"))
        return read_archive(reader, &node, absolute, error);
    add_description(result, &node);
    return TRUE;
}

gboolean croft_job_read_disk(CroftJob *job, GError **error)
{
    g_autoptr(GByteArray) unsent = g_byte_array_new();
    g_autoptr(GByteArray) result = g_byte_array_new();
    g_autoptr(GError) failure = NULL;
    Reader reader = {croft_job_fd(job, "stream", 0), unsent};
    const char *path = "";

    g_variant_lookup(job->request, "path", "^&ay", &path);
    g_variant_lookup(job->request, "atOnce", "b", &reader.at_once);
    if (!reader.at_once)
        croft_job_answer(job, NULL);
    if (!perform(job, &reader, path, result, &failure)) {
        g_autofree char *quoted = croft_quote(path);

        g_prefix_error(&failure, _("Cannot read %s: "), quoted);
        croft_fields_add(result, "error", croft_error_info(failure)->code);
        croft_fields_add(result, "message", failure->message);
    }
    if (reader.too_large) {
        g_variant_dict_insert(&job->result, "tooLarge", "b", TRUE);
        return TRUE;
    }
    croft_job_answer(job, NULL);
    croft_record_append(unsent, CROFT_RECORD_END, result->data, result->len);
    return flush(&reader, error);
}
