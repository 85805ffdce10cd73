/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/image-sync.h"

#include <glib/gi18n.h>

#include "common/bus-names.h"
#include "common/image-name.h"
#include "machine/cluster/catalogue.h"
#include "machine/cluster/elsewhere.h"
#include "machine/node/capacity.h"
#include "machine/sandbox/image-copies.h"

#define SYNC_LOCK "sync of images"
#define FETCH_LOCK "fetch of the default image"
#define COPY_KEPT_FOR (7 * G_TIME_SPAN_DAY)
#define RETRY_SECONDS 3
#define REPEAT_AFTER (10 * G_TIME_SPAN_MINUTE)

static struct {
    gint is_running;
    gint is_queued;
    gint has_failed;
    gint64 repeat_at; /* of the main loop */
    guint timer, subscription;
    gboolean has_key; /* under SYNC_LOCK */
} state;

typedef gboolean (*ImageFunc)(CroftHost *host, CroftImage *image, gpointer data, GError **error);

/* Under each owner's lock. */
static gboolean for_each_image(CroftHost *host, ImageFunc func, gpointer data, GError **error)
{
    g_autoptr(GArray) owners = croft_records_list_image_owners(host, error);

    if (owners == NULL)
        return FALSE;
    g_array_prepend_val(owners, (gint64){0});
    for (guint i = 0; i < owners->len; i++) {
        gint64 owner = g_array_index(owners, gint64, i);
        G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner);

        if (owner == 0)
            croft_store_forget_images(host->store);

        g_autoptr(GPtrArray) images = croft_images_list_here(host, owner, error);
        if (images == NULL || !croft_records_prune_published(host, owner, images, error))
            return FALSE;
        for (guint j = 0; j < images->len; j++) {
            if (!func(host, images->pdata[j], data, error))
                return FALSE;
        }
    }
    return TRUE;
}

/* The names of a host that was forgotten are removed, and its images are still its own. */
static gboolean check_still_member(CroftHost *host, GError **error)
{
    gboolean is_gone = FALSE;

    return croft_host_check_gone(host, croft_cluster_get_name(host), &is_gone, error) &&
           (!is_gone ||
            croft_fail(error, CROFT_ERROR_WRONG_STATE, "This host is no longer a member"));
}

static gboolean adopt(CroftHost *host, CroftImage *image, gpointer unused, GError **error)
{
    if (image->used_at == 0)
        return TRUE;
    image->used_at = 0;
    return croft_records_set_image_use(host, image, 0, error) &&
           croft_images_measure(host, image->owner, error);
}

/* A copy goes only while another host has the original. If none has, one copy becomes that. */
static gboolean review_copy(CroftHost *host, CroftImage *image, gboolean *stays, GError **error)
{
    g_auto(GStrv) keepers = croft_catalogue_list_hosts(host, image->disk_item, CROFT_HAS_ORIGINAL);
    g_auto(GStrv) all = croft_catalogue_list_hosts(host, image->disk_item, CROFT_HAS_COPY);
    const char *name = croft_cluster_get_name(host);
    GTimeSpan span = croft_capacity_check_disk(host, NULL) ? COPY_KEPT_FOR : G_TIME_SPAN_HOUR;

    if (keepers[0] != NULL)
        *stays = g_get_real_time() - image->used_at < span ||
                 g_strv_contains((const char *const *)keepers, name);
    else if (g_strcmp0(all[0], name) == 0)
        return adopt(host, image, NULL, error);
    return TRUE;
}

/* Adds it to @possessions if it stays. */
static gboolean reconcile(CroftHost *host, CroftImage *image, gpointer possessions, GError **error)
{
    gint64 revision = croft_records_get_published(host, image, error);
    gboolean stays = TRUE;

    if (revision < 0 || (revision == 0 && !croft_catalogue_put(host, image, TRUE, error)))
        return FALSE;
    if (revision > 0 && croft_catalogue_has_seen(revision)) {
        g_autoptr(CroftImage) meant = croft_catalogue_find(host, image->owner, image->key, NULL);

        /* The watched copy may have been read again from a member that lags. */
        if (!croft_images_are_same(image, meant)) {
            g_autoptr(GError) failure = NULL;

            g_free(meant);
            meant = croft_catalogue_read(host, image->owner, image->key, &failure);
            if (meant == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
                g_propagate_error(error, g_steal_pointer(&failure));
                return FALSE;
            }
        }
        stays = croft_images_are_same(image, meant);
        if (stays && image->used_at != 0 && !review_copy(host, image, &stays, error))
            return FALSE;
    }
    if (!stays)
        return check_still_member(host, error) && croft_image_drop_here(host, image, error);

    int possession = image->used_at != 0 ? CROFT_HAS_COPY : CROFT_HAS_ORIGINAL;
    if (possession > GPOINTER_TO_INT(g_hash_table_lookup(possessions, image->disk_item)))
        g_hash_table_insert(possessions, g_strdup(image->disk_item), GINT_TO_POINTER(possession));
    return TRUE;
}

/* The host that has the original keeps it under all its names, since any may be the last. */
static gboolean add_other_names(CroftHost *host, GHashTable *possessions, GError **error)
{
    g_autoptr(GArray) owners = croft_records_list_image_owners(host, error);

    for (guint i = 0; owners != NULL && i < owners->len; i++) {
        g_autoptr(GPtrArray) images =
            croft_catalogue_list(host, g_array_index(owners, gint64, i), error);

        if (images == NULL)
            return FALSE;
        for (guint j = 0; j < images->len; j++) {
            const CroftImage *image = images->pdata[j];

            if (GPOINTER_TO_INT(g_hash_table_lookup(possessions, image->disk_item)) ==
                    CROFT_HAS_ORIGINAL &&
                !croft_image_fetch(host, image, error))
                return FALSE;
        }
    }
    return owners != NULL;
}

gboolean croft_image_sync_now(CroftHost *host, GError **error)
{
    CROFT_HOLD_LOCK(host->queues, SYNC_LOCK);

    g_atomic_int_set(&state.is_queued, FALSE);
    if (!g_atomic_int_get(&state.is_running))
        return TRUE;
    if (!state.has_key && !(state.has_key = croft_store_set_cluster_key(
                                host->store, croft_cluster_get_secret(host), error)))
        return FALSE;

    /* Read first, so that an image that is added meanwhile is not unsaid. */
    g_autoptr(GHashTable) said = croft_catalogue_get_own(host);
    g_autoptr(GHashTable) wanted = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return for_each_image(host, reconcile, wanted, error) &&
           (!croft_catalogue_has_seen(1) || (croft_catalogue_set_own(host, said, wanted, error) &&
                                             add_other_names(host, wanted, error)));
}

/* Every host needs it for its pool. */
static gboolean fetch_default(CroftHost *host, GError **error)
{
    g_autoptr(CroftLock) lock = croft_lock_try(host->queues, FETCH_LOCK);

    if (lock == NULL)
        g_atomic_int_set(&state.has_failed, TRUE);
    return lock == NULL || !g_atomic_int_get(&state.is_running) || !croft_catalogue_has_seen(1) ||
           croft_image_fetch_default(host, error);
}

static void run(CroftHost *host, const char *is_retry)
{
    g_autoptr(GError) error = NULL;

    if (croft_image_sync_now(host, &error) && fetch_default(host, &error))
        return;
    g_atomic_int_set(&state.has_failed, TRUE);
    if (is_retry == NULL)
        g_message("This host's images lag behind the cluster's: %s", error->message);
}

static void request(CroftHost *host, const char *is_retry)
{
    if (g_atomic_int_compare_and_exchange(&state.is_queued, FALSE, TRUE))
        croft_host_defer(host, run, is_retry);
}

static gboolean on_timer(gpointer host)
{
    gint64 now = g_get_monotonic_time();

    if (g_atomic_int_compare_and_exchange(&state.has_failed, TRUE, FALSE) ||
        now >= state.repeat_at) {
        state.repeat_at = now + REPEAT_AFTER;
        request(host, "");
    }
    return G_SOURCE_CONTINUE;
}

static void on_store_changed(GDBusConnection *bus, const char *sender, const char *path,
                             const char *interface, const char *name, GVariant *parameters,
                             gpointer host)
{
    request(host, NULL);
}

void croft_image_sync_start(CroftHost *host)
{
    g_atomic_int_set(&state.is_running, TRUE);
    croft_catalogue_start(host, request);
    state.timer = g_timeout_add_seconds(RETRY_SECONDS, on_timer, host);
    state.subscription = g_dbus_connection_signal_subscribe(
        croft_service_bus(host->service), CROFT_SNAPSHOT_BUS_NAME, NULL, "ImagesChanged", NULL,
        NULL, G_DBUS_SIGNAL_FLAGS_NONE, on_store_changed, host, NULL);
}

void croft_image_sync_stop(CroftHost *host)
{
    g_atomic_int_set(&state.is_running, FALSE);
    g_dbus_connection_signal_unsubscribe(croft_service_bus(host->service), state.subscription);
    g_clear_handle_id(&state.timer, g_source_remove);
    croft_catalogue_stop();
}

static gboolean is_free_name(CroftHost *host, gint64 owner, const char *name)
{
    g_autofree char *key = croft_image_name_key(name);
    g_autoptr(CroftImage) theirs = croft_catalogue_read(host, owner, key, NULL);
    g_autoptr(CroftImage) ours = owner != 0 ? croft_records_find_image(host, owner, key, NULL)
                                            : croft_image_find_stored(host, name, NULL);

    return theirs == NULL && ours == NULL && croft_image_name_check(name, NULL) &&
           (owner != 0 || croft_name_check("image", name, NULL));
}

static gboolean join_image(CroftHost *host, CroftImage *image, gpointer notes, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (croft_catalogue_put(host, image, FALSE, &failure))
        return TRUE;
    if (!g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NAME_TAKEN)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }

    g_autoptr(CroftImage) theirs = croft_catalogue_read(host, image->owner, image->key, error);
    if (theirs == NULL)
        return FALSE;
    /* With the same digest it is the same image, and this host will use the cluster's files. */
    if (croft_images_are_same(image, theirs) ||
        (image->digest != NULL && g_strcmp0(image->digest, theirs->digest) == 0))
        return (image->owner == 0 ||
                croft_records_set_image_use(host, image, g_get_real_time(), error)) &&
               croft_records_set_published(host, image, theirs->revision, error);

    g_autofree char *name = g_strjoin("-", image->name, croft_cluster_get_name(host), NULL);
    if (!is_free_name(host, image->owner, name)) {
        g_free(name);
        name = g_strconcat("image-", image->disk_item, NULL);
    }

    g_autofree char *key = croft_image_name_key(name);
    CroftImage renamed = *image;
    renamed.name = name;
    renamed.key = key;
    if (!(image->owner != 0 ? croft_records_rename_image(host, image, &renamed, error)
                            : croft_store_name_image(host->store, name, image->disk_item, error)))
        return FALSE;
    g_ptr_array_add(
        notes,
        g_strdup_printf(_("The cluster has another image %s, so this host's is now called %s."),
                        image->name, name));
    return croft_catalogue_put(host, &renamed, FALSE, error);
}

gboolean croft_images_join(CroftHost *host, GPtrArray *notes, GError **error)
{
    CROFT_HOLD_LOCK(host->queues, SYNC_LOCK);

    state.has_key = FALSE;
    return for_each_image(host, join_image, notes, error);
}

GVariant *croft_images_serve_fetch(CroftRemoteCall *call, GError **error)
{
    const char *name = croft_vardict_text(call->arguments, "owner");
    gint64 owner = name != NULL ? croft_records_find_owner(call->host, name, TRUE) : 0;
    g_autoptr(CroftImage) image =
        croft_catalogue_find(call->host, owner, croft_vardict_text(call->arguments, "key"), error);

    return image != NULL && croft_image_fetch(call->host, image, error) &&
                   croft_image_sync_now(call->host, error)
               ? g_variant_new("a{sv}", NULL)
               : NULL;
}

static gboolean collect_if_only_here(CroftHost *host, CroftImage *image, gpointer images,
                                     GError **error)
{
    g_auto(GStrv) hosts = croft_catalogue_list_hosts(host, image->disk_item, CROFT_HAS_COPY);

    if (hosts[0] == NULL ||
        (hosts[1] == NULL && g_str_equal(hosts[0], croft_cluster_get_name(host))))
        g_ptr_array_add(images, croft_image_copy(image));
    return TRUE;
}

static void hand_over(CroftHost *host, const CroftImage *image)
{
    g_autoptr(GPtrArray) members = croft_cluster_list_hosts(host);
    g_autofree CroftOwnerRecord *owner =
        image->owner != 0 ? croft_records_get_owner(host, image->owner, NULL) : NULL;

    for (guint i = 0; i < members->len; i++) {
        const CroftClusterHost *member = members->pdata[i];
        GVariantBuilder arguments = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
        g_autoptr(GError) error = NULL;

        if (!member->is_up || g_str_equal(member->name, croft_cluster_get_name(host)))
            continue;
        croft_vardict_add_text(&arguments, "owner", owner != NULL ? owner->name : NULL);
        croft_vardict_add_text(&arguments, "key", image->key);

        CroftRemoteRequest request = {CROFT_IMAGES_FETCH, g_variant_builder_end(&arguments),
                                      CROFT_REMOTE_NO_TIMEOUT};
        g_autoptr(GVariant) answer = croft_remote_call(host, member->name, &request, &error);
        if (answer != NULL)
            return;
        g_message("Host %s did not take image %s: %s", member->name, image->name, error->message);
    }
}

void croft_images_hand_over(CroftHost *host)
{
    g_autoptr(GPtrArray) only_here = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GError) error = NULL;

    if (!croft_image_sync_now(host, &error) ||
        !for_each_image(host, collect_if_only_here, only_here, &error))
        g_message("Not all images are handed over: %s", error->message);
    for (guint i = 0; i < only_here->len; i++)
        hand_over(host, only_here->pdata[i]);
}

gboolean croft_images_leave(CroftHost *host, GError **error)
{
    g_autoptr(GError) failure = NULL;
    CROFT_HOLD_LOCK(host->queues, SYNC_LOCK);

    if (!for_each_image(host, adopt, NULL, error) || !croft_records_clear_published(host, error))
        return FALSE;
    /* A host may also leave a cluster that it cannot reach, which then has to forget it. */
    if (!croft_catalogue_drop_host(host, croft_cluster_get_name(host), NULL, &failure))
        g_message("The cluster still lists this host's images: %s", failure->message);
    croft_catalogue_clear();
    return TRUE;
}
