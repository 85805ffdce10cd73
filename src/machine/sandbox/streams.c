/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/streams.h"

#include <glib/gi18n.h>
#include <sys/socket.h>

#include "common/file.h"
#include "machine/account/history.h"
#include "machine/node/guest.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/resume.h"

int croft_sandbox_open_request(CroftSandbox *sandbox, const GByteArray *request, GError **error)
{
    if (request->len > CROFT_RECORD_REQUEST_MAX) {
        croft_fail(error, CROFT_ERROR_TOO_LARGE,
                   _("The command and its variables are longer than 4 MiB: put some in a file"));
        return -1;
    }
    if (!croft_sandbox_use(sandbox, error))
        return -1;

    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    return croft_guest_open_stream(machine, request, error);
}

static GByteArray *make_request(const CroftCommand *command)
{
    GByteArray *request = croft_request_new("exec");

    for (const char *const *word = command->argv; *word != NULL; word++)
        croft_fields_add(request, "arg", *word);
    for (gsize i = 0; command->variables != NULL && i < g_variant_n_children(command->variables);
         i++) {
        const char *name, *value;

        g_variant_get_child(command->variables, i, "{&s&s}", &name, &value);
        g_autofree char *assignment = g_strconcat(name, "=", value, NULL);
        croft_fields_add(request, "env", assignment);
    }
    if (command->user != NULL)
        croft_fields_add(request, "user", command->user);
    if (command->cwd != NULL)
        croft_fields_add(request, "cwd", command->cwd);
    if (command->timeout > 0)
        croft_fields_add_number(request, "timeoutMs",
                                MAX(command->timeout / G_TIME_SPAN_MILLISECOND, 1));
    if (command->rows > 0)
        croft_fields_add_number(request, "rows", command->rows);
    if (command->columns > 0)
        croft_fields_add_number(request, "columns", command->columns);
    croft_fields_add_flag(request, "shell", command->shell);
    croft_fields_add_flag(request, "spareChildren", command->spare_children);
    croft_fields_add_flag(request, "detach", command->detach);
    croft_fields_add_flag(request, "terminal", command->terminal);
    croft_fields_add_flag(request, "noStdin", command->no_stdin);
    croft_fields_add_flag(request, "keepStdin", command->keep_stdin);
    croft_fields_add_flag(request, "follow", command->follow);
    if (command->tag != NULL)
        croft_fields_add(request, "tag", command->tag);
    if (command->command_id != NULL)
        croft_fields_add(request, "errand", command->command_id);
    return request;
}

int croft_sandbox_open_command(CroftSandbox *sandbox, const CroftCommand *command, GError **error)
{
    g_autoptr(GByteArray) request = make_request(command);

    return croft_sandbox_open_request(sandbox, request, error);
}

gboolean croft_sandbox_start_command(CroftSandbox *sandbox, const char *const *argv, GError **error)
{
    g_autoptr(GByteArray) request =
        make_request(&(CroftCommand){argv, .detach = TRUE, .no_stdin = TRUE});
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);

    if (!croft_guest_call(machine, request, error))
        return FALSE;
    croft_history_add_command(sandbox->host, sandbox->id, argv, NULL, NULL, "detached");
    return TRUE;
}

int croft_sandbox_exec(CroftHost *host, const char *id, const CroftCommand *command, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, error);
    int stream = sandbox != NULL ? croft_sandbox_open_command(sandbox, command, error) : -1;

    if (stream >= 0)
        croft_history_add_command(host, id, command->argv, command->user, command->cwd,
                                  command->detach ? "detached" : NULL);
    return stream;
}

static int open_anywhere(CroftSandbox *sandbox, const GByteArray *request, GError **error)
{
    static const char *const reads[] = {"file.stat", "file.read", "archive.read", NULL};
    CroftFields fields = {request->data, request->len};
    const char *operation = croft_fields_get(fields, "op");

    if (!croft_sandbox_is_down(sandbox) || !g_strv_contains(reads, operation))
        return croft_sandbox_open_request(sandbox, request, error);
    croft_machines_await_discarded(sandbox->host, sandbox->disk_item);
    return croft_store_read_disk(sandbox->host->store, sandbox->disk_item, operation,
                                 croft_fields_get(fields, "path"), croft_fields_get(fields, "user"),
                                 error);
}

static void note_in_history(CroftHost *host, const char *id, CroftFields fields)
{
    static const char *const actions[][2] = {
        {"file.write", "upload"},     {"archive.write", "upload"}, {"file.read", "download"},
        {"archive.read", "download"}, {"file.remove", "remove"},   {"file.mkdir", "mkdir"},
        {"file.move", "move"},
    };

    for (gsize i = 0; i < G_N_ELEMENTS(actions); i++) {
        if (g_str_equal(actions[i][0], croft_fields_get(fields, "op")))
            croft_history_add(host, id, actions[i][1], croft_fields_get(fields, "path"));
    }
}

int croft_sandbox_open_stream(CroftHost *host, const char *id, const GByteArray *request,
                              GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, error);
    int stream = sandbox != NULL ? open_anywhere(sandbox, request, error) : -1;

    if (stream >= 0)
        note_in_history(host, id, (CroftFields){request->data, request->len});
    return stream;
}

static GVariant *to_variant(const GByteArray *bytes)
{
    return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes->data, bytes->len, 1);
}

GVariant *croft_stream_collect(CroftHost *host, int stream, gint64 deadline, GError **error)
{
    g_autoptr(GByteArray) output = g_byte_array_new(), errors = g_byte_array_new();

    while (output->len + errors->len <= CROFT_RUN_BYTES_MAX) {
        g_autoptr(CroftRecord) record = croft_guest_receive(host, stream, deadline, error);

        if (record == NULL || !croft_record_check_end(record, error))
            return NULL;
        if (record->type == CROFT_RECORD_DATA || record->type == CROFT_RECORD_STDERR)
            g_byte_array_append(record->type == CROFT_RECORD_DATA ? output : errors,
                                record->fields.data, record->fields.size);
        if (record->type == CROFT_RECORD_END)
            return g_variant_new("(i@ay@ay)",
                                 (gint32)croft_fields_get_number(record->fields, "exitCode", -1),
                                 to_variant(output), to_variant(errors));
    }
    croft_fail(error, CROFT_ERROR_TOO_LARGE,
               _("The command wrote more than %s and was killed: \"croft exec\" takes any amount"),
               CROFT_RUN_BYTES_MAX_TEXT);
    return NULL;
}

typedef struct {
    int stream;
    GBytes *input;
} Feed;

/* A command that ends without reading all its input is no failure. */
static gpointer feed(gpointer data)
{
    const Feed *work = data;
    gsize size;
    const void *bytes = g_bytes_get_data(work->input, &size);

    return GINT_TO_POINTER(
        croft_record_send(work->stream, CROFT_RECORD_DATA, bytes, size, -1, CROFT_NO_DEADLINE,
                          NULL) &&
        croft_record_send(work->stream, CROFT_RECORD_EOF, NULL, 0, -1, CROFT_NO_DEADLINE, NULL));
}

GVariant *croft_sandbox_run(CroftHost *host, const char *id, const CroftCommand *command,
                            GBytes *input, GError **error)
{
    CroftCommand with_input = *command;

    with_input.no_stdin = input == NULL || g_bytes_get_size(input) == 0;
    croft_autofd int stream = croft_sandbox_exec(host, id, &with_input, error);
    if (stream < 0)
        return NULL;

    Feed work = {stream, input};
    GThread *feeder = with_input.no_stdin ? NULL : g_thread_new("stdin", feed, &work);
    GVariant *result = croft_stream_collect(host, stream, CROFT_NO_DEADLINE, error);
    shutdown(stream, SHUT_RDWR);
    if (feeder != NULL)
        g_thread_join(feeder);
    return result;
}
