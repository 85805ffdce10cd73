/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/volume-stream.h"

#include "gateway/backend/backend.h"

CroftGuestStream *croft_volume_stream_open(CroftHttpRequest *request, const char *operation,
                                           GError **error)
{
    g_autoptr(GVariant) options = croft_params_take_all(request->fields);
    CroftBusCall call = {
        CROFT_MANAGER_PATH,
        "OpenVolumeStream",
        {g_variant_new_string(request->captures[0]), g_variant_new_string(operation)},
        options,
    };
    int socket = -1;
    g_autoptr(GVariant) reply = croft_backend_call(request, &call, &socket, error);

    return reply != NULL ? croft_guest_stream_new(request, socket) : NULL;
}
