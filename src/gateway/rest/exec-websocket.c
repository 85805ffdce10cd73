/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GET exec: a command over a WebSocket. */
#include <glib/gi18n.h>

#include "gateway/backend/backend.h"
#include "gateway/backend/guest-command.h"
#include "gateway/backend/record-json.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"
#include "gateway/server/connection.h"
#include "gateway/server/ws-bridge.h"

#define TAG_STDOUT 1
#define TAG_STDERR 2

static const CroftParam control_fields[] = {{"type"}, {"signal"}, {"rows"}, {"columns"}, {NULL}};

static gboolean start(CroftWsBridge *bridge, const CroftWebsocketMessage *message, GError **error)
{
    GVariantDict *fields = bridge->request->fields;

    if (message->kind != CROFT_WEBSOCKET_TEXT)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The first message must be text: JSON with a \"command\""));
    if (!croft_ws_bridge_read_fields(fields, croft_exec_session_fields, message, error))
        return FALSE;
    g_variant_dict_lookup(fields, "noStdin", "b", &bridge->input_ended);
    bridge->guest = croft_guest_command_start(bridge->request, error);
    return bridge->guest != NULL;
}

static gboolean queue_signal(CroftWsBridge *bridge, GVariantDict *fields, GError **error)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    int number = SIGTERM;

    if (!croft_params_take_signal(fields, &number, error) ||
        !croft_params_check_none(fields, error))
        return FALSE;
    croft_fields_add_number(payload, "signal", number);
    croft_guest_stream_queue(bridge->guest, CROFT_RECORD_SIGNAL, payload->data, payload->len);
    return TRUE;
}

static gboolean queue_resize(CroftWsBridge *bridge, GVariantDict *fields, GError **error)
{
    static const char *const names[] = {"rows", "columns"};
    g_autoptr(GByteArray) payload = g_byte_array_new();

    for (gsize i = 0; i < G_N_ELEMENTS(names); i++) {
        gint64 count = 0;

        if (!croft_params_take_integer(fields, names[i], 1, G_MAXUINT16, &count, error))
            return FALSE;
        if (count == 0)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is required"),
                              names[i]);
        croft_fields_add_number(payload, names[i], count);
    }
    croft_guest_stream_queue(bridge->guest, CROFT_RECORD_RESIZE, payload->data, payload->len);
    return croft_params_check_none(fields, error);
}

static gboolean take_control_message(CroftWsBridge *bridge, const CroftWebsocketMessage *message,
                                     GError **error)
{
    g_autoptr(GVariantDict) fields = g_variant_dict_new(NULL);
    g_autofree char *type = NULL;

    if (!croft_ws_bridge_read_fields(fields, control_fields, message, error) ||
        !croft_params_take_string(fields, "type", &type, error))
        return FALSE;
    if (g_strcmp0(type, "signal") == 0)
        return queue_signal(bridge, fields, error);
    if (g_strcmp0(type, "resize") == 0)
        return queue_resize(bridge, fields, error);
    if (g_strcmp0(type, "eof") != 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"type\" must be eof, signal or resize; send input as binary"));
    croft_ws_bridge_end_input(bridge);
    return croft_params_check_none(fields, error);
}

static gboolean take_message(CroftWsBridge *bridge, const CroftWebsocketMessage *message,
                             GError **error)
{
    if (bridge->guest == NULL)
        return start(bridge, message, error);
    if (message->kind == CROFT_WEBSOCKET_TEXT)
        return take_control_message(bridge, message, error);
    return croft_ws_bridge_pass_input(bridge, message, error);
}

static gboolean forward_record(CroftWsBridge *bridge, const CroftRecord *record, GError **error)
{
    g_auto(GVariantBuilder) event = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR) {
        croft_websocket_queue_tagged(bridge->websocket,
                                     record->type == CROFT_RECORD_DATA ? TAG_STDOUT : TAG_STDERR,
                                     record->fields.data, record->fields.size);
    } else if (record->type == CROFT_RECORD_INFO) {
        croft_record_json_add_number(&event, record, "pid");
        croft_ws_bridge_send_json(bridge, "started", g_variant_builder_end(&event));
    } else if (record->type == CROFT_RECORD_END) {
        if (!croft_guest_command_check_end(record, FALSE, error))
            return FALSE;
        croft_record_json_add_result(&event, record);
        croft_ws_bridge_send_json(bridge, "exit", g_variant_builder_end(&event));
        bridge->ended = TRUE;
    }
    return TRUE;
}

static void run_websocket(CroftHttpRequest *request)
{
    /* A local client that does not answer is suspended: had it died, its socket would close. */
    int idle_timeout =
        request->endpoint == CROFT_HTTP_ENDPOINT_LOCAL ? 0 : CROFT_CONNECTION_STALL_SECONDS;

    croft_ws_bridge_run(&(CroftWsBridge){request, take_message, forward_record, idle_timeout});
}

gboolean croft_route_exec_websocket(CroftHttpRequest *request, GError **error)
{
    /* Resolving the name before the upgrade makes a wrong one a 404, at no extra cost. */
    if (!croft_ws_bridge_check(request, _("use POST to run a command without a WebSocket"),
                               error) ||
        !croft_backend_resolve_sandbox(request, error))
        return FALSE;
    croft_ws_bridge_accept(request, run_websocket);
    return TRUE;
}
