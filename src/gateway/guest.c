/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/guest.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <unistd.h>

#include "common/quantity.h"
#include "common/socket.h"
#include "gateway/machined.h"

/* The end of the year 9999, after which there is no RFC 3339. */
#define TIME_MAX (G_GINT64_CONSTANT(253402300799) * G_USEC_PER_SEC)

CroftGuest *croft_guest_new(CroftRequest *request, int socket)
{
    CroftGuest *guest = g_new(CroftGuest, 1);

    *guest = (CroftGuest){
        .request = request,
        .socket = socket,
        .client = request->socket,
        .departure = request->departure,
        .input = g_byte_array_new(),
        .output = g_byte_array_new(),
        .unwritten = g_byte_array_new(),
        .decoder = croft_decoder_new(),
    };
    return guest;
}

static CroftGuest *open_with(CroftRequest *request, const char *method, GVariant *argument,
                             GError **error)
{
    int socket = -1;
    g_autoptr(GVariant) reply =
        croft_machined_call_sandbox(request, method, argument, &socket, error);

    return reply != NULL ? croft_guest_new(request, socket) : NULL;
}

CroftGuest *croft_guest_exec(CroftRequest *request, GVariant *argv, GError **error)
{
    return open_with(request, "Exec", argv, error);
}

CroftGuest *croft_guest_open(CroftRequest *request, const char *operation, GError **error)
{
    return open_with(request, "OpenStream", g_variant_new_string(operation), error);
}

CroftGuest *croft_guest_tunnel(CroftRequest *request, const char *operation, GError **error)
{
    return open_with(request, "OpenTunnel", g_variant_new_string(operation), error);
}

void croft_guest_free(CroftGuest *guest)
{
    close(guest->socket);
    g_byte_array_unref(guest->input);
    g_byte_array_unref(guest->output);
    g_byte_array_unref(guest->unwritten);
    croft_decoder_free(guest->decoder);
    g_clear_pointer(&guest->early_end, croft_record_free);
    g_free(guest);
}

void croft_guest_queue(CroftGuest *guest, CroftRecordType type, const void *payload, gsize size)
{
    croft_record_append(guest->output, type, payload, size);
}

/* A record that has already been read, or NULL. */
static gboolean take_record(CroftGuest *guest, CroftRecord **record, GError **error)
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
static gboolean transfer(CroftGuest *guest, int timeout_ms, GError **error)
{
    struct pollfd watched[] = {
        {guest->socket, POLLIN | (guest->output->len > 0 ? POLLOUT : 0)},
        {guest->client, guest->departure},
    };

    if (poll(watched, G_N_ELEMENTS(watched), timeout_ms) <= 0)
        return TRUE;
    if (watched[1].revents != 0)
        return croft_request_fail_client_left(error);

    /* If the guest takes no more, the END that says why is still to be read. */
    croft_socket_drain(guest->socket, guest->output);
    if (watched[0].revents & ~POLLOUT) {
        guest->closed = !croft_socket_fill(guest->socket, guest->input);
        croft_decoder_feed(guest->decoder, guest->input->data, guest->input->len);
        g_byte_array_set_size(guest->input, 0);
    }
    return TRUE;
}

gboolean croft_guest_flush(CroftGuest *guest, GError **error)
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

gboolean croft_guest_poll(CroftGuest *guest, int timeout_ms, CroftRecord **record, GError **error)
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

CroftRecord *croft_guest_next(CroftGuest *guest, GError **error)
{
    CroftRecord *record = NULL;

    return croft_guest_poll(guest, -1, &record, error) ? record : NULL;
}

CroftRecord *croft_guest_finish(CroftGuest *guest, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record = croft_guest_next(guest, error);

        if (record == NULL || record->type == CROFT_RECORD_END)
            return g_steal_pointer(&record);
    }
}

static void queue_unwritten(CroftGuest *guest)
{
    if (guest->unwritten->len > 0)
        croft_guest_queue(guest, CROFT_RECORD_DATA, guest->unwritten->data, guest->unwritten->len);
    g_byte_array_set_size(guest->unwritten, 0);
}

gboolean croft_guest_write(CroftGuest *guest, const void *data, gsize size, GError **error)
{
    g_byte_array_append(guest->unwritten, data, size);
    if (guest->unwritten->len < CROFT_GUEST_BACKLOG_MAX)
        return TRUE;
    queue_unwritten(guest);
    return croft_guest_flush(guest, error);
}

CroftRecord *croft_guest_end_writing(CroftGuest *guest, GError **error)
{
    queue_unwritten(guest);
    croft_guest_queue(guest, CROFT_RECORD_EOF, NULL, 0);
    return croft_guest_finish(guest, error);
}

GBytes *croft_guest_read(CroftGuest *guest, GError **error)
{
    for (;;) {
        g_autoptr(CroftRecord) record = croft_guest_next(guest, error);

        if (record == NULL)
            return NULL;
        if (record->type == CROFT_RECORD_END)
            return g_bytes_new(NULL, 0);
        if (record->type == CROFT_RECORD_DATA && record->fields.size > 0)
            return g_bytes_ref(record->payload);
    }
}

CroftRecord *croft_guest_expect_info(CroftGuest *guest, GError **error)
{
    g_autoptr(CroftRecord) record = croft_guest_next(guest, error);

    if (record != NULL && record->type != CROFT_RECORD_INFO) {
        croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The sandbox answered out of order"));
        return NULL;
    }
    return g_steal_pointer(&record);
}

static GVariant *null_value(void)
{
    return g_variant_new_maybe(G_VARIANT_TYPE_VARIANT, NULL);
}

void croft_guest_add_number(GVariantBuilder *object, const CroftRecord *record, const char *name)
{
    gint64 number = croft_fields_get_number(record->fields, name, -1);

    g_variant_builder_add(object, "{sv}", name,
                          number >= 0 ? g_variant_new_int64(number) : null_value());
}

void croft_guest_add_text(GVariantBuilder *object, const CroftRecord *record, const char *name)
{
    const char *text = croft_fields_get(record->fields, name);

    if (text != NULL)
        g_variant_builder_add(object, "{sv}", name,
                              g_variant_new_take_string(g_utf8_make_valid(text, -1)));
}

void croft_guest_add_time(GVariantBuilder *object, const CroftRecord *record, const char *name)
{
    gint64 time = croft_fields_get_number(record->fields, name, -1);

    g_variant_builder_add(object, "{sv}", name,
                          time >= 0 && time <= TIME_MAX
                              ? g_variant_new_take_string(croft_time_format(time))
                              : null_value());
}

void croft_guest_add_result(GVariantBuilder *object, const CroftRecord *end)
{
    static const char *const flags[] = {"timedOut", "outOfMemory"};

    croft_guest_add_number(object, end, "exitCode");
    croft_guest_add_number(object, end, "signal");
    for (gsize i = 0; i < G_N_ELEMENTS(flags); i++)
        g_variant_builder_add(object, "{sv}", flags[i],
                              g_variant_new_boolean(croft_fields_get_flag(end->fields, flags[i])));
}
