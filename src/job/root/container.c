/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the image for linux/amd64 in an OCI layout or in what "docker save" wrote, and applies its
 * layers. */
#include <glib/gi18n.h>

#include "common/json.h"
#include "job/root/root.h"

#define DOCKER_MANIFEST "manifest.json"
#define OCI_INDEX "index.json"
#define BLOBS "blobs/sha256/"
#define JSON_VALUES_MAX 100000
#define INDEX_DEPTH_MAX 4
#define MANIFESTS_MAX 256
#define CONFIG_BYTES_MAX (512 << 10)

typedef struct {
    char *config;      /* a path in the archive; NULL for no image */
    GPtrArray *layers; /* of such paths */
    guint64 level;     /* of x86-64 that its variant needs */
    char *manifest;    /* a path, or NULL */
} Image;

static void image_clear(Image *image)
{
    g_clear_pointer(&image->config, g_free);
    g_clear_pointer(&image->manifest, g_free);
    g_clear_pointer(&image->layers, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Image, image_clear)

typedef struct {
    CroftTree *archive;
    guint manifests; /* looked at so far */
    char *absent;    /* the first that is listed for us, but was left out */
} Search;

gboolean croft_container_is_in(CroftTree *archive)
{
    return croft_tree_find(archive, DOCKER_MANIFEST, S_IFREG) != NULL ||
           croft_tree_find(archive, OCI_INDEX, S_IFREG) != NULL;
}

static gboolean refuse(const char *path, const char *cause, GError **error)
{
    g_autofree char *quoted = croft_quote(path);

    return croft_tar_refuse(error, "%s %s", quoted, cause);
}

static gboolean add_to_hash(gint64 offset, const guint8 *bytes, gsize length, gpointer hash,
                            GError **error)
{
    sha256_update(hash, length, bytes);
    return TRUE;
}

static char *digest_of(CroftTree *archive, const CroftInode *blob, GError **error)
{
    struct sha256_ctx hash;

    sha256_init(&hash);
    return croft_tree_read(archive, blob, add_to_hash, &hash, error) ? croft_digest_finish(&hash)
                                                                     : NULL;
}

/* One that is named by its checksum must have it. */
static const CroftInode *find_blob(CroftTree *archive, const char *path, GError **error)
{
    const CroftInode *blob = croft_tree_find(archive, path, S_IFREG);

    if (blob == NULL) {
        refuse(path, _("is listed, but is not in it"), error);
        return NULL;
    }
    if (!g_str_has_prefix(path, BLOBS))
        return blob;

    g_autofree char *digest = digest_of(archive, blob, error);
    if (digest == NULL)
        return NULL;
    if (!g_str_equal(strchr(digest, ':') + 1, path + strlen(BLOBS))) {
        refuse(path, _("is damaged: its checksum is wrong"), error);
        return NULL;
    }
    return blob;
}

static GVariant *read_json(CroftTree *archive, const char *path, const char *type, GError **error)
{
    g_autoptr(GString) text =
        find_blob(archive, path, error) != NULL ? croft_tree_read_text(archive, path, error) : NULL;

    if (text == NULL)
        return NULL;

    g_autoptr(GVariant) json = croft_json_parse(text->str, text->len, JSON_VALUES_MAX, NULL);
    if (json == NULL || !g_variant_is_of_type(json, G_VARIANT_TYPE(type))) {
        refuse(path, _("is not the JSON that it should be"), error);
        return NULL;
    }
    return g_steal_pointer(&json);
}

/* These take NULL, and what is absent or of another type is NULL too. */
static GVariant *field(GVariant *object, const char *name, const char *type)
{
    return object != NULL ? g_variant_lookup_value(object, name, G_VARIANT_TYPE(type)) : NULL;
}

static char *text_field(GVariant *object, const char *name)
{
    g_autoptr(GVariant) text = field(object, name, "s");

    return text != NULL ? g_variant_dup_string(text, NULL) : NULL;
}

static gsize count(GVariant *array)
{
    return array != NULL ? g_variant_n_children(array) : 0;
}

static GVariant *item(GVariant *array, gsize index, const char *type)
{
    g_autoptr(GVariant) value = NULL;

    g_variant_get_child(array, index, "v", &value);
    return g_variant_is_of_type(value, G_VARIANT_TYPE(type)) ? g_steal_pointer(&value) : NULL;
}

static char *text_item(GVariant *array, gsize index)
{
    g_autoptr(GVariant) text = item(array, index, "s");

    return text != NULL ? g_variant_dup_string(text, NULL) : g_strdup("");
}

static gboolean refuse_count(gsize images, GError **error)
{
    if (images == 0)
        return croft_tar_refuse(error, _("it holds no image for linux/amd64"));
    return croft_tar_refuse(error, _("it holds %u images: save only one"), (guint)images);
}

static char *path_of_descriptor(GVariant *descriptor)
{
    g_autofree char *digest = text_field(descriptor, "digest");

    return g_strdelimit(g_strconcat("blobs/", digest, NULL), ":", '/');
}

/* A platform that is not stated is taken to be ours. */
static gboolean is_for_us(GVariant *platform)
{
    g_autofree char *os = text_field(platform, "os");
    g_autofree char *architecture = text_field(platform, "architecture");

    return (os == NULL || g_str_equal(os, "linux")) &&
           (architecture == NULL || g_str_equal(architecture, "amd64"));
}

static guint64 level_of(GVariant *platform)
{
    g_autofree char *variant = text_field(platform, "variant");

    return variant != NULL && variant[0] == 'v' ? MAX(g_ascii_strtoull(variant + 1, NULL, 10), 1)
                                                : 1;
}

/* A list need not state platforms, so the configuration decides. Clears an image that is not ours.
 */
static gboolean check_platform(CroftTree *archive, Image *image, GError **error)
{
    g_autoptr(GVariant) json = read_json(archive, image->config, "a{sv}", error);

    image->level = level_of(json);
    if (!is_for_us(json))
        image_clear(image);
    return json != NULL;
}

/*
 * Keeps the image that runs on the most processors, and of equals the first. @equals counts those,
 * but not the same image under another tag or with other compression.
 */
static void keep_best(Image *best, Image *found, gsize *equals)
{
    if (found->config == NULL)
        return;
    if (best->config == NULL || found->level < best->level) {
        image_clear(best);
        *best = *found;
        *found = (Image){NULL};
        *equals = 1;
    } else if (found->level == best->level && !g_str_equal(found->config, best->config)) {
        ++*equals;
    }
}

static gboolean count_manifest(Search *search, GError **error)
{
    return ++search->manifests <= MANIFESTS_MAX ||
           croft_tar_refuse(error, _("it lists more than %d images"), MANIFESTS_MAX);
}

static gboolean find_in_docker_manifest(Search *search, Image *best, GError **error)
{
    g_autoptr(GVariant) images = read_json(search->archive, DOCKER_MANIFEST, "av", error);
    gsize equals = 0;

    for (gsize i = 0; i < count(images); i++) {
        g_autoptr(GVariant) manifest = item(images, i, "a{sv}");
        g_autoptr(GVariant) layers = field(manifest, "Layers", "av");
        g_auto(Image) image = {text_field(manifest, "Config"),
                               g_ptr_array_new_with_free_func(g_free)};

        if (image.config == NULL)
            return refuse(DOCKER_MANIFEST, _("names no configuration"), error);
        for (gsize j = 0; j < count(layers); j++)
            g_ptr_array_add(image.layers, text_item(layers, j));
        if (!count_manifest(search, error) || !check_platform(search->archive, &image, error))
            return FALSE;
        keep_best(best, &image, &equals);
    }
    return images != NULL && (equals <= 1 || refuse_count(equals, error));
}

static gboolean find_in_oci(Search *search, const char *path, guint depth, Image *image,
                            GError **error);

/* The entries of an inner list are forms of one image, but the top one's may be different images.
 */
static gboolean find_in_list(Search *search, GVariant *manifests, guint depth, Image *best,
                             GError **error)
{
    gsize equals = 0;

    for (gsize i = 0; i < count(manifests); i++) {
        g_autoptr(GVariant) descriptor = item(manifests, i, "a{sv}");
        g_autoptr(GVariant) platform = field(descriptor, "platform", "a{sv}");
        g_autofree char *path = path_of_descriptor(descriptor);
        g_auto(Image) image = {NULL};

        if (!is_for_us(platform))
            continue;
        if (!count_manifest(search, error))
            return FALSE;
        if (croft_tree_find(search->archive, path, S_IFREG) == NULL) {
            if (search->absent == NULL)
                search->absent = g_steal_pointer(&path);
            continue;
        }
        if (!find_in_oci(search, path, depth + 1, &image, error))
            return FALSE;
        image.level = MAX(image.level, level_of(platform));
        keep_best(best, &image, &equals);
    }
    return depth > 0 || equals <= 1 || refuse_count(equals, error);
}

/* Signatures and attestations have manifests too, with layers that are no archives. */
static gboolean is_artifact(GVariant *layers)
{
    g_autoptr(GVariant) first = count(layers) > 0 ? item(layers, 0, "a{sv}") : NULL;
    g_autofree char *type = text_field(first, "mediaType");

    return type != NULL && strstr(type, "tar") == NULL;
}

static gboolean find_in_oci(Search *search, const char *path, guint depth, Image *image,
                            GError **error)
{
    g_autoptr(GVariant) json = read_json(search->archive, path, "a{sv}", error);
    g_autoptr(GVariant) manifests = field(json, "manifests", "av");
    g_autoptr(GVariant) layers = field(json, "layers", "av");
    g_autoptr(GVariant) config = field(json, "config", "a{sv}");

    if (json == NULL)
        return FALSE;
    if (manifests != NULL && depth < INDEX_DEPTH_MAX)
        return find_in_list(search, manifests, depth, image, error);
    if (is_artifact(layers))
        return TRUE;
    if (config == NULL)
        return refuse(path, _("names no configuration"), error);
    *image = (Image){path_of_descriptor(config), g_ptr_array_new_with_free_func(g_free),
                     .manifest = g_strdup(path)};
    for (gsize i = 0; i < count(layers); i++) {
        g_autoptr(GVariant) descriptor = item(layers, i, "a{sv}");
        g_ptr_array_add(image->layers, path_of_descriptor(descriptor));
    }
    return check_platform(search->archive, image, error);
}

static gboolean find_image(CroftTree *archive, Image *image, GError **error)
{
    Search search = {archive};
    /* A newer Docker writes both, and its index also lists platforms that it has left out. */
    gboolean searched = croft_tree_find(archive, DOCKER_MANIFEST, S_IFREG) != NULL
                            ? find_in_docker_manifest(&search, image, error)
                            : find_in_oci(&search, OCI_INDEX, 0, image, error);
    g_autofree char *absent = search.absent;

    if (!searched || image->config != NULL)
        return searched;
    if (absent != NULL)
        refuse(absent, _("is listed, but is not in it"), error);
    else
        refuse_count(0, error);
    return FALSE;
}

static void read_defaults(GVariant *config, CroftDefaults *defaults)
{
    g_autoptr(GVariant) variables = field(config, "Env", "av");

    defaults->variables = g_new0(char *, count(variables) + 1);
    for (gsize i = 0; i < count(variables); i++)
        defaults->variables[i] = text_item(variables, i);
    defaults->folder = text_field(config, "WorkingDir");
    defaults->user = text_field(config, "User");
    if (defaults->user == NULL || *defaults->user == '\0') {
        g_free(defaults->user);
        defaults->user = g_strdup("0");
    }
}

static gboolean read_diff_ids(GVariant *json, CroftSource *source, GError **error)
{
    g_autoptr(GVariant) rootfs = field(json, "rootfs", "a{sv}");
    g_autoptr(GVariant) ids = field(rootfs, "diff_ids", "av");
    gboolean valid = count(ids) == source->layers->len;

    /* Such an image can be used, but shares nothing. */
    if (!valid && count(ids) == 0)
        return TRUE;
    source->diff_ids = g_new0(char *, count(ids) + 1);
    for (gsize i = 0; valid && i < count(ids); i++) {
        source->diff_ids[i] = text_item(ids, i);
        valid = croft_digest_is_valid(source->diff_ids[i]);
    }
    return valid || croft_tar_refuse(error, _("its configuration does not have one SHA-256 diff "
                                              "id for each layer"));
}

/* Leaves @digest NULL without a @path. */
static gboolean hash_file(CroftTree *archive, const char *path, char **digest, GError **error)
{
    return path == NULL ||
           (*digest = digest_of(archive, croft_tree_find(archive, path, S_IFREG), error)) != NULL;
}

gboolean croft_container_read(CroftSource *source, GError **error)
{
    g_auto(Image) image = {NULL};
    g_autoptr(GVariant) json = find_image(source->archive, &image, error)
                                   ? read_json(source->archive, image.config, "a{sv}", error)
                                   : NULL;
    g_autoptr(GVariant) config = field(json, "config", "a{sv}");

    if (json == NULL)
        return FALSE;
    source->layers = g_steal_pointer(&image.layers);
    source->config = config != NULL ? croft_json_format(config) : g_strdup("{}");
    if (source->layers->len > CROFT_LAYERS_MAX)
        return croft_tar_refuse(error, _("its image has more than %d layers"), CROFT_LAYERS_MAX);
    if (strlen(source->config) > CONFIG_BYTES_MAX)
        return croft_tar_refuse(error,
                                _("its variables, labels and command take more than 512 KiB"));
    read_defaults(config, &source->defaults);
    return read_diff_ids(json, source, error) &&
           hash_file(source->archive, image.config, &source->config_digest, error) &&
           hash_file(source->archive, image.manifest, &source->digest, error);
}

gboolean croft_container_apply(CroftSource *source, guint index, CroftTree *root, GError **error)
{
    const char *path = source->layers->pdata[index];
    const CroftInode *blob = find_blob(source->archive, path, error);
    g_autoptr(CroftTar) tar = blob != NULL ? croft_tar_open_part(croft_tree_spool(root)->output.fd,
                                                                 blob->offset, blob->size, error)
                                           : NULL;

    if (tar == NULL || !croft_layer_apply(root, tar, TRUE, error))
        return FALSE;
    if (source->diff_ids == NULL)
        return TRUE;

    /* Other images will be given this layer's files for naming its diff id. */
    g_autofree char *diff_id = croft_tar_digest(tar, error);
    return diff_id != NULL &&
           (g_str_equal(diff_id, source->diff_ids[index]) ||
            refuse(path, _("is not the layer that the configuration names: its diff id is wrong"),
                   error));
}
