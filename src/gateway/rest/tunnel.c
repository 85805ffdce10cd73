/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GET tunnel: one TCP connection into a guest, or a listener there, over a WebSocket. */
#include <glib/gi18n.h>

#include "common/json.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"
#include "gateway/server/ws-bridge.h"

/* An open tunnel keeps its sandbox awake, so a dead one must not last. */
#define IDLE_TIMEOUT_SECONDS (3 * CROFT_WS_BRIDGE_PING_SECONDS)

typedef struct {
    CroftWsBridge bridge;
    gboolean listens, open;
} Tunnel;

static void tunnel_free(gpointer data)
{
    Tunnel *tunnel = data;

    g_clear_pointer(&tunnel->bridge.guest, croft_guest_stream_free);
    g_free(tunnel);
}

static gboolean take_message(CroftWsBridge *bridge, const CroftWebsocketMessage *message,
                             GError **error)
{
    g_autoptr(GVariantDict) fields = g_variant_dict_new(NULL);
    g_autofree char *type = NULL;

    if (((Tunnel *)bridge)->listens)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("A listener takes no messages: open a tunnel with ?accept=ID"));
    if (message->kind == CROFT_WEBSOCKET_BINARY)
        return croft_ws_bridge_pass_input(bridge, message, error);
    if (!croft_ws_bridge_read_fields(fields, (const CroftParam[]){{"type"}, {NULL}}, message,
                                     error) ||
        !croft_params_take_string(fields, "type", &type, error))
        return FALSE;
    if (g_strcmp0(type, "eof") != 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"type\" must be eof; send data as binary"));
    croft_ws_bridge_end_input(bridge);
    return TRUE;
}

static void announce(Tunnel *tunnel, const char *type, const char *name, gint64 number)
{
    croft_ws_bridge_send_json(
        &tunnel->bridge, type,
        number >= 0 ? croft_json_object_prepend(NULL, name, g_variant_new_int64(number)) : NULL);
}

static gboolean take_record(CroftWsBridge *bridge, const CroftRecord *record, GError **error)
{
    Tunnel *tunnel = (Tunnel *)bridge;

    if (!tunnel->open && record->type != CROFT_RECORD_INFO)
        return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The sandbox answered out of order"));

    if (!tunnel->open) {
        tunnel->open = TRUE;
        announce(tunnel, "open", "port", croft_fields_get_number(record->fields, "port", -1));
    } else if (record->type == CROFT_RECORD_END) {
        croft_ws_bridge_send_json(bridge, "end", NULL);
        bridge->ended = TRUE;
    } else if (tunnel->listens) {
        gint64 id = record->type == CROFT_RECORD_INFO
                        ? croft_fields_get_number(record->fields, "connection", -1)
                        : -1;

        if (id >= 0)
            announce(tunnel, "connection", "id", id);
    } else if (record->type == CROFT_RECORD_DATA) {
        croft_websocket_queue(bridge->websocket, CROFT_WEBSOCKET_BINARY, record->fields.data,
                              record->fields.size);
    } else if (record->type == CROFT_RECORD_EOF) {
        croft_ws_bridge_send_json(bridge, "eof", NULL);
    }
    return TRUE;
}

static void run_websocket(CroftHttpRequest *request)
{
    croft_ws_bridge_run(request->state);
}

/* Returns the channel's operation, and leaves the fields as its options. */
static const char *choose_operation(GVariantDict *fields, GError **error)
{
    static const struct {
        const char *field, *operation, *option;
    } kinds[] = {
        {"port", "dial", "port"},
        {"listen", "listen", "port"},
        {"accept", "accept", "connection"},
    };
    gboolean is_ssh = FALSE;

    if (!croft_params_take_boolean(fields, "ssh", &is_ssh, error))
        return NULL;

    const char *operation = is_ssh ? "ssh" : NULL;
    int given = is_ssh;
    for (gsize i = 0; i < G_N_ELEMENTS(kinds); i++) {
        g_autoptr(GVariant) value = croft_params_take(fields, kinds[i].field);

        if (value == NULL)
            continue;
        g_variant_dict_insert_value(fields, kinds[i].option, value);
        operation = kinds[i].operation;
        given++;
    }
    if (given == 1)
        return operation;
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("Give exactly one of \"port\", \"ssh\", \"listen\" and \"accept\""));
    return NULL;
}

gboolean croft_route_tunnel(CroftHttpRequest *request, GError **error)
{
    const char *operation = choose_operation(request->fields, error);

    if (operation == NULL ||
        !croft_ws_bridge_check(request, _("a tunnel is a WebSocket; try croft forward"), error))
        return FALSE;

    Tunnel *tunnel = croft_http_request_set_state(request, g_new(Tunnel, 1), tunnel_free);
    *tunnel = (Tunnel){
        {request, take_message, take_record, IDLE_TIMEOUT_SECONDS,
         croft_guest_stream_tunnel(request, operation, error)},
        .listens = g_str_equal(operation, "listen"),
    };
    if (tunnel->bridge.guest == NULL)
        return FALSE;
    croft_ws_bridge_accept(request, run_websocket);
    return TRUE;
}
