/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* GET and POST /files. An upload is a form or raw bytes, perhaps gzipped, and is streamed. */
#include <glib/gi18n.h>

#include "gateway/e2b/filesystem.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/inflater.h"
#include "gateway/e2b/multipart.h"
#include "gateway/http/memory.h"

/* Of the paths in an answer, which the guest chooses. */
#define ANSWER_BYTES_MAX (16 * 1024 * 1024)
#define METADATA_HEADER "x-metadata-"
/* What fits in one block of ext4, which spends some bytes of its own on each pair. */
#define METADATA_BYTES_MAX 4000
#define METADATA_PAIR_BYTES 28
#define METADATA_KEY_MAX 246

typedef struct {
    GString *metadata; /* as file.write takes it */
    CroftInflater *inflater;
    CroftMultipart *form;
    GPtrArray *written;
    gsize answer_size, answer_cost;
} Upload;

static gboolean open_file(CroftE2bCall *call, const char *operation, const char *path,
                          GError **error)
{
    if (path == NULL || *path == '\0')
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"path\" is required: add ?path=... to the URL"));
    g_variant_dict_insert(call->request->fields, "path", "^ay", path);
    return croft_e2b_add_file_user(call, error) && croft_e2b_open(call, operation, NULL, error);
}

gboolean croft_e2b_download(CroftE2bCall *call, GError **error)
{
    return open_file(call, "file.read", croft_e2b_query(call, "path"), error) &&
           croft_e2b_reply_file(call, error);
}

static void upload_free(gpointer data)
{
    Upload *upload = data;

    g_clear_pointer(&upload->inflater, croft_inflater_free);
    g_clear_pointer(&upload->form, croft_multipart_free);
    g_ptr_array_unref(upload->written);
    g_string_free(upload->metadata, TRUE);
    g_free(upload);
}

static gboolean is_printable(const char *text)
{
    while (g_ascii_isprint(*text))
        text++;
    return *text == '\0';
}

static gboolean read_metadata(CroftE2bCall *call, GString *lines, GError **error)
{
    SoupMessageHeadersIter each;
    const char *name, *value;
    gsize size = 0;

    soup_message_headers_iter_init(&each,
                                   soup_server_message_get_request_headers(call->request->message));
    while (soup_message_headers_iter_next(&each, &name, &value)) {
        if (g_ascii_strncasecmp(name, METADATA_HEADER, strlen(METADATA_HEADER)) != 0)
            continue;

        g_autofree char *key = g_ascii_strdown(name + strlen(METADATA_HEADER), -1);
        if (*key == '\0' || strlen(key) > METADATA_KEY_MAX || strchr(key, '=') != NULL ||
            !is_printable(key) || !is_printable(value))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("Metadata must be printable ASCII, with keys of 1 to %d bytes"),
                              METADATA_KEY_MAX);
        size += strlen(key) + strlen(value) + METADATA_PAIR_BYTES;
        g_string_append_printf(lines, "%s=%s\n", key, value);
    }
    return size <= METADATA_BYTES_MAX ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A file's metadata may have %d bytes, of which each pair takes %d more "
                        "than its text"),
                      METADATA_BYTES_MAX, METADATA_PAIR_BYTES);
}

static gboolean open_upload(CroftE2bCall *call, const char *path, GError **error)
{
    const GString *metadata = ((Upload *)call->state)->metadata;

    if (metadata->len > 0)
        g_variant_dict_insert(call->request->fields, "metadata", "s", metadata->str);
    return open_file(call, "file.write", path, error);
}

static gboolean close_file(CroftE2bCall *call, GError **error)
{
    Upload *upload = call->state;
    g_autoptr(CroftRecord) end = croft_guest_stream_end_writing(call->guest, error);

    if (end == NULL)
        return FALSE;
    g_clear_pointer(&call->guest, croft_guest_stream_free);
    if (upload->metadata->len > 0 && croft_fields_get(end->fields, "metadata") == NULL)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The file was written without its metadata: it is a mount point, or "
                            "the sandbox needs a reboot for a newer agent"));
    upload->answer_size += end->fields.size;
    if (upload->answer_size > ANSWER_BYTES_MAX)
        return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                          _("The files' paths are too long together: send fewer at once"));

    g_autoptr(GVariant) path = g_variant_ref_sink(croft_e2b_field(end, "path"));
    g_autofree char *name = g_path_get_basename(g_variant_get_string(path, NULL));
    g_ptr_array_add(upload->written,
                    g_variant_ref_sink(g_variant_new_parsed(
                        "{'name': <%s>, 'path': %v, 'type': <'file'>, 'metadata': %v}", name, path,
                        croft_e2b_describe_metadata(end))));
    upload->answer_cost += croft_memory_cost_of(upload->written->pdata[upload->written->len - 1]);
    return croft_memory_charge_cost(call->request, upload->answer_cost, error);
}

/* Parts of other names are skipped, and have no stream. */
static gboolean take_part(CroftE2bCall *call, const CroftMultipartEvent *event, GError **error)
{
    const char *path = croft_e2b_query(call, "path");

    if (event->kind == CROFT_MULTIPART_BEGIN && g_strcmp0(event->name, "file") == 0) {
        if (path != NULL && ((Upload *)call->state)->written->len > 0)
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("Several files cannot have one path: leave ?path= out"));
        return open_upload(call, path != NULL ? path : event->filename, error);
    }
    if (call->guest != NULL && event->kind == CROFT_MULTIPART_DATA)
        return croft_guest_stream_write(call->guest, event->data, event->size, error);
    return call->guest == NULL || event->kind != CROFT_MULTIPART_END || close_file(call, error);
}

static gboolean take_plain(gpointer context, const void *data, gsize size, GError **error)
{
    CroftE2bCall *call = context;
    Upload *upload = call->state;
    CroftMultipartEvent event;

    if (upload->form == NULL)
        return croft_guest_stream_write(call->guest, data, size, error);
    croft_multipart_feed(upload->form, data, size);
    do {
        if (!croft_multipart_next(upload->form, &event, error) || !take_part(call, &event, error))
            return FALSE;
    } while (event.kind != CROFT_MULTIPART_NONE);
    return TRUE;
}

static gboolean consume(CroftHttpRequest *request, GBytes *chunk, GError **error)
{
    CroftE2bCall *call = request->state;
    CroftInflater *inflater = ((Upload *)call->state)->inflater;
    gsize size;
    const guint8 *data = g_bytes_get_data(chunk, &size);

    return inflater != NULL ? croft_inflater_feed(inflater, data, size, error)
                            : take_plain(call, data, size, error);
}

static gboolean finish(CroftHttpRequest *request, GError **error)
{
    CroftE2bCall *call = request->state;
    Upload *upload = call->state;

    if (upload->inflater != NULL && !croft_inflater_finish(upload->inflater, error))
        return FALSE;
    if (!(upload->form != NULL ? croft_multipart_finish(upload->form, error)
                               : close_file(call, error)))
        return FALSE;
    if (upload->written->len == 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("The form has no part named \"file\""));
    return croft_e2b_reply(
        call, SOUP_STATUS_OK,
        g_variant_new_array(NULL, (GVariant **)upload->written->pdata, upload->written->len));
}

gboolean croft_e2b_upload(CroftE2bCall *call, GError **error)
{
    g_autoptr(GHashTable) parameters = NULL;
    const char *type = soup_message_headers_get_content_type(
        soup_server_message_get_request_headers(call->request->message), &parameters);
    const char *coding = croft_http_request_header(call->request, "Content-Encoding");
    Upload *upload = call->state = g_new0(Upload, 1);

    call->state_free = upload_free;
    upload->written = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    upload->metadata = g_string_new(NULL);
    call->request->consume = consume;
    call->request->finish = finish;
    if (!read_metadata(call, upload->metadata, error))
        return FALSE;
    if (coding != NULL && g_ascii_strcasecmp(coding, "gzip") == 0)
        upload->inflater = croft_inflater_new(take_plain, call);
    else if (coding != NULL && g_ascii_strcasecmp(coding, "identity") != 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Content-Encoding may only be gzip"));

    if (type == NULL || g_ascii_strcasecmp(type, "multipart/form-data") != 0)
        return open_upload(call, croft_e2b_query(call, "path"), error);
    upload->form = croft_multipart_new(g_hash_table_lookup(parameters, "boundary"), error);
    return upload->form != NULL;
}
