/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Sandbox's methods for commands and files. */
#include "machine/sandbox/streams.h"

#include <glib/gi18n.h>
#include <signal.h>

#include "channel/stream.h"
#include "machine/bus/methods.h"

#define TIMEOUT_MAX (365 * G_TIME_SPAN_DAY)
#define TERMINAL_SIDE_MAX G_MAXUINT16
#define MODE_MAX 07777
#define ABSENT (-1)

/* clang-format off */
#define COMMAND_OPTIONS(command)                                                                   \
    {"user", CROFT_OPTION_STRING, &(command).user},                                                \
    {"cwd", CROFT_OPTION_FILENAME, &(command).cwd},                                                \
    {"env", CROFT_OPTION_MAP, &(command).variables},                                               \
    {"timeoutSeconds", CROFT_OPTION_SECONDS, &(command).timeout, 0, TIMEOUT_MAX}
/* clang-format on */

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

static GVariant *handle_run(CroftBusRequest *request, GError **error)
{
    g_autofree const char **argv = NULL;
    CroftCommand command = {0};
    GVariant *given = NULL;
    const CroftOption known[] = {
        COMMAND_OPTIONS(command),
        {"stdin", CROFT_OPTION_DATA, &given},
        {NULL},
    };

    g_variant_get_child(request->call->parameters, 0, "^a&s", &argv);
    command.argv = argv;
    if (!croft_options_parse(request->options, known, error) || !check_command(&command, error))
        return NULL;

    g_autoptr(GBytes) input = get_input(given);
    if (input != NULL && g_bytes_get_size(input) > CROFT_RUN_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_TOO_LARGE,
                   _("\"stdin\" is longer than 1 MiB: \"croft exec\" takes any amount"));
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

static GVariant *handle_exec(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) words = g_variant_get_child_value(request->call->parameters, 0);
    g_autofree const char **argv = get_words(words, error);
    CroftCommand command = {argv};
    const CroftOption known[] = {
        COMMAND_OPTIONS(command),
        {"shell", CROFT_OPTION_BOOLEAN, &command.shell},
        {"detach", CROFT_OPTION_BOOLEAN, &command.detach},
        {"terminal", CROFT_OPTION_BOOLEAN, &command.terminal},
        {"rows", CROFT_OPTION_INTEGER, &command.rows, 0, TERMINAL_SIDE_MAX},
        {"columns", CROFT_OPTION_INTEGER, &command.columns, 0, TERMINAL_SIDE_MAX},
        {"noStdin", CROFT_OPTION_BOOLEAN, &command.no_stdin},
        {"keepStdin", CROFT_OPTION_BOOLEAN, &command.keep_stdin},
        {"follow", CROFT_OPTION_BOOLEAN, &command.follow},
        {"tag", CROFT_OPTION_STRING, &command.tag},
        {"errand", CROFT_OPTION_STRING, &command.errand},
        {NULL},
    };

    if (argv == NULL || !croft_options_parse(request->options, known, error) ||
        !check_command(&command, error))
        return NULL;
    return croft_reply_stream(request,
                              croft_sandbox_exec(request->host, request->sandbox, &command, error));
}

typedef struct {
    const char *name;
    const char *needs[3];
} Operation;

/* The channel's others are this service's own, or have methods of their own. */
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

static void add_field(GByteArray *fields, const CroftOption *option)
{
    if (option->type == CROFT_OPTION_BOOLEAN)
        croft_fields_add_flag(fields, option->name, *(gboolean *)option->value);
    else if (option->type == CROFT_OPTION_INTEGER && *(gint64 *)option->value != ABSENT)
        croft_fields_add_number(fields, option->name, *(gint64 *)option->value);
    else if (option->type != CROFT_OPTION_INTEGER && *(const char **)option->value != NULL)
        croft_fields_add(fields, option->name, *(const char **)option->value);
}

static GVariant *handle_open_stream(CroftBusRequest *request, GError **error)
{
    const char *operation = croft_bus_request_get_name(request);
    const CroftOption known[] = {
        {"path", CROFT_OPTION_FILENAME, &(const char *){NULL}},
        {"to", CROFT_OPTION_FILENAME, &(const char *){NULL}},
        {"user", CROFT_OPTION_STRING, &(const char *){NULL}},
        {"errand", CROFT_OPTION_STRING, &(const char *){NULL}},
        {"ifVersion", CROFT_OPTION_STRING, &(const char *){NULL}},
        {"pid", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 1, G_MAXINT32},
        {"offset", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 0, G_MAXINT64},
        {"signal", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 1, SIGRTMAX},
        {"mode", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 0, MODE_MAX},
        {"size", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 0, G_MAXINT64},
        {"depth", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 1, G_MAXINT32},
        {"rows", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 0, TERMINAL_SIDE_MAX},
        {"columns", CROFT_OPTION_INTEGER, &(gint64){ABSENT}, 0, TERMINAL_SIDE_MAX},
        {"recursive", CROFT_OPTION_BOOLEAN, &(gboolean){FALSE}},
        {"close", CROFT_OPTION_BOOLEAN, &(gboolean){FALSE}},
        {NULL},
    };
    g_autoptr(GByteArray) fields = croft_request_new(operation);

    if (!croft_options_parse(request->options, known, error))
        return NULL;
    for (const CroftOption *option = known; option->name != NULL; option++)
        add_field(fields, option);
    if (!check_operation(operation, fields, error))
        return NULL;
    return croft_reply_stream(
        request, croft_sandbox_open_stream(request->host, request->sandbox, fields, error));
}

const CroftMethod croft_stream_methods[] = {
    {"Exec", CROFT_ACTION_MANAGE, handle_exec, TRUE},
    {"Run", CROFT_ACTION_MANAGE, handle_run, TRUE},
    {"OpenStream", CROFT_ACTION_MANAGE, handle_open_stream, TRUE},
    {NULL},
};
