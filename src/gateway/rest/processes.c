/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Detached commands. */
#include <glib/gi18n.h>

#include "api/limits.h"
#include "gateway/backend/guest-command.h"
#include "gateway/backend/record-json.h"
#include "gateway/http/event-stream.h"
#include "gateway/http/params.h"
#include "gateway/rest/pager.h"
#include "gateway/rest/routes.h"

/* No output is this long, and sums from it cannot overflow. */
#define OFFSET_MAX (G_MAXINT64 / 2)
#define UTF8_LENGTH_MAX 4

typedef struct {
    CroftGuestStream *guest;
    gboolean as_base64;
    gint64 offset; /* of the first byte not yet sent */
    GString *held; /* the start of a character whose end has not come */
    CroftRecordType held_type;
} Follower;

static CroftGuestStream *open_process(CroftHttpRequest *request, const char *operation,
                                      GError **error)
{
    gint64 pid;

    if (!g_ascii_string_to_signed(request->captures[1], 10, 1, G_MAXINT32, &pid, NULL)) {
        g_autofree char *quoted = croft_quote(request->captures[1]);
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not a process id"), quoted);
        return NULL;
    }
    g_variant_dict_insert(request->fields, "pid", "x", pid);
    return croft_guest_stream_open(request, operation, error);
}

static GVariant *describe(const CroftRecord *record)
{
    GVariantBuilder process, command;
    CroftFields rest = record->fields;
    CroftField argument;

    g_variant_builder_init(&command, G_VARIANT_TYPE_STRING_ARRAY);
    while (croft_fields_next_named(&rest, "arg", &argument))
        g_variant_builder_add_value(
            &command, g_variant_new_take_string(g_utf8_make_valid(argument.value, -1)));

    g_variant_builder_init(&process, G_VARIANT_TYPE_VARDICT);
    croft_record_json_add_number(&process, record, "pid");
    g_variant_builder_add(&process, "{sv}", "running",
                          g_variant_new_boolean(croft_fields_get_flag(record->fields, "running")));
    g_variant_builder_add(&process, "{sv}", "command", g_variant_builder_end(&command));
    croft_record_json_add_text(&process, record, "tag");
    g_variant_builder_add(&process, "{sv}", "terminal",
                          g_variant_new_boolean(croft_fields_get_flag(record->fields, "terminal")));
    croft_record_json_add_time(&process, record, "startedAt");
    croft_record_json_add_number(&process, record, "outputBytes");
    croft_record_json_add_result(&process, record);
    return g_variant_builder_end(&process);
}

static gboolean offer_process(CroftPager *pager, const CroftRecord *record, GError **error)
{
    g_autofree char *sort_key =
        g_strdup_printf("%020" G_GINT64_FORMAT " %010" G_GINT64_FORMAT,
                        croft_fields_get_number(record->fields, "startedAt", 0),
                        croft_fields_get_number(record->fields, "pid", 0));

    return croft_pager_add(pager, sort_key, describe(record), error);
}

gboolean croft_route_process_list(CroftHttpRequest *request, GError **error)
{
    g_autoptr(CroftPager) pager = croft_pager_new(request, error);
    g_autoptr(CroftGuestStream) guest =
        pager != NULL ? croft_guest_stream_open(request, "process.list", error) : NULL;

    if (guest == NULL)
        return FALSE;
    for (gsize bytes = 0; bytes < CROFT_PROCESS_LIST_BYTES_MAX;) {
        g_autoptr(CroftRecord) record = croft_guest_stream_next(guest, error);

        if (record == NULL)
            return FALSE;
        if (record->type == CROFT_RECORD_END) {
            croft_pager_reply(pager, request);
            return TRUE;
        }
        if (record->type == CROFT_RECORD_INFO && !offer_process(pager, record, error))
            return FALSE;
        bytes += MAX(record->fields.size, CROFT_RECORD_CONTROL_MAX);
    }
    return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                      _("The list of processes is larger than %d MiB: ask for one by its id"),
                      (int)(CROFT_PROCESS_LIST_BYTES_MAX >> 20));
}

gboolean croft_route_process_status(CroftHttpRequest *request, GError **error)
{
    g_autoptr(CroftGuestStream) guest = open_process(request, "process.status", error);
    g_autoptr(CroftRecord) end = guest != NULL ? croft_guest_stream_finish(guest, error) : NULL;

    if (end != NULL)
        croft_http_request_reply(request, SOUP_STATUS_OK, describe(end));
    return end != NULL;
}

/* Takes @guest, which is NULL if it could not be opened. */
static gboolean reply_when_done(CroftHttpRequest *request, CroftGuestStream *guest, GError **error)
{
    g_autoptr(CroftGuestStream) held = guest;
    g_autoptr(CroftRecord) end = held != NULL ? croft_guest_stream_finish(held, error) : NULL;

    if (end != NULL)
        croft_http_request_reply_ok(request);
    return end != NULL;
}

gboolean croft_route_process_resize(CroftHttpRequest *request, GError **error)
{
    return reply_when_done(request, open_process(request, "process.resize", error), error);
}

static gboolean consume_input(CroftHttpRequest *request, GBytes *chunk, GError **error)
{
    croft_guest_stream_queue(request->state, CROFT_RECORD_DATA, g_bytes_get_data(chunk, NULL),
                             g_bytes_get_size(chunk));
    return croft_guest_stream_flush(request->state, error);
}

static gboolean finish_input(CroftHttpRequest *request, GError **error)
{
    croft_guest_stream_queue(request->state, CROFT_RECORD_EOF, NULL, 0);
    return reply_when_done(request, g_steal_pointer(&request->state), error);
}

gboolean croft_route_process_input(CroftHttpRequest *request, GError **error)
{
    request->consume = consume_input;
    request->finish = finish_input;
    return croft_http_request_set_state(request, open_process(request, "process.input", error),
                                        (GDestroyNotify)croft_guest_stream_free) != NULL;
}

gboolean croft_route_process_kill(CroftHttpRequest *request, GError **error)
{
    int number = SIGTERM;

    if (!croft_params_take_signal(request->fields, &number, error))
        return FALSE;
    g_variant_dict_insert(request->fields, "signal", "x", (gint64)number);
    return reply_when_done(request, open_process(request, "process.kill", error), error);
}

static void follower_free(gpointer data)
{
    Follower *follower = data;

    g_clear_pointer(&follower->guest, croft_guest_stream_free);
    g_string_free(follower->held, TRUE);
    g_free(follower);
}

/* Sends the first @size of the held bytes. */
static void send_held(Follower *follower, gsize size, GString *events)
{
    const guchar *bytes = (const guchar *)follower->held->str;

    if (size == 0)
        return;

    GVariant *text = follower->as_base64
                         ? g_variant_new_take_string(g_base64_encode(bytes, size))
                         : g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
    GVariant *data = g_variant_new_parsed("{'offset': <%x>, 'data': %v}", follower->offset, text);
    follower->offset += (gint64)size;
    croft_event_stream_append(events, follower->offset,
                              follower->held_type == CROFT_RECORD_DATA ? "stdout" : "stderr", data);
    g_string_erase(follower->held, 0, (gssize)size);
}

static gsize size_in_whole_characters(const GString *bytes)
{
    for (gsize tail = 1; tail < UTF8_LENGTH_MAX && tail <= bytes->len; tail++) {
        const char *start = bytes->str + bytes->len - tail;

        if (((guchar)*start & 0xc0) != 0x80)
            return (gsize)(g_utf8_next_char(start) - start) > tail ? bytes->len - tail : bytes->len;
    }
    return bytes->len;
}

static void jump_to_offset(Follower *follower, const CroftRecord *info)
{
    gint64 offset = croft_fields_get_number(info->fields, "offset", -1);

    if (offset >= 0 && offset <= OFFSET_MAX)
        follower->offset = offset;
}

static gboolean append_record(Follower *follower, const CroftRecord *record, GString *events,
                              GError **error)
{
    GString *held = follower->held;

    if (record->type != follower->held_type)
        send_held(follower, held->len, events);

    if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR) {
        follower->held_type = record->type;
        g_string_append_len(held, (const char *)record->fields.data, (gssize)record->fields.size);
        send_held(follower, follower->as_base64 ? held->len : size_in_whole_characters(held),
                  events);
    } else if (record->type == CROFT_RECORD_INFO) {
        jump_to_offset(follower, record);
    } else if (record->type == CROFT_RECORD_END) {
        GVariantBuilder result;

        if (!croft_guest_command_check_end(record, FALSE, error))
            return FALSE;
        g_variant_builder_init(&result, G_VARIANT_TYPE_VARDICT);
        croft_record_json_add_result(&result, record);
        croft_event_stream_append(events, follower->offset, "exit", g_variant_builder_end(&result));
    }
    return TRUE;
}

static gboolean next_output(CroftHttpRequest *request, GString *events, GError **error)
{
    Follower *follower = request->state;

    while (events->len == 0) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_guest_stream_poll(follower->guest, CROFT_EVENT_STREAM_HEARTBEAT_MS, &record,
                                     error))
            return FALSE;
        if (record == NULL)
            break;
        if (!append_record(follower, record, events, error))
            return FALSE;
        request->stream_ended = record->type == CROFT_RECORD_END;
    }
    return TRUE;
}

static GBytes *produce_events(CroftHttpRequest *request, GError **unused)
{
    return croft_event_stream_produce(request, next_output);
}

gboolean croft_route_process_output(CroftHttpRequest *request, GError **error)
{
    Follower *follower = croft_http_request_set_state(request, g_new0(Follower, 1), follower_free);

    follower->held = g_string_new(NULL);
    if (!croft_params_take_encoding(request->fields, "encoding", &follower->as_base64, error) ||
        !croft_event_stream_resume(request, "offset", error))
        return FALSE;
    follower->guest = open_process(request, "process.attach", error);
    if (follower->guest == NULL)
        return FALSE;

    g_autoptr(CroftRecord) info = croft_guest_stream_expect_info(follower->guest, error);
    if (info == NULL)
        return FALSE;
    jump_to_offset(follower, info);
    croft_event_stream_begin(request, produce_events);
    return TRUE;
}
