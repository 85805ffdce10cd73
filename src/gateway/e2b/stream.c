/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/e2b/stream.h"

#include <glib/gi18n.h>

#include "common/socket.h"
#include "gateway/e2b/envelope.h"
#include "gateway/server/connection.h"

/* Records that are already waiting are sent in one chunk, up to this size. */
#define CHUNK_MAX (128 * 1024)

gboolean croft_e2b_fail_deadline(GError **error)
{
    g_set_error_literal(error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT, _("The time is up"));
    return FALSE;
}

GVariant *croft_e2b_connect_error(const GError *error, guint *status)
{
    static const struct {
        const char *code;
        guint status;
    } codes[CROFT_N_ERRORS] = {
        [CROFT_ERROR_INTERNAL] = {"internal", 500},
        [CROFT_ERROR_INVALID_REQUEST] = {"invalid_argument", 400},
        [CROFT_ERROR_UNAUTHORIZED] = {"unauthenticated", 401},
        [CROFT_ERROR_FORBIDDEN] = {"permission_denied", 403},
        [CROFT_ERROR_NOT_FOUND] = {"not_found", 404},
        [CROFT_E2B_ERROR_UNSUPPORTED] = {"unimplemented", 501},
        [CROFT_ERROR_NAME_TAKEN] = {"already_exists", 409},
        [CROFT_ERROR_WRONG_STATE] = {"failed_precondition", 400},
        [CROFT_ERROR_TOO_LARGE] = {"invalid_argument", 400},
        [CROFT_ERROR_RATE_LIMITED] = {"resource_exhausted", 429},
        [CROFT_ERROR_LIMIT_REACHED] = {"resource_exhausted", 429},
        [CROFT_ERROR_BUDGET_EXHAUSTED] = {"resource_exhausted", 429},
        [CROFT_ERROR_DISK_FULL] = {"failed_precondition", 400},
    };
    CroftError index = croft_error_from_code(croft_error_info(error)->code);
    const char *code = codes[index].code != NULL ? codes[index].code : "unavailable";

    if (status != NULL)
        *status = codes[index].code != NULL ? codes[index].status : SOUP_STATUS_SERVICE_UNAVAILABLE;
    if (g_error_matches(error, G_IO_ERROR, G_IO_ERROR_TIMED_OUT))
        code = "deadline_exceeded";
    return g_variant_new_parsed("{'code': %s, 'message': %s}", code, error->message);
}

void croft_e2b_stream_append_failure(CroftHttpRequest *request, GString *frames, GError *error)
{
    croft_envelope_append(
        frames, CROFT_ENVELOPE_END,
        g_variant_new_parsed("{'error': %@a{ss}}", croft_e2b_connect_error(error, NULL)));
    if (error->domain == CROFT_ERROR)
        croft_http_request_record_error(request, error);
}

void croft_e2b_stream_refuse(CroftHttpRequest *request, GError *error)
{
    g_autoptr(GString) frame = g_string_new(NULL), answer = g_string_new(NULL);

    croft_e2b_stream_append_failure(request, frame, error);
    request->status = SOUP_STATUS_OK;
    g_string_printf(answer,
                    "HTTP/1.1 200 OK\r\nConnection: close\r\nX-Request-Id: %s\r\n"
                    "Content-Type: " CROFT_E2B_STREAM_TYPE "\r\nContent-Length: %zu\r\n\r\n",
                    request->id, frame->len);
    g_string_append_len(answer, frame->str, (gssize)frame->len);
    if (croft_socket_send_all(request->socket, answer->str, answer->len, 0))
        croft_http_request_linger(request, CROFT_CONNECTION_LINGER_SECONDS * G_TIME_SPAN_SECOND);
    croft_http_request_abort(request);
}

gboolean croft_e2b_stream_read_deadline(CroftE2bCall *call, GError **error)
{
    const char *text = croft_http_request_header(call->request, "Connect-Timeout-Ms");
    gint64 ms = 0;

    if (text != NULL && !g_ascii_string_to_signed(text, 10, 0, G_MAXINT64, &ms, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Connect-Timeout-Ms must be a whole number, from 0"));
    call->deadline = CROFT_NO_DEADLINE;
    if (ms > 0)
        call->deadline = g_get_monotonic_time() + MIN(ms, CROFT_E2B_TIMEOUT_MAX / 1000) * 1000;
    return TRUE;
}

static gboolean gather(CroftE2bCall *call, GString *frames, GError **error)
{
    const CroftE2bStream *stream = call->stream;
    gint64 wake = MIN(g_get_monotonic_time() + CROFT_E2B_KEEPALIVE_SECONDS * G_TIME_SPAN_SECOND,
                      call->deadline);

    while (!call->ended && frames->len < CHUNK_MAX) {
        g_autoptr(CroftRecord) record = NULL;
        gint64 now = g_get_monotonic_time();

        if (now >= call->deadline)
            return croft_e2b_fail_deadline(error);
        if (frames->len == 0 && now >= wake) {
            gsize start = croft_envelope_open(frames, CROFT_ENVELOPE_MESSAGE);

            croft_envelope_close(g_string_append(frames, stream->keepalive), start);
        }
        if (!croft_guest_stream_poll(
                call->guest, frames->len > 0 ? 0 : (int)((wake - now) / 1000 + 1), &record, error))
            return FALSE;
        if (record == NULL && frames->len > 0)
            break;
        if (record != NULL && !stream->translate(call, record, frames, error))
            return FALSE;
        call->ended = record != NULL && record->type == CROFT_RECORD_END;
    }
    return TRUE;
}

static GBytes *produce(CroftHttpRequest *request, GError **error)
{
    CroftE2bCall *call = request->state;
    GString *frames = g_string_new(NULL);
    g_autoptr(GError) failure = NULL;

    if (call->ended)
        return g_string_free_to_bytes(frames);
    if (call->first != NULL)
        croft_envelope_append(frames, CROFT_ENVELOPE_MESSAGE, g_steal_pointer(&call->first));
    if (!gather(call, frames, &failure)) {
        call->ended = TRUE;
        croft_e2b_stream_append_failure(request, frames, failure);
    } else if (call->ended) {
        croft_envelope_append(frames, CROFT_ENVELOPE_END, g_variant_new("a{sv}", NULL));
    }
    return g_string_free_to_bytes(frames);
}

gboolean croft_e2b_stream_reply(CroftE2bCall *call, const CroftE2bStream *stream, GVariant *first)
{
    call->stream = stream;
    call->first = croft_members_hold(&call->read, first);
    croft_http_request_reply_stream(call->request, CROFT_E2B_STREAM_TYPE, produce);
    return TRUE;
}
