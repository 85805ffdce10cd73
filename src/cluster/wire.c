/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "cluster/wire.h"

#include "common/json.h"
#include "common/vardict.h"

#define MESSAGE_VALUES_MAX 4096

G_STATIC_ASSERT(offsetof(CroftWireFrame, bytes) ==
                offsetof(CroftWireFrame, head) + CROFT_WIRE_HEAD);

gboolean croft_wire_write(GIOStream *stream, CroftWireFrame *frame, GCancellable *cancellable,
                          GError **error)
{
    guint32 head = GUINT32_TO_BE((guint32)frame->type << 24 | (guint32)frame->length);

    /* In one piece, so that it is one TLS record. */
    memcpy(frame->head, &head, sizeof head);
    return g_output_stream_write_all(g_io_stream_get_output_stream(stream),
                                     (char *)frame + offsetof(CroftWireFrame, head),
                                     CROFT_WIRE_HEAD + frame->length, NULL, cancellable, error);
}

static gboolean read_exactly(GIOStream *stream, void *bytes, gsize size, GCancellable *cancellable,
                             GError **error)
{
    gsize got = 0;

    if (!g_input_stream_read_all(g_io_stream_get_input_stream(stream), bytes, size, &got,
                                 cancellable, error))
        return FALSE;
    if (got < size)
        g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_CLOSED, "The connection was closed");
    return got == size;
}

gboolean croft_wire_read(GIOStream *stream, CroftWireFrame *frame, GCancellable *cancellable,
                         GError **error)
{
    guint32 head;

    if (!read_exactly(stream, &head, sizeof head, cancellable, error))
        return FALSE;
    frame->type = GUINT32_FROM_BE(head) >> 24;
    frame->length = GUINT32_FROM_BE(head) & 0xffffff;
    if (frame->length > CROFT_WIRE_FRAME_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE, "A frame is too large");
    return read_exactly(stream, frame->bytes, frame->length, cancellable, error);
}

gboolean croft_wire_send(GIOStream *stream, GVariant *message, GError **error)
{
    g_autofree char *json = croft_json_format(message);
    g_autofree CroftWireFrame *frame = g_new(CroftWireFrame, 1);

    frame->type = CROFT_WIRE_MESSAGE;
    frame->length = strlen(json);
    if (frame->length > CROFT_WIRE_FRAME_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE, "A message is too large");
    memcpy(frame->bytes, json, frame->length);
    return croft_wire_write(stream, frame, NULL, error);
}

GVariant *croft_wire_receive(GIOStream *stream, GError **error)
{
    g_autofree CroftWireFrame *frame = g_new(CroftWireFrame, 1);

    if (!croft_wire_read(stream, frame, NULL, error))
        return NULL;

    g_autoptr(GVariant) message =
        frame->type == CROFT_WIRE_MESSAGE
            ? croft_json_parse(frame->bytes, frame->length, MESSAGE_VALUES_MAX, NULL)
            : NULL;
    if (message == NULL || !g_variant_is_of_type(message, G_VARIANT_TYPE_VARDICT)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "A frame is not the message that was due");
        return NULL;
    }
    return g_steal_pointer(&message);
}

GVariant *croft_wire_ask(GIOStream *stream, const char *kind, GVariant *request, GError **error)
{
    g_autoptr(GVariant) held = request != NULL ? g_variant_ref_sink(request) : NULL;
    g_auto(GVariantDict) message = G_VARIANT_DICT_INIT(held);

    g_variant_dict_insert(&message, "version", "x", (gint64)CROFT_WIRE_VERSION);
    g_variant_dict_insert(&message, "open", "s", kind);

    g_autoptr(GVariant) answer = croft_wire_send(stream, g_variant_dict_end(&message), error)
                                     ? croft_wire_receive(stream, error)
                                     : NULL;
    const char *code = answer != NULL ? croft_vardict_text(answer, "error") : NULL;
    if (code == NULL)
        return g_steal_pointer(&answer);

    const char *text = croft_vardict_text(answer, "message");
    croft_fail(error, croft_error_from_code(code), "%s", text != NULL ? text : code);
    return NULL;
}
