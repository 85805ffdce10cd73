/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/backend/guest-stream.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <unistd.h>

#include "common/socket.h"
#include "gateway/backend/backend.h"

CroftGuestStream *croft_guest_stream_new(CroftHttpRequest *request, int socket)
{
    CroftGuestStream *guest = g_new(CroftGuestStream, 1);

    *guest = (CroftGuestStream){
        .request = request,
        .socket = socket,
        .client = request->socket,
        .hangup_events = request->hangup_events,
        .input = g_byte_array_new(),
        .output = g_byte_array_new(),
        .unwritten = g_byte_array_new(),
        .decoder = croft_decoder_new(),
    };
    return guest;
}

static CroftGuestStream *open_with(CroftHttpRequest *request, const char *method,
                                   GVariant *argument, GError **error)
{
    int socket = -1;
    g_autoptr(GVariant) reply =
        croft_backend_call_sandbox(request, method, argument, &socket, error);

    return reply != NULL ? croft_guest_stream_new(request, socket) : NULL;
}

CroftGuestStream *croft_guest_stream_exec(CroftHttpRequest *request, GVariant *argv, GError **error)
{
    return open_with(request, "Exec", argv, error);
}

CroftGuestStream *croft_guest_stream_open(CroftHttpRequest *request, const char *operation,
                                          GError **error)
{
    return open_with(request, "OpenStream", g_variant_new_string(operation), error);
}

CroftGuestStream *croft_guest_stream_tunnel(CroftHttpRequest *request, const char *operation,
                                            GError **error)
{
    return open_with(request, "OpenTunnel", g_variant_new_string(operation), error);
}

void croft_guest_stream_free(CroftGuestStream *guest)
{
    close(guest->socket);
    g_byte_array_unref(guest->input);
    g_byte_array_unref(guest->output);
    g_byte_array_unref(guest->unwritten);
    croft_decoder_free(guest->decoder);
    g_clear_pointer(&guest->early_end, croft_record_free);
    g_free(guest);
}

void croft_guest_stream_queue(CroftGuestStream *guest, CroftRecordType type, const void *payload,
                              gsize size)
{
    croft_record_append(guest->output, type, payload, size);
}

/* A record that has already been read, or NULL. */
static gboolean take_record(CroftGuestStream *guest, CroftRecord **record, GError **error)
{
    g_autoptr(CroftRecord) taken = g_steal_pointer(&guest->early_end);

    *record = NULL;
    if (taken == NULL && !croft_decoder_next(guest->decoder, &taken, error))
        return FALSE;
    if (taken == NULL && guest->closed)
        return croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The stream to the sandbox was cut"));
    if (taken != NULL && !croft_record_check_end(taken, error))
        return FALSE;
    *record = g_steal_pointer(&taken);
    return TRUE;
}

/* Waits until bytes can move either way, and moves some. */
static gboolean transfer(CroftGuestStream *guest, int timeout_ms, GError **error)
{
    struct pollfd watched[] = {
        {guest->socket, POLLIN | (guest->output->len > 0 ? POLLOUT : 0)},
        {guest->client, guest->hangup_events},
    };

    if (poll(watched, G_N_ELEMENTS(watched), timeout_ms) <= 0)
        return TRUE;
    if (watched[1].revents != 0)
        return croft_http_request_fail_client_left(error);

    /* A failed write is ignored here: the END that says why is still to be read. */
    croft_socket_drain(guest->socket, guest->output);
    if (watched[0].revents & ~POLLOUT) {
        guest->closed = !croft_socket_fill(guest->socket, guest->input);
        croft_decoder_feed(guest->decoder, guest->input->data, guest->input->len);
        g_byte_array_set_size(guest->input, 0);
    }
    return TRUE;
}

gboolean croft_guest_stream_flush(CroftGuestStream *guest, GError **error)
{
    while (guest->output->len > 0 && guest->early_end == NULL) {
        g_autoptr(CroftRecord) record = NULL;

        if (!take_record(guest, &record, error) || (record == NULL && !transfer(guest, -1, error)))
            return FALSE;
        if (record != NULL && record->type == CROFT_RECORD_END)
            guest->early_end = g_steal_pointer(&record);
    }
    g_byte_array_set_size(guest->output, 0);
    return TRUE;
}

gboolean croft_guest_stream_poll(CroftGuestStream *guest, int timeout_ms, CroftRecord **record,
                                 GError **error)
{
    gint64 deadline = g_get_monotonic_time() + timeout_ms * G_TIME_SPAN_MILLISECOND;

    for (gboolean late = FALSE; take_record(guest, record, error);) {
        if (*record != NULL || late)
            return TRUE;

        gint64 left_ms = MAX(deadline - g_get_monotonic_time() + 999, 0) / 1000;
        if (!transfer(guest, timeout_ms < 0 ? -1 : (int)left_ms, error))
            return FALSE;
        late = timeout_ms >= 0 && g_get_monotonic_time() >= deadline;
    }
    return FALSE;
}

CroftRecord *croft_guest_stream_next(CroftGuestStream *guest, GError **error)
{
    CroftRecord *record = NULL;

    return croft_guest_stream_poll(guest, -1, &record, error) ? record : NULL;
}

CroftRecord *croft_guest_stream_finish(CroftGuestStream *guest, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record = croft_guest_stream_next(guest, error);

        if (record == NULL || record->type == CROFT_RECORD_END)
            return g_steal_pointer(&record);
    }
}

static void queue_unwritten(CroftGuestStream *guest)
{
    if (guest->unwritten->len > 0)
        croft_guest_stream_queue(guest, CROFT_RECORD_DATA, guest->unwritten->data,
                                 guest->unwritten->len);
    g_byte_array_set_size(guest->unwritten, 0);
}

gboolean croft_guest_stream_write(CroftGuestStream *guest, const void *data, gsize size,
                                  GError **error)
{
    g_byte_array_append(guest->unwritten, data, size);
    if (guest->unwritten->len < CROFT_GUEST_BACKLOG_MAX)
        return TRUE;
    queue_unwritten(guest);
    return croft_guest_stream_flush(guest, error);
}

CroftRecord *croft_guest_stream_end_writing(CroftGuestStream *guest, GError **error)
{
    queue_unwritten(guest);
    croft_guest_stream_queue(guest, CROFT_RECORD_EOF, NULL, 0);
    return croft_guest_stream_finish(guest, error);
}

GBytes *croft_guest_stream_read(CroftGuestStream *guest, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record = croft_guest_stream_next(guest, error);

        if (record == NULL)
            return NULL;
        if (record->type == CROFT_RECORD_END)
            return g_bytes_new(NULL, 0);
        if (record->type == CROFT_RECORD_DATA && record->fields.size > 0)
            return g_bytes_ref(record->payload);
    }
}

CroftRecord *croft_guest_stream_expect_info(CroftGuestStream *guest, GError **error)
{
    g_autoptr(CroftRecord) record = croft_guest_stream_next(guest, error);

    if (record != NULL && record->type != CROFT_RECORD_INFO) {
        croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The sandbox answered out of order"));
        return NULL;
    }
    return g_steal_pointer(&record);
}
