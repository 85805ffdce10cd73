/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/envelope.h"

#include <glib/gi18n.h>

#include "common/json.h"

gsize croft_envelope_open(GString *out, guint8 flags)
{
    const char header[CROFT_ENVELOPE_HEADER_SIZE] = {(char)flags};

    g_string_append_len(out, header, sizeof header);
    return out->len - sizeof header;
}

void croft_envelope_close(GString *out, gsize start)
{
    guint32 length = GUINT32_TO_BE(out->len - start - CROFT_ENVELOPE_HEADER_SIZE);

    memcpy(out->str + start + 1, &length, sizeof length);
}

void croft_envelope_append(GString *out, guint8 flags, GVariant *message)
{
    gsize start = croft_envelope_open(out, flags);

    croft_json_append(out, message);
    croft_envelope_close(out, start);
}

gsize croft_envelope_measure(const char *bytes, gsize size)
{
    guint32 declared;

    if (size < CROFT_ENVELOPE_HEADER_SIZE)
        return 0;
    memcpy(&declared, bytes + 1, sizeof declared);
    return (gsize)GUINT32_FROM_BE(declared) + CROFT_ENVELOPE_HEADER_SIZE;
}

gboolean croft_envelope_read(const char *body, gsize size, const char **message, gsize *length,
                             GError **error)
{
    if (size == 0 || size != croft_envelope_measure(body, size))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The body must be exactly one Connect frame"));
    if (body[0] != CROFT_ENVELOPE_MESSAGE)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The frame has flags: send its message without compression"));
    *message = body + CROFT_ENVELOPE_HEADER_SIZE;
    *length = size - CROFT_ENVELOPE_HEADER_SIZE;
    return TRUE;
}
