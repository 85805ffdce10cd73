/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/interpreter.h"

#include <glib/gi18n.h>

#include "common/code-execution.h"
#include "common/file.h"
#include "common/json.h"
#include "common/vardict.h"

/*
 * Saved memory keeps an interpreter alive through upgrades. So requests and messages only gain
 * members, and any other change takes a new name.
 */
#define SOCKET "croft-interpreter-1"
#define WARM_FILE "/etc/croft/warm.py"
/* To connect, to start the server, or to answer what is no cell, in a busy, emulated guest. */
#define STEP_TIMEOUT (120 * G_TIME_SPAN_SECOND)
/* Beyond a cell's timeout: a kernel's start, and the time that an interrupt gets. */
#define CELL_GRACE (240 * G_TIME_SPAN_SECOND)
#define PRELOAD_TIMEOUT (300 * G_TIME_SPAN_SECOND)
#define REHEARSAL_TIMEOUT (10 * G_TIME_SPAN_SECOND)
#define NO_IPYKERNEL 3
#define NO_PYTHON 127

/* Generated from src/interpreter: a file's name, then its text. The first is launch.py. */
extern const char *const croft_interpreter_files[];

static gint64 after(GTimeSpan span)
{
    return g_get_monotonic_time() + span;
}

static GString *format_request(const CroftCodeRequest *request)
{
    GVariantBuilder members = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GString *line = g_string_new(NULL);

    croft_vardict_add_text(&members, "op", request->operation);
    croft_vardict_add_text(&members, "code", request->code);
    croft_vardict_add_text(&members, "language", request->language);
    croft_vardict_add_text(&members, "context", request->context);
    croft_vardict_add_text(&members, "cwd", request->cwd);
    croft_vardict_add_flag(&members, "existing", request->existing);
    if (request->timeout > 0)
        croft_vardict_add_number(&members, "timeoutMs", MAX(request->timeout / 1000, 1));
    if (request->variables != NULL)
        g_variant_builder_add(&members, "{sv}", "env", request->variables);
    g_variant_builder_add_parsed(
        &members,
        "{'limits', <{'streamBytes': %i, 'resultBytes': %i, 'results': %i, 'values': %i, "
        "'contexts': %i}>}",
        (int)request->limits.stream_bytes, (int)request->limits.result_bytes,
        CROFT_CODE_RESULTS_MAX, CROFT_CODE_VALUES_MAX, CROFT_CODE_CONTEXTS_MAX);
    croft_json_append(line, g_variant_builder_end(&members));
    return g_string_append_c(line, '\n');
}

static int send_request(const CroftCodeRequest *request, const GString *line, GError **error)
{
    g_autoptr(GByteArray) fields = croft_request_new("interpreter");
    gint64 deadline = after(STEP_TIMEOUT);

    croft_fields_add(fields, "socket", SOCKET);
    /* For the link, which ends the stream if the guest does not. */
    if (request->timeout > 0)
        croft_fields_add_number(fields, "timeoutMs", (request->timeout + CELL_GRACE) / 1000);
    croft_autofd int stream = request->open(request->guest, fields, error);
    if (stream < 0)
        return -1;

    /* If that fails, the END says why. */
    gboolean is_sent =
        croft_record_send(stream, CROFT_RECORD_DATA, line->str, line->len, -1, deadline, NULL);
    g_autoptr(CroftRecord) first =
        croft_guest_receive(request->host, stream, after(is_sent ? STEP_TIMEOUT : 1000000), error);
    if (first == NULL || !croft_record_check_end(first, error))
        return -1;
    if (is_sent && first->type == CROFT_RECORD_INFO)
        return g_steal_fd(&stream);
    croft_code_fail_cut(FALSE, error);
    return -1;
}

static gboolean check_start(gint64 status, const char *complaint, GError **error)
{
    if (status == NO_PYTHON)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The sandbox has no python3: install Python 3 and ipykernel (\"apt "
                            "install python3-ipykernel\"), or use the image \"code\""));
    if (status == NO_IPYKERNEL)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("The sandbox has no ipykernel: run \"pip install ipykernel\" in it, or "
                            "use the image \"code\""));

    g_autofree char *quoted = croft_quote(complaint);
    return status == 0 ||
           croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("The interpreter did not start, with status %d: %s"), (int)status, quoted);
}

static gboolean start(const CroftCodeRequest *request, GError **error)
{
    g_autoptr(GByteArray) fields = croft_request_new("exec");
    const char *const first[] = {"python3", "-c", croft_interpreter_files[1], SOCKET};
    g_autofree char *complaint = g_strdup("");

    for (gsize i = 0; i < G_N_ELEMENTS(first); i++)
        croft_fields_add(fields, "arg", first[i]);
    for (const char *const *word = croft_interpreter_files + 2; *word != NULL; word++)
        croft_fields_add(fields, "arg", *word);
    croft_fields_add_flag(fields, "noStdin", TRUE);

    croft_autofd int stream = request->open(request->guest, fields, error);
    for (gint64 deadline = after(STEP_TIMEOUT); stream >= 0;) {
        g_autoptr(CroftRecord) record = croft_guest_receive(request->host, stream, deadline, error);

        if (record == NULL || !croft_record_check_end(record, error))
            break;
        if (record->type == CROFT_RECORD_END) {
            const char *last = strrchr(g_strchomp(complaint), '\n');

            return check_start(croft_fields_get_number(record->fields, "exitCode", -1),
                               last != NULL ? last + 1 : complaint, error);
        }
        /* Python writes the end of a line apart. */
        if (record->type == CROFT_RECORD_STDERR && record->fields.size > 1) {
            g_free(complaint);
            complaint = g_strndup((const char *)record->fields.data, record->fields.size);
        }
    }
    return FALSE;
}

int croft_interpreter_open(const CroftCodeRequest *request, GError **error)
{
    g_autoptr(GString) line = format_request(request);
    g_autoptr(GError) failure = NULL;
    int stream = send_request(request, line, &failure);

    if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_LISTENING))
        return start(request, error) ? send_request(request, line, error) : -1;
    if (stream < 0)
        g_propagate_error(error, g_steal_pointer(&failure));
    return stream;
}

static gboolean read_more(CroftHost *host, int stream, gint64 deadline, CroftCodeReader *reader,
                          GError **error)
{
    g_autoptr(CroftRecord) record = croft_guest_receive(host, stream, deadline, error);

    if (record == NULL || !croft_record_check_end(record, error))
        return FALSE;
    if (record->type == CROFT_RECORD_DATA)
        croft_code_reader_feed(reader, record->fields.data, record->fields.size);
    return record->type != CROFT_RECORD_END ||
           croft_code_fail_cut(croft_fields_get_flag(record->fields, "timedOut"), error);
}

GVariant *croft_interpreter_call(const CroftCodeRequest *request, GError **error)
{
    croft_autofd int stream = croft_interpreter_open(request, error);
    g_autoptr(CroftCodeReader) reader = croft_code_reader_new(request->limits, NULL, NULL);
    g_auto(CroftExecution) execution = {0};
    gboolean is_cell = request->code != NULL;
    gint64 deadline = is_cell ? CROFT_NO_DEADLINE : after(STEP_TIMEOUT);

    if (request->timeout > 0)
        deadline = after(request->timeout + CELL_GRACE);
    while (stream >= 0) {
        g_autoptr(GVariant) value = NULL;
        CroftCodeType type;

        if (!croft_code_reader_next(reader, &type, &value, error) ||
            (type == CROFT_CODE_NONE && !read_more(request->host, stream, deadline, reader, error)))
            break;
        if (type != CROFT_CODE_NONE && is_cell == (type == CROFT_CODE_CONTEXTS)) {
            croft_fail(error, CROFT_ERROR_INTERNAL, _("The sandbox answered out of order"));
            break;
        }

        GVariant *whole =
            type == CROFT_CODE_CONTEXTS ? value : croft_execution_add(&execution, type, value);
        if (whole != NULL)
            return g_variant_ref_sink(whole);
    }
    return NULL;
}

const char *croft_interpreter_get_digest(void)
{
    static char *digest;

    if (g_once_init_enter(&digest)) {
        g_autofree char *all = g_strjoinv("", (char **)croft_interpreter_files);

        g_once_init_leave(&digest, g_compute_checksum_for_string(G_CHECKSUM_SHA256, all, -1));
    }
    return digest;
}

static int open_on_machine(gpointer machine, const GByteArray *request, GError **error)
{
    return croft_guest_open_stream(machine, request, error);
}

/* A failure costs only speed, and the owner's first cell will meet it too. */
static gboolean run_warm_cell(CroftMachine *machine, const char *code, GTimeSpan timeout)
{
    CroftCodeRequest request = {machine->host,
                                open_on_machine,
                                machine,
                                "warm",
                                {CROFT_RUN_BYTES_MAX, CROFT_RUN_BYTES_MAX},
                                code,
                                .timeout = timeout};
    g_autoptr(GError) error = NULL;
    g_autoptr(GVariant) execution = croft_interpreter_call(&request, &error);
    g_autoptr(GVariant) failure =
        execution != NULL ? g_variant_lookup_value(execution, "error", G_VARIANT_TYPE_VARDICT)
                          : NULL;

    if (error != NULL || failure != NULL) {
        const char *cause = error != NULL ? error->message : croft_vardict_text(failure, "value");
        g_autofree char *quoted = croft_quote(cause != NULL ? cause : "");

        g_message("The interpreter of machine %s is not warm: %s", machine->id, quoted);
    }
    return execution != NULL;
}

gboolean croft_interpreter_preload(CroftMachine *machine)
{
    g_autoptr(GByteArray) request = croft_request_new("file.stat");

    croft_fields_add(request, "path", WARM_FILE);
    if (!croft_guest_call(machine, request, NULL) ||
        !run_warm_cell(machine, "exec(open('" WARM_FILE "', 'rb').read(), {})", PRELOAD_TIMEOUT))
        return FALSE;
    croft_interpreter_rehearse(machine);
    return TRUE;
}

void croft_interpreter_rehearse(CroftMachine *machine)
{
    run_warm_cell(machine, "1 + 1", REHEARSAL_TIMEOUT);
}
