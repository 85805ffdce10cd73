/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Files and folders, streamed between the HTTP body and the guest. */
#include <glib/gi18n.h>

#include "gateway/backend/volume-stream.h"
#include "gateway/http/params.h"
#include "gateway/rest/files.h"
#include "gateway/rest/routes.h"

#define MODE_BITS 07777

typedef struct {
    CroftGuestStream *guest;
    GBytes *first; /* of a download: read before the status was chosen */
    gint64 size;
} Copy;

static void copy_free(gpointer data)
{
    Copy *copy = data;

    g_clear_pointer(&copy->guest, croft_guest_stream_free);
    g_clear_pointer(&copy->first, g_bytes_unref);
    g_free(copy);
}

CroftGuestStream *croft_files_open(CroftHttpRequest *request, const char *operation, GError **error)
{
    if (g_variant_dict_contains(request->fields, "path"))
        return g_str_has_prefix(request->route->pattern, "/volumes/")
                   ? croft_volume_stream_open(request, operation, error)
                   : croft_guest_stream_open(request, operation, error);
    croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
               _("\"path\" is required: add ?path=... to the URL"));
    return NULL;
}

static Copy *begin(CroftHttpRequest *request, const char *operation, GError **error)
{
    Copy *copy = croft_http_request_set_state(request, g_new0(Copy, 1), copy_free);

    copy->guest = croft_files_open(request, operation, error);
    return copy->guest != NULL ? copy : NULL;
}

char *croft_files_format_mode(const CroftRecord *record)
{
    gint64 mode = croft_fields_get_number(record->fields, "mode", 0);

    return g_strdup_printf("%04o", (unsigned)(mode & MODE_BITS));
}

gboolean croft_route_file_remove(CroftHttpRequest *request, GError **error)
{
    Copy *copy = begin(request, "file.remove", error);
    g_autoptr(CroftRecord) end =
        copy != NULL ? croft_guest_stream_finish(copy->guest, error) : NULL;

    if (end != NULL)
        croft_http_request_reply_ok(request);
    return end != NULL;
}

static GBytes *produce_data(CroftHttpRequest *request, GError **error)
{
    Copy *copy = request->state;

    return copy->first != NULL ? g_steal_pointer(&copy->first)
                               : croft_guest_stream_read(copy->guest, error);
}

gboolean croft_route_file_read(CroftHttpRequest *request, GError **error)
{
    SoupMessageHeaders *headers = soup_server_message_get_response_headers(request->message);
    Copy *copy = begin(request, "file.read", error);
    g_autoptr(CroftRecord) info =
        copy != NULL ? croft_guest_stream_expect_info(copy->guest, error) : NULL;

    if (info == NULL || (copy->first = croft_guest_stream_read(copy->guest, error)) == NULL)
        return FALSE;

    /* Not a Content-Length: a log grows while it is read, and files in /proc claim to be empty. */
    g_autofree char *size =
        g_strdup_printf("%" G_GINT64_FORMAT, croft_fields_get_number(info->fields, "size", 0));
    g_autofree char *mode = croft_files_format_mode(info);
    soup_message_headers_replace(headers, "Croft-File-Size", size);
    soup_message_headers_replace(headers, "Croft-File-Mode", mode);
    croft_http_request_reply_stream(request, "application/octet-stream", produce_data);
    return TRUE;
}

gboolean croft_route_archive_read(CroftHttpRequest *request, GError **error)
{
    Copy *copy = begin(request, "archive.read", error);

    if (copy == NULL || (copy->first = croft_guest_stream_read(copy->guest, error)) == NULL)
        return FALSE;
    croft_http_request_reply_stream(request, "application/x-tar", produce_data);
    return TRUE;
}

static gboolean consume_data(CroftHttpRequest *request, GBytes *chunk, GError **error)
{
    Copy *copy = request->state;

    copy->size += (gint64)g_bytes_get_size(chunk);
    return croft_guest_stream_write(copy->guest, g_bytes_get_data(chunk, NULL),
                                    g_bytes_get_size(chunk), error);
}

static gboolean finish_upload(CroftHttpRequest *request, GError **error)
{
    Copy *copy = request->state;
    g_autoptr(CroftRecord) end = croft_guest_stream_end_writing(copy->guest, error);

    if (end != NULL)
        croft_http_request_reply(request, SOUP_STATUS_OK,
                                 g_variant_new_parsed("{'ok': <true>, 'size': <%x>}", copy->size));
    return end != NULL;
}

static gboolean begin_upload(CroftHttpRequest *request, const char *operation, GError **error)
{
    request->consume = consume_data;
    request->finish = finish_upload;
    return begin(request, operation, error) != NULL;
}

gboolean croft_route_file_write(CroftHttpRequest *request, GError **error)
{
    gint64 length = croft_http_request_body_length(request);

    if (length >= 0)
        g_variant_dict_insert(request->fields, "size", "x", length);
    return begin_upload(request, "file.write", error);
}

gboolean croft_route_archive_write(CroftHttpRequest *request, GError **error)
{
    return begin_upload(request, "archive.write", error);
}
