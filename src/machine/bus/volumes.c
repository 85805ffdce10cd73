/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods for volumes. */
#include "machine/sandbox/volumes.h"

#include <glib/gi18n.h>

#include "api/methods.h"
#include "channel/stream.h"
#include "machine/account/keys.h"
#include "machine/bus/methods.h"
#include "machine/sandbox/attach.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/reconcile.h"

GVariant *croft_handle_create_volume(CroftBusRequest *request,
                                     const CroftCreateVolumeOptions *options, GError **error)
{
    return croft_reply_one(croft_volume_create(
        request->host, &request->owner, options->name,
        options->has_size ? options->size : CROFT_VOLUME_SIZE_DEFAULT, options->for_e2b, error));
}

GVariant *croft_handle_list_volumes(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_volumes_list(request->host, &request->owner, error));
}

GVariant *croft_handle_get_volume(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_volume_describe(request->host, &request->owner,
                                                 croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_resize_volume(CroftBusRequest *request,
                                     const CroftResizeVolumeOptions *options, GError **error)
{
    return croft_volume_resize(request->host, &request->owner, croft_bus_request_get_name(request),
                               options->size, error)
               ? croft_handle_get_volume(request, error)
               : NULL;
}

GVariant *croft_handle_delete_volume(CroftBusRequest *request, GError **error)
{
    return croft_reply_done(croft_volume_delete(request->host, &request->owner,
                                                croft_bus_request_get_name(request), error));
}

GVariant *croft_handle_derive_volume_key(CroftBusRequest *request, GError **error)
{
    g_autofree CroftVolumeRecord *volume = croft_records_find_volume(
        request->host, &request->owner, croft_bus_request_get_name(request), error);
    g_autofree char *key =
        volume != NULL ? croft_key_derive(request->host, &request->rights, volume->id, error)
                       : NULL;

    return key != NULL ? g_variant_new_parsed("({'id': <%s>, 'name': <%s>, 'key': <%s>},)",
                                              volume->id, volume->name, key)
                       : NULL;
}

GVariant *croft_handle_open_volume_stream(CroftBusRequest *request,
                                          const CroftOpenVolumeStreamOptions *options,
                                          GError **error)
{
    const char *operation;

    g_variant_get_child(request->call->parameters, 1, "&s", &operation);
    /* The server's other operations are for this service alone. */
    if (!g_str_has_prefix(operation, "file.") && !g_str_has_prefix(operation, "archive.")) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("A volume has the file and archive operations, and each needs a path"));
        return NULL;
    }

    g_autoptr(GByteArray) fields = croft_request_new(operation);
    croft_bus_add_fields(fields, croft_open_volume_stream_options, options);
    return croft_reply_stream(request, croft_volume_open_stream(request->host, &request->owner,
                                                                croft_bus_request_get_name(request),
                                                                fields, error));
}

GVariant *croft_handle_attach_volume(CroftBusRequest *request,
                                     const CroftAttachVolumeOptions *options, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(request->host, request->sandbox, error);
    CroftMountRecord wanted = {
        .volume_name = options->name, .path = options->path, .read_only = options->read_only};

    return sandbox != NULL && croft_sandbox_attach(sandbox, &request->owner, &wanted, error)
               ? croft_reply_one(croft_sandbox_describe(sandbox, TRUE, error))
               : NULL;
}

GVariant *croft_handle_detach_volume(CroftBusRequest *request,
                                     const CroftDetachVolumeOptions *options, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(request->host, request->sandbox, error);

    return sandbox != NULL && croft_sandbox_detach(sandbox, &request->owner, options->name, error)
               ? croft_reply_one(croft_sandbox_describe(sandbox, TRUE, error))
               : NULL;
}
