/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A step's key is a hash of it and of the key before, back to the id of the disk that the steps
 * begin from. A build starts from the last disk that the cache has, and runs the steps after that.
 */
#include "machine/image/steps.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/image-name.h"
#include "machine/account/registries.h"
#include "machine/image/builder.h"
#include "machine/image/cache.h"
#include "machine/image/pull.h"
#include "machine/image/steps-guest.h"
#include "machine/image/steps-upload.h"
#include "machine/sandbox/image-copies.h"

/* No image's name has a space, so these are nobody else's families. */
#define STEPS_FAMILY "steps disks"
#define PULLS_FAMILY "steps pulls"

typedef struct {
    GPtrArray *steps; /* the user's, between our own first and last */
    GPtrArray *files; /* an item or NULL for each, held so that the cache cannot drop it */
    char *image;
    char *reference;
    char *username;
    char *password;
    gboolean no_cache;
    gboolean starts; /* the image gets memory */

    CroftStoreItem *source;
    CroftSize size;
    gboolean has_pool;
} Plan;

static void plan_free(gpointer data)
{
    Plan *plan = data;

    g_clear_pointer(&plan->steps, g_ptr_array_unref);
    for (guint i = 0; i < plan->files->len; i++)
        g_clear_pointer(&plan->files->pdata[i], croft_item_unref);
    g_ptr_array_unref(plan->files);
    g_free(plan->image);
    g_free(plan->reference);
    g_free(plan->username);
    g_free(plan->password);
    g_clear_pointer(&plan->source, croft_item_unref);
    g_free(plan);
}

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

static gboolean is_of_template(const CroftImage *image, const char *template)
{
    return g_strcmp0(image->kind, CROFT_IMAGE_STEPS) == 0 &&
           g_strcmp0(image->source, template) == 0;
}

static gboolean check_name(CroftHost *host, const CroftOwner *owner, const char *template,
                           const char *name, GError **error)
{
    if (!croft_image_check_name(host, owner, name, error))
        return FALSE;
    if (strpbrk(template, ":@") != NULL || strchr(name, '@') != NULL ||
        strcspn(name, ":") != strlen(template) || !g_str_has_prefix(name, template))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"%s\" must be the template's name, perhaps with a tag"), name);

    g_autoptr(CroftImage) other = croft_image_find(host, owner, name, NULL);
    return other == NULL || other->owner == 0 || is_of_template(other, template) ||
           croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                      _("Your image \"%s\" was not built through E2B's SDK: choose another name, "
                        "or delete it with \"croft image rm\""),
                      name);
}

CroftBuild *croft_steps_prepare(CroftHost *host, const CroftOwner *owner, const char *template,
                                const char *const *names, const CroftSize *size, GError **error)
{
    g_autofree char *joined = g_strjoinv(" ", (char **)names);
    CroftBuild spec = {host, *owner, CROFT_IMAGE_STEPS, names[0], template, .names = joined};
    guint count = g_strv_length((char **)names);

    if (count == 0 || count > CROFT_STEPS_NAMES_MAX) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Give from 1 to %d tags at once"),
                   (int)CROFT_STEPS_NAMES_MAX);
        return NULL;
    }
    for (guint i = 0; i < count; i++) {
        if (!check_name(host, owner, template, names[i], error))
            return NULL;
    }
    return croft_size_request_apply(&(CroftSizeRequest){NULL, *size}, 0, &spec.size, error)
               ? croft_build_new(&spec, error)
               : NULL;
}

static gboolean pull_source(CroftBuild *build, Plan *plan, GError **error)
{
    g_autofree char *key = croft_image_name_key(plan->reference);
    CroftRegistryLogin login = {NULL, plan->username, plan->password};
    g_auto(CroftFetched) fetched = {NULL};

    if (!plan->no_cache && (plan->source = croft_build_cache_get(build, PULLS_FAMILY, key)) != NULL)
        return TRUE;
    if (!croft_pull_fetch(build, plan->reference, plan->username != NULL ? &login : NULL, 0,
                          &fetched, error) ||
        (plan->source = croft_fetched_unpack(&fetched, build, error)) == NULL)
        return FALSE;
    croft_build_log(build, _("Pulled %s"), fetched.digest);
    croft_build_cache_put(build, PULLS_FAMILY, key, plan->source);
    return TRUE;
}

/* Leaves the source NULL, and *@found too, if it has to be pulled. */
static gboolean find_source(CroftBuild *build, Plan *plan, CroftImage **found, GError **error)
{
    g_autoptr(CroftLock) lock = NULL;
    g_autoptr(CroftImage) image =
        croft_image_obtain(build->host, &build->owner,
                           plan->reference != NULL ? plan->reference : plan->image, &lock, error);

    if (plan->reference != NULL) {
        /* A template may be named after its base, and must not then be built on itself. */
        if (image != NULL ? is_of_template(image, build->source) ||
                                (plan->no_cache && g_strcmp0(image->kind, CROFT_IMAGE_PULL) == 0)
                          : g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
            g_clear_error(error);
            return TRUE;
        }
    }
    if (image == NULL)
        return FALSE;
    plan->source = croft_store_get(build->host->store, image->disk_item, error);
    *found = g_steal_pointer(&image);
    return plan->source != NULL;
}

static gboolean choose_source(CroftBuild *build, Plan *plan, GError **error)
{
    const CroftSize *usual = &build->host->settings.default_size;
    const char *name = plan->reference != NULL ? plan->reference : plan->image;
    g_autofree char *text =
        g_strconcat("FROM ", name != NULL ? name : build->host->settings.default_image, NULL);
    g_autoptr(CroftImage) image = NULL;

    croft_build_begin_step(build, text);
    if (!find_source(build, plan, &image, error) ||
        (plan->source == NULL && !pull_source(build, plan, error)))
        return FALSE;

    /* An image is nearly full, unless steps made it. Leave the steps half of a usual disk. */
    gboolean has_room = image != NULL && g_strcmp0(image->kind, CROFT_IMAGE_STEPS) == 0;
    plan->size = (CroftSize){
        .cpus = build->size.cpus > 0 ? build->size.cpus : usual->cpus,
        .memory = build->size.memory > 0 ? build->size.memory : usual->memory,
        .disk = MAX(usual->disk, plan->source->size + (has_room ? 0 : usual->disk / 2)),
    };
    plan->size.disk += (CROFT_MIB - plan->size.disk % CROFT_MIB) % CROFT_MIB;
    plan->has_pool = name == NULL && croft_size_equal(&plan->size, usual);
    plan->starts |= plan->image != NULL && image != NULL && image->memory_item != NULL;
    return TRUE;
}

static GStrv make_keys(const Plan *plan)
{
    GStrv keys = g_new0(char *, plan->steps->len + 1);

    for (guint i = 0; i < plan->steps->len; i++)
        keys[i] = croft_step_key(plan->steps->pdata[i], i > 0 ? keys[i - 1] : plan->source->id);
    return keys;
}

/* Sets @count to how many steps the disk has behind it. */
static CroftStoreItem *find_cached(CroftBuild *build, const Plan *plan, char **keys, guint *count)
{
    CroftStep **steps = (CroftStep **)plan->steps->pdata;

    for (*count = 0; !plan->no_cache && *count < plan->steps->len && !steps[*count]->force;)
        ++*count;
    for (; *count > 0; --*count) {
        CroftStoreItem *disk = steps[*count - 1]->sets_defaults
                                   ? NULL
                                   : croft_build_cache_get(build, STEPS_FAMILY, keys[*count - 1]);

        if (disk != NULL)
            return disk;
    }
    return croft_item_ref(plan->source);
}

/* The gateway tells E2B's SDK what is in the brackets. */
static char *name_step(const Plan *plan, guint index)
{
    const CroftStep *step = plan->steps->pdata[index];
    guint total = plan->steps->len - 2;

    if (index == 0 || index > total)
        return g_strdup_printf("[%s] %s", index == 0 ? "base" : "finalize", step->text);
    return g_strdup_printf("[%u/%u] %s", index, total, step->text);
}

static gboolean run_step(CroftBuild *build, const Plan *plan, guint index, GError **error)
{
    g_autofree char *name = name_step(plan, index);
    CroftStoreItem *files = plan->files->pdata[index];

    croft_build_log(build, "%s", name);
    croft_build_set_progress(build, &(CroftBuildProgress){name, "steps", index, plan->steps->len});
    if ((files == NULL || croft_steps_send_files(build, files, error)) &&
        croft_steps_run(build, plan->steps->pdata[index], error))
        return TRUE;
    g_prefix_error(error, "%s: ", name);
    return FALSE;
}

static gboolean cache_step(CroftBuild *build, const char *key, GError **error)
{
    g_auto(CroftCopy) copy = {NULL};

    if (!croft_builder_copy(build, FALSE, &copy, error))
        return FALSE;
    croft_build_cache_put(build, STEPS_FAMILY, key, copy.disk);
    return TRUE;
}

/* Returns the sealed disk that all the steps make. The build has no sandbox afterwards. */
static CroftStoreItem *run_steps(CroftBuild *build, const Plan *plan, GError **error)
{
    g_auto(GStrv) keys = make_keys(plan);
    guint last = plan->steps->len - 1, cached;
    g_autoptr(CroftStoreItem) disk = find_cached(build, plan, keys, &cached);

    for (guint i = 1; i < MIN(cached, last); i++) {
        g_autofree char *name = name_step(plan, i);

        croft_build_log(build, "CACHED %s", name);
    }
    if (cached > last)
        return g_steal_pointer(&disk);
    if (!croft_builder_start(build, disk, &plan->size, plan->has_pool && cached == 0, error) ||
        !croft_steps_enter(build, error))
        return NULL;
    for (guint i = cached; i <= last; i++) {
        if (!run_step(build, plan, i, error) ||
            (i < last && !((CroftStep *)plan->steps->pdata[i])->sets_defaults &&
             !cache_step(build, keys[i], error)))
            return NULL;
    }

    CroftStoreItem *made = croft_builder_finish(build, error);
    if (made != NULL)
        croft_build_cache_put(build, STEPS_FAMILY, keys[last], made);
    return made;
}

static gboolean record(CroftBuild *build, const CroftCopy *made, const CroftSize *size,
                       GError **error)
{
    g_auto(GStrv) names = g_strsplit(build->names, " ", -1);
    CroftImage spec = {
        .kind = CROFT_IMAGE_STEPS,
        .source = build->source,
        .build = build->id,
        .disk_item = made->disk->id,
        .memory_item = made->memory != NULL ? made->memory->id : NULL,
        .size = {.cpus = size->cpus, .memory = size->memory, .disk = made->disk->size},
    };

    for (char **name = names; (spec.name = *name) != NULL; name++) {
        g_autoptr(CroftImage) image =
            check_name(build->host, &build->owner, build->source, *name, error)
                ? croft_image_put(build->host, &build->owner, &spec, error)
                : NULL;

        if (image == NULL)
            return FALSE;
    }
    return TRUE;
}

/* The start command gets a fresh boot, so it finds the same whether the steps ran or were cached.
 */
static gboolean build_template(CroftBuild *build, gpointer data, GError **error)
{
    Plan *plan = data;
    g_auto(CroftCopy) made = {NULL};

    if (!choose_source(build, plan, error) || (made.disk = run_steps(build, plan, error)) == NULL)
        return FALSE;
    if (plan->starts) {
        g_autoptr(CroftStoreItem) disk = g_steal_pointer(&made.disk);

        if (!croft_builder_start(build, disk, &plan->size, FALSE, error) ||
            !croft_steps_start_program(build, error) ||
            !croft_builder_copy(build, TRUE, &made, error))
            return FALSE;
    }
    return croft_build_check(build, error) && record(build, &made, &plan->size, error);
}

static gboolean check_source(const CroftStepsRequest *request, GError **error)
{
    if (request->image != NULL && request->reference != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Give one of \"image\" and \"reference\""));
    if ((request->username != NULL || request->password != NULL) &&
        !croft_registry_check_login(request->username, request->password, error))
        return FALSE;
    return request->reference == NULL || croft_image_name_check(request->reference, error);
}

static gboolean hold_files(CroftBuild *build, Plan *plan, GError **error)
{
    g_ptr_array_set_size(plan->files, (int)plan->steps->len);
    for (guint i = 0; i < plan->steps->len; i++) {
        const char *hash = ((CroftStep *)plan->steps->pdata[i])->files;

        if (hash != NULL &&
            (plan->files->pdata[i] = croft_upload_obtain(build->host, &build->owner, hash)) == NULL)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("Step %u: its files were not uploaded, or the cache had no room to "
                                "keep them: build again"),
                              i);
    }
    return TRUE;
}

static Plan *make_plan(CroftBuild *build, const CroftStepsRequest *request, GError **error)
{
    g_autoptr(Plan) plan = g_new(Plan, 1);
    CroftStep *finish;

    *plan = (Plan){
        .files = g_ptr_array_new(),
        .image = g_strdup(request->image),
        .reference = g_strdup(request->reference),
        .username = g_strdup(request->username),
        .password = g_strdup(request->password),
        .no_cache = request->no_cache,
    };
    if (!check_source(request, error) ||
        (plan->steps = croft_steps_parse(request->steps, error)) == NULL ||
        (finish = croft_step_new_finish(request->start_command, request->ready_command, error)) ==
            NULL)
        return NULL;
    plan->starts = *finish->call[1] != '\0' || *finish->call[2] != '\0';
    g_ptr_array_insert(plan->steps, 0, croft_step_new_begin(request->image != NULL));
    g_ptr_array_add(plan->steps, finish);
    return hold_files(build, plan, error) ? g_steal_pointer(&plan) : NULL;
}

gboolean croft_steps_start(CroftBuild *build, const CroftStepsRequest *request, GError **error)
{
    Plan *plan = make_plan(build, request, error);

    return plan != NULL && croft_build_start(build, build_template, plan, plan_free, error);
}
