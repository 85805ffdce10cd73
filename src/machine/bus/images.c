/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The Manager's methods for images, builds and registries. */
#include "machine/bus/images.h"

#include "api/methods.h"
#include "common/file.h"
#include "machine/account/registries.h"
#include "machine/base/egress.h"
#include "machine/image/cache.h"
#include "machine/image/dockerfile.h"
#include "machine/image/follow.h"
#include "machine/image/pull.h"
#include "machine/sandbox/image-sync.h"

/* Takes @image, which may be NULL. */
static GVariant *reply_image(CroftImage *image)
{
    g_autoptr(CroftImage) taken = image;

    return taken != NULL ? croft_reply_one(croft_image_describe(taken)) : NULL;
}

GVariant *croft_reply_build(const CroftBuild *build, GError **error)
{
    return build != NULL
               ? croft_reply_one(croft_build_describe(build->host, &build->owner, build->id, error))
               : NULL;
}

static GVariant *reply_images(CroftHost *host, const CroftOwner *owner, GError **error)
{
    g_autoptr(GPtrArray) images = croft_images_find_all(host, owner, error);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (images == NULL)
        return NULL;
    for (guint i = 0; i < images->len; i++)
        g_variant_builder_add_value(&list, croft_image_describe(images->pdata[i]));
    return croft_reply_one(g_variant_builder_end(&list));
}

GVariant *croft_handle_list_images(CroftBusRequest *request, GError **error)
{
    return reply_images(request->host, &request->owner, error);
}

GVariant *croft_handle_list_shared_images(CroftBusRequest *request, GError **error)
{
    return reply_images(request->host, &(CroftOwner){0}, error);
}

GVariant *croft_handle_publish_images(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_image_sync_now(request->host, error));
}

GVariant *croft_handle_remove_shared_image(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_image_sync_now(request->host, error) &&
                            croft_image_delete(request->host, &(CroftOwner){0},
                                               croft_bus_request_get_name(request), error) &&
                            croft_image_sync_now(request->host, error));
}

GVariant *croft_handle_describe_image(CroftBusRequest *request, GError **error)
{
    return reply_image(croft_image_find(request->host, &request->owner,
                                        croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_delete_image(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_image_delete(request->host, &request->owner,
                                               croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_tag_image(CroftBusRequest *request, const CroftTagImageOptions *options,
                                 GError **error)
{
    return reply_image(croft_image_tag(request->host, &request->owner,
                                       croft_bus_request_get_name(request), options->name, error));
}

GVariant *croft_handle_import_image(CroftBusRequest *request,
                                    const CroftImportImageOptions *options, GError **error)
{
    croft_autofd int archive = croft_bus_request_get_fd(request, 0, error);

    return archive >= 0 ? reply_image(croft_image_import_own(request->host, &request->owner,
                                                             options->name, archive, error))
                        : NULL;
}

GVariant *croft_handle_pull_image(CroftBusRequest *request, const CroftPullImageOptions *options,
                                  GError **error)
{
    const char *reference = croft_bus_request_get_name(request);
    g_autofree char *egress = NULL;
    CroftBuild spec = {request->host,    request->owner,
                       CROFT_IMAGE_PULL, options->has_name ? options->name : reference,
                       reference,        .timeout = options->timeout_seconds};

    if (options->has_egress &&
        (spec.egress = egress = croft_egress_from_option(options->egress, error)) == NULL)
        return NULL;

    g_autoptr(CroftBuild) build = croft_pull_start(&spec, options->disk, error);
    return croft_reply_build(build, error);
}

GVariant *croft_handle_build_image(CroftBusRequest *request, const CroftBuildImageOptions *options,
                                   GError **error)
{
    croft_autofd int context = croft_bus_request_get_fd(request, 0, error);
    g_autofree char *egress = NULL;
    CroftBuild spec = {request->host, request->owner, CROFT_IMAGE_DOCKERFILE, options->name,
                       .timeout = options->timeout_seconds};
    CroftDockerfileRequest dockerfile = {options->file, options->target, options->build_args,
                                         options->no_cache, CROFT_BUS_SIZE(options)};

    if (context < 0 || (options->has_egress && (spec.egress = egress = croft_egress_from_commas(
                                                    options->egress, error)) == NULL))
        return NULL;

    g_autoptr(CroftBuild) build = croft_dockerfile_start(&spec, &dockerfile, context, error);
    return croft_reply_build(build, error);
}

GVariant *croft_handle_list_builds(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_builds_describe(request->host, request->owner.id, error));
}

GVariant *croft_handle_describe_build(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_build_describe(request->host, &request->owner,
                                                croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_get_build_log(CroftBusRequest *request,
                                     const CroftGetBuildLogOptions *options, GError **error)
{
    return croft_reply_one(croft_build_get_log(request->host, &request->owner,
                                               croft_bus_request_get_name(request), options->after,
                                               options->wait_seconds, error));
}

GVariant *croft_handle_cancel_build(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftBuild) build =
        croft_builds_find(request->host, &request->owner, croft_bus_request_get_name(request));

    if (build != NULL &&
        (!croft_build_cancel(build, error) || !croft_build_await_end(build, error)))
        return NULL;
    return croft_handle_describe_build(request, error);
}

GVariant *croft_handle_clear_build_cache(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_build_cache_clear(request->host, request->owner.id, error));
}

GVariant *croft_handle_list_registries(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_registries_describe(request->host, request->owner.id, error));
}

GVariant *croft_handle_login_registry(CroftBusRequest *request,
                                      const CroftLoginRegistryOptions *options, GError **error)
{
    return croft_reply_one(croft_registry_login(request->host, request->owner.id,
                                                croft_bus_request_get_name(request),
                                                options->username, options->password, error));
}

GVariant *croft_handle_logout_registry(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_registry_logout(request->host, request->owner.id,
                                                  croft_bus_request_get_name(request), error));
}
