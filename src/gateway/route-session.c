/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GET exec: a command over a WebSocket. */
#include <glib/gi18n.h>

#include "gateway/command.h"
#include "gateway/connection.h"
#include "gateway/dialogue.h"
#include "gateway/machined.h"
#include "gateway/params.h"
#include "gateway/routes.h"

#define TAG_STDOUT 1
#define TAG_STDERR 2

static gboolean start(CroftDialogue *session, const CroftWebsocketMessage *message, GError **error)
{
    GVariantDict *fields = session->request->fields;

    if (message->kind != CROFT_WEBSOCKET_TEXT)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The first message must be text: JSON with a \"command\""));
    if (!croft_dialogue_read_fields(fields, CROFT_COMMAND_FIELDS ", noStdin", message, error))
        return FALSE;
    g_variant_dict_lookup(fields, "noStdin", "b", &session->input_ended);
    session->guest = croft_command_start(session->request, error);
    return session->guest != NULL;
}

static gboolean queue_signal(CroftDialogue *session, GVariantDict *fields, GError **error)
{
    g_autoptr(GByteArray) payload = g_byte_array_new();
    int number = SIGTERM;

    if (!croft_params_take_signal(fields, &number, error) ||
        !croft_params_check_none(fields, error))
        return FALSE;
    croft_fields_add_number(payload, "signal", number);
    croft_guest_queue(session->guest, CROFT_RECORD_SIGNAL, payload->data, payload->len);
    return TRUE;
}

static gboolean queue_resize(CroftDialogue *session, GVariantDict *fields, GError **error)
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
    croft_guest_queue(session->guest, CROFT_RECORD_RESIZE, payload->data, payload->len);
    return croft_params_check_none(fields, error);
}

static gboolean obey(CroftDialogue *session, const CroftWebsocketMessage *message, GError **error)
{
    g_autoptr(GVariantDict) fields = g_variant_dict_new(NULL);
    g_autofree char *type = NULL;

    if (!croft_dialogue_read_fields(fields, "type, signal, rows, columns", message, error) ||
        !croft_params_take_string(fields, "type", &type, error))
        return FALSE;
    if (g_strcmp0(type, "signal") == 0)
        return queue_signal(session, fields, error);
    if (g_strcmp0(type, "resize") == 0)
        return queue_resize(session, fields, error);
    if (g_strcmp0(type, "eof") != 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"type\" must be eof, signal or resize; send input as binary"));
    croft_dialogue_end_input(session);
    return croft_params_check_none(fields, error);
}

static gboolean take_message(CroftDialogue *session, const CroftWebsocketMessage *message,
                             GError **error)
{
    if (session->guest == NULL)
        return start(session, message, error);
    if (message->kind == CROFT_WEBSOCKET_TEXT)
        return obey(session, message, error);
    return croft_dialogue_pass_input(session, message, error);
}

static gboolean forward_record(CroftDialogue *session, const CroftRecord *record, GError **error)
{
    g_auto(GVariantBuilder) event = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR) {
        croft_websocket_queue_tagged(session->websocket,
                                     record->type == CROFT_RECORD_DATA ? TAG_STDOUT : TAG_STDERR,
                                     record->fields.data, record->fields.size);
    } else if (record->type == CROFT_RECORD_INFO) {
        croft_guest_add_number(&event, record, "pid");
        croft_dialogue_say(session, "started", g_variant_builder_end(&event));
    } else if (record->type == CROFT_RECORD_END) {
        if (!croft_command_check_end(record, FALSE, error))
            return FALSE;
        croft_guest_add_result(&event, record);
        croft_dialogue_say(session, "exit", g_variant_builder_end(&event));
        session->ended = TRUE;
    }
    return TRUE;
}

static void converse(CroftRequest *request)
{
    /* A local client that does not answer has been suspended; if it died the kernel would say. */
    int patience = request->door == CROFT_DOOR_LOCAL ? 0 : CROFT_CONNECTION_STALL_SECONDS;

    croft_dialogue_run(&(CroftDialogue){request, take_message, forward_record, patience});
}

gboolean croft_route_session(CroftRequest *request, GError **error)
{
    /* Finding the sandbox now makes a wrong name a 404, and costs no more than finding it later. */
    if (!croft_dialogue_check(request, _("use POST to run a command without a WebSocket"), error) ||
        !croft_machined_resolve_sandbox(request, error))
        return FALSE;
    croft_dialogue_accept(request, converse);
    return TRUE;
}
