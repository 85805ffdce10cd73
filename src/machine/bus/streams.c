/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Sandbox's methods for commands and files. */
#include "machine/sandbox/streams.h"

#include <glib/gi18n.h>

#include "api/methods.h"
#include "channel/stream.h"
#include "machine/bus/methods.h"

static gboolean check_command(const CroftCommand *command, GError **error)
{
    if (command->argv[0] == NULL || (!command->shell && command->argv[0][0] == '\0'))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The command is empty"));
    if (command->shell && command->argv[1] != NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A shell command is one string"));
    return croft_bus_check_variables(command->variables, error);
}

static GBytes *get_input(GVariant *input)
{
    gsize length;

    if (input == NULL)
        return NULL;
    if (!g_variant_is_of_type(input, G_VARIANT_TYPE_STRING))
        return g_variant_get_data_as_bytes(input);

    const char *text = g_variant_get_string(input, &length);
    return g_bytes_new(text, length);
}

GVariant *croft_handle_run(CroftBusRequest *request, const CroftRunOptions *options, GError **error)
{
    g_autofree const char **argv = NULL;
    CroftCommand command = {
        .user = options->user,
        .cwd = options->cwd,
        .variables = options->env,
        .timeout = options->timeout_seconds,
    };

    g_variant_get_child(request->call->parameters, 0, "^a&s", &argv);
    command.argv = argv;
    if (!check_command(&command, error))
        return NULL;

    g_autoptr(GBytes) input = get_input(options->stdin);
    if (input != NULL && g_bytes_get_size(input) > CROFT_RUN_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_TOO_LARGE,
                   _("\"stdin\" is longer than %s: \"croft exec\" takes any amount"),
                   CROFT_RUN_BYTES_MAX_TEXT);
        return NULL;
    }
    return croft_sandbox_run(request->host, request->sandbox, &command, input, error);
}

static const char **get_words(GVariant *words, GError **error)
{
    g_autofree const char **argv = g_new0(const char *, g_variant_n_children(words) + 1);

    for (gsize i = 0; i < g_variant_n_children(words); i++) {
        g_autoptr(GVariant) word = g_variant_get_child_value(words, i);

        argv[i] = g_variant_get_bytestring(word);
        if (strlen(argv[i]) + 1 != g_variant_get_size(word)) {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("An argument must end with a NUL byte, and hold no other"));
            return NULL;
        }
    }
    return g_steal_pointer(&argv);
}

GVariant *croft_handle_exec(CroftBusRequest *request, const CroftExecOptions *options,
                            GError **error)
{
    g_autoptr(GVariant) words = g_variant_get_child_value(request->call->parameters, 0);
    g_autofree const char **argv = get_words(words, error);
    CroftCommand command = {
        .argv = argv,
        .shell = options->shell,
        .user = options->user,
        .cwd = options->cwd,
        .variables = options->env,
        .timeout = options->timeout_seconds,
        .spare_children = options->spare_children,
        .detach = options->detach,
        .terminal = options->terminal,
        .rows = options->rows,
        .columns = options->columns,
        .no_stdin = options->no_stdin,
        .keep_stdin = options->keep_stdin,
        .follow = options->follow,
        .tag = options->tag,
        .command_id = options->errand,
    };

    if (argv == NULL || !check_command(&command, error))
        return NULL;
    return croft_reply_stream(request,
                              croft_sandbox_exec(request->host, request->sandbox, &command, error));
}

typedef struct {
    const char *name;
    const char *needs[3];
} Operation;

/* The channel's other operations are for this service alone, or have methods of their own. */
static const Operation operations[] = {
    {"process.list"},
    {"process.status", {"pid"}},
    {"process.attach", {"pid"}},
    {"process.kill", {"pid"}},
    {"process.input", {"pid"}},
    {"process.resize", {"pid", "rows", "columns"}},
    {"process.rejoin", {"errand"}},
    {"file.stat", {"path"}},
    {"file.read", {"path"}},
    {"file.write", {"path"}},
    {"file.remove", {"path"}},
    {"file.list", {"path"}},
    {"file.mkdir", {"path"}},
    {"file.move", {"path", "to"}},
    {"file.watch", {"path"}},
    {"watcher.create", {"path"}},
    {"watcher.read", {"watcher"}},
    {"watcher.remove", {"watcher"}},
    {"archive.read", {"path"}},
    {"archive.write", {"path"}},
};

static gboolean check_operation(const char *name, const GByteArray *request, GError **error)
{
    const Operation *operation = NULL;
    g_autofree char *quoted = croft_quote(name);

    for (gsize i = 0; i < G_N_ELEMENTS(operations); i++) {
        if (g_str_equal(operations[i].name, name))
            operation = &operations[i];
    }
    if (operation == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("%s is not a process, file or archive operation"), quoted);
    for (gsize i = 0; i < G_N_ELEMENTS(operation->needs) && operation->needs[i] != NULL; i++) {
        const char *value =
            croft_fields_get((CroftFields){request->data, request->len}, operation->needs[i]);

        if (!croft_bus_require(value != NULL && value[0] != '\0', operation->needs[i], error))
            return FALSE;
    }
    return TRUE;
}

GVariant *croft_handle_open_stream(CroftBusRequest *request, const CroftOpenStreamOptions *options,
                                   GError **error)
{
    const char *operation = croft_bus_request_get_name(request);
    g_autoptr(GByteArray) fields = croft_request_new(operation);

    croft_bus_add_fields(fields, croft_open_stream_options, options);
    if (!check_operation(operation, fields, error))
        return NULL;
    return croft_reply_stream(
        request, croft_sandbox_open_stream(request->host, request->sandbox, fields, error));
}
