/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* From a tar's entries to a tree's. */
#include <glib/gi18n.h>

#include "job/filesystem.h"
#include "job/root/root.h"

#define WHITEOUT ".wh."
#define OPAQUE ".wh..wh..opq"
/* With their headers they must fit in one block. */
#define ATTRIBUTE_BYTES_MAX 4000
#define ATTRIBUTE_OVERHEAD 24
/* Entries that add no name, such as whiteouts, take time all the same. */
#define ENTRY_CHARGE 16

static gboolean refuse(const char *path, const char *cause, GError **error)
{
    g_autofree char *quoted = croft_quote(path);

    return croft_tar_refuse(error, "%s %s", quoted, cause);
}

static gboolean check_path(const char *path, GError **error)
{
    if (strlen(path) > CROFT_PATH_BYTES_MAX)
        return refuse(path, _("is longer than 4095 bytes"), error);

    g_autofree char *wrapped = g_strconcat("/", path, "/", NULL);
    return strstr(wrapped, "/../") == NULL || refuse(path, _("has .. in it"), error);
}

/* The rest belongs to the machine that made the archive: its labels, and its overlays' marks. */
static gboolean is_kept(const char *attribute)
{
    return g_str_equal(attribute, "security.capability") ||
           (g_str_has_prefix(attribute, "user.") && attribute[strlen("user.")] != '\0' &&
            strlen(attribute) <= CROFT_TREE_NAME_BYTES_MAX && g_utf8_validate(attribute, -1, NULL));
}

static gboolean copy_attributes(CroftTree *tree, CroftTarEntry *from, CroftInode *to,
                                GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(say)"));
    g_autoptr(GHashTable) seen = NULL;
    const char *name;
    const void *value;
    gsize size, total = 0;

    g_clear_pointer(&to->attributes, g_variant_unref);
    if (archive_entry_xattr_reset(from) == 0)
        return TRUE;
    /* Some programs write each in two ways. */
    seen = g_hash_table_new(g_str_hash, g_str_equal);
    while (archive_entry_xattr_next(from, &name, &value, &size) == 0) {
        if (!is_kept(name) || !g_hash_table_add(seen, (char *)name))
            continue;
        total += strlen(name) + size + ATTRIBUTE_OVERHEAD;
        if (total > ATTRIBUTE_BYTES_MAX)
            return refuse(archive_entry_pathname(from),
                          _("has more than 4000 bytes of extended attributes"), error);
        g_variant_builder_add(&list, "(s@ay)", name,
                              g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, value, size, 1));
    }
    if (total == 0)
        return TRUE;
    to->attributes = g_variant_ref_sink(g_variant_builder_end(&list));
    /* Serialized, it takes a fraction of the memory. */
    g_variant_get_data(to->attributes);
    return croft_tree_charge(tree, total + sizeof *to, error);
}

static gboolean add_entry(CroftTree *tree, CroftTar *tar, CroftTarEntry *from, GError **error)
{
    const char *path = archive_entry_pathname(from);
    guint32 mode = archive_entry_mode(from) & (S_IFMT | ALLPERMS);
    gint64 uid = archive_entry_uid(from), gid = archive_entry_gid(from);

    if (archive_entry_hardlink(from) != NULL)
        return check_path(archive_entry_hardlink(from), error) &&
               croft_tree_make_link(tree, path, archive_entry_hardlink(from), error);
    if (!S_ISREG(mode) && !S_ISDIR(mode) && !S_ISLNK(mode) && !S_ISCHR(mode) && !S_ISBLK(mode) &&
        !S_ISFIFO(mode))
        return refuse(path, _("is of an unknown kind"), error);
    if (uid < 0 || uid >= G_MAXUINT32 || gid < 0 || gid >= G_MAXUINT32)
        return refuse(path, _("has an owner or a group that is out of range"), error);

    CroftInode *entry =
        S_ISLNK(mode) ? croft_tree_make_symlink(tree, path, archive_entry_symlink(from), error)
                      : croft_tree_make(tree, path, mode, error);
    if (entry == NULL || !copy_attributes(tree, from, entry, error))
        return FALSE;
    entry->uid = uid;
    entry->gid = gid;
    entry->modified_at = archive_entry_mtime(from);
    entry->device = archive_entry_rdev(from);

    CroftFilling filling = {tree, entry};
    return !S_ISREG(mode) || (croft_filling_begin(&filling, archive_entry_size(from), error) &&
                              croft_tar_read(tar, croft_filling_write, &filling, error));
}

/* FALSE if @path is an ordinary name. */
static gboolean apply_whiteout(CroftTree *tree, const char *path)
{
    g_autofree char *canonical = g_canonicalize_filename(path, "/");
    g_autofree char *folder = g_path_get_dirname(canonical);
    const char *name = strrchr(canonical, '/') + 1;

    if (g_str_equal(name, OPAQUE)) {
        croft_tree_hide(tree, folder, TRUE);
    } else if (g_str_has_prefix(name, WHITEOUT)) {
        const char *hidden = name + strlen(WHITEOUT);
        g_autofree char *target = g_strconcat(folder, "/", hidden, NULL);

        if (!g_strv_contains((const char *[]){"", ".", "..", NULL}, hidden))
            croft_tree_hide(tree, target, FALSE);
    }
    /* Below such a folder, AUFS kept things of its own. */
    return strstr(canonical, "/" WHITEOUT) != NULL;
}

gboolean croft_layer_apply(CroftTree *tree, CroftTar *tar, gboolean whiteouts, GError **error)
{
    croft_tree_begin_layer(tree);
    for (CroftTarEntry *entry; croft_tar_next_entry(tar, &entry, error);) {
        if (entry == NULL)
            return TRUE;

        const char *path = archive_entry_pathname(entry);
        if (!check_path(path, error) || !croft_tree_charge(tree, ENTRY_CHARGE, error))
            return FALSE;
        if (!(whiteouts && apply_whiteout(tree, path)) && !add_entry(tree, tar, entry, error))
            return FALSE;
    }
    return FALSE;
}
