/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The files of a COPY step. The SDK sends them without its key, so their URL has a token that
 * croft-machined signed. They are unpacked here, to keep zlib away from a service that is root.
 */
#include <glib/gi18n.h>

#include "common/vardict.h"
#include "gateway/backend/backend.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/inflater.h"
#include "gateway/http/connection-table.h"

static const guint8 gzip_magic[] = {0x1f, 0x8b};

typedef struct {
    guint8 head[sizeof gzip_magic]; /* tells whether the tar is gzipped */
    gsize head_size;
    CroftInflater *inflater;
} Upload;

gboolean croft_e2b_get_upload_link(CroftE2bCall *call, GError **error)
{
    GVariant *link =
        croft_e2b_call_manager(call, "SignUpload", call->request->captures[1], NULL, error);

    if (link == NULL)
        return FALSE;

    /* In the query, which no log has. */
    g_autofree char *origin = croft_http_request_origin(call->request);
    g_autofree char *url = g_strconcat(origin, CROFT_E2B_UPLOAD_PATH "?token=",
                                       croft_members_text(&call->read, link, "token"), NULL);
    return croft_e2b_reply(
        call, SOUP_STATUS_CREATED,
        g_variant_new_parsed("{'present': <%b>, 'url': <%s>}",
                             croft_members_flag(&call->read, link, "present", FALSE), url));
}

static void upload_free(gpointer data)
{
    g_clear_pointer(&((Upload *)data)->inflater, croft_inflater_free);
    g_free(data);
}

static gboolean take_plain(gpointer context, const void *data, gsize size, GError **error)
{
    return croft_guest_stream_write(((CroftE2bCall *)context)->guest, data, size, error);
}

static gboolean take(CroftE2bCall *call, const guint8 *data, gsize size, GError **error)
{
    CroftInflater *inflater = ((Upload *)call->state)->inflater;

    return inflater != NULL ? croft_inflater_feed(inflater, data, size, error)
                            : take_plain(call, data, size, error);
}

static gboolean consume(CroftHttpRequest *request, GBytes *chunk, GError **error)
{
    CroftE2bCall *call = request->state;
    Upload *upload = call->state;
    gsize size;
    const guint8 *data = g_bytes_get_data(chunk, &size);

    for (; size > 0 && upload->head_size < sizeof upload->head; size--) {
        upload->head[upload->head_size++] = *data++;
        if (upload->head_size < sizeof upload->head)
            continue;
        if (memcmp(upload->head, gzip_magic, sizeof gzip_magic) == 0)
            upload->inflater = croft_inflater_new(take_plain, call);
        if (!take(call, upload->head, sizeof upload->head, error))
            return FALSE;
    }
    return size == 0 || take(call, data, size, error);
}

static gboolean finish(CroftHttpRequest *request, GError **error)
{
    CroftE2bCall *call = request->state;
    const Upload *upload = call->state;

    if (upload->inflater != NULL && !croft_inflater_finish(upload->inflater, error))
        return FALSE;

    g_autoptr(CroftRecord) end = croft_guest_stream_end_writing(call->guest, error);
    return end != NULL && croft_e2b_reply(call, SOUP_STATUS_OK, g_variant_new("a{sv}", NULL));
}

static GVariant *call_with_token(CroftE2bCall *call, const char *method, int *fd, GError **error)
{
    const char *token = croft_e2b_query(call, "token");
    CroftBusCall bus_call = {CROFT_MANAGER_PATH,
                             method,
                             {g_variant_new_string(token != NULL ? token : "")},
                             .is_own = TRUE};

    return croft_members_hold(&call->read, croft_backend_call(call->request, &bus_call, fd, error));
}

/* From here on the request is the owner's, with the time for a large body that this gives. */
static gboolean authenticate(CroftE2bCall *call, GError **error)
{
    GVariant *upload = call_with_token(call, "DescribeUpload", NULL, error);

    if (upload == NULL || call->request->endpoint != CROFT_HTTP_ENDPOINT_EDGE)
        return upload != NULL;

    CroftLimitGroup groups[CROFT_LIMIT_GROUPS] = {
        croft_limit_group(&croft_limit_group_owner, croft_vardict_text(upload, "owner"))};
    return croft_connection_table_charge(call->request, groups, error);
}

gboolean croft_e2b_upload_files(CroftE2bCall *call, GError **error)
{
    int socket = -1;

    if (!authenticate(call, error) || call_with_token(call, "OpenUpload", &socket, error) == NULL)
        return FALSE;
    call->guest = croft_guest_stream_new(call->request, socket);
    call->state = g_new0(Upload, 1);
    call->state_free = upload_free;
    call->request->consume = consume;
    call->request->finish = finish;
    return TRUE;
}
