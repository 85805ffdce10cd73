/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/image/steps-guest.h"

#include <glib/gi18n.h>
#include <poll.h>

#include "api/limits.h"
#include "common/file.h"
#include "machine/base/operation.h"
#include "machine/image/exec.h"
#include "machine/image/lines.h"
#include "machine/image/steps-upload.h"
#include "machine/node/guest.h"

/* As in steps.sh. */
#define FILES_FOLDER "/.croft-files"
#define TAIL_LINES 20
#define READY_INTERVAL (1 * G_TIME_SPAN_SECOND)
/* What E2B waits for when it is given none. */
#define DEFAULT_READY_COMMAND "sleep 20"
#define START_BYTES_MAX (4 * CROFT_STEP_ARGUMENT_BYTES_MAX)

/* Generated from steps.sh. */
extern const char croft_steps_script[];

typedef struct {
    CroftBuild *build; /* NULL keeps it out of the log */
    CroftLines lines[2];
    GQueue tail;
} Output;

static void output_clear(Output *output)
{
    croft_lines_clear(&output->lines[0]);
    croft_lines_clear(&output->lines[1]);
    g_queue_clear_full(&output->tail, g_free);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Output, output_clear)

/* NULL @bytes are the end. */
static gboolean add_output(Output *output, gboolean is_stderr, const guint8 *bytes, gsize length)
{
    g_autoptr(GPtrArray) lines =
        croft_lines_feed(&output->lines[is_stderr], bytes, length, bytes == NULL);

    if (output->build != NULL)
        croft_build_log_lines(output->build, lines);
    for (guint i = MAX(lines->len, TAIL_LINES) - TAIL_LINES; i < lines->len; i++)
        g_queue_push_tail(&output->tail, g_strdup(lines->pdata[i]));
    while (output->tail.length > TAIL_LINES)
        g_free(g_queue_pop_head(&output->tail));
    return TRUE;
}

static gboolean on_stdout(const guint8 *bytes, gsize length, gpointer output, GError **error)
{
    return add_output(output, FALSE, bytes, length);
}

static gboolean on_stderr(const guint8 *bytes, gsize length, gpointer output, GError **error)
{
    return add_output(output, TRUE, bytes, length);
}

static gint64 status_of(const CroftRecord *end)
{
    return croft_fields_get_number(end->fields, "exitCode", -1);
}

static gboolean check_status(const CroftRecord *end, Output *output, GError **error)
{
    g_autoptr(GString) tail = g_string_new(NULL);

    add_output(output, FALSE, NULL, 0);
    add_output(output, TRUE, NULL, 0);
    if (status_of(end) == 0)
        return TRUE;
    for (const GList *line = output->tail.head; line != NULL; line = line->next)
        g_string_append_printf(tail, "\n%s", (const char *)line->data);
    if (croft_fields_get_flag(end->fields, "outOfMemory"))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("it ran out of memory: give the template more%s"), tail->str);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("it exited with status %d%s"),
                      (int)status_of(end), tail->str);
}

static GStrv make_argv(const char *const *call)
{
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();

    g_strv_builder_add_many(argv, "/bin/sh", "-c", croft_steps_script, "steps", NULL);
    g_strv_builder_addv(argv, (const char **)call);
    return g_strv_builder_end(argv);
}

/* @command has all but its arguments. */
static CroftRecord *call_script(CroftBuild *build, const char *const *call, CroftCommand command,
                                Output *output, GError **error)
{
    g_auto(GStrv) argv = make_argv(call);

    command.argv = (const char *const *)argv;
    return croft_build_exec(build,
                            &(CroftBuildExec){command, .on_stdout = on_stdout,
                                              .on_stderr = on_stderr, .output_data = output},
                            error);
}

static gboolean run_script(CroftBuild *build, const char *const *call, const char *user,
                           GError **error)
{
    g_auto(Output) output = {build};
    g_autoptr(CroftRecord) end =
        call_script(build, call, (CroftCommand){.user = user}, &output, error);

    return end != NULL && check_status(end, &output, error);
}

gboolean croft_steps_enter(CroftBuild *build, GError **error)
{
    if (run_script(build, (const char *[]){"enter", NULL}, "root", error))
        return TRUE;
    if (g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_INVALID_REQUEST))
        g_prefix_error(error, _("Steps need /bin/sh and the basic file tools in their image: "));
    return FALSE;
}

gboolean croft_steps_send_files(CroftBuild *build, const CroftStoreItem *upload, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("archive.write");
    croft_autofd int archive = croft_upload_open(upload, error);
    CroftBuildExec send = {
        .request = request, .input = croft_input_from_file, .input_data = &archive};

    croft_fields_add(request, "path", FILES_FOLDER);
    croft_fields_add(request, "user", "root");

    g_autoptr(CroftRecord) end = archive >= 0 ? croft_build_exec(build, &send, error) : NULL;
    return end != NULL;
}

gboolean croft_steps_run(CroftBuild *build, const CroftStep *step, GError **error)
{
    if (!run_script(build, (const char *const *)step->call, step->user, error))
        return FALSE;
    if (!step->sets_defaults)
        return TRUE;

    g_autoptr(GByteArray) request = croft_request_new("image.reload");
    g_autoptr(CroftRecord) end =
        croft_build_exec(build, &(CroftBuildExec){.request = request}, error);
    return end != NULL;
}

/* The words of the file that steps.sh keeps, each of which ends with a NUL. */
enum {
    USER,
    FOLDER,
    START,
    READY,
    N_WORDS
};

static gboolean fail_start_file(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("A step has damaged /etc/croft/start: give the start command again"));
}

static gboolean collect(const guint8 *bytes, gsize length, gpointer text, GError **error)
{
    return g_string_append_len(text, (const char *)bytes, (gssize)length)->len <= START_BYTES_MAX ||
           fail_start_file(error);
}

/* @words point into @text. */
static gboolean read_start(CroftBuild *build, GString *text, const char *words[N_WORDS],
                           GError **error)
{
    g_auto(GStrv) argv = make_argv((const char *[]){"show_start", NULL});
    CroftBuildExec show = {
        {(const char *const *)argv, .user = "root"}, .on_stdout = collect, .output_data = text};
    g_autoptr(CroftRecord) end = croft_build_exec(build, &show, error);
    gsize at = 0;

    if (end == NULL)
        return FALSE;
    for (int i = 0; i < N_WORDS; at += strlen(words[i++]) + 1) {
        if (at >= text->len)
            return fail_start_file(error);
        words[i] = text->str + at;
    }
    return TRUE;
}

/* Logs what the start command writes on *@stream until @until, and fails if it does. */
static gboolean follow(CroftBuild *build, int *stream, Output *output, gint64 until, GError **error)
{
    do {
        gint64 wait = CLAMP(until - g_get_monotonic_time(), 0, CROFT_INTERRUPT_POLL);

        if (!croft_build_check(build, error))
            return FALSE;
        if (poll(&(struct pollfd){*stream, POLLIN}, 1, (int)(wait / G_TIME_SPAN_MILLISECOND)) <= 0)
            continue;

        g_autoptr(CroftRecord) record = croft_record_receive(
            *stream, g_get_monotonic_time() + CROFT_GUEST_SHORT_TIMEOUT, error);
        if (record == NULL || !croft_record_check_end(record, error))
            return FALSE;
        if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR)
            add_output(output, FALSE, record->fields.data, record->fields.size);
        if (record->type != CROFT_RECORD_END)
            continue;
        croft_fd_clear(stream);
        if (!check_status(record, output, error)) {
            g_prefix_error(error, _("The start command failed: "));
            return FALSE;
        }
    } while (g_get_monotonic_time() < until);
    return TRUE;
}

static gboolean await_ready(CroftBuild *build, CroftCommand command, const char *ready, int *stream,
                            GError **error)
{
    gint64 deadline = g_get_monotonic_time() + CROFT_STEPS_READY_MAX;
    g_auto(Output) started = {build};

    for (gboolean is_first = TRUE;; is_first = FALSE) {
        /* One attempt is enough for the log to show a mistake in the command. */
        g_auto(Output) output = {is_first ? build : NULL};

        command.timeout = MAX(deadline - g_get_monotonic_time(), READY_INTERVAL);
        g_autoptr(CroftRecord) end =
            call_script(build, (const char *[]){"ready", ready, NULL}, command, &output, error);
        if (end == NULL)
            return FALSE;

        gint64 now = g_get_monotonic_time();
        if (!follow(build, stream, &started,
                    now + (status_of(end) == 0 ? CROFT_INTERRUPT_POLL : READY_INTERVAL), error))
            return FALSE;
        if (check_status(end, &output, now < deadline ? NULL : error))
            return TRUE;
        if (now >= deadline) {
            g_prefix_error(error, _("The ready command did not succeed within %d minutes: "),
                           (int)(CROFT_STEPS_READY_MAX / G_TIME_SPAN_MINUTE));
            return FALSE;
        }
    }
}

gboolean croft_steps_start_program(CroftBuild *build, GError **error)
{
    g_autofree char *step = g_strconcat("[finalize] ", _("Waiting for the start command"), NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    const char *words[N_WORDS] = {"", "", "", ""};
    croft_autofd int stream = -1;

    croft_build_begin_step(build, step);
    if (!read_start(build, text, words, error))
        return FALSE;

    CroftCommand command = {.user = words[USER],
                            .cwd = *words[FOLDER] != '\0' ? words[FOLDER] : NULL};
    /* The sandboxes' lists of commands show its arguments, so steps.sh is not among them. */
    CroftBuildExec start = {command};
    start.command.argv = (const char *[]){
        "/bin/sh", "-c", "exec \"$(command -v bash || echo sh)\" -l -c \"$0\"", words[START], NULL};
    start.command.detach = start.command.follow = TRUE;
    if (*words[START] != '\0' && (stream = croft_build_open_stream(build, &start, error)) < 0)
        return FALSE;
    return await_ready(build, command, *words[READY] != '\0' ? words[READY] : DEFAULT_READY_COMMAND,
                       &stream, error);
}
