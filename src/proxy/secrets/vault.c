/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/vault.h"

#include <glib/gi18n.h>
#include <unistd.h>

#include "common/file.h"
#include "common/json.h"
#include "common/names.h"
#include "common/paths.h"

#define FOLDER CROFT_STATE_DIR "/secrets"
#define FORMAT 1
#define VALUES_MAX 32

static char *path_of(const char *id, GError **error)
{
    if (croft_id_is_valid(id))
        return croft_path(FOLDER "/%s", id);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("That is not the id of a secret"));
    return NULL;
}

gboolean croft_vault_store(const char *id, const CroftSecret *secret, GError **error)
{
    g_autofree char *path = path_of(id, error), *folder = croft_path(FOLDER);
    g_autofree char *text = croft_json_format(g_variant_new_parsed(
        "{'format': <%i>, 'upstream': <%s>, 'header': <%s>, 'prefix': <%s>, 'value': <%s>}", FORMAT,
        secret->upstream, secret->header, secret->prefix, secret->value));

    /* GLib syncs only a file that replaces another. */
    return path != NULL &&
           g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, error) &&
           croft_file_sync(path, error) && croft_file_sync(folder, error);
}

CroftSecret *croft_vault_load(const char *id, GError **error)
{
    g_autofree char *path = path_of(id, NULL), *text = NULL;
    g_autoptr(GVariant) fields = NULL;
    const char *upstream, *header, *prefix, *value;
    gint64 format;
    gsize length;

    if (path != NULL && g_file_get_contents(path, &text, &length, NULL))
        fields = croft_json_parse(text, length, VALUES_MAX, NULL);
    if (fields != NULL && g_variant_is_of_type(fields, G_VARIANT_TYPE_VARDICT) &&
        g_variant_lookup(fields, "format", "x", &format) && format == FORMAT &&
        g_variant_lookup(fields, "upstream", "&s", &upstream) &&
        g_variant_lookup(fields, "header", "&s", &header) &&
        g_variant_lookup(fields, "prefix", "&s", &prefix) &&
        g_variant_lookup(fields, "value", "&s", &value))
        return croft_secret_new(upstream, header, prefix, value, error);
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("The host cannot read the secret's value: try again, and then add it anew"));
    return NULL;
}

gboolean croft_vault_keep(const char *const *ids, GError **error)
{
    g_autofree char *path = croft_path(FOLDER);
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    g_autoptr(GHashTable) kept = g_hash_table_new(g_str_hash, g_str_equal);

    if (folder == NULL)
        return FALSE;
    for (; *ids != NULL; ids++)
        g_hash_table_add(kept, (char *)*ids);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *file = g_build_filename(path, name, NULL);

        if (!g_hash_table_contains(kept, name) && unlink(file) < 0 && errno != ENOENT)
            return croft_fail_errno(error, _("Cannot erase %s"), file);
    }
    return croft_file_sync(path, error);
}
