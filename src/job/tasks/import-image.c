/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Unpacks what croft-build-image wrote, and hands any other archive on to src/job/root. */
#include <glib/gi18n.h>

#include "common/sizes.h"
#include "job/root/root.h"
#include "job/tasks/tasks.h"

#define IMAGE_VERSION 1

typedef struct {
    const char *name;
    gint64 limit;
    gboolean seen;
} Part;

static gboolean write_part(gint64 offset, const guint8 *bytes, gsize length, gpointer output,
                           GError **error)
{
    return croft_output_write(output, bytes, length, offset, error);
}

static gboolean read_part(CroftJob *job, CroftTar *tar, const Part *part, gint64 size,
                          gint64 *allowance, GError **error)
{
    if (size > part->limit) {
        g_autofree char *limit = croft_bytes_format(part->limit);
        return croft_tar_refuse(error, _("its %s is larger than %s"), part->name, limit);
    }
    if (g_str_equal(part->name, "manifest")) {
        g_autoptr(GString) text = croft_tar_read_text(tar, error);
        g_autoptr(GKeyFile) manifest =
            text != NULL ? croft_manifest_parse(text, "Image", IMAGE_VERSION, error) : NULL;
        return manifest != NULL;
    }

    CroftOutput output = croft_job_output(job, part->name, 0);
    output.allowance = allowance;
    return croft_tar_read(tar, write_part, &output, error) &&
           croft_output_finish(&output, size, error);
}

/* The one that ends the list, if there is none. */
static Part *find_part(Part *parts, const char *name)
{
    while (parts->name != NULL && !g_str_equal(parts->name, name))
        parts++;
    return parts;
}

/* The name of the first entry after the top folder's own, or "". It is left to be read again. */
static const char *peek(CroftTar *tar, GError **error)
{
    for (int i = 0;; i++) {
        CroftTarEntry *entry;

        if (!croft_tar_next_entry(tar, &entry, error))
            return NULL;

        const char *path = entry != NULL ? archive_entry_pathname(entry) : "";
        if (i > 0 || !g_str_equal(path, "./")) {
            croft_tar_put_back(tar);
            return g_str_has_prefix(path, "./") ? path + 2 : path;
        }
    }
}

gboolean croft_job_import_image(CroftJob *job, GError **error)
{
    g_autoptr(CroftTar) tar = croft_tar_open(croft_job_fd(job, "archive", 0), error);
    Part parts[] = {
        {"manifest", CROFT_MANIFEST_BYTES_MAX},
        {"kernel", CROFT_BOOT_FILE_BYTES_MAX},
        {"modules.cpio", CROFT_BOOT_FILE_BYTES_MAX},
        {"disk.raw", CROFT_DISK_MAX},
        {NULL},
    };
    const char *first = tar != NULL ? peek(tar, error) : NULL;
    gint64 allowance = G_MAXINT64;

    if (first == NULL)
        return FALSE;
    g_variant_lookup(job->request, "maxBytes", "x", &allowance);
    if (find_part(parts, first)->name == NULL)
        return croft_root_import(job, tar, &allowance, error);
    for (;;) {
        const char *name;
        gint64 size;

        if (!croft_tar_next(tar, &name, &size, error))
            return FALSE;
        if (name == NULL)
            break;

        Part *part = find_part(parts, name);
        if (part->name == NULL || part->seen) {
            g_autofree char *quoted = croft_quote(name);
            return croft_tar_refuse(error,
                                    _("it holds %s, and an image has only a manifest, kernel, "
                                      "modules.cpio and disk.raw, once each"),
                                    quoted);
        }
        part->seen = TRUE;
        if (!read_part(job, tar, part, size, &allowance, error))
            return FALSE;
    }
    for (const Part *part = parts; part->name != NULL; part++) {
        if (!part->seen)
            return croft_tar_refuse(error, _("it has no %s"), part->name);
    }
    return TRUE;
}
