/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/images.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/image-name.h"
#include "common/json.h"
#include "common/members.h"
#include "machine/account/quota.h"
#include "machine/cluster/catalogue.h"
#include "machine/cluster/cluster.h"
#include "machine/node/pool/pool.h"
#include "machine/records/build-caches.h"
#include "machine/records/records.h"

#define CONFIG_VALUES_MAX 100000

static void set_description(CroftImage *image, GVariant *description)
{
    g_autoptr(GVariant) properties =
        g_variant_lookup_value(description, "properties", G_VARIANT_TYPE("a{ss}"));
    const char *layers = "";

    image->disk_item = croft_vardict_text(description, "id");
    image->size.disk = croft_vardict_number(description, "size");
    if (properties == NULL)
        return;
    g_variant_lookup(properties, "digest", "&s", &image->digest);
    g_variant_lookup(properties, "config", "&s", &image->config);
    g_variant_lookup(properties, "layers", "&s", &layers);
    image->layers = g_ascii_strtoll(layers, NULL, 10);
}

void croft_image_set_item(CroftImage *image, const CroftStoreItem *item)
{
    set_description(image, item->description);
}

static CroftImage *from_store(GVariant *description)
{
    const char *name = croft_vardict_text(description, "name");
    g_autofree char *key = croft_image_name_key(name);
    g_autoptr(GDateTime) made =
        g_date_time_new_from_iso8601(croft_vardict_text(description, "createdAt"), NULL);
    CroftImage image = {
        .key = key,
        .name = name,
        .disk_used = croft_vardict_number(description, "diskUsed"),
        .created_at =
            g_date_time_to_unix(made) * G_USEC_PER_SEC + g_date_time_get_microsecond(made),
    };

    set_description(&image, description);
    return croft_image_copy(&image);
}

static gboolean is_missing(const GError *error)
{
    return g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND);
}

CroftImage *croft_image_find_stored(CroftHost *host, const char *name, GError **error)
{
    g_autoptr(GVariant) description = croft_store_find_image(host->store, name, error);

    return description != NULL ? from_store(description) : NULL;
}

GPtrArray *croft_images_list_stored(CroftHost *host, GError **error)
{
    g_autoptr(GVariant) stored = croft_store_list_images(host->store, error);
    GPtrArray *images = stored != NULL ? g_ptr_array_new_with_free_func(g_free) : NULL;

    for (gsize i = 0; stored != NULL && i < g_variant_n_children(stored); i++) {
        g_autoptr(GVariant) description = g_variant_get_child_value(stored, i);

        g_ptr_array_add(images, from_store(description));
    }
    return images;
}

/* An @owner of 0 is the administrator. */
static CroftImage *find_named(CroftHost *host, gint64 owner, const char *name, GError **error)
{
    g_autofree char *key = croft_image_name_key(name);

    if (croft_catalogue_is_used())
        return croft_catalogue_find(host, owner, key, error);
    return owner != 0 ? croft_records_find_image(host, owner, key, error)
                      : croft_image_find_stored(host, name, error);
}

static GPtrArray *list_named(CroftHost *host, gint64 owner, GError **error)
{
    if (croft_catalogue_is_used())
        return croft_catalogue_list(host, owner, error);
    return owner != 0 ? croft_records_list_images(host, owner, error)
                      : croft_images_list_stored(host, error);
}

/* These two succeed with NULL if there is none. */
static gboolean look_up_own(CroftHost *host, const CroftOwner *owner, const char *name,
                            CroftImage **image, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (owner->sandbox[0] != '\0' ||
        (*image = find_named(host, owner->id, name, &failure)) != NULL || is_missing(failure))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

static gboolean look_up_shared(CroftHost *host, const char *name, CroftImage **image,
                               GError **error)
{
    g_autoptr(GError) failure = NULL;

    if ((*image = find_named(host, 0, name, &failure)) != NULL || is_missing(failure))
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean croft_image_is_trusted(const CroftImage *image, const CroftOwner *owner)
{
    return image->maker == NULL || image->maker[0] == '\0' ||
           g_str_equal(image->maker, owner->maker);
}

static void fail_missing(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    if (croft_image_name_is_remote(name) || !croft_image_name_check(name, NULL))
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("There is no image %s: \"croft image list\" shows them"), quoted);
    else
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("There is no image %s: \"croft image list\" shows them, and Docker Hub's is "
                     "%s:latest"),
                   quoted, name);
}

CroftImage *croft_image_find(CroftHost *host, const CroftOwner *owner, const char *name,
                             GError **error)
{
    g_autoptr(CroftImage) own = NULL, shared = NULL;

    if (name == NULL) {
        g_autofree char *quoted = croft_quote(host->settings.default_image);

        if ((shared = find_named(host, 0, host->settings.default_image, error)) == NULL)
            croft_error_reword_missing(
                error,
                _("There is no image %s: an administrator adds one with \"croftctl image build\""),
                quoted);
        return g_steal_pointer(&shared);
    }
    if (!look_up_own(host, owner, name, &own, error) ||
        ((own == NULL || !croft_image_is_trusted(own, owner)) &&
         !look_up_shared(host, name, &shared, error)))
        return NULL;
    if (own == NULL && shared == NULL)
        fail_missing(name, error);
    return shared != NULL ? g_steal_pointer(&shared) : g_steal_pointer(&own);
}

static int compare_names(gconstpointer a, gconstpointer b)
{
    return strcmp((*(CroftImage *const *)a)->name, (*(CroftImage *const *)b)->name);
}

GPtrArray *croft_images_find_all(CroftHost *host, const CroftOwner *owner, GError **error)
{
    g_autoptr(GPtrArray) shared = list_named(host, 0, error);
    g_autoptr(GPtrArray) all = NULL;

    if (shared == NULL || (all = owner->sandbox[0] == '\0' && owner->id != 0
                                     ? list_named(host, owner->id, error)
                                     : g_ptr_array_new_with_free_func(g_free)) == NULL)
        return NULL;
    for (guint i = 0; i < shared->len; i++) {
        g_autoptr(CroftImage) image = g_steal_pointer(&shared->pdata[i]);
        guint same = 0;

        while (same < all->len && !g_str_equal(((CroftImage *)all->pdata[same])->key, image->key))
            same++;
        if (same < all->len) {
            const CroftImage *rival = all->pdata[same];

            if (croft_image_is_trusted(rival, owner))
                continue;
            g_ptr_array_remove_index_fast(all, same);
        }
        g_ptr_array_add(all, g_steal_pointer(&image));
    }
    g_ptr_array_sort(all, compare_names);
    return g_steal_pointer(&all);
}

GStrv croft_image_get_command(const CroftImage *image)
{
    static const char *const parts[] = {"Entrypoint", "Cmd"};
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_auto(CroftMembers) read = {NULL};
    const char *text = image->config != NULL ? image->config : "{}";
    GVariant *config =
        croft_members_hold(&read, croft_json_parse(text, strlen(text), CONFIG_VALUES_MAX, NULL));

    for (gsize i = 0; config != NULL && g_variant_is_of_type(config, G_VARIANT_TYPE_VARDICT) &&
                      i < G_N_ELEMENTS(parts);
         i++) {
        GVariant *part = croft_members_strings(&read, config, parts[i]);
        g_autofree const char **words = part != NULL ? g_variant_get_strv(part, NULL) : NULL;

        /* Docker takes one empty word for none. */
        if (words != NULL && words[0] != NULL && (words[0][0] != '\0' || words[1] != NULL))
            g_strv_builder_addv(command, words);
    }
    return g_strv_builder_end(command);
}

GVariant *croft_image_describe(const CroftImage *image)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_auto(GStrv) command = croft_image_get_command(image);

    croft_vardict_add_text(&fields, "name", image->name);
    croft_vardict_add_text(&fields, "id", image->disk_item);
    croft_vardict_add_time(&fields, "createdAt", image->created_at);
    croft_vardict_add_number(&fields, "size", image->size.disk);
    croft_vardict_add_number(&fields, "diskUsed", image->disk_used);
    croft_vardict_add_flag(&fields, "own", image->owner != 0);
    croft_vardict_add_flag(&fields, "hasMemory", image->memory_item != NULL);
    croft_vardict_add_text(&fields, "kind", image->kind);
    croft_vardict_add_text(&fields, "source", image->source);
    croft_vardict_add_text(&fields, "digest", image->digest);
    croft_vardict_add_text(&fields, "build", image->build);
    if (image->layers > 0)
        croft_vardict_add_number(&fields, "layers", image->layers);
    if (image->size.cpus > 0)
        croft_vardict_add_number(&fields, "cpus", image->size.cpus);
    if (image->size.memory > 0)
        croft_vardict_add_number(&fields, "memory", image->size.memory);
    if (command[0] != NULL)
        g_variant_builder_add(&fields, "{sv}", "entrypoint",
                              g_variant_new_strv((const char *const *)command, -1));
    return g_variant_builder_end(&fields);
}

CroftLock *croft_images_lock(CroftHost *host, gint64 owner)
{
    g_autofree char *id = g_strdup_printf("images of %" G_GINT64_FORMAT, owner);

    return croft_lock_wait(host->queues, id);
}

/* With @image, which may be NULL, in place of the one that has its key. */
static gint64 measure_with(CroftHost *host, gint64 owner, const CroftImage *image, GError **error)
{
    g_auto(GStrv) others =
        croft_records_list_image_items(host, owner, image != NULL ? image->key : NULL, error);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();

    if (others == NULL)
        return -1;
    g_strv_builder_addv(builder, (const char **)others);
    if (image != NULL)
        g_strv_builder_add_many(builder, image->disk_item, image->memory_item, NULL);

    g_auto(GStrv) ids = g_strv_builder_end(builder);
    return croft_store_measure(host->store, (const char *const *)ids, error);
}

gboolean croft_images_measure(CroftHost *host, gint64 owner, GError **error)
{
    gint64 bytes = measure_with(host, owner, NULL, error);

    croft_store_note_release(host->store);
    return bytes >= 0 && croft_records_set_image_bytes(host, owner, bytes, error);
}

gboolean croft_image_check_name(CroftHost *host, const CroftOwner *owner, const char *name,
                                GError **error)
{
    if (!croft_image_name_check(name, error))
        return FALSE;
    if (owner->maker[0] == '\0')
        return TRUE;

    g_autoptr(CroftImage) own = NULL, shared = NULL;
    if (!look_up_own(host, owner, name, &own, error) || !look_up_shared(host, name, &shared, error))
        return FALSE;
    /* The owner would get it in place of the registry's, or of the one that they made. */
    return (!croft_image_name_is_remote(name) && shared == NULL &&
            (own == NULL || g_str_equal(own->maker, owner->maker))) ||
           croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                      _("This client may name an image only with a word that has no tag or slash, "
                        "and that nobody else has used: choose another"));
}

static gboolean check_count(gint64 count, GError **error)
{
    return count <= CROFT_IMAGES_MAX ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED, _("You may have %d images: delete some"),
                      CROFT_IMAGES_MAX);
}

static gboolean admit_to_cluster(CroftHost *host, gint64 owner, gboolean is_new, GError **error)
{
    if (!croft_catalogue_is_used())
        return TRUE;

    g_autoptr(GPtrArray) all = croft_catalogue_list(host, owner, error);
    return all != NULL && check_count(all->len + is_new, error) &&
           croft_cluster_check_quorum(host, error);
}

typedef struct {
    CroftHost *host;
    const CroftImage *image;
    gint64 bytes;
} Addition;

static gboolean record(gpointer data, GError **error)
{
    const Addition *addition = data;
    CroftHost *host = addition->host;
    gint64 owner = addition->image->owner;

    if (!croft_records_put_image(host, addition->image, error) ||
        !croft_records_set_image_bytes(host, owner, addition->bytes, error) ||
        !croft_quota_admit(host, owner, (CroftGrowth){.storage = TRUE}, error))
        return FALSE;

    gint64 count = croft_records_count_images(host, owner, error);
    return count >= 0 && check_count(count, error);
}

static gboolean measure_and_record(CroftHost *host, const CroftImage *image, GError **error)
{
    Addition addition = {host, image, measure_with(host, image->owner, image, error)};

    return addition.bytes >= 0 &&
           croft_quota_transact(host, CROFT_COMMIT_DURABLE, record, &addition, error);
}

static void forget_if_unused(CroftHost *host, const CroftImage *former)
{
    if (former != NULL && !croft_images_use_disk(host, former->disk_item))
        croft_pools_forget(host->pools, former->disk_item);
}

static CroftImage *put_locked(CroftHost *host, const CroftOwner *owner, const CroftImage *spec,
                              GError **error)
{
    g_autofree char *key = croft_image_name_key(spec->name);
    g_autoptr(CroftImage) former = croft_records_find_image(host, owner->id, key, NULL);
    g_autoptr(CroftImage) named = NULL;
    g_autoptr(GError) failure = NULL, unpublished = NULL;
    CroftImage image = *spec;

    image.owner = owner->id;
    image.key = key;
    image.maker = owner->maker;
    image.created_at = g_get_real_time();
    if (!croft_image_check_name(host, owner, spec->name, error) ||
        !look_up_own(host, owner, spec->name, &named, error) ||
        !admit_to_cluster(host, owner->id, named == NULL, error) ||
        (image.disk_used = croft_store_measure(
             host->store, (const char *[]){image.disk_item, image.memory_item, NULL}, error)) < 0)
        return NULL;
    if (!measure_and_record(host, &image, &failure)) {
        if (!croft_error_is_quota(failure)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        /* An image is worth more than the caches. */
        if (!croft_records_prune_caches(host, owner->id, 0, 0, error) ||
            !croft_images_measure(host, owner->id, error) ||
            !measure_and_record(host, &image, error))
            return NULL;
    }
    forget_if_unused(host, former);
    if (croft_catalogue_is_used() && !croft_catalogue_put(host, &image, TRUE, &unpublished)) {
        croft_fail(error, CROFT_ERROR_INTERRUPTED,
                   _("Image \"%s\" is made, and gets its name when the cluster can be reached: %s"),
                   image.name, unpublished->message);
        croft_catalogue_note_backlog(host);
        return NULL;
    }
    return croft_image_copy(&image);
}

CroftImage *croft_image_put(CroftHost *host, const CroftOwner *owner, const CroftImage *spec,
                            GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner->id);

    return put_locked(host, owner, spec, error);
}

static CroftImage *find_own(CroftHost *host, const CroftOwner *owner, const char *name,
                            GError **error)
{
    g_autoptr(CroftImage) image = NULL;

    if (!look_up_own(host, owner, name, &image, error) || image != NULL)
        return g_steal_pointer(&image);
    if ((image = croft_image_find(host, owner, name, error)) != NULL)
        croft_fail(error, CROFT_ERROR_FORBIDDEN,
                   _("Image \"%s\" is the administrator's, who changes it with \"croftctl image\""),
                   image->name);
    return NULL;
}

CroftImage *croft_image_tag(CroftHost *host, const CroftOwner *owner, const char *name,
                            const char *new_name, GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner->id);
    g_autoptr(CroftImage) image = find_own(host, owner, name, error);

    if (image == NULL)
        return NULL;
    image->name = new_name;
    return put_locked(host, owner, image, error);
}

gboolean croft_image_drop_here(CroftHost *host, const CroftImage *image, GError **error)
{
    g_autoptr(GError) unmeasured = NULL;

    if (image->owner == 0)
        return croft_store_name_image(host->store, "", image->disk_item, error);
    if (!croft_records_delete_image(host, image->owner, image->key, error))
        return FALSE;
    forget_if_unused(host, image);
    if (!croft_images_measure(host, image->owner, &unmeasured))
        g_message("A deleted image counts until the next collection: %s", unmeasured->message);
    return TRUE;
}

gboolean croft_image_delete(CroftHost *host, const CroftOwner *owner, const char *name,
                            GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner->id);
    g_autoptr(CroftImage) image = find_own(host, owner, name, error);

    if (image == NULL)
        return FALSE;
    if (!croft_catalogue_is_used())
        return croft_image_drop_here(host, image, error);
    if (!croft_cluster_check_quorum(host, error) ||
        !croft_catalogue_remove(host, owner->id, image->key, error))
        return FALSE;

    /* The other hosts drop theirs when they see the change. */
    g_autoptr(CroftImage) here =
        owner->id != 0 ? croft_records_find_image(host, owner->id, image->key, NULL) : NULL;
    return here == NULL || croft_image_drop_here(host, here, error);
}
