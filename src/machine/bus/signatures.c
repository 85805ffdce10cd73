/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The method for signed URLs. */
#include "machine/account/signatures.h"

#include "api/methods.h"
#include "machine/bus/methods.h"

GVariant *croft_handle_check_signature(CroftBusRequest *request,
                                       const CroftCheckSignatureOptions *options, GError **error)
{
    CroftSignedRequest signed_request = {
        .signature = croft_bus_request_get_name(request),
        .before = options->before,
        .after = options->has_after ? options->after : "",
        .sandbox = options->sandbox,
    };

    return croft_reply_one(croft_signature_check(request->host, &signed_request, error));
}
