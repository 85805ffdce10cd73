/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Writes a snapshot archive in one pass, so that it can go into a pipe. */
#include <glib/gi18n.h>
#include <sys/stat.h>

#include "common/json.h"
#include "job/tar.h"
#include "job/tasks/snapshot.h"
#include "job/tasks/tasks.h"

typedef struct {
    char *name;
    int fd; /* -1 for the disk */
    gint64 size;
} Part;

typedef struct {
    CroftTar *tar;
    const Part *part;
    struct sha256_ctx hash;
} Export;

static void part_clear(gpointer part)
{
    g_free(((Part *)part)->name);
}

static gboolean add_file_part(GArray *parts, const char *prefix, const char *name, int fd,
                              GError **error)
{
    struct stat info;

    if (fstat(fd, &info) < 0)
        return croft_fail_errno(error, "Cannot measure %s", name);

    Part part = {g_strconcat(prefix, name, NULL), fd, info.st_size};
    g_array_append_val(parts, part);
    return TRUE;
}

static GArray *list_parts(CroftJob *job, CroftChain *chain, GError **error)
{
    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_autofree const char **memory = NULL;

    g_array_set_clear_func(parts, part_clear);
    if (!add_file_part(parts, "", "kernel", croft_job_fd(job, "kernel", 0), error) ||
        !add_file_part(parts, "", "modules.cpio", croft_job_fd(job, "modules.cpio", 0), error))
        return NULL;

    Part disk = {g_strdup("disk.raw"), -1, croft_chain_size(chain)};
    g_array_append_val(parts, disk);
    g_variant_lookup(job->request, "memoryNames", "^a&s", &memory);
    for (gsize i = 0; memory != NULL && memory[i] != NULL; i++) {
        if (!add_file_part(parts, CROFT_SNAPSHOT_MEMORY_PREFIX, memory[i],
                           croft_job_fd(job, "memory", i), error))
            return NULL;
    }
    return g_steal_pointer(&parts);
}

static char *make_manifest(CroftJob *job, GArray *parts)
{
    static const char *const fields[][2] = {
        {"image", "Image"},
        {"notes", "Notes"},
        {"properties", "Properties"},
        {"signature", "Signature"},
    };
    g_autoptr(GKeyFile) manifest = g_key_file_new();

    g_key_file_set_integer(manifest, CROFT_SNAPSHOT_GROUP, "Version", CROFT_SNAPSHOT_VERSION);
    for (gsize i = 0; i < G_N_ELEMENTS(fields); i++) {
        g_autoptr(GVariant) value = g_variant_lookup_value(job->request, fields[i][0], NULL);
        g_autofree char *json = value != NULL ? croft_json_format(value) : NULL;

        if (json != NULL)
            g_key_file_set_value(manifest, CROFT_SNAPSHOT_GROUP, fields[i][1], json);
    }
    for (guint i = 0; i < parts->len; i++) {
        const Part *part = &g_array_index(parts, Part, i);
        g_key_file_set_int64(manifest, CROFT_SNAPSHOT_SIZES_GROUP, part->name, part->size);
    }
    return g_key_file_to_data(manifest, NULL, NULL);
}

static gboolean add_entry(CroftTar *tar, const char *name, const void *bytes, gsize length,
                          GError **error)
{
    g_autoptr(CroftTarEntry) entry = archive_entry_new();

    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0600);
    archive_entry_set_size(entry, (la_int64_t)length);
    return croft_tar_add(tar, entry, error) && croft_tar_write(tar, bytes, length, error);
}

static gboolean add_extent(gint64 offset, const guint8 *bytes, gsize length, gpointer data,
                           GError **error)
{
    Export *export = data;
    g_autofree char *name = g_strdup_printf("%s/%0*" G_GINT64_MODIFIER "x", export->part->name,
                                            CROFT_SNAPSHOT_OFFSET_DIGITS, offset);

    croft_snapshot_hash_extent(&export->hash, offset, (gint64)length);
    sha256_update(&export->hash, length, bytes);
    return add_entry(export->tar, name, bytes, length, error);
}

static gboolean write_out(const void *bytes, gsize length, gpointer fd, GError **error)
{
    return croft_job_write(GPOINTER_TO_INT(fd), bytes, length, error);
}

gboolean croft_job_export(CroftJob *job, GError **error)
{
    g_autoptr(CroftChain) chain = croft_job_chain(job, error);
    g_autoptr(GArray) parts = chain != NULL ? list_parts(job, chain, error) : NULL;

    if (parts == NULL)
        return FALSE;

    g_autofree char *manifest = make_manifest(job, parts);
    if (strlen(manifest) > CROFT_MANIFEST_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The snapshot's labels and properties are longer than 512 KiB"));

    g_autoptr(CroftTar) tar =
        croft_tar_create(write_out, GINT_TO_POINTER(croft_job_fd(job, "archive", 0)));
    g_autoptr(GString) checksums = g_string_new(NULL);
    Export export = {tar};

    sha256_init(&export.hash);
    sha256_update(&export.hash, strlen(manifest), (const guint8 *)manifest);
    croft_snapshot_add_checksum(checksums, &export.hash, "manifest");
    if (!add_entry(tar, "manifest", manifest, strlen(manifest), error))
        return FALSE;
    for (guint i = 0; i < parts->len; i++) {
        const Part *part = export.part = &g_array_index(parts, Part, i);

        sha256_init(&export.hash);
        if (!(part->fd < 0
                  ? croft_chain_foreach(chain, add_extent, &export, error)
                  : croft_sparse_foreach(part->fd, part->size, add_extent, &export, error)))
            return FALSE;
        croft_snapshot_add_checksum(checksums, &export.hash, part->name);
    }
    return add_entry(tar, "checksums", checksums->str, checksums->len, error) &&
           croft_tar_finish(tar, error);
}
