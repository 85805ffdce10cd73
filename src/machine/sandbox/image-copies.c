/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/image-copies.h"

#include <glib/gi18n.h>

#include "machine/cluster/catalogue.h"
#include "machine/cluster/cluster.h"
#include "machine/node/fetch.h"
#include "machine/node/pool/template-fetch.h"
#include "machine/records/records.h"

/* Each but the last was overtaken by a new image of that name. */
#define ATTEMPTS_MAX 4
#define USE_PRECISION G_TIME_SPAN_HOUR

GPtrArray *croft_images_list_here(CroftHost *host, gint64 owner, GError **error)
{
    return owner != 0 ? croft_records_list_images(host, owner, error)
                      : croft_images_list_stored(host, error);
}

gboolean croft_images_are_same(const CroftImage *a, const CroftImage *b)
{
    return a != NULL && b != NULL && g_str_equal(a->disk_item, b->disk_item) &&
           g_strcmp0(a->memory_item, b->memory_item) == 0;
}

/* What has the name of @image here. Succeeds with NULL if nothing has. */
static gboolean find_here(CroftHost *host, const CroftImage *image, CroftImage **here,
                          GError **error)
{
    g_autoptr(GError) failure = NULL;

    *here = image->owner != 0 ? croft_records_find_image(host, image->owner, image->key, &failure)
                              : croft_image_find_stored(host, image->name, &failure);
    if (*here != NULL || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean is_here(CroftHost *host, const CroftImage *image)
{
    g_autoptr(CroftImage) here = NULL;
    gint64 now = g_get_real_time();

    if (!find_here(host, image, &here, NULL) || !croft_images_are_same(here, image))
        return FALSE;
    if (here->used_at != 0 && now - here->used_at > USE_PRECISION &&
        !croft_records_set_image_use(host, here, now, NULL))
        g_debug("The use of image %s was not noted", image->name);
    return TRUE;
}

static gboolean insert_copy(gpointer data, GError **error)
{
    CroftHost *host = ((gpointer *)data)[0];
    const CroftImage *image = ((gpointer *)data)[1];

    return croft_records_put_image(host, image, error) &&
           croft_records_set_image_use(host, image, g_get_real_time(), error) &&
           croft_records_set_published(host, image, image->revision, error);
}

static gboolean record_copy(CroftHost *host, const CroftImage *image, GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, image->owner);
    g_autoptr(CroftImage) former = NULL;
    gint64 revision = 0;

    croft_store_forget_images(host->store);
    if (!find_here(host, image, &former, error) ||
        (former != NULL && (revision = croft_records_get_published(host, former, error)) < 0))
        return FALSE;
    if (croft_images_are_same(former, image) || revision > image->revision)
        return TRUE;
    /* It was made here, and the catalogue is yet to hear of it. */
    if (former != NULL && revision == 0)
        return croft_catalogue_put(host, former, TRUE, error);
    if (former != NULL && !croft_image_drop_here(host, former, error))
        return FALSE;
    if (image->owner != 0)
        return croft_records_transact(host, CROFT_COMMIT_DURABLE, insert_copy,
                                      (gpointer[]){host, (gpointer)image}, error);
    /* In this order, or after a crash it would pass for a new one. */
    return croft_records_set_published(host, image, image->revision, error) &&
           croft_store_name_image(host->store, image->name, image->disk_item, error);
}

static gboolean fetch_from(CroftHost *host, const char *source, const CroftImage *image,
                           GError **error)
{
    g_autoptr(CroftStoreItem) disk = croft_fetch_item(host, source, image->disk_item, error);
    g_autoptr(CroftStoreItem) memory = NULL;
    const CroftSize *usual = &host->settings.default_size;
    CroftSize size = {image->size.cpus > 0 ? image->size.cpus : usual->cpus,
                      image->size.memory > 0 ? image->size.memory : usual->memory,
                      MAX(usual->disk, image->size.disk)};

    if (disk == NULL ||
        (image->memory_item != NULL &&
         (memory = croft_fetch_item(host, source, image->memory_item, error)) == NULL))
        return FALSE;
    if (memory == NULL)
        croft_template_fetch(host, source, disk->id, &size);
    if (!record_copy(host, image, error))
        return FALSE;
    croft_catalogue_note_backlog(host);
    return TRUE;
}

gboolean croft_image_fetch(CroftHost *host, const CroftImage *image, GError **error)
{
    if (is_here(host, image))
        return TRUE;

    g_auto(GStrv) hosts = croft_catalogue_list_hosts(host, image->disk_item, CROFT_HAS_COPY);
    guint count = g_strv_length(hosts), first = g_random_int_range(0, MAX((gint32)count, 1));
    g_autoptr(GError) failure = NULL;

    for (guint i = 0; i < count; i++) {
        const char *source = hosts[(first + i) % count];
        g_autoptr(CroftClusterHost) member = croft_cluster_find_host(host, source, NULL);

        if (member == NULL || !(member->is_up || g_str_equal(source, croft_cluster_get_name(host))))
            continue;
        g_clear_error(&failure);
        if (fetch_from(host, source, image, &failure))
            return TRUE;
        if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_CAPACITY_EXCEEDED))
            break;
    }

    g_autofree char *names = g_strjoinv(", ", hosts);
    if (failure == NULL)
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("Every host that has image \"%s\" is down (%s): try again later"),
                          image->name, names);

    /* Another host's NOT_FOUND would tell the caller that the name is unknown. */
    return croft_fail(error,
                      g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_CAPACITY_EXCEEDED)
                          ? CROFT_ERROR_CAPACITY_EXCEEDED
                          : CROFT_ERROR_UNAVAILABLE,
                      _("Cannot fetch image \"%s\": %s"), image->name, failure->message);
}

gboolean croft_image_fetch_default(CroftHost *host, GError **error)
{
    if (!croft_catalogue_is_used())
        return TRUE;

    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftImage) image = croft_image_find(host, &(CroftOwner){0}, NULL, &failure);
    if (image != NULL)
        return croft_image_fetch(host, image, error);
    if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

CroftImage *croft_image_obtain(CroftHost *host, const CroftOwner *owner, const char *name,
                               CroftLock **lock, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;

        /* The default image is never an owner's, and most creates need not wait for each other. */
        *lock = name != NULL ? croft_images_lock(host, owner->id) : NULL;

        g_autoptr(CroftImage) image = croft_image_find(host, owner, name, error);
        if (image == NULL || !croft_catalogue_is_used() || is_here(host, image))
            return g_steal_pointer(&image);
        g_clear_pointer(lock, croft_lock_release);
        if (attempt == ATTEMPTS_MAX) {
            croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                       _("Image \"%s\" is being replaced: try again"), image->name);
            return NULL;
        }
        if (croft_image_fetch(host, image, &failure))
            continue;

        g_autoptr(CroftImage) newest = croft_image_find(host, owner, name, NULL);
        if (croft_images_are_same(image, newest)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
    }
}
