/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "croft/create.h"

#include "common/image-name.h"
#include "common/json.h"
#include "croft/builds.h"
#include "croft/call.h"

static gboolean is_missing(const char *name)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) image =
        croft_http_call(&(CroftTarget){"GET", "images", name}, NULL, &error);

    return g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND);
}

static gboolean pull(const CroftCli *cli, const char *reference, GError **error)
{
    g_autoptr(CroftProgress) progress = croft_progress_start_long(cli, _("Pulling"));

    croft_build_catch_interrupt();

    g_autoptr(GVariant) build =
        croft_http_call(&(CroftTarget){"POST", "images", NULL, "pull"},
                        g_variant_new_parsed("{'reference': <%s>}", reference), error);
    g_autoptr(GVariant) image =
        croft_build_wait(cli, build, CROFT_BUILD_LOG_HIDDEN, progress, error);
    return image != NULL;
}

static GVariant *create(const CroftCli *cli, GVariant *body, GError **error)
{
    return croft_cli_call(cli, _("Starting a sandbox"), &(CroftTarget){"POST", "sandboxes"}, body,
                          error);
}

GVariant *croft_create_sandbox(const CroftCli *cli, GVariantDict *fields, GError **error)
{
    g_autoptr(GVariant) body = g_variant_ref_sink(g_variant_dict_end(fields));
    const char *image = croft_output_text(body, "image");
    g_autoptr(GError) cause = NULL;

    if (!croft_image_name_is_remote(image) || !croft_progress_shows_long(cli))
        return create(cli, body, error);

    /* The host would pull it too, but could not tell us how far it is. */
    GVariant *sandbox =
        create(cli, croft_json_object_prepend(body, "pull", g_variant_new_boolean(FALSE)), &cause);
    if (g_error_matches(cause, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) && is_missing(image))
        return pull(cli, image, error) ? create(cli, body, error) : NULL;
    if (sandbox == NULL)
        g_propagate_error(error, g_steal_pointer(&cause));
    return sandbox;
}
