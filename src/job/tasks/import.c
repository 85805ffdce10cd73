/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Reads a snapshot archive into the empty files that came with the request. The manifest declares
 * each part's size, and a part's extents must rise within it, so no byte is written twice.
 */
#include <glib/gi18n.h>

#include "common/json.h"
#include "common/sizes.h"
#include "job/tar.h"
#include "job/tasks/snapshot.h"
#include "job/tasks/tasks.h"

#define IMAGE_PARTS 3
#define PARTS_MAX (IMAGE_PARTS + CROFT_MEMORY_FILES_MAX)
#define MAP_ENTRIES_MAX 1024

typedef struct {
    const char *name;
    gint64 size;
    CroftOutput output;
    struct sha256_ctx hash;
    gint64 end; /* of what has been written */
} Part;

typedef struct {
    CroftJob *job;
    CroftTar *tar;
    GString *checksums;
    Part parts[PARTS_MAX];
    gsize count;
} Import;

static GVariant *read_json(GKeyFile *manifest, const char *key, const GVariantType *type)
{
    g_autofree char *text = g_key_file_get_value(manifest, CROFT_SNAPSHOT_GROUP, key, NULL);
    g_autoptr(GVariant) value =
        text != NULL ? croft_json_parse(text, strlen(text), 2 * MAP_ENTRIES_MAX, NULL) : NULL;

    return value != NULL && g_variant_is_of_type(value, type) ? g_steal_pointer(&value) : NULL;
}

static gboolean refuse_key(const char *key, GError **error)
{
    return croft_tar_refuse(error, _("%s in its manifest is missing or damaged"), key);
}

static gboolean pass_text(Import *import, GKeyFile *manifest, const char *key, const char *field,
                          GError **error)
{
    g_autoptr(GVariant) text = read_json(manifest, key, G_VARIANT_TYPE_STRING);

    if (text == NULL)
        return refuse_key(key, error);
    g_variant_dict_insert_value(&import->job->result, field, text);
    return TRUE;
}

static gboolean pass_map(Import *import, GKeyFile *manifest, const char *key, const char *field,
                         GError **error)
{
    g_autoptr(GVariant) object = read_json(manifest, key, G_VARIANT_TYPE_VARDICT);
    g_auto(GVariantBuilder) map = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    if (object == NULL)
        return refuse_key(key, error);
    for (gsize i = 0; i < g_variant_n_children(object); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(object, i, "{&sv}", &name, &value);
        if (!g_variant_is_of_type(value, G_VARIANT_TYPE_STRING))
            return refuse_key(key, error);
        g_variant_builder_add(&map, "{s@s}", name, value);
    }
    g_variant_dict_insert_value(&import->job->result, field, g_variant_builder_end(&map));
    return TRUE;
}

static gboolean declare_part(Import *import, GKeyFile *manifest, const char *name, GError **error)
{
    static const char *const image_parts[IMAGE_PARTS] = {"kernel", "modules.cpio", "disk.raw"};
    g_autofree char *text = g_key_file_get_value(manifest, CROFT_SNAPSHOT_SIZES_GROUP, name, NULL);
    g_autofree char *quoted = croft_quote(name);
    gsize index = import->count;
    gboolean known =
        index < IMAGE_PARTS
            ? g_str_equal(name, image_parts[index])
            : index < PARTS_MAX && g_str_has_prefix(name, CROFT_SNAPSHOT_MEMORY_PREFIX) &&
                  croft_memory_file_name_is_valid(name + strlen(CROFT_SNAPSHOT_MEMORY_PREFIX));

    for (gsize i = 0; i < index; i++)
        known = known && !g_str_equal(import->parts[i].name, name);
    if (!known)
        return croft_tar_refuse(error, _("its manifest lists %s, which has no place there"),
                                quoted);

    Part *part = &import->parts[import->count++];
    gint64 limit = index < IMAGE_PARTS - 1 ? CROFT_BOOT_FILE_BYTES_MAX : CROFT_DISK_MAX;
    part->name = name;
    part->output = index < IMAGE_PARTS
                       ? croft_job_output(import->job, name, 0)
                       : croft_job_output(import->job, "memory", index - IMAGE_PARTS);
    sha256_init(&part->hash);
    if (text != NULL && g_ascii_string_to_signed(text, 10, 0, limit, &part->size, NULL))
        return TRUE;

    g_autofree char *limit_text = croft_bytes_format(limit);
    return croft_tar_refuse(error, _("the size of %s is not a number from 0 to %s"), quoted,
                            limit_text);
}

static gboolean declare_parts(Import *import, GKeyFile *manifest, char **names, GError **error)
{
    const char *memory[CROFT_MEMORY_FILES_MAX + 1] = {NULL};

    for (gsize i = 0; names != NULL && names[i] != NULL; i++) {
        if (!declare_part(import, manifest, names[i], error))
            return FALSE;
        if (i >= IMAGE_PARTS)
            memory[i - IMAGE_PARTS] = names[i] + strlen(CROFT_SNAPSHOT_MEMORY_PREFIX);
    }
    if (import->count < IMAGE_PARTS)
        return refuse_key("[" CROFT_SNAPSHOT_SIZES_GROUP "]", error);
    if (import->count == IMAGE_PARTS)
        return TRUE;
    g_variant_dict_insert(&import->job->result, "memoryNames", "^as", memory);
    return pass_map(import, manifest, "Properties", "properties", error) &&
           pass_text(import, manifest, "Signature", "signature", error);
}

static GKeyFile *read_manifest(Import *import, GError **error)
{
    const char *name;
    gint64 size;
    struct sha256_ctx hash;

    if (!croft_tar_next(import->tar, &name, &size, error))
        return NULL;
    if (g_strcmp0(name, "manifest") != 0) {
        croft_tar_refuse(error, _("it does not begin with a manifest, as those that \"croft "
                                  "snapshot export\" writes do"));
        return NULL;
    }

    g_autoptr(GString) text = croft_tar_read_text(import->tar, error);
    if (text == NULL)
        return NULL;
    sha256_init(&hash);
    sha256_update(&hash, text->len, (const guint8 *)text->str);
    croft_snapshot_add_checksum(import->checksums, &hash, "manifest");
    return croft_manifest_parse(text, CROFT_SNAPSHOT_GROUP, CROFT_SNAPSHOT_VERSION, error);
}

/* An extent is named PART/OFFSET. */
static Part *find_part(Import *import, const char *name, gint64 *offset)
{
    for (Part *part = import->parts; part < import->parts + import->count; part++) {
        gsize length = strlen(part->name);

        if (strncmp(name, part->name, length) == 0 && name[length] == '/' &&
            g_ascii_string_to_signed(name + length + 1, 16, 0, G_MAXINT64, offset, NULL))
            return part;
    }
    return NULL;
}

static gboolean write_bytes(gint64 within, const guint8 *bytes, gsize length, gpointer data,
                            GError **error)
{
    Part *part = data;

    sha256_update(&part->hash, length, bytes);
    part->end += (gint64)length;
    return croft_output_write(&part->output, bytes, length, part->end - (gint64)length, error);
}

static gboolean read_extent(Import *import, const char *name, gint64 length, GError **error)
{
    g_autofree char *quoted = croft_quote(name);
    gint64 offset = 0;
    Part *part = find_part(import, name, &offset);

    if (part == NULL)
        return croft_tar_refuse(error, _("it holds %s, which its manifest does not list"), quoted);
    if (offset < part->end || length == 0 || length > CROFT_EXTENT_BYTES_MAX ||
        offset > part->size - length)
        return croft_tar_refuse(error, _("%s is out of order or out of range"), quoted);
    croft_snapshot_hash_extent(&part->hash, offset, length);
    part->end = offset;
    return croft_tar_read(import->tar, write_bytes, part, error) &&
           (part->end == offset + length ||
            croft_tar_refuse(error, _("%s is a sparse file"), quoted));
}

static gboolean verify(Import *import, GError **error)
{
    g_autoptr(GString) claimed = croft_tar_read_text(import->tar, error);
    const char *name;
    gint64 size;

    if (claimed == NULL)
        return FALSE;
    if (!g_str_has_prefix(claimed->str, import->checksums->str))
        return croft_tar_refuse(error, _("it is damaged: the checksum of %s is wrong"), "manifest");
    for (Part *part = import->parts; part < import->parts + import->count; part++) {
        croft_snapshot_add_checksum(import->checksums, &part->hash, part->name);
        if (!g_str_has_prefix(claimed->str, import->checksums->str))
            return croft_tar_refuse(error, _("it is damaged: the checksum of %s is wrong"),
                                    part->name);
        if (!croft_output_finish(&part->output, part->size, error))
            return FALSE;
    }
    if (!croft_tar_next(import->tar, &name, &size, error))
        return FALSE;
    return (name == NULL && claimed->len == import->checksums->len) ||
           croft_tar_refuse(error, _("something follows its checksums"));
}

gboolean croft_job_import(CroftJob *job, GError **error)
{
    g_autoptr(CroftTar) tar = croft_tar_open(croft_job_fd(job, "archive", 0), error);
    g_autoptr(GString) checksums = g_string_new(NULL);
    Import import = {job, tar, checksums};
    g_autoptr(GKeyFile) manifest = tar != NULL ? read_manifest(&import, error) : NULL;

    if (manifest == NULL)
        return FALSE;

    g_auto(GStrv) names = g_key_file_get_keys(manifest, CROFT_SNAPSHOT_SIZES_GROUP, NULL, NULL);
    if (!pass_text(&import, manifest, "Image", "image", error) ||
        !pass_map(&import, manifest, "Notes", "notes", error) ||
        !declare_parts(&import, manifest, names, error))
        return FALSE;
    for (;;) {
        const char *name;
        gint64 size;

        if (!croft_tar_next(tar, &name, &size, error))
            return FALSE;
        if (name == NULL)
            return croft_tar_refuse(error, _("it is cut short: its checksums are missing"));
        if (g_str_equal(name, "checksums"))
            return verify(&import, error);
        if (!read_extent(&import, name, size, error))
            return FALSE;
    }
}
