/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Detached commands. */
#include <glib/gi18n.h>

#include "common/json.h"
#include "gateway/command.h"
#include "gateway/params.h"
#include "gateway/routes.h"

#define HEARTBEAT_MS (15 * 1000)
/* A guest could send a list without end. */
#define LIST_BYTES_MAX (4 * 1024 * 1024)
#define UTF8_LENGTH_MAX 4

typedef struct {
    CroftGuest *guest;
    gboolean as_base64;
    guint64 offset; /* of the first byte not yet sent */
    GString *held;  /* the start of a character whose end has not come */
    CroftRecordType held_type;
    gboolean ended;
} Follower;

static CroftGuest *open_process(CroftRequest *request, const char *operation, GError **error)
{
    gint64 pid;

    if (!g_ascii_string_to_signed(request->captures[1], 10, 1, G_MAXINT32, &pid, NULL)) {
        g_autofree char *quoted = croft_quote(request->captures[1]);
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s is not a process id"), quoted);
        return NULL;
    }
    g_variant_dict_insert(request->fields, "pid", "x", pid);
    return croft_guest_open(request, operation, error);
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
    croft_guest_add_number(&process, record, "pid");
    g_variant_builder_add(&process, "{sv}", "running",
                          g_variant_new_boolean(croft_fields_get_flag(record->fields, "running")));
    g_variant_builder_add(&process, "{sv}", "command", g_variant_builder_end(&command));
    croft_guest_add_time(&process, record, "startedAt");
    croft_guest_add_number(&process, record, "outputBytes");
    croft_guest_add_result(&process, record);
    return g_variant_builder_end(&process);
}

gboolean croft_route_process_list(CroftRequest *request, GError **error)
{
    g_auto(GVariantBuilder) processes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(CroftGuest) guest = croft_guest_open(request, "process.list", error);

    if (guest == NULL)
        return FALSE;
    for (gsize bytes = 0; bytes < LIST_BYTES_MAX;) {
        g_autoptr(CroftRecord) record = croft_guest_next(guest, error);

        if (record == NULL)
            return FALSE;
        if (record->type == CROFT_RECORD_END) {
            croft_request_reply_named(request, SOUP_STATUS_OK, "processes",
                                      g_variant_builder_end(&processes));
            return TRUE;
        }
        if (record->type == CROFT_RECORD_INFO)
            g_variant_builder_add_value(&processes, describe(record));
        bytes += MAX(record->fields.size, CROFT_RECORD_CONTROL_MAX);
    }
    return croft_fail(error, CROFT_ERROR_TOO_LARGE,
                      _("The list of processes is larger than %d MiB: ask for one by its id"),
                      LIST_BYTES_MAX >> 20);
}

gboolean croft_route_process_status(CroftRequest *request, GError **error)
{
    g_autoptr(CroftGuest) guest = open_process(request, "process.status", error);
    g_autoptr(CroftRecord) end = guest != NULL ? croft_guest_finish(guest, error) : NULL;

    if (end != NULL)
        croft_request_reply(request, SOUP_STATUS_OK, describe(end));
    return end != NULL;
}

gboolean croft_route_process_kill(CroftRequest *request, GError **error)
{
    int number = SIGTERM;

    if (!croft_params_take_signal(request->fields, &number, error))
        return FALSE;
    g_variant_dict_insert(request->fields, "signal", "x", (gint64)number);

    g_autoptr(CroftGuest) guest = open_process(request, "process.kill", error);
    g_autoptr(CroftRecord) end = guest != NULL ? croft_guest_finish(guest, error) : NULL;
    if (end != NULL)
        croft_request_reply_ok(request);
    return end != NULL;
}

static void follower_free(gpointer data)
{
    Follower *follower = data;

    g_clear_pointer(&follower->guest, croft_guest_free);
    g_string_free(follower->held, TRUE);
    g_free(follower);
}

static void append_event(const Follower *follower, GString *events, const char *name,
                         GVariant *data)
{
    g_string_append_printf(events, "id: %" G_GUINT64_FORMAT "\nevent: %s\ndata: ", follower->offset,
                           name);
    croft_json_append(events, data);
    g_string_append(events, "\n\n");
}

/* Sends the first @size of the held bytes. */
static void release(Follower *follower, gsize size, GString *events)
{
    const guchar *bytes = (const guchar *)follower->held->str;

    if (size == 0)
        return;

    GVariant *text = follower->as_base64
                         ? g_variant_new_take_string(g_base64_encode(bytes, size))
                         : g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1);
    GVariant *data = g_variant_new_parsed("{'offset': <%t>, 'data': %v}", follower->offset, text);
    follower->offset += size;
    append_event(follower, events, follower->held_type == CROFT_RECORD_DATA ? "stdout" : "stderr",
                 data);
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

    if (offset >= 0)
        follower->offset = offset;
}

static gboolean append_record(Follower *follower, const CroftRecord *record, GString *events,
                              GError **error)
{
    GString *held = follower->held;

    if (record->type != follower->held_type)
        release(follower, held->len, events);

    if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR) {
        follower->held_type = record->type;
        g_string_append_len(held, (const char *)record->fields.data, (gssize)record->fields.size);
        release(follower, follower->as_base64 ? held->len : size_in_whole_characters(held), events);
    } else if (record->type == CROFT_RECORD_INFO) {
        jump_to_offset(follower, record);
    } else if (record->type == CROFT_RECORD_END) {
        GVariantBuilder result;

        if (!croft_command_check_end(record, FALSE, error))
            return FALSE;
        g_variant_builder_init(&result, G_VARIANT_TYPE_VARDICT);
        croft_guest_add_result(&result, record);
        append_event(follower, events, "exit", g_variant_builder_end(&result));
        follower->ended = TRUE;
    }
    return TRUE;
}

static GBytes *produce_events(CroftRequest *request, GError **unused)
{
    Follower *follower = request->state;
    GString *events = g_string_new(NULL);

    while (events->len == 0 && !follower->ended) {
        g_autoptr(CroftRecord) record = NULL;
        g_autoptr(GError) error = NULL;

        if (!croft_guest_poll(follower->guest, HEARTBEAT_MS, &record, &error) ||
            (record != NULL && !append_record(follower, record, events, &error))) {
            append_event(follower, events, "error", croft_request_describe_error(request, error));
            follower->ended = TRUE;
        } else if (record == NULL) {
            g_string_append(events, ":\n\n");
        }
    }
    return g_string_free_to_bytes(events);
}

/* A client that reconnects sends the id that it saw last, along with its first URL. */
static gboolean resume_from_header(CroftRequest *request, GError **error)
{
    const char *last = soup_message_headers_get_one(
        soup_server_message_get_request_headers(request->message), "Last-Event-ID");
    gint64 offset;

    if (last == NULL)
        return TRUE;
    if (!g_ascii_string_to_signed(last, 10, 0, G_MAXINT64, &offset, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Last-Event-ID must be the id of an event: a byte offset"));
    g_variant_dict_insert(request->fields, "offset", "x", offset);
    return TRUE;
}

gboolean croft_route_process_output(CroftRequest *request, GError **error)
{
    Follower *follower = croft_request_keep(request, g_new0(Follower, 1), follower_free);

    follower->held = g_string_new(NULL);
    if (!croft_params_take_encoding(request->fields, "encoding", &follower->as_base64, error) ||
        !resume_from_header(request, error))
        return FALSE;
    follower->guest = open_process(request, "process.attach", error);
    if (follower->guest == NULL)
        return FALSE;

    g_autoptr(CroftRecord) info = croft_guest_expect_info(follower->guest, error);
    if (info == NULL)
        return FALSE;
    jump_to_offset(follower, info);
    croft_request_reply_stream(request, "text/event-stream", produce_events);
    return TRUE;
}
