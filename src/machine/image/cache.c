/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/cache.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "machine/account/quota.h"
#include "machine/records/build-caches.h"
#include "machine/sandbox/images.h"

#define CACHES_MAX 2000

CroftStoreItem *croft_build_cache_find(CroftHost *host, const CroftOwner *owner, const char *family,
                                       const char *key)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner->id);
    g_autofree char *id = croft_records_use_cache(host, owner, family, key);

    return id != NULL ? croft_store_get(host->store, id, NULL) : NULL;
}

CroftStoreItem *croft_build_cache_get(CroftBuild *build, const char *family, const char *key)
{
    return croft_build_cache_find(build->host, &build->owner, family, key);
}

/* Caches take no more than they leave free, so that they keep no sandbox from starting. */
static gboolean check_fit(CroftHost *host, gint64 owner, char **ids, gboolean *fits, GError **error)
{
    gint64 bytes = croft_store_measure(host->store, (const char *const *)ids, error);
    CroftQuotaStatus status = {0};

    if (bytes < 0 || !croft_images_measure(host, owner, error) ||
        !croft_quota_read(host, owner, &status, error))
        return FALSE;

    double limit = status.limit[CROFT_QUOTA_STORAGE];
    *fits = bytes <= host->settings.build_cache &&
            (limit < 0 || status.used[CROFT_QUOTA_STORAGE] + (double)bytes <= limit);
    return TRUE;
}

/* With the lock. */
static gboolean prune(CroftHost *host, gint64 owner, guint kept, GError **error)
{
    for (gboolean fits = FALSE;;) {
        if (!croft_records_prune_caches(host, owner, kept, g_get_real_time() - CROFT_BUILD_AGE_MAX,
                                        error))
            return FALSE;

        g_auto(GStrv) ids = croft_records_list_caches(host, owner, error);
        if (ids == NULL || !check_fit(host, owner, ids, &fits, error))
            return FALSE;
        if (fits || ids[0] == NULL)
            return TRUE;
        /* Disks share their parents, so dropping one may free nothing. */
        kept = g_strv_length(ids) * 3 / 4;
    }
}

gboolean croft_build_cache_add(CroftHost *host, const CroftOwner *owner, const char *family,
                               const char *key, const CroftStoreItem *item, GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner->id);

    return croft_records_put_cache(host, owner, family, key, item->id, error) &&
           prune(host, owner->id, CACHES_MAX, error);
}

void croft_build_cache_put(CroftBuild *build, const char *family, const char *key,
                           const CroftStoreItem *disk)
{
    g_autoptr(GError) error = NULL;

    if (!croft_build_cache_add(build->host, &build->owner, family, key, disk, &error))
        croft_build_log(build, _("The cache was not kept: %s"), error->message);
}

gboolean croft_build_cache_clear(CroftHost *host, gint64 owner, GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner);

    return prune(host, owner, 0, error);
}

gboolean croft_build_caches_collect(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) owners = croft_records_list_owners(host, error);

    for (guint i = 0; owners != NULL && i < owners->len; i++) {
        gint64 owner = ((const CroftOwnerRecord *)owners->pdata[i])->id;
        G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner);

        if (!prune(host, owner, CACHES_MAX, error))
            return FALSE;
    }
    return owners != NULL;
}
