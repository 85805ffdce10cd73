/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/mounts.h"

#include <glib/gi18n.h>

#include "api/limits.h"

/* The agent reads these, and must never wait for a volume. The rest would hide the system. */
static const char *const closed_trees[] = {"/dev", "/etc", "/proc", "/run", "/sys"};
static const char *const closed_folders[] = {"/",         "/bin", "/lib",     "/lib64",
                                             "/sbin",     "/usr", "/usr/bin", "/usr/lib",
                                             "/usr/sbin", "/var", NULL};

static gboolean is_within(const char *path, const char *folder)
{
    return g_str_has_prefix(path, folder) && strchr("/", path[strlen(folder)]) != NULL;
}

/* Returns its one spelling. */
static char *check_path(const char *path, GError **error)
{
    g_autofree char *quoted = croft_quote(path);

    if (path[0] != '/' || strlen(path) > CROFT_VOLUME_PATH_BYTES_MAX ||
        g_regex_match_simple("[[:cntrl:]:]|/\\.\\.(/|$)", path, 0, 0)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("A volume cannot be at %s: give an absolute path of up to %d bytes, without a "
                     "colon, a control character or \"..\""),
                   quoted, CROFT_VOLUME_PATH_BYTES_MAX);
        return NULL;
    }

    /* One slash, or two at the start would stay. */
    g_autofree char *plain = g_canonicalize_filename(path + strspn(path, "/") - 1, NULL);
    gboolean is_closed = g_strv_contains(closed_folders, plain);
    for (gsize i = 0; i < G_N_ELEMENTS(closed_trees); i++)
        is_closed |= is_within(plain, closed_trees[i]);
    if (!is_closed)
        return g_steal_pointer(&plain);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("A volume cannot be at %s, which the system needs: use a folder such as /data"),
               quoted);
    return NULL;
}

static gboolean check_beside(const CroftMountRecord *mount, const CroftMountRecord *other,
                             GError **error)
{
    if (g_str_equal(mount->volume, other->volume))
        return croft_fail(
            error, CROFT_ERROR_INVALID_REQUEST,
            _("The sandbox already has volume \"%s\" at %s: it can have it only once"),
            other->volume_name, other->path);
    return (!is_within(mount->path, other->path) && !is_within(other->path, mount->path)) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("The sandbox has volume \"%s\" at %s: choose a path that is neither in nor "
                        "above that"),
                      other->volume_name, other->path);
}

CroftMountRecord *croft_mount_find_volume(CroftHost *host, const CroftOwner *owner,
                                          const char *name, GError **error)
{
    CroftMountRecord *claimed = croft_volume_find_claimed(owner, name);

    if (claimed != NULL)
        return claimed;

    g_autofree CroftVolumeRecord *volume = croft_records_find_volume(host, owner, name, error);
    return volume != NULL ? croft_mount_copy(&(CroftMountRecord){.volume = volume->id,
                                                                 .volume_name = volume->name})
                          : NULL;
}

char *croft_mount_add(CroftHost *host, const CroftOwner *owner, const char *sandbox,
                      const CroftMountRecord *wanted, gboolean *is_new, GError **error)
{
    g_autofree char *path = check_path(wanted->path, error);
    g_autofree CroftMountRecord *found =
        path != NULL ? croft_mount_find_volume(host, owner, wanted->volume_name, error) : NULL;
    g_autoptr(GPtrArray) others =
        found != NULL ? croft_records_list_mounts(host, sandbox, error) : NULL;

    if (others == NULL)
        return NULL;

    CroftMountRecord mount = *found;
    mount.sandbox = sandbox;
    mount.path = path;
    mount.read_only = wanted->read_only;
    *is_new = FALSE;
    for (guint i = 0; i < others->len; i++) {
        const CroftMountRecord *other = others->pdata[i];

        if (g_str_equal(other->volume, mount.volume) && g_str_equal(other->path, path) &&
            other->read_only == mount.read_only)
            return g_strdup(mount.volume);
        if (!check_beside(&mount, other, error))
            return NULL;
    }
    if (others->len >= CROFT_SANDBOX_VOLUMES_MAX) {
        croft_fail(error, CROFT_ERROR_LIMIT_REACHED, _("A sandbox can have %d volumes"),
                   CROFT_SANDBOX_VOLUMES_MAX);
        return NULL;
    }
    *is_new = TRUE;
    return croft_records_add_mount(host, &mount, error) ? g_strdup(mount.volume) : NULL;
}

static gboolean add_from_text(CroftHost *host, const CroftOwner *owner, const char *sandbox,
                              const char *text, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 3);
    g_autofree char *quoted = croft_quote(text);
    guint count = g_strv_length(parts);
    gboolean read_only = count == 3 && g_str_equal(parts[2], "ro"), is_new;

    if (count < 2 || (count == 3 && !read_only && !g_str_equal(parts[2], "rw")))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not NAME:/PATH or NAME:/PATH:ro"), quoted);
    if (strchr(parts[0], '/') != NULL || parts[0][0] == '.')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s names a folder, not a volume: make one with \"croft volume "
                            "create\", and fill it with \"croft cp\""),
                          quoted);

    CroftMountRecord wanted = {.volume_name = parts[0], .path = parts[1], .read_only = read_only};
    g_autofree char *id = croft_mount_add(host, owner, sandbox, &wanted, &is_new, error);
    return id != NULL;
}

gboolean croft_mounts_add(CroftHost *host, const CroftOwner *owner, const char *sandbox,
                          GVariant *texts, GError **error)
{
    for (gsize i = 0; texts != NULL && i < g_variant_n_children(texts); i++) {
        const char *text;

        g_variant_get_child(texts, i, "&s", &text);
        if (!add_from_text(host, owner, sandbox, text, error))
            return FALSE;
    }
    return TRUE;
}

CroftVolumeClaims *croft_mounts_claim(CroftHost *host, const CroftOwner *owner, GVariant *texts,
                                      GError **error)
{
    gsize count =
        texts != NULL ? MIN(g_variant_n_children(texts), CROFT_SANDBOX_VOLUMES_MAX + 1) : 0;
    g_auto(GStrv) names = g_new0(char *, count + 1);

    for (gsize i = 0; i < count; i++) {
        g_variant_get_child(texts, i, "s", &names[i]);
        names[i][strcspn(names[i], ":")] = '\0';
    }
    return croft_volumes_claim(host, owner, (const char *const *)names, error);
}

GVariant *croft_mounts_export(CroftHost *host, const char *sandbox, GError **error)
{
    g_autoptr(GPtrArray) mounts = croft_records_list_mounts(host, sandbox, error);

    return mounts != NULL ? g_variant_ref_sink(croft_mounts_encode(mounts)) : NULL;
}

CroftVolumeClaims *croft_mounts_claim_exported(CroftHost *host, gint64 owner, GVariant *exported,
                                               GError **error)
{
    g_autoptr(GPtrArray) mounts = croft_mounts_decode(exported);
    g_autofree const char **ids = g_new0(const char *, mounts->len + 1);

    for (guint i = 0; i < mounts->len; i++)
        ids[i] = ((CroftMountRecord *)mounts->pdata[i])->volume;
    return croft_volumes_claim(host, &(CroftOwner){owner}, ids, error);
}

gboolean croft_mounts_import(CroftHost *host, gint64 owner, const char *sandbox, GVariant *exported,
                             GError **error)
{
    g_autoptr(GPtrArray) mounts = croft_mounts_decode(exported);

    for (guint i = 0; i < mounts->len; i++) {
        const CroftMountRecord *had = mounts->pdata[i];
        g_autofree CroftMountRecord *mount =
            croft_mount_find_volume(host, &(CroftOwner){owner}, had->volume, NULL);

        if (mount == NULL)
            continue;
        mount->sandbox = sandbox;
        mount->path = had->path;
        mount->read_only = had->read_only;
        if (!croft_records_add_mount(host, mount, error))
            return FALSE;
    }
    return TRUE;
}
