/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include <unistd.h>

#include "client/input.h"
#include "client/sse.h"
#include "common/code-reader.h"
#include "common/json.h"
#include "croft/call.h"
#include "croft/flags.h"
#include "croft/verbs.h"

#define STATUS_TIMED_OUT 124

static char *language, *context, *timeout, *folder;
static gboolean list, restart, removes;

static const GOptionEntry flags[] = {
    {"language", 0, 0, G_OPTION_ARG_FILENAME, &language,
     N_("python (the default), javascript, typescript or bash"), "LANGUAGE"},
    {"context", 0, 0, G_OPTION_ARG_FILENAME, &context, N_("Keep the state under this name"),
     "NAME"},
    {"timeout", 0, 0, G_OPTION_ARG_FILENAME, &timeout,
     N_("Interrupt it after this long, and keep the state"), "TIME"},
    {"save", 0, 0, G_OPTION_ARG_FILENAME, &folder, N_("Write its images and PDFs to this folder"),
     "FOLDER"},
    {"list", 0, 0, G_OPTION_ARG_NONE, &list, N_("List the contexts")},
    {"restart", 0, 0, G_OPTION_ARG_NONE, &restart, N_("Start the context afresh")},
    {"rm", 0, 0, G_OPTION_ARG_NONE, &removes, N_("Delete the context")},
    {NULL},
};

static const CroftColumn columns[] = {
    {N_("NAME"), "name"},
    {N_("LANGUAGE"), "language"},
    {N_("BUSY"), "busy"},
    {N_("FOLDER"), "cwd"},
    {NULL},
};

static const char *const file_formats[] = {"png", "jpeg", "svg", "pdf"};

/* Prints a member that is text, and returns whether that ended a line or was empty. */
static gboolean print_member(FILE *file, GVariant *object, const char *name)
{
    g_autoptr(GVariant) text = g_variant_lookup_value(object, name, NULL);
    gsize size = 0;
    const char *bytes = "";

    if (text != NULL && (g_variant_is_of_type(text, G_VARIANT_TYPE_STRING) ||
                         g_variant_is_of_type(text, G_VARIANT_TYPE_BYTESTRING)))
        bytes = croft_code_get_text(text, &size);

    g_autofree char *safe = croft_output_safe_console(bytes, size);
    fputs(safe, file);
    fflush(file);
    return size == 0 || bytes[size - 1] == '\n';
}

/* Under the first free name, so that nothing is replaced. */
static gboolean save(const CroftCli *cli, const char *format, const char *text, GError **error)
{
    gsize size = strlen(text);
    g_autofree guchar *decoded = g_str_equal(format, "svg") ? NULL : g_base64_decode(text, &size);
    g_autofree char *path = NULL;
    static guint number;

    do {
        g_free(path);
        path = g_strdup_printf("%s/result-%u.%s", folder, ++number, format);
    } while (g_file_test(path, G_FILE_TEST_EXISTS));
    if (!g_file_set_contents(path, decoded != NULL ? (const char *)decoded : text, (gssize)size,
                             error))
        return FALSE;
    if (!cli->json)
        croft_output_line(_("Saved %s"), path);
    return TRUE;
}

static gboolean save_files(const CroftCli *cli, GVariant *result, GError **error)
{
    for (gsize i = 0; i < G_N_ELEMENTS(file_formats); i++) {
        const char *text = croft_output_text(result, file_formats[i]);

        if (text[0] != '\0' && folder != NULL && !save(cli, file_formats[i], text, error))
            return FALSE;
        if (text[0] != '\0' && folder == NULL && !cli->json)
            croft_output_line(_("[%s: --save FOLDER writes it to a file]"), file_formats[i]);
    }
    return TRUE;
}

static void finish(CroftCli *cli, GVariant *end)
{
    g_autoptr(GVariant) error = g_variant_lookup_value(end, "error", G_VARIANT_TYPE_VARDICT);

    if (error != NULL)
        cli->status = croft_output_flag(end, "timedOut") ? STATUS_TIMED_OUT : EXIT_FAILURE;
    if (cli->json)
        return;
    if (error != NULL && !print_member(stderr, error, "traceback"))
        fputc('\n', stderr);
    if (error != NULL &&
        strstr(croft_output_text(error, "traceback"), croft_output_text(error, "name")) == NULL) {
        print_member(stderr, error, "name");
        fputs(": ", stderr);
        print_member(stderr, error, "value");
        fputc('\n', stderr);
    }
    if (croft_output_flag(end, "restarted"))
        fprintf(stderr, "croft: %s\n", _("The context has a new kernel, without the old state"));
    if (croft_output_flag(end, "truncated"))
        fprintf(stderr, "croft: %s\n", _("Some output was dropped: write large results to files"));
}

static gboolean print_event(const char *name, GVariant *event, gpointer cli, GError **error)
{
    static gboolean at_line_start = TRUE;

    if (g_str_equal(name, "stdout") || g_str_equal(name, "stderr")) {
        at_line_start = print_member(g_str_equal(name, "stdout") ? stdout : stderr, event, "data");
        return TRUE;
    }
    if (!at_line_start)
        putchar('\n');
    at_line_start = TRUE;
    if (g_str_equal(name, "end")) {
        finish(cli, event);
        return FALSE;
    }
    if (!print_member(stdout, event, "text"))
        putchar('\n');
    return save_files(cli, event, error);
}

static gboolean follow(CroftCli *cli, GVariant *body, GError **error)
{
    g_autofree char *json = croft_json_format(body);
    CroftTarget target = {"POST", "sandboxes", croft_cli_operand(cli, 0), "code/stream"};
    g_autoptr(CroftHttp) http = croft_http_begin(&target, (gint64)strlen(json),
                                                 "Content-Type: application/json\r\n", error);

    return http != NULL && croft_http_write(http, json, strlen(json), error) &&
           croft_http_finish(http, error) && croft_sse_read(http, print_event, cli, error);
}

static gboolean collect(CroftCli *cli, GVariant *body, GError **error)
{
    g_autoptr(GVariant) execution = croft_http_call(
        &(CroftTarget){"POST", "sandboxes", croft_cli_operand(cli, 0), "code"}, body, error);

    if (execution == NULL)
        return FALSE;

    g_autoptr(GString) json = g_string_new(NULL);
    croft_json_append_data(
        json, croft_json_object_prepend(execution, "type", g_variant_new_string("execution")));
    puts(json->str);
    finish(cli, execution);

    g_autoptr(GPtrArray) results = croft_output_rows(execution, "results");
    for (guint i = 0; i < results->len; i++) {
        if (!save_files(cli, results->pdata[i], error))
            return FALSE;
    }
    return TRUE;
}

static char *read_code(const CroftCli *cli, GError **error)
{
    if (cli->operands->len > 1)
        return g_strdup(croft_cli_operand(cli, 1));
    if (isatty(STDIN_FILENO)) {
        croft_cli_fail_usage(cli, error, _("Give the code after --, or on standard input"));
        return NULL;
    }
    return croft_input_read_file("-", CROFT_CODE_BYTES_MAX, error);
}

static gboolean run(CroftCli *cli, GError **error)
{
    g_auto(GVariantDict) body = G_VARIANT_DICT_INIT(NULL);
    g_autofree char *code = read_code(cli, error);

    if (code == NULL || !croft_flags_add_text(&body, "code", code, error) ||
        !croft_flags_add_text(&body, "language", language, error) ||
        !croft_flags_add_text(&body, "context", context, error) ||
        !croft_flags_add_duration(&body, "timeoutSeconds", timeout, G_TIME_SPAN_SECOND, error) ||
        !croft_flags_add_env(&body, error))
        return FALSE;
    if (folder != NULL && g_mkdir_with_parents(folder, 0777) < 0)
        return croft_fail_errno(error, _("Cannot make the folder %s"), folder);
    return (cli->json ? collect : follow)(cli, g_variant_dict_end(&body), error);
}

static gboolean change_context(CroftCli *cli, GError **error)
{
    const char *name = context != NULL ? context : language != NULL ? language : "python";
    g_autofree char *escaped = g_uri_escape_string(name, NULL, FALSE);
    g_autofree char *rest = g_strconcat("contexts/", escaped, restart ? "/restart" : "", NULL);
    g_autoptr(GVariant) answer = croft_http_call(
        &(CroftTarget){restart ? "POST" : "DELETE", "sandboxes", croft_cli_operand(cli, 0), rest},
        NULL, error);

    if (answer != NULL)
        croft_output_done(cli, restart ? "restarted" : "deleted", "context", name,
                          restart ? _("Restarted") : _("Deleted"));
    return answer != NULL;
}

gboolean croft_verb_code(CroftCli *cli, GError **error)
{
    if (!croft_cli_parse(cli, CROFT_FLAGS(flags, croft_flags_env), 1, 2, error))
        return FALSE;
    if ((cli->operands->len > 1) + list + restart + removes > 1)
        return croft_cli_fail_usage(cli, error,
                                    _("Give only one of code, --list, --restart and --rm"));
    if (list)
        return croft_cli_list(
            cli, &(CroftTarget){"GET", "sandboxes", croft_cli_operand(cli, 0), "contexts"},
            "contexts", columns, error);
    return restart || removes ? change_context(cli, error) : run(cli, error);
}
