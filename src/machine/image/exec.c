/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/exec.h"

#include <glib/gi18n.h>
#include <poll.h>
#include <unistd.h>

#include "common/file.h"
#include "common/socket.h"
#include "machine/base/operation.h"
#include "machine/image/lines.h"
#include "machine/node/capacity.h"
#include "machine/node/console.h"
#include "machine/sandbox/reconcile.h"

#define INPUT_BYTES (128 << 10)
#define CONSOLE_BYTES_SHOWN (8 << 10)
#define DISK_CHECK_INTERVAL (1 * G_TIME_SPAN_SECOND)

typedef struct {
    CroftBuild *build;
    const CroftBuildExec *exec;
    int stream;
    gboolean has_input;
    GByteArray *unsent;
    CroftDecoder *decoder;
    CroftLines stdout_lines, stderr_lines;
    gint64 check_disk_at;
} Run;

GBytes *croft_input_from_bytes(gpointer bytes, GError **error)
{
    GBytes *all = g_steal_pointer((GBytes **)bytes);

    return all != NULL ? all : g_bytes_new(NULL, 0);
}

GBytes *croft_input_from_file(gpointer fd, GError **error)
{
    g_autofree guint8 *bytes = g_malloc(INPUT_BYTES);
    gssize length = read(*(int *)fd, bytes, INPUT_BYTES);

    if (length >= 0)
        return g_bytes_new_take(g_steal_pointer(&bytes), length);
    croft_fail_errno(error, "Cannot read a build's input");
    return NULL;
}

static gboolean send_input(Run *run, GError **error)
{
    if (run->has_input && run->unsent->len == 0) {
        g_autoptr(GBytes) next = run->exec->input(run->exec->input_data, error);

        if (next == NULL)
            return FALSE;
        run->has_input = g_bytes_get_size(next) > 0;
        croft_record_append(run->unsent, run->has_input ? CROFT_RECORD_DATA : CROFT_RECORD_EOF,
                            g_bytes_get_data(next, NULL), g_bytes_get_size(next));
    }
    /* A command that ends without reading all its input says so itself. */
    if (!croft_socket_drain(run->stream, run->unsent))
        run->has_input = FALSE;
    return TRUE;
}

static gboolean take_output(Run *run, const CroftRecord *record, GError **error)
{
    gboolean is_stdout = record->type == CROFT_RECORD_DATA;
    CroftOutputFunc func = is_stdout ? run->exec->on_stdout : run->exec->on_stderr;

    if (!is_stdout && record->type != CROFT_RECORD_STDERR)
        return TRUE;
    if (func != NULL)
        return func(record->fields.data, record->fields.size, run->exec->output_data, error);
    croft_build_log_output(run->build, is_stdout ? &run->stdout_lines : &run->stderr_lines,
                           record->fields.data, record->fields.size, FALSE);
    return TRUE;
}

/* Sets *@end once it has come. */
static gboolean receive(Run *run, CroftRecord **end, GError **error)
{
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    gboolean is_open = croft_socket_fill(run->stream, bytes);

    croft_decoder_feed(run->decoder, bytes->data, bytes->len);
    for (;;) {
        g_autoptr(CroftRecord) record = NULL;

        if (!croft_decoder_next(run->decoder, &record, error))
            return FALSE;
        if (record == NULL)
            return is_open || croft_fail(error, CROFT_ERROR_INTERRUPTED,
                                         _("The build's sandbox was stopped: start it again"));
        if (!croft_record_check_end(record, error) || !take_output(run, record, error))
            return FALSE;
        if (record->type == CROFT_RECORD_END) {
            *end = g_steal_pointer(&record);
            return TRUE;
        }
    }
}

/* On a full host the guest would wait for room, and keep what it has taken. */
static gboolean check_disk(Run *run, GError **error)
{
    if (g_get_monotonic_time() < run->check_disk_at)
        return TRUE;
    run->check_disk_at = g_get_monotonic_time() + DISK_CHECK_INTERVAL;
    return croft_capacity_check_disk(run->build->host, error) &&
           croft_capacity_check_not_full(error);
}

int croft_build_open_stream(CroftBuild *build, const CroftBuildExec *exec, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(build->host, build->id, error);
    CroftCommand command = exec->command;

    if (sandbox != NULL && exec->request != NULL)
        return croft_sandbox_open_request(sandbox, exec->request, error);
    command.no_stdin = exec->input == NULL;
    return sandbox != NULL ? croft_sandbox_open_command(sandbox, &command, error) : -1;
}

/* The sandbox is about to be deleted, and nothing else would tell why its kernel died. */
static void log_console(CroftBuild *build)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(build->host, build->id, NULL);
    g_autoptr(GBytes) console =
        croft_console_read(build->id, sandbox != NULL ? sandbox->machine : NULL);
    gsize size;
    const char *text = g_bytes_get_data(console, &size);
    gsize shown = MIN(size, CONSOLE_BYTES_SHOWN);

    if (shown > 0)
        croft_build_log(build, "%s\n%.*s", _("The console of the build's sandbox ends with:"),
                        (int)shown, text + size - shown);
}

CroftRecord *croft_build_exec(CroftBuild *build, const CroftBuildExec *exec, GError **error)
{
    croft_autofd int stream = croft_build_open_stream(build, exec, error);
    g_autoptr(GByteArray) unsent = g_byte_array_new();
    g_autoptr(CroftDecoder) decoder = croft_decoder_new();
    Run run = {build, exec, stream, exec->input != NULL, unsent, decoder};
    g_autoptr(GError) lost = NULL;
    CroftRecord *end = NULL;

    while (stream >= 0 && croft_build_check(build, error) && check_disk(&run, error) &&
           send_input(&run, error) && receive(&run, &end, &lost) && end == NULL) {
        short events = POLLIN | (run.has_input || unsent->len > 0 ? POLLOUT : 0);

        poll(&(struct pollfd){stream, events}, 1, CROFT_INTERRUPT_POLL / G_TIME_SPAN_MILLISECOND);
    }
    croft_build_log_output(build, &run.stdout_lines, NULL, 0, TRUE);
    croft_build_log_output(build, &run.stderr_lines, NULL, 0, TRUE);
    croft_lines_clear(&run.stdout_lines);
    croft_lines_clear(&run.stderr_lines);
    if (g_error_matches(lost, CROFT_ERROR, CROFT_ERROR_INTERRUPTED))
        log_console(build);
    if (lost != NULL)
        g_propagate_error(error, g_steal_pointer(&lost));
    return end;
}
