/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The tool for the interpreter. */
#include "common/json.h"
#include "mcp/image.h"
#include "mcp/text.h"
#include "mcp/tool.h"

#define IMAGES_MAX 8
#define IMAGES_BYTES_MAX (2 * CROFT_MCP_IMAGE_MAX)
#define STDERR_MAX (CROFT_MCP_TEXT_MAX / 8)
#define ERROR_MAX (CROFT_MCP_TEXT_MAX / 4)
/* Of the room that is left, what stdout keeps however long the results are. */
#define STDOUT_SHARE 3
#define RESULTS_MIN 128
/* The text of an object that is meant to be seen in another format. */
#define PLACEHOLDER "<IPython.core.display."

typedef struct {
    CroftMcpCall *call;
    GString *text;
    GPtrArray *images; /* content blocks */
    gsize images_size;
} Results;

static const char *get(CroftMcpCall *call, GVariant *object, const char *name)
{
    const char *text = croft_members_text(&call->read, object, name);

    return text != NULL ? text : "";
}

/* Returns whether @result is an image. Its bytes are checked, since a model refuses a bad one. */
static gboolean add_image(Results *results, GVariant *result)
{
    const char *png = get(results->call, result, "png");
    gsize size;
    g_autofree guchar *bytes =
        g_base64_decode(*png != '\0' ? png : get(results->call, result, "jpeg"), &size);
    const char *type = croft_mcp_image_type(bytes, size);

    if (type == NULL)
        return FALSE;
    if (size > CROFT_MCP_IMAGE_MAX || results->images->len == IMAGES_MAX ||
        results->images_size + size > IMAGES_BYTES_MAX) {
        g_string_append(results->text, "[An image is left out: show fewer or smaller ones]\n");
        return TRUE;
    }
    g_ptr_array_add(results->images, g_variant_ref_sink(croft_mcp_image_new(type, bytes, size)));
    results->images_size += size;
    g_string_append_printf(results->text, "[image %u]\n", results->images->len);
    return TRUE;
}

/* In the one format that a model reads best. */
static void add_text(Results *results, GVariant *result)
{
    static const char *const formats[] = {"markdown", "text", "latex", "html", "svg"};
    GVariant *json = croft_members_any(&results->call->read, result, "json");

    for (gsize i = 0; i < G_N_ELEMENTS(formats); i++) {
        const char *text = get(results->call, result, formats[i]);

        if (*text != '\0' && !g_str_has_prefix(text, PLACEHOLDER)) {
            croft_mcp_text_append_part(results->text, NULL, text);
            return;
        }
    }

    g_autofree char *formatted = json != NULL ? croft_json_format(json) : NULL;
    croft_mcp_text_append_part(results->text, NULL,
                               json != NULL ? formatted : get(results->call, result, "text"));
}

/* Output that holds a NUL is bytes, and not a string. */
static char *fit(CroftMcpCall *call, GVariant *object, const char *name, gsize max)
{
    GVariant *value = croft_members_any(&call->read, object, name);

    if (value != NULL && g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING))
        return croft_mcp_text_fit(g_variant_get_data(value), g_variant_get_size(value), max);

    const char *text = get(call, object, name);
    return croft_mcp_text_fit(text, strlen(text), max);
}

static char *describe_error(CroftMcpCall *call, GVariant *error)
{
    g_autofree char *name = fit(call, error, "name", ERROR_MAX);
    g_autofree char *value = fit(call, error, "value", ERROR_MAX);
    g_autofree char *traceback = fit(call, error, "traceback", ERROR_MAX);
    g_autoptr(GString) text = g_string_new(NULL);

    croft_mcp_text_append_part(text, NULL, traceback);
    /* Most tracebacks have said it. */
    if (error != NULL && (strstr(traceback, name) == NULL || strstr(traceback, value) == NULL))
        g_string_append_printf(text, "%s: %s", name, value);
    return croft_mcp_text_fit(text->str, text->len, ERROR_MAX);
}

static GString *describe(CroftMcpCall *call, GVariant *execution, const GString *results)
{
    g_autofree char *err = fit(call, execution, "stderr", STDERR_MAX);
    g_autofree char *error =
        describe_error(call, croft_members_object(&call->read, execution, "error"));
    gsize room = CROFT_MCP_TEXT_MAX - strlen(err) - strlen(error);
    g_autofree char *out =
        fit(call, execution, "stdout", room - MIN(results->len, room - room / STDOUT_SHARE));
    g_autofree char *shown =
        croft_mcp_text_fit(results->str, results->len, MAX(room - strlen(out), RESULTS_MIN));
    GString *text = g_string_new(NULL);

    croft_mcp_text_append_part(text, NULL, out);
    croft_mcp_text_append_part(text, "stderr", err);
    croft_mcp_text_append_part(text, text->len > 0 ? "results" : NULL, shown);
    croft_mcp_text_append_part(text, "error", error);
    if (croft_members_flag(&call->read, execution, "truncated", FALSE))
        g_string_append(text, "[Some output was dropped: write so much to a file]\n");
    if (croft_members_flag(&call->read, execution, "restarted", FALSE))
        g_string_append(text, "[The kernel was restarted, and its variables are lost]\n");
    return text->len > 0 ? text : g_string_append(text, "[no output]");
}

static gboolean run_code(CroftMcpCall *call, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(NULL);
    g_autoptr(GString) shown = g_string_new(NULL);
    g_autoptr(GPtrArray) images = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    Results results = {call, shown, images};

    g_variant_dict_insert(&fields, "timeoutSeconds", "i", CROFT_MCP_RUN_SECONDS);
    croft_mcp_copy(call, call->arguments, "code language context timeoutSeconds", &fields);

    GVariant *execution = croft_mcp_request_json(
        call, (CroftMcpRequest){"POST", "/sandboxes/*/code"}, &fields, error);
    GVariant *list = croft_members_array(&call->read, execution, "results");
    if (execution == NULL)
        return FALSE;
    for (gsize i = 0; i < croft_members_count(list); i++) {
        GVariant *result = croft_members_item(&call->read, list, i);

        if (!add_image(&results, result))
            add_text(&results, result);
    }

    g_autoptr(GString) text = describe(call, execution, shown);
    return croft_mcp_return_text_and_images(call, text->str, images);
}

/* clang-format off */
const CroftMcpTool croft_mcp_code_tools[] = {
    {"run_code", "Run code",
     "Runs Python, JavaScript or bash as a notebook's cell: variables last from one call to the "
     "next. Returns the output, the value of the last expression, any exception, and charts as "
     "images. Make the sandbox from the image code, which has pandas, NumPy and matplotlib.",
     CROFT_MCP_DESTRUCTIVE | CROFT_MCP_OPEN_WORLD,
     CROFT_MCP_NEEDS_EXEC | CROFT_MCP_NEEDS_INTERPRETER, run_code, CROFT_MCP_PARAMETERS(
         CROFT_MCP_SANDBOX, {"code", CROFT_MCP_STRING, "The cell", TRUE},
         {"language", CROFT_MCP_STRING, "python, javascript or bash. Default: the context's, or "
                                        "python"},
         {"context", CROFT_MCP_STRING, "A name for a separate set of variables, made at its first "
                                       "use. Default: one for each language"},
         {"timeoutSeconds", CROFT_MCP_INTEGER, "Then it is interrupted, and the variables stay. "
                                               "Default: " G_STRINGIFY(CROFT_MCP_RUN_SECONDS),
          FALSE, 1, CROFT_MCP_RUN_SECONDS_MAX})},
    {NULL},
};
/* clang-format on */
