/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A command's input: a piece in each call, or a stream of them in one request's body. */
#include <glib/gi18n.h>

#include "gateway/backend/guest-command.h"
#include "gateway/e2b/envelope.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/process.h"
#include "gateway/e2b/stream.h"
#include "gateway/http/memory.h"

static GBytes *read_input(CroftMembers *read, GVariant *message, GError **error)
{
    GVariant *input = croft_members_object(read, message, "input");
    const char *name = croft_members_any(read, input, "pty") != NULL ? "pty" : "stdin";
    GVariant *text = croft_members_any(read, input, name);

    if (text != NULL)
        return croft_guest_command_decode(name, text, TRUE, error);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"input\" must have \"stdin\" or \"pty\""));
    return NULL;
}

static void queue_input(CroftE2bCall *call, GBytes *bytes)
{
    if (bytes != NULL && g_bytes_get_size(bytes) > 0)
        croft_guest_stream_queue(call->guest, CROFT_RECORD_DATA, g_bytes_get_data(bytes, NULL),
                                 g_bytes_get_size(bytes));
}

/* Without @bytes, it closes the input. */
static gboolean send_input(CroftE2bCall *call, GBytes *bytes, GError **error)
{
    gint64 pid = croft_e2b_select_process(call, error);

    if (pid == 0)
        return FALSE;
    g_variant_dict_insert(call->request->fields, "pid", "x", pid);
    g_variant_dict_insert(call->request->fields, "close", "b", bytes == NULL);
    if (!croft_e2b_open(call, "process.input", NULL, error))
        return FALSE;
    queue_input(call, bytes);
    croft_guest_stream_queue(call->guest, CROFT_RECORD_EOF, NULL, 0);
    return croft_e2b_reply_when_done(call, error);
}

gboolean croft_e2b_process_send_input(CroftE2bCall *call, GError **error)
{
    g_autoptr(GBytes) bytes = read_input(&call->read, call->body, error);

    return bytes != NULL && send_input(call, bytes, error);
}

gboolean croft_e2b_process_close_stdin(CroftE2bCall *call, GError **error)
{
    return send_input(call, NULL, error);
}

static gboolean start_stream(CroftE2bCall *call, GVariant *start, GError **error)
{
    call->body = croft_members_hold(&call->read, g_variant_ref(start));

    g_autoptr(CroftRecord) status = croft_e2b_select_running(call, error);
    return status != NULL && croft_e2b_open(call, "process.input", NULL, error);
}

/* With a reader of its own, since a stream may have any number of messages. */
static gboolean take_message(CroftE2bCall *call, const char *text, gsize length, GError **error)
{
    g_auto(CroftMembers) read = {0};
    GVariant *message =
        croft_memory_charge_json(call->request, text, length, error)
            ? croft_members_hold(&read, croft_e2b_parse_message(text, length, error))
            : NULL;
    GVariant *start = croft_members_object(&read, message, "start");
    GVariant *data = croft_members_object(&read, message, "data");
    g_autoptr(GBytes) bytes = NULL;
    g_autoptr(CroftRecord) unasked = NULL;

    if (message == NULL || !croft_members_check(&read, error))
        return FALSE;
    if ((start != NULL) != (call->guest == NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The first message, and no other, must be \"start\""));
    if (start != NULL)
        return start_stream(call, start, error);
    if (data != NULL && (bytes = read_input(&read, data, error)) == NULL)
        return FALSE;
    queue_input(call, bytes);
    /* The poll finds a failure of the input before this. */
    return croft_guest_stream_flush(call->guest, error) &&
           croft_guest_stream_poll(call->guest, 0, &unasked, error);
}

static gboolean take_frames(CroftE2bCall *call, GString *unread, GError **error)
{
    gsize used = 0, size;

    while ((size = croft_envelope_measure(unread->str + used, unread->len - used)) > 0 &&
           size <= unread->len - used) {
        const char *text;
        gsize length;

        if (!croft_envelope_read(unread->str + used, size, &text, &length, error) ||
            !take_message(call, text, length, error))
            return FALSE;
        used += size;
    }
    g_string_erase(unread, 0, (gssize)used);
    if (size > CROFT_HTTP_JSON_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("A message may have %d MiB: send the input in smaller pieces"),
                          (int)(CROFT_HTTP_JSON_MAX >> 20));
    return croft_memory_charge(call->request, CROFT_MEMORY_INPUT, size, error);
}

static gboolean consume(CroftHttpRequest *request, GBytes *chunk, GError **error)
{
    g_autoptr(GError) failure = NULL;

    g_string_append_len(request->body, g_bytes_get_data(chunk, NULL),
                        (gssize)g_bytes_get_size(chunk));
    if (!take_frames(request->state, request->body, &failure))
        croft_e2b_stream_refuse(request, failure);
    return TRUE;
}

static gboolean end_input(CroftE2bCall *call, GError **error)
{
    if (call->guest == NULL || call->request->body->len > 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The body must be whole Connect frames, and at least one"));
    croft_guest_stream_queue(call->guest, CROFT_RECORD_EOF, NULL, 0);

    g_autoptr(CroftRecord) end = croft_guest_stream_finish(call->guest, error);
    return end != NULL;
}

static gboolean finish(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GString) frames = g_string_new(NULL);
    g_autoptr(GError) failure = NULL;

    if (end_input(request->state, &failure)) {
        croft_envelope_append(frames, CROFT_ENVELOPE_MESSAGE, g_variant_new("a{sv}", NULL));
        croft_envelope_append(frames, CROFT_ENVELOPE_END, g_variant_new("a{sv}", NULL));
    } else {
        croft_e2b_stream_append_failure(request, frames, failure);
    }
    croft_http_request_reply_bytes(request, SOUP_STATUS_OK, CROFT_E2B_STREAM_TYPE, frames->str,
                                   frames->len);
    return TRUE;
}

gboolean croft_e2b_process_stream_input(CroftE2bCall *call, GError **error)
{
    call->request->consume = consume;
    call->request->finish = finish;
    return TRUE;
}
