/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* process.Process. E2B's commands outlive their streams, so each is run detached. */
#include "gateway/e2b/process.h"

#include <glib/gi18n.h>
#include <signal.h>

#include "gateway/backend/guest-command.h"
#include "gateway/e2b/envelope.h"
#include "gateway/e2b/handlers.h"
#include "gateway/e2b/stream.h"
#include "gateway/http/memory.h"

#define LIST_BYTES_MAX (4 * 1024 * 1024)
#define LIST_RECORDS_MAX 4096

typedef struct {
    gboolean terminal;
    gint64 offset; /* of the next byte of output */
} Output;

static void append_data(GString *frames, const char *name, const CroftRecord *record)
{
    g_autofree char *text = g_base64_encode(record->fields.data, record->fields.size);
    gsize start = croft_envelope_open(frames, CROFT_ENVELOPE_MESSAGE);

    g_string_append_printf(frames, "{\"event\":{\"data\":{\"%s\":\"", name);
    g_string_append(frames, text);
    g_string_append(frames, "\"}}}");
    croft_envelope_close(frames, start);
}

/* The status is worded as by E2B's envd, since programs match on it. */
static void append_end(GString *frames, const CroftRecord *end)
{
    gint64 signal = croft_fields_get_number(end->fields, "signal", 0);
    gboolean exited = signal <= 0 || signal >= NSIG;
    gint64 code = exited ? croft_fields_get_number(end->fields, "exitCode", 0) : -1;
    const char *description = exited ? NULL : sigdescr_np((int)signal);
    g_autofree char *lower = g_ascii_strdown(description != NULL ? description : "unknown", -1);
    g_autofree char *status = exited ? g_strdup_printf("exit status %d", (int)code)
                                     : g_strconcat("signal: ", lower, NULL);
    gsize start = croft_envelope_open(frames, CROFT_ENVELOPE_MESSAGE);

    g_string_append_printf(frames,
                           "{\"event\":{\"end\":{\"exitCode\":%d,\"exited\":%s,\"status\":\"%s\"",
                           (int)code, exited ? "true" : "false", status);
    if (code != 0)
        g_string_append_printf(frames, ",\"error\":\"%s\"", status);
    g_string_append(frames, "}}}");
    croft_envelope_close(frames, start);
}

static gboolean translate(CroftE2bCall *call, const CroftRecord *record, GString *frames,
                          GError **error)
{
    Output *output = call->state;

    if (record->type == CROFT_RECORD_INFO)
        return croft_fields_get_number(record->fields, "offset", 0) <= output->offset ||
               croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("Output was dropped before it was read: read faster, or use a file"));
    if (record->type == CROFT_RECORD_END) {
        if (croft_fields_get_flag(record->fields, "timedOut"))
            return croft_e2b_fail_deadline(error);
        if (!croft_guest_command_check_end(record, FALSE, error))
            return FALSE;
        append_end(frames, record);
    } else if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR) {
        const char *name = record->type == CROFT_RECORD_DATA ? "stdout" : "stderr";

        output->offset += (gint64)record->fields.size;
        append_data(frames, output->terminal ? "pty" : name, record);
    }
    return TRUE;
}

static gboolean follow(CroftE2bCall *call, gint64 pid, Output output)
{
    static const CroftE2bStream stream = {"{\"event\":{\"keepalive\":{}}}", translate};

    call->state = g_memdup2(&output, sizeof output);
    call->state_free = g_free;
    return croft_e2b_stream_reply(call, &stream,
                                  g_variant_new_parsed("{'event': {'start': {'pid': %x}}}", pid));
}

static gint64 pid_of(const CroftRecord *record)
{
    gint64 pid = croft_fields_get_number(record->fields, "pid", 0);

    return CLAMP(pid, 0, G_MAXINT32);
}

static void add_terminal_size(CroftE2bCall *call)
{
    CroftMembers *read = &call->read;
    GVariant *size =
        croft_members_object(read, croft_members_object(read, call->body, "pty"), "size");
    gint64 rows = croft_members_integer(read, size, "rows", 0, G_MAXUINT16, 0);
    gint64 columns = croft_members_integer(read, size, "cols", 0, G_MAXUINT16, 0);

    if (rows > 0 && columns > 0) {
        g_variant_dict_insert(call->request->fields, "rows", "x", rows);
        g_variant_dict_insert(call->request->fields, "columns", "x", columns);
    }
}

gboolean croft_e2b_process_start(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) argv = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_BYTESTRING_ARRAY);
    GVariantDict *fields = call->request->fields;
    CroftMembers *read = &call->read;
    GVariant *process = croft_members_object(read, call->body, "process");
    const char *program = croft_members_need_text(read, process, "cmd");
    GVariant *arguments = croft_members_strings(read, process, "args");
    GVariant *variables = croft_members_map(read, process, "envs");
    const char *cwd = croft_members_text(read, process, "cwd");
    const char *tag = croft_members_text(read, call->body, "tag");
    gboolean terminal = croft_members_object(read, call->body, "pty") != NULL;
    /* SDKs from before this field expect an open stdin. */
    gboolean keep_stdin = croft_members_flag(read, call->body, "stdin", TRUE);

    add_terminal_size(call);
    if (!croft_members_check(read, error) || !croft_e2b_add_user(call, error) ||
        !croft_e2b_stream_read_deadline(call, error))
        return FALSE;

    g_variant_builder_add(&argv, "^ay", program);
    for (gsize i = 0; i < croft_members_count(arguments); i++)
        g_variant_builder_add(&argv, "^ay",
                              g_variant_get_string(croft_members_item(read, arguments, i), NULL));
    g_variant_dict_insert(fields, "detach", "b", TRUE);
    g_variant_dict_insert(fields, "follow", "b", TRUE);
    g_variant_dict_insert(fields, "spareChildren", "b", TRUE);
    if (terminal || keep_stdin)
        g_variant_dict_insert(fields, terminal ? "terminal" : "keepStdin", "b", TRUE);
    if (variables != NULL)
        g_variant_dict_insert_value(fields, "env", variables);
    if (cwd != NULL && *cwd != '\0')
        g_variant_dict_insert(fields, "cwd", "s", cwd);
    if (tag != NULL && *tag != '\0')
        g_variant_dict_insert(fields, "tag", "s", tag);
    if (call->deadline != CROFT_NO_DEADLINE)
        g_variant_dict_insert(fields, "timeoutSeconds", "d",
                              (double)MAX(call->deadline - g_get_monotonic_time(), 1000) /
                                  G_TIME_SPAN_SECOND);
    if (!croft_e2b_open(call, NULL, g_variant_builder_end(&argv), error))
        return FALSE;

    g_autoptr(CroftRecord) started = croft_guest_stream_expect_info(call->guest, error);
    return started != NULL && follow(call, pid_of(started), (Output){terminal});
}

/* The records of the commands that are running. */
static GPtrArray *list_running(CroftE2bCall *call, GError **error)
{
    g_autoptr(GPtrArray) running =
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_record_free);
    gsize size = 0;

    if (!croft_e2b_open(call, "process.list", NULL, error))
        return NULL;
    for (guint count = 0; count < LIST_RECORDS_MAX && size <= LIST_BYTES_MAX; count++) {
        g_autoptr(CroftRecord) record = croft_guest_stream_next(call->guest, error);

        if (record == NULL || !croft_memory_charge(call->request, CROFT_MEMORY_OUTPUT, size, error))
            return NULL;
        if (record->type == CROFT_RECORD_END)
            return g_steal_pointer(&running);
        if (record->type == CROFT_RECORD_INFO && croft_fields_get_flag(record->fields, "running")) {
            size += record->fields.size;
            g_ptr_array_add(running, g_steal_pointer(&record));
        }
    }
    croft_fail(error, CROFT_ERROR_TOO_LARGE, _("The list of processes is too long: end some"));
    return NULL;
}

static GVariant *describe(const CroftRecord *record)
{
    GVariantBuilder arguments = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    GVariantDict variables;
    CroftFields rest = record->fields;
    CroftField field;

    g_variant_dict_init(&variables, NULL);
    for (gboolean is_program = TRUE; croft_fields_next(&rest, &field);) {
        g_autofree char *text = g_utf8_make_valid(field.value, -1);
        char *equals = strchr(text, '=');

        if (g_str_equal(field.name, "arg")) {
            if (!is_program)
                g_variant_builder_add(&arguments, "s", text);
            is_program = FALSE;
        } else if (g_str_equal(field.name, "env") && equals != NULL) {
            *equals = '\0';
            g_variant_dict_insert(&variables, text, "s", equals + 1);
        }
    }
    return g_variant_new_parsed(
        "{'pid': <%x>, 'tag': %v, 'config': <{'cmd': %v, 'args': %v, 'envs': %v, 'cwd': %v}>}",
        pid_of(record), croft_e2b_field(record, "tag"), croft_e2b_field(record, "arg"),
        g_variant_builder_end(&arguments), g_variant_dict_end(&variables),
        croft_e2b_field(record, "cwd"));
}

gboolean croft_e2b_process_list(CroftE2bCall *call, GError **error)
{
    g_autoptr(GPtrArray) running = list_running(call, error);
    g_auto(GVariantBuilder) processes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    gsize cost = 0;

    if (running == NULL)
        return FALSE;
    for (guint i = 0; i < running->len; i++) {
        GVariant *process = describe(running->pdata[i]);

        g_variant_builder_add_value(&processes, process);
        cost += croft_memory_cost_of(process);
        if (!croft_memory_charge_cost(call->request, cost, error))
            return FALSE;
    }
    croft_http_request_reply_named(call->request, SOUP_STATUS_OK, "processes",
                                   g_variant_new("aa{sv}", &processes));
    return TRUE;
}

gint64 croft_e2b_select_process(CroftE2bCall *call, GError **error)
{
    GVariant *selector = croft_members_object(&call->read, call->body, "process");
    gint64 pid = croft_members_integer(&call->read, selector, "pid", 0, G_MAXINT32, 0);
    const char *tag = croft_members_text(&call->read, selector, "tag");

    if (!croft_members_check(&call->read, error))
        return 0;
    if (tag != NULL) {
        g_autoptr(GPtrArray) running = list_running(call, error);

        if (running == NULL)
            return 0;
        for (guint i = 0; i < running->len; i++) {
            const CroftRecord *record = running->pdata[i];

            if (g_strcmp0(croft_fields_get(record->fields, "tag"), tag) == 0)
                pid = pid_of(record);
        }
    }
    if (pid == 0)
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("No running process has that pid or tag"));
    return pid;
}

CroftRecord *croft_e2b_select_running(CroftE2bCall *call, GError **error)
{
    gint64 pid = croft_e2b_select_process(call, error);

    if (pid == 0)
        return NULL;
    g_variant_dict_insert(call->request->fields, "pid", "x", pid);

    g_autoptr(CroftRecord) status = croft_e2b_perform(call, "process.status", error);
    if (status != NULL && !croft_fields_get_flag(status->fields, "running")) {
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("Process %d has ended"), (int)pid);
        return NULL;
    }
    g_variant_dict_insert(call->request->fields, "pid", "x", pid);
    return g_steal_pointer(&status);
}

gboolean croft_e2b_process_connect(CroftE2bCall *call, GError **error)
{
    g_autoptr(CroftRecord) status =
        croft_e2b_stream_read_deadline(call, error) ? croft_e2b_select_running(call, error) : NULL;

    if (status == NULL)
        return FALSE;

    gint64 written = croft_fields_get_number(status->fields, "outputBytes", 0);
    Output output = {croft_fields_get_flag(status->fields, "terminal"),
                     CLAMP(written, 0, G_MAXINT64 / 2)};
    g_variant_dict_insert(call->request->fields, "offset", "x", output.offset);
    return croft_e2b_open(call, "process.attach", NULL, error) &&
           follow(call, pid_of(status), output);
}

gboolean croft_e2b_process_update(CroftE2bCall *call, GError **error)
{
    gint64 pid = croft_e2b_select_process(call, error);

    if (pid == 0)
        return FALSE;
    g_variant_dict_insert(call->request->fields, "pid", "x", pid);
    add_terminal_size(call);
    return croft_members_check(&call->read, error) &&
           croft_e2b_open(call, "process.resize", NULL, error) &&
           croft_e2b_reply_when_done(call, error);
}

/* An enumeration comes by its name or by its number. */
static gint64 read_signal(CroftE2bCall *call)
{
    GVariant *given = croft_members_any(&call->read, call->body, "signal");

    if (given == NULL || !g_variant_is_of_type(given, G_VARIANT_TYPE_STRING))
        return croft_members_integer(&call->read, call->body, "signal", 1, NSIG - 1, 0);
    if (g_str_equal(g_variant_get_string(given, NULL), "SIGNAL_SIGKILL"))
        return SIGKILL;
    return g_str_equal(g_variant_get_string(given, NULL), "SIGNAL_SIGTERM") ? SIGTERM : 0;
}

gboolean croft_e2b_process_send_signal(CroftE2bCall *call, GError **error)
{
    gint64 signal = read_signal(call);

    if (signal == 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"signal\" must be SIGNAL_SIGTERM, SIGNAL_SIGKILL or a number"));

    g_autoptr(CroftRecord) status = croft_e2b_select_running(call, error);
    if (status == NULL)
        return FALSE;
    g_variant_dict_insert(call->request->fields, "signal", "x", signal);
    return croft_e2b_open(call, "process.kill", NULL, error) &&
           croft_e2b_reply_when_done(call, error);
}
