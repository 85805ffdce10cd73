/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/pull.h"

#include <glib/gi18n.h>

#include "common/image-name.h"
#include "machine/account/registries.h"
#include "machine/image/builder.h"
#include "machine/image/script.h"
#include "machine/sandbox/delete.h"

/* A pull only downloads. */
#define PULL_CPUS_MAX 2
#define PULL_MEMORY_MAX (2 * CROFT_GIB)

static gboolean choose_size(CroftHost *host, const CroftOwner *owner, gint64 disk, CroftSize *size,
                            GError **error)
{
    const CroftSize *usual = &host->settings.default_size;
    CroftSizeRequest request = {
        NULL, {MIN(usual->cpus, PULL_CPUS_MAX), MIN(usual->memory, PULL_MEMORY_MAX), disk}};

    return croft_builder_choose_size(host, owner, &request, size, error);
}

static char *format_login(CroftBuild *build, const char *reference, const CroftRegistryLogin *given,
                          GError **error)
{
    g_autofree char *registry = croft_image_name_registry(reference);

    if (given == NULL)
        return croft_registries_format(build->host, &build->owner, registry, error);
    return croft_registry_format(&(CroftRegistryLogin){registry, given->username, given->password});
}

gboolean croft_pull_fetch(CroftBuild *build, const char *reference, const CroftRegistryLogin *login,
                          gint64 disk, CroftFetched *fetched, GError **error)
{
    CroftScriptCall resolve = {(const char *[]){"resolve", reference, NULL}};
    g_autoptr(CroftStoreItem) builder = NULL;
    g_autoptr(GVariant) result = NULL;
    g_autofree char *auth = NULL;
    CroftSize size;

    return croft_image_name_check(reference, error) &&
           choose_size(build->host, &build->owner, disk, &size, error) &&
           (auth = format_login(build, reference, login, error)) != NULL &&
           (builder = croft_builder_get_image(build->host, error)) != NULL &&
           croft_builder_start(build, builder, &size, TRUE, error) &&
           croft_script_do(build, "login", auth, error) &&
           croft_script_call(build, &resolve, &result, error) &&
           croft_fetched_receive(fetched, build, result, error) &&
           croft_sandbox_delete(build->host, build->id, error);
}

static gboolean pull(CroftBuild *build, gpointer disk, GError **error)
{
    g_auto(CroftFetched) fetched = {NULL};
    /* It is the registry's image, whichever client asked for it. */
    CroftOwner owner = {build->owner.id};

    return croft_pull_fetch(build, build->source, NULL, *(gint64 *)disk, &fetched, error) &&
           croft_fetched_record(&fetched, build, &owner, error);
}

CroftBuild *croft_pull_start(const CroftBuild *spec, gint64 disk, GError **error)
{
    g_autoptr(CroftBuild) build = NULL;
    CroftSize size;

    if (!croft_image_name_check(spec->source, error) ||
        !choose_size(spec->host, &spec->owner, disk, &size, error) ||
        !croft_builder_check_image(spec->host, error) ||
        (build = croft_build_new(spec, error)) == NULL ||
        !croft_build_start(build, pull, g_memdup2(&disk, sizeof disk), g_free, error))
        return NULL;
    return g_steal_pointer(&build);
}

/* Leaves *@build NULL if the image is there. */
static gboolean join_or_start(CroftHost *host, const CroftOwner *owner, const char *name,
                              CroftBuild **build, GError **error)
{
    G_GNUC_UNUSED g_autoptr(CroftLock) lock = croft_images_lock(host, owner->id);
    CroftBuild spec = {host, *owner, CROFT_IMAGE_PULL, name, name};
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftImage) image = croft_image_find(host, owner, name, &failure);

    if (image != NULL)
        return TRUE;
    if (!g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    return (*build = croft_builds_find_pull(host, owner, name)) != NULL ||
           (*build = croft_pull_start(&spec, 0, error)) != NULL;
}

gboolean croft_pull_if_missing(CroftHost *host, const CroftOwner *owner, const char *name,
                               GError **error)
{
    g_autoptr(CroftBuild) build = NULL;

    if (!croft_image_name_is_remote(name))
        return TRUE;
    if (!join_or_start(host, owner, name, &build, error))
        return FALSE;
    if (build == NULL)
        return TRUE;

    g_autoptr(CroftBuildRecord) ended =
        croft_build_await_end(build, error)
            ? croft_records_find_build(host, owner, build->id, error)
            : NULL;
    if (ended == NULL || ended->error == NULL)
        return ended != NULL;
    /* A client would try a cancelled one again by itself. */
    return croft_fail(error,
                      g_str_equal(ended->state, CROFT_BUILD_CANCELLED)
                          ? CROFT_ERROR_WRONG_STATE
                          : croft_error_from_code(ended->error),
                      _("Cannot pull %s: %s"), name, ended->message);
}
