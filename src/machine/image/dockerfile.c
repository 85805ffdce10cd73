/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * buildah keeps its cache of steps on the builder's disk, so that disk is sealed after a build, and
 * the next one boots from it. Each image name has its own, or builds at one time would lose each
 * other's steps.
 */
#include "machine/image/dockerfile.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/file.h"
#include "common/image-name.h"
#include "common/json.h"
#include "machine/account/registries.h"
#include "machine/image/builder.h"
#include "machine/image/cache.h"
#include "machine/image/import.h"
#include "machine/image/script.h"
#include "machine/node/guest.h"
#include "machine/sandbox/image-copies.h"

#define LOCAL_BASES_MAX 32
#define READ_TIMEOUT (10 * G_TIME_SPAN_MINUTE)

typedef struct {
    GStrv arguments; /* of the script */
    CroftSize size;
    CroftSpoolFile *context;
} Job;

static void job_free(gpointer data)
{
    Job *job = data;

    g_strfreev(job->arguments);
    g_clear_pointer(&job->context, croft_spool_file_free);
    g_free(job);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* The builder fetches a pulled one itself, with the layers that let the result share it. */
static gboolean is_local(const CroftImage *image)
{
    g_autofree char *source = image->source != NULL ? croft_image_name_key(image->source) : NULL;

    return g_strcmp0(image->kind, CROFT_IMAGE_PULL) != 0 || g_strcmp0(source, image->key) != 0;
}

static gboolean offer_images(CroftBuild *build, GError **error)
{
    g_autoptr(GPtrArray) images = croft_images_find_all(build->host, &build->owner, error);
    GVariantBuilder ids = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    if (images == NULL)
        return FALSE;
    for (guint i = 0; i < images->len; i++) {
        const CroftImage *image = images->pdata[i];

        if (croft_image_is_trusted(image, &build->owner))
            g_variant_builder_add(&ids, "{ss}", image->key,
                                  is_local(image) ? image->disk_item : image->digest);
    }

    g_autofree char *json = croft_json_format(g_variant_builder_end(&ids));
    return croft_script_do(build, "images", json, error);
}

typedef struct {
    CroftHost *host;
    int stream;
} RootStream;

static GBytes *read_root(gpointer data, GError **error)
{
    const RootStream *root = data;

    for (;;) {
        g_autoptr(CroftRecord) record = croft_guest_receive(
            root->host, root->stream, g_get_monotonic_time() + READ_TIMEOUT, error);

        if (record == NULL || !croft_record_check_end(record, error))
            return NULL;
        if (record->type == CROFT_RECORD_END)
            return g_bytes_new(NULL, 0);
        if (record->type == CROFT_RECORD_DATA && record->fields.size > 0)
            return g_bytes_ref(record->payload);
    }
}

static gboolean supply_image(CroftBuild *build, const char *name, GError **error)
{
    g_autoptr(CroftLock) lock = NULL;
    g_autoptr(CroftImage) image =
        croft_image_obtain(build->host, &build->owner, name, &lock, error);
    croft_autofd int stream = image != NULL
                                  ? croft_store_read_disk(build->host->store, image->disk_item,
                                                          "root.read", "/", NULL, error)
                                  : -1;

    g_clear_pointer(&lock, croft_lock_release);
    if (stream < 0)
        return FALSE;

    g_autofree char *step = g_strdup_printf(_("Copying the image %s"), image->name);
    CroftScriptCall add = {(const char *[]){"add", image->key, image->disk_item,
                                            image->config != NULL ? image->config : "{}", NULL},
                           read_root, &(RootStream){build->host, stream}};
    croft_build_begin_step(build, step);
    return croft_script_call(build, &add, NULL, error);
}

/* *@answer is as croft_script_call() leaves it. */
static gboolean run_steps(CroftBuild *build, const Job *job, GVariant **answer, GError **error)
{
    CroftScriptCall call = {(const char *const *)job->arguments};

    for (int supplied = 0; supplied <= LOCAL_BASES_MAX; supplied++) {
        g_autoptr(GError) failure = NULL;

        if (croft_script_call(build, &call, answer, &failure))
            return TRUE;
        if (*answer == NULL || croft_vardict_text(*answer, "need") == NULL) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }

        g_autoptr(GVariant) request = g_steal_pointer(answer);
        if (!supply_image(build, croft_vardict_text(request, "need"), error))
            return FALSE;
    }
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A Dockerfile may use %d of Croft's own images"), LOCAL_BASES_MAX);
}

static gboolean start_builder(CroftBuild *build, Job *job, CroftStoreItem *builder, const char *key,
                              GError **error)
{
    g_autoptr(CroftStoreItem) cache = croft_build_cache_get(build, builder->id, key);
    g_autofree char *auth = croft_registries_format(build->host, &build->owner, NULL, error);
    CroftScriptCall unpack = {(const char *[]){"context", NULL}, croft_input_from_file,
                              &job->context->fd};

    if (cache == NULL)
        cache = croft_build_cache_get(build, builder->id, NULL);
    if (auth == NULL ||
        !croft_builder_start(build, cache != NULL ? cache : builder, &job->size, cache == NULL,
                             error) ||
        !croft_script_do(build, "login", auth, error) || !offer_images(build, error) ||
        !croft_script_call(build, &unpack, NULL, error))
        return FALSE;
    g_clear_pointer(&job->context, croft_spool_file_free);
    return TRUE;
}

/* Or NULL, which costs only the cache. */
static CroftStoreItem *seal_builder(CroftBuild *build)
{
    g_autoptr(GError) error = NULL;
    CroftStoreItem *disk =
        croft_script_do(build, "tidy", NULL, &error) ? croft_builder_finish(build, &error) : NULL;

    if (disk == NULL && croft_build_check(build, NULL))
        croft_build_log(build, _("The cache was not kept: %s"), error->message);
    return disk;
}

static gboolean run(CroftBuild *build, gpointer data, GError **error)
{
    g_autoptr(CroftStoreItem) builder = croft_builder_get_image(build->host, error);
    g_autofree char *key = croft_image_name_key(build->name);
    g_auto(CroftFetched) fetched = {NULL};
    g_autoptr(GVariant) answer = NULL;
    gboolean keep_cache = FALSE;

    if (builder == NULL || !start_builder(build, data, builder, key, error))
        return FALSE;

    /* After a step has failed, its author mends it and builds again. */
    gboolean built = run_steps(build, data, &answer, error);
    if (!built && answer != NULL)
        g_variant_lookup(answer, "keepCache", "b", &keep_cache);
    if (built ? !croft_fetched_receive(&fetched, build, answer, error) : !keep_cache)
        return FALSE;

    g_autoptr(CroftStoreItem) cache = seal_builder(build);
    if (built && !croft_fetched_record(&fetched, build, &build->owner, error))
        return FALSE;
    if (cache != NULL)
        croft_build_cache_put(build, builder->id, key, cache);
    return built;
}

static void add_option(GStrvBuilder *words, const char *option, const char *value)
{
    g_autofree char *word = value != NULL ? g_strconcat(option, value, NULL) : NULL;

    if (word != NULL)
        g_strv_builder_add(words, word);
}

static GStrv make_arguments(const CroftDockerfileRequest *request)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();

    g_strv_builder_add(words, "build");
    add_option(words, "--file=", request->file);
    add_option(words, "--target=", request->target);
    add_option(words, "--no-cache", request->no_cache ? "" : NULL);
    for (gsize i = 0; request->arguments != NULL && i < g_variant_n_children(request->arguments);
         i++) {
        const char *name, *value;

        g_variant_get_child(request->arguments, i, "{&s&s}", &name, &value);
        g_autofree char *assignment = g_strconcat(name, "=", value, NULL);
        add_option(words, "--build-arg=", assignment);
    }
    return g_strv_builder_end(words);
}

CroftBuild *croft_dockerfile_start(const CroftBuild *spec, const CroftDockerfileRequest *request,
                                   int context, GError **error)
{
    CroftHost *host = spec->host;
    g_autoptr(Job) job = g_new0(Job, 1);
    CroftBuild with_input = *spec;

    /* All that can be refused is, before the upload. */
    if (!croft_image_check_name(host, &spec->owner, spec->name, error) ||
        (request->arguments != NULL && !croft_variables_check(request->arguments, error)) ||
        !croft_builder_choose_size(host, &spec->owner, &request->size, &job->size, error) ||
        !croft_builder_check_image(host, error) ||
        (job->context =
             croft_spool_file_new(host, spec->owner.id, CROFT_BUILD_CONTEXT_BYTES_MAX,
                                  croft_builds_sum_input(host, spec->owner.id), error)) == NULL ||
        !croft_spool_file_receive(job->context, context, error))
        return NULL;
    if (job->context->size == 0) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("The context is empty: send a tar, or a Dockerfile"));
        return NULL;
    }
    job->arguments = make_arguments(request);
    with_input.input_bytes = job->context->size;

    g_autoptr(CroftBuild) build = croft_build_new(&with_input, error);
    return build != NULL && croft_build_start(build, run, g_steal_pointer(&job), job_free, error)
               ? g_steal_pointer(&build)
               : NULL;
}
