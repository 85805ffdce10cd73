/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The Manager's methods for E2B's templates. */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "machine/bus/images.h"
#include "machine/image/steps-upload.h"
#include "machine/image/steps.h"
#include "machine/records/images.h"

GVariant *croft_handle_prepare_steps(CroftBusRequest *request,
                                     const CroftPrepareStepsOptions *options, GError **error)
{
    g_autofree const char **names = g_variant_get_strv(options->names, NULL);
    CroftSize size = {.cpus = options->cpus, .memory = options->memory};
    g_autoptr(CroftBuild) build = croft_steps_prepare(
        request->host, &request->owner, croft_bus_request_get_name(request), names, &size, error);

    return croft_reply_build(build, error);
}

GVariant *croft_handle_start_steps(CroftBusRequest *request, const CroftStartStepsOptions *options,
                                   GError **error)
{
    g_autoptr(CroftBuild) build =
        croft_builds_find(request->host, &request->owner, croft_bus_request_get_name(request));
    g_autoptr(GVariant) steps = g_variant_get_child_value(request->call->parameters, 1);
    CroftStepsRequest start = {
        .steps = steps,
        .image = options->image,
        .reference = options->reference,
        .username = options->username,
        .password = options->password,
        .start_command = options->start_command,
        .ready_command = options->ready_command,
        .no_cache = options->no_cache,
    };

    if (build == NULL || !g_str_equal(build->kind, CROFT_IMAGE_STEPS)) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("No build with that id is waiting for its steps: ask for a new one"));
        return NULL;
    }
    return croft_steps_start(build, &start, error) ? croft_reply_build(build, error) : NULL;
}

GVariant *croft_handle_sign_upload(CroftBusRequest *request, GError **error)
{
    const char *hash = croft_bus_request_get_name(request);
    g_autofree char *token = croft_upload_sign(request->host, &request->rights, hash, error);

    if (token == NULL)
        return NULL;

    g_autoptr(CroftStoreItem) files = croft_upload_find(request->host, &request->owner, hash);
    return g_variant_new_parsed("({'token': <%s>, 'present': <%b>},)", token, files != NULL);
}

GVariant *croft_handle_describe_upload(CroftBusRequest *request, GError **error)
{
    CroftUpload upload;
    g_autofree CroftOwnerRecord *owner =
        croft_upload_verify(request->host, croft_bus_request_get_name(request), &upload, error)
            ? croft_records_get_owner(request->host, upload.owner.id, error)
            : NULL;

    return owner != NULL ? g_variant_new_parsed("({'owner': <%s>},)", owner->name) : NULL;
}

GVariant *croft_handle_open_upload(CroftBusRequest *request, GError **error)
{
    CroftUpload upload;

    return croft_upload_verify(request->host, croft_bus_request_get_name(request), &upload, error)
               ? croft_reply_stream(request, croft_upload_receive(request->host, &upload, error))
               : NULL;
}
