/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "proxy/secrets/http-stream.h"

#include <glib/gi18n.h>

#define READ_SIZE (64 * 1024)

gboolean croft_http_stream_write(GIOStream *stream, const void *bytes, gsize size,
                                 GCancellable *cancellable, GError **error)
{
    return size == 0 || g_output_stream_write_all(g_io_stream_get_output_stream(stream), bytes,
                                                  size, NULL, cancellable, error);
}

gboolean croft_http_stream_write_head(GIOStream *stream, const CroftHead *head,
                                      GCancellable *cancellable, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();

    croft_head_write(head, bytes);
    return croft_http_stream_write(stream, bytes->data, bytes->len, cancellable, error);
}

gboolean croft_http_stream_write_body(GIOStream *stream, GByteArray *piece, gsize size,
                                      gboolean chunked, gboolean is_last, GCancellable *cancellable,
                                      GError **error)
{
    g_autoptr(GString) out = g_string_sized_new(size + 32);

    if (chunked && size > 0)
        g_string_append_printf(out, "%zx\r\n", size);
    if (size > 0) {
        g_string_append_len(out, (const char *)piece->data, (gssize)size);
        g_byte_array_remove_range(piece, 0, size);
    }
    if (chunked)
        g_string_append_printf(out, "%s%s", size > 0 ? "\r\n" : "", is_last ? "0\r\n\r\n" : "");
    return croft_http_stream_write(stream, out->str, out->len, cancellable, error);
}

/* Returns how many bytes came: 0 at the end, or -1. */
static gssize fill(const CroftHttpReader *reader, GError **error)
{
    guint before = reader->unread->len;

    g_byte_array_set_size(reader->unread, before + READ_SIZE);
    gssize n =
        g_input_stream_read(g_io_stream_get_input_stream(reader->stream),
                            reader->unread->data + before, READ_SIZE, reader->cancellable, error);
    g_byte_array_set_size(reader->unread, before + MAX(n, 0));
    return n;
}

static gboolean fail_cut(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("the connection closed too early"));
}

static gboolean fail_malformed(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("it is not valid HTTP"));
}

gboolean croft_http_stream_read_body(const CroftHttpReader *reader, GByteArray *piece,
                                     GError **error)
{
    GByteArray *unread = reader->unread;
    CroftBody *body = reader->body;
    gssize n = unread->len > 0 || body->state == CROFT_BODY_COMPLETE ? 1 : fill(reader, error);

    if (n == 0 && body->state == CROFT_BODY_UNTIL_CLOSE)
        body->state = CROFT_BODY_COMPLETE;
    else if (n <= 0)
        return n == 0 && fail_cut(error);
    if (croft_body_scan(body, unread->data, unread->len, piece) < 0)
        return fail_malformed(error);
    g_byte_array_set_size(unread, 0);
    return TRUE;
}

static CroftHead *take_head(const CroftHttpReader *reader, GError **error)
{
    GByteArray *unread = reader->unread;
    gsize length, searched = 0;

    while ((length = croft_head_measure(unread->data, unread->len, searched)) == 0 &&
           unread->len <= CROFT_HEAD_BYTES_MAX) {
        searched = unread->len;

        gssize n = fill(reader, error);
        if (n == 0)
            fail_cut(error);
        if (n <= 0)
            return NULL;
    }

    g_autoptr(CroftHead) head = croft_head_parse(CROFT_HEAD_RESPONSE, unread->data, length);
    if (head == NULL || !croft_body_init(reader->body, head)) {
        fail_malformed(error);
        return NULL;
    }
    g_byte_array_remove_range(unread, 0, length);
    return g_steal_pointer(&head);
}

CroftHead *croft_http_stream_read_response(const CroftHttpReader *reader, GError **error)
{
    for (int i = 0; i <= CROFT_HEAD_INTERIM_MAX; i++) {
        g_autoptr(CroftHead) head = take_head(reader, error);

        if (head == NULL || head->status >= HTTP_STATUS_OK)
            return g_steal_pointer(&head);
    }
    fail_malformed(error);
    return NULL;
}
