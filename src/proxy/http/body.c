/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/http/body.h"

#define CHUNK_BYTES_MAX (G_GUINT64_CONSTANT(1) << 56)

gboolean croft_body_init(CroftBody *body, const CroftHead *head)
{
    guint codings = 0, lengths = 0;

    *body = (CroftBody){CROFT_BODY_UNTIL_CLOSE};
    for (guint i = 0; i < head->headers->len; i++) {
        const CroftHeader *header = head->headers->pdata[i];
        guint64 length;

        if (croft_header_is(header, "transfer-encoding")) {
            if (codings++ > 0 || g_ascii_strcasecmp(header->value, "chunked") != 0)
                return FALSE;
        } else if (croft_header_is(header, "content-length")) {
            if (!g_ascii_string_to_unsigned(header->value, 10, 0, G_MAXINT64, &length, NULL) ||
                (lengths++ > 0 && length != body->left))
                return FALSE;
            *body = (CroftBody){length > 0 ? CROFT_BODY_COUNTED : CROFT_BODY_COMPLETE, length};
        }
    }
    if (codings > 0)
        *body = (CroftBody){CROFT_BODY_SIZE_START};
    return codings == 0 || lengths == 0;
}

static gboolean end_line(CroftBody *body)
{
    switch (body->state) {
    case CROFT_BODY_SIZE:
    case CROFT_BODY_EXTENSION:
        body->state = body->left > 0 ? CROFT_BODY_CHUNK : CROFT_BODY_TRAILER_START;
        return TRUE;
    case CROFT_BODY_CHUNK_END:
        body->state = CROFT_BODY_SIZE_START;
        return TRUE;
    case CROFT_BODY_TRAILER:
        body->state = CROFT_BODY_TRAILER_START;
        return TRUE;
    case CROFT_BODY_TRAILER_START:
        body->state = CROFT_BODY_COMPLETE;
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean scan_framing(CroftBody *body, char c)
{
    gboolean after_return = body->after_return;

    body->after_return = c == '\r';
    if (after_return || c == '\n')
        return after_return && c == '\n' && end_line(body);
    if (c == '\r')
        return TRUE;

    switch (body->state) {
    case CROFT_BODY_SIZE_START:
    case CROFT_BODY_SIZE:
        if (g_ascii_isxdigit(c)) {
            body->state = CROFT_BODY_SIZE;
            body->left = body->left * 16 + g_ascii_xdigit_value(c);
            return body->left <= CHUNK_BYTES_MAX;
        }
        if (body->state == CROFT_BODY_SIZE_START)
            return FALSE;
        body->state = CROFT_BODY_EXTENSION;
        return c == ';' || c == ' ' || c == '\t';
    case CROFT_BODY_TRAILER_START:
        body->state = CROFT_BODY_TRAILER;
        return TRUE;
    default:
        return body->state != CROFT_BODY_CHUNK_END;
    }
}

gssize croft_body_scan(CroftBody *body, const guint8 *bytes, gsize size)
{
    gsize done = body->state == CROFT_BODY_UNTIL_CLOSE ? size : 0;

    while (done < size && body->state != CROFT_BODY_COMPLETE) {
        gboolean counted = body->state == CROFT_BODY_COUNTED;

        if (counted || body->state == CROFT_BODY_CHUNK) {
            gsize part = MIN(body->left, size - done);

            done += part;
            body->left -= part;
            if (body->left == 0)
                body->state = counted ? CROFT_BODY_COMPLETE : CROFT_BODY_CHUNK_END;
        } else if (!scan_framing(body, (char)bytes[done++])) {
            return -1;
        }
    }
    return (gssize)done;
}
