/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Archives: of snapshots, of images, and the contexts of builds. The D-Bus call lasts until the
 * whole archive has gone through a socket, so it runs on a second thread while the request's own
 * moves the bytes.
 */
#include <glib/gi18n.h>
#include <poll.h>
#include <unistd.h>

#include "common/file.h"
#include "common/socket.h"
#include "gateway/backend/backend.h"
#include "gateway/http/params.h"
#include "gateway/rest/routes.h"

typedef struct {
    CroftHttpRequest *request;
    int socket;
    GByteArray *buffer;
    GThread *thread;

    /* Only the thread may touch these, until it is joined. */
    CroftBusCall call;
    GVariant *result;
    GError *error;
} Transfer;

static gpointer run_call(gpointer data)
{
    Transfer *transfer = data;

    transfer->result =
        croft_backend_call(transfer->request, &transfer->call, NULL, &transfer->error);

    /* Wakes the other thread even if a copy of the descriptor lives on somewhere. */
    shutdown(g_unix_fd_list_peek_fds(transfer->call.fds, NULL)[0], SHUT_RDWR);
    return NULL;
}

/* Waits for the call to end. */
static gboolean join(Transfer *transfer, GError **error)
{
    if (transfer->thread != NULL)
        g_thread_join(g_steal_pointer(&transfer->thread));
    if (transfer->result == NULL && error != NULL)
        *error = g_error_copy(transfer->error);
    return transfer->result != NULL;
}

static void transfer_free(gpointer data)
{
    Transfer *transfer = data;

    close(transfer->socket);
    join(transfer, NULL);
    g_byte_array_unref(transfer->buffer);
    g_variant_unref(transfer->call.options);
    g_object_unref(transfer->call.fds);
    g_clear_pointer(&transfer->result, g_variant_unref);
    g_clear_error(&transfer->error);
    g_free(transfer);
}

/* @name goes before the archive's descriptor, unless it is NULL. */
static Transfer *begin(CroftHttpRequest *request, const char *method, const char *name,
                       GError **error)
{
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        croft_fail_errno(error, _("Cannot make a socket"));
        return NULL;
    }

    Transfer *transfer = croft_http_request_set_state(request, g_new(Transfer, 1), transfer_free);
    *transfer = (Transfer){request, ends[0], g_byte_array_new()};
    transfer->call = (CroftBusCall){CROFT_MANAGER_PATH, method,
                                    .options = croft_params_take_all(request->fields),
                                    .fds = g_unix_fd_list_new_from_array(&ends[1], 1)};
    if (name != NULL)
        transfer->call.arguments[0] = g_variant_new_string(name);
    transfer->call.arguments[name != NULL] = g_variant_new_handle(0);
    transfer->thread = g_thread_new("transfer", run_call, transfer);
    return transfer;
}

static gboolean wait_for(Transfer *transfer, short events, GError **error)
{
    struct pollfd watched[] = {{transfer->socket, events},
                               {transfer->request->socket, transfer->request->hangup_events}};

    poll(watched, G_N_ELEMENTS(watched), -1);
    return watched[1].revents == 0 || croft_http_request_fail_client_left(error);
}

/* Leaves the buffer empty only at the end of a complete archive. */
static gboolean read_archive(Transfer *transfer, GError **error)
{
    while (transfer->buffer->len == 0) {
        if (!wait_for(transfer, POLLIN, error))
            return FALSE;
        if (!croft_socket_fill(transfer->socket, transfer->buffer))
            return join(transfer, error);
    }
    return TRUE;
}

static GBytes *produce_archive(CroftHttpRequest *request, GError **error)
{
    Transfer *transfer = request->state;

    if (!read_archive(transfer, error))
        return NULL;

    GBytes *chunk = g_bytes_new(transfer->buffer->data, transfer->buffer->len);
    g_byte_array_set_size(transfer->buffer, 0);
    return chunk;
}

gboolean croft_route_export(CroftHttpRequest *request, GError **error)
{
    Transfer *transfer = begin(request, "ExportSnapshot", request->captures[0], error);

    if (transfer == NULL || !read_archive(transfer, error))
        return FALSE;
    croft_http_request_reply_stream(request, "application/octet-stream", produce_archive);
    return TRUE;
}

static gboolean consume_archive(CroftHttpRequest *request, GBytes *chunk, GError **error)
{
    Transfer *transfer = request->state;

    g_byte_array_append(transfer->buffer, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk));
    while (croft_socket_drain(transfer->socket, transfer->buffer)) {
        if (transfer->buffer->len == 0)
            return TRUE;
        if (!wait_for(transfer, POLLOUT, error))
            return FALSE;
    }
    return join(transfer, error);
}

static gboolean finish_import(CroftHttpRequest *request, GError **error)
{
    Transfer *transfer = request->state;

    shutdown(transfer->socket, SHUT_WR);
    if (!join(transfer, error))
        return FALSE;
    croft_http_request_reply(request, request->route->status, transfer->result);
    return TRUE;
}

gboolean croft_route_import(CroftHttpRequest *request, GError **error)
{
    request->consume = consume_archive;
    request->finish = finish_import;
    return begin(request, request->route->bus_method, NULL, error) != NULL;
}
