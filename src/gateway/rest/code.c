/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The interpreter's routes. */
#include "common/code-execution.h"
#include "common/json.h"
#include "gateway/backend/backend.h"
#include "gateway/backend/guest-cell.h"
#include "gateway/http/event-stream.h"
#include "gateway/rest/routes.h"

gboolean croft_route_code_run(CroftHttpRequest *request, GError **error)
{
    g_autoptr(CroftGuestCell) cell = croft_guest_cell_start(request, TRUE, error);
    g_auto(CroftExecution) execution = {0};

    while (cell != NULL) {
        g_autoptr(GVariant) value = NULL;
        CroftCodeType type;

        if (!croft_guest_cell_next(cell, -1, &type, &value, error))
            break;

        GVariant *whole = croft_execution_add(&execution, type, value);
        if (whole != NULL) {
            g_autoptr(GString) json = g_string_new(NULL);

            croft_json_append_data(json, whole);
            g_string_append_c(json, '\n');
            croft_http_request_reply_bytes(request, SOUP_STATUS_OK, "application/json", json->str,
                                           json->len);
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean next_event(CroftHttpRequest *request, GString *events, GError **error)
{
    g_autoptr(GVariant) value = NULL;
    CroftCodeType type;

    if (!croft_guest_cell_next(request->state, CROFT_EVENT_STREAM_HEARTBEAT_MS, &type, &value,
                               error))
        return FALSE;
    request->stream_ended = type == CROFT_CODE_END;
    if (type == CROFT_CODE_STDOUT || type == CROFT_CODE_STDERR)
        croft_event_stream_append(events, -1, type == CROFT_CODE_STDOUT ? "stdout" : "stderr",
                                  g_variant_new_parsed("{'data': %v}", value));
    else if (type != CROFT_CODE_NONE)
        croft_event_stream_append(events, -1, type == CROFT_CODE_END ? "end" : "result", value);
    return TRUE;
}

static GBytes *produce(CroftHttpRequest *request, GError **error)
{
    return croft_event_stream_produce(request, next_event);
}

gboolean croft_route_code_stream(CroftHttpRequest *request, GError **error)
{
    CroftGuestCell *cell = croft_guest_cell_start(request, FALSE, error);

    if (cell == NULL)
        return FALSE;
    croft_http_request_set_state(request, cell, (GDestroyNotify)croft_guest_cell_free);
    croft_event_stream_begin(request, produce);
    return TRUE;
}

gboolean croft_route_context(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GVariant) answer =
        croft_backend_call_sandbox(request, request->route->bus_method,
                                   g_variant_new_string(request->captures[1]), NULL, error);

    if (answer == NULL)
        return FALSE;
    if (g_variant_is_of_type(answer, G_VARIANT_TYPE_UNIT))
        croft_http_request_reply_ok(request);
    else
        croft_http_request_reply(request, SOUP_STATUS_OK, answer);
    return TRUE;
}
