/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "mcp/tool.h"

#include <glib/gi18n.h>

#include "common/json.h"
#include "mcp/image.h"
#include "mcp/text.h"

/* Enough for the two outputs of a command in base64, or those of a cell with its results. */
#define ANSWER_BYTES_MAX (48 * 1024 * 1024)
#define ANSWER_VALUES_MAX (1024 * 1024)
#define MESSAGE_MAX 2048

static GVariant *describe_parameter(const CroftMcpParameter *parameter)
{
    static const char *const schemas[] = {
        [CROFT_MCP_STRING] = "{'type': <'string'>}",
        [CROFT_MCP_INTEGER] = "{'type': <'integer'>}",
        [CROFT_MCP_BOOLEAN] = "{'type': <'boolean'>}",
        [CROFT_MCP_STRINGS] = "{'type': <'array'>, 'items': <{'type': 'string'}>}",
        [CROFT_MCP_MAP] = "{'type': <'object'>, 'additionalProperties': <{'type': 'string'}>}",
    };
    g_autoptr(GVariant) base = g_variant_parse(NULL, schemas[parameter->type], NULL, NULL, NULL);
    g_auto(GVariantDict) schema = G_VARIANT_DICT_INIT(base);

    g_variant_dict_insert(&schema, "description", "s", parameter->description);
    if (parameter->type == CROFT_MCP_INTEGER) {
        g_variant_dict_insert(&schema, "minimum", "x", parameter->min);
        g_variant_dict_insert(&schema, "maximum", "x", parameter->max);
    }
    return g_variant_dict_end(&schema);
}

GVariant *croft_mcp_tool_describe(const CroftMcpTool *tool)
{
    GVariantBuilder properties = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GVariantBuilder required = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);

    for (const CroftMcpParameter *each = tool->parameters; each != NULL && each->name != NULL;
         each++) {
        g_variant_builder_add(&properties, "{sv}", each->name, describe_parameter(each));
        if (each->required)
            g_variant_builder_add(&required, "s", each->name);
    }
    return g_variant_new_parsed(
        "{'name': <%s>, 'title': <%s>, 'description': <%s>,"
        " 'inputSchema': <{'type': <'object'>, 'properties': %v, 'required': %v,"
        "                  'additionalProperties': <false>}>,"
        " 'annotations': <{'readOnlyHint': %b, 'destructiveHint': %b, 'idempotentHint': %b,"
        "                  'openWorldHint': %b}>}",
        tool->name, tool->title, tool->description, g_variant_builder_end(&properties),
        g_variant_builder_end(&required), (tool->hints & CROFT_MCP_READ_ONLY) != 0,
        (tool->hints & CROFT_MCP_DESTRUCTIVE) != 0,
        (tool->hints & (CROFT_MCP_IDEMPOTENT | CROFT_MCP_READ_ONLY)) != 0,
        (tool->hints & CROFT_MCP_OPEN_WORLD) != 0);
}

static gboolean check_argument(CroftMcpCall *call, const CroftMcpParameter *parameter,
                               GError **error)
{
    CroftMembers *read = &call->read;
    const char *name = parameter->name;

    if (parameter->required && croft_members_any(read, call->arguments, name) == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is required"), name);
    if (parameter->type == CROFT_MCP_STRING)
        croft_members_text(read, call->arguments, name);
    else if (parameter->type == CROFT_MCP_INTEGER)
        croft_members_integer(read, call->arguments, name, parameter->min, parameter->max, 0);
    else if (parameter->type == CROFT_MCP_BOOLEAN)
        croft_members_flag(read, call->arguments, name, FALSE);
    else if (parameter->type == CROFT_MCP_STRINGS)
        croft_members_strings(read, call->arguments, name);
    else
        croft_members_map(read, call->arguments, name);
    return croft_members_check(read, error);
}

static gboolean check_arguments(CroftMcpCall *call, GError **error)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new_null_terminated(1, NULL, TRUE);

    for (const CroftMcpParameter *each = call->tool->parameters; each != NULL && each->name != NULL;
         each++) {
        if (!check_argument(call, each, error))
            return FALSE;
        g_ptr_array_add(known, (gpointer)each->name);
    }
    for (gsize i = 0; i < croft_members_count(call->arguments); i++) {
        g_autofree char *name = NULL;

        g_variant_get_child(call->arguments, i, "{sv}", &name, NULL);
        if (!g_ptr_array_find_with_equal_func(known, name, g_str_equal, NULL)) {
            g_autofree char *quoted = croft_quote(name);
            g_autofree char *names = g_strjoinv(", ", (char **)known->pdata);

            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("Unknown argument %s: this tool takes %s"), quoted,
                              known->len > 0 ? names : _("none"));
        }
    }
    return TRUE;
}

static GVariant *text_content(const char *text)
{
    return g_variant_new_parsed("[{'type': 'text', 'text': %s}]", text);
}

GVariant *croft_mcp_tool_call(const CroftMcpTool *tool, const CroftMcpHost *host,
                              GVariant *arguments, GVariant *progress_token)
{
    g_autoptr(CroftMcpProgress) progress =
        croft_mcp_progress_start(host, progress_token, tool->title);
    CroftMcpCall call = {host, tool, .arguments = arguments, .progress = progress};
    g_autoptr(GError) error = NULL;

    if (!check_arguments(&call, &error) || !tool->run(&call, &error)) {
        g_autofree char *message =
            croft_mcp_text_fit(error->message, strlen(error->message), MESSAGE_MAX);
        /* Not croft_error_info(), which would make croft load GIO. */
        CroftError code = error->domain == CROFT_ERROR ? error->code : CROFT_ERROR_INTERNAL;

        croft_mcp_return_failure(&call, message, code);
    }
    croft_members_clear(&call.read);
    return call.result;
}

const char *croft_mcp_text(CroftMcpCall *call, const char *name)
{
    return croft_members_text(&call->read, call->arguments, name);
}

gint64 croft_mcp_integer(CroftMcpCall *call, const char *name, gint64 fallback)
{
    return croft_members_integer(&call->read, call->arguments, name, G_MININT64, G_MAXINT64,
                                 fallback);
}

gboolean croft_mcp_flag(CroftMcpCall *call, const char *name, gboolean fallback)
{
    return croft_members_flag(&call->read, call->arguments, name, fallback);
}

void croft_mcp_copy(CroftMcpCall *call, GVariant *object, const char *names, GVariantDict *to)
{
    g_auto(GStrv) list = g_strsplit(names, " ", -1);

    for (char **name = list; *name != NULL; name++) {
        GVariant *value = croft_members_any(&call->read, object, *name);

        if (value != NULL)
            g_variant_dict_insert_value(to, *name, value);
    }
}

char *croft_mcp_query(CroftMcpCall *call, const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, " ", -1);
    GString *query = g_string_new(NULL);

    for (char **name = list; *name != NULL; name++) {
        GVariant *value = croft_members_any(&call->read, call->arguments, *name);

        if (value == NULL)
            continue;

        g_autofree char *text = g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)
                                    ? g_variant_dup_string(value, NULL)
                                    : croft_json_format(value);
        g_string_append_printf(query, "%s%s=", query->len > 0 ? "&" : "", *name);
        g_string_append_uri_escaped(query, text, NULL, FALSE);
    }
    return g_string_free(query, FALSE);
}

gboolean croft_mcp_exchange(CroftMcpCall *call, CroftMcpRequest request, CroftMcpSink sink,
                            gpointer data, GError **error)
{
    if (request.names[0] == NULL && strchr(request.pattern, '*') != NULL)
        request.names[0] = croft_mcp_text(call, "sandbox");
    /* As segments of a URL these would name another route. */
    for (gsize i = 0; i < G_N_ELEMENTS(request.names); i++) {
        if (request.names[i] != NULL && request.names[i][strspn(request.names[i], ".")] == '\0')
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("A name cannot be empty, or only dots"));
    }
    return call->host->exchange(call->host, &request, sink, data, error);
}

typedef struct {
    GString *bytes;
    gsize max;
} Fetch;

static gboolean keep(const guint8 *bytes, gsize size, gpointer data)
{
    Fetch *fetch = data;

    g_string_append_len(fetch->bytes, (const char *)bytes,
                        (gssize)MIN(size, fetch->max + 1 - fetch->bytes->len));
    return fetch->bytes->len <= fetch->max;
}

GString *croft_mcp_fetch(CroftMcpCall *call, CroftMcpRequest request, gsize max, GError **error)
{
    g_autoptr(GString) bytes = g_string_new(NULL);

    if (!croft_mcp_exchange(call, request, keep, &(Fetch){bytes, max}, error))
        return NULL;
    return g_steal_pointer(&bytes);
}

GVariant *croft_mcp_request_json(CroftMcpCall *call, CroftMcpRequest request, GVariantDict *fields,
                                 GError **error)
{
    g_autoptr(GBytes) body = NULL;

    if (fields != NULL) {
        char *json = croft_json_format(g_variant_dict_end(fields));

        g_variant_dict_init(fields, NULL);
        request.body = body = g_bytes_new_take(json, strlen(json));
    }

    g_autoptr(GString) answer = croft_mcp_fetch(call, request, ANSWER_BYTES_MAX, error);
    if (answer == NULL)
        return NULL;
    if (answer->len > ANSWER_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_TOO_LARGE, _("The answer is too long: ask for less"));
        return NULL;
    }
    return croft_members_hold(&call->read,
                              croft_json_parse(answer->str, answer->len, ANSWER_VALUES_MAX, error));
}

gboolean croft_mcp_return(CroftMcpCall *call, GVariantDict *object)
{
    g_autofree char *json = croft_json_format(g_variant_dict_end(object));

    g_variant_dict_init(object, NULL);
    return croft_mcp_return_text(call, json);
}

gboolean croft_mcp_return_text(CroftMcpCall *call, const char *text)
{
    call->result = g_variant_new_parsed("{'content': %v}", text_content(text));
    return TRUE;
}

gboolean croft_mcp_return_failure(CroftMcpCall *call, const char *message, CroftError code)
{
    g_autofree char *text = g_strdup_printf("%s (%s)", message, croft_error_lookup(code)->code);

    call->result = g_variant_new_parsed("{'content': %v, 'isError': <true>}", text_content(text));
    return TRUE;
}

gboolean croft_mcp_return_image(CroftMcpCall *call, const char *type, const void *bytes, gsize size)
{
    call->result =
        g_variant_new_parsed("{'content': <[%@a{ss}]>}", croft_mcp_image_new(type, bytes, size));
    return TRUE;
}

gboolean croft_mcp_return_text_and_images(CroftMcpCall *call, const char *text, GPtrArray *images)
{
    GVariantBuilder content = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{ss}"));

    g_variant_builder_add_parsed(&content, "{'type': 'text', 'text': %s}", text);
    for (guint i = 0; i < images->len; i++)
        g_variant_builder_add_value(&content, images->pdata[i]);
    call->result = g_variant_new_parsed("{'content': %v}", g_variant_builder_end(&content));
    return TRUE;
}

/* Labels and text from a guest can be long. Such a member is returned as truncated JSON. */
static GVariant *pick(CroftMcpCall *call, GVariant *object, const char *names)
{
    GVariantBuilder picked = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_auto(GStrv) list = g_strsplit(names, " ", -1);

    for (char **name = list; *name != NULL; name++) {
        GVariant *value = croft_members_any(&call->read, object, *name);
        g_autofree char *json = value != NULL ? croft_json_format(value) : NULL;

        if (json != NULL && strlen(json) > MESSAGE_MAX)
            value = g_variant_new_take_string(croft_mcp_text_fit(json, strlen(json), MESSAGE_MAX));
        if (value != NULL)
            g_variant_builder_add(&picked, "{sv}", *name, value);
    }
    return croft_members_hold(&call->read, g_variant_new("a{sv}", &picked));
}

gboolean croft_mcp_return_members(CroftMcpCall *call, GVariant *answer, const char *names)
{
    g_auto(GVariantDict) object = G_VARIANT_DICT_INIT(pick(call, answer, names));

    return answer != NULL && croft_mcp_return(call, &object);
}

gboolean croft_mcp_return_list(CroftMcpCall *call, GVariant *answer, const char *list,
                               const char *names)
{
    g_auto(GVariantDict) object = G_VARIANT_DICT_INIT(NULL);
    GVariantBuilder kept = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    GVariant *items = croft_members_array(&call->read, answer, list);
    gsize count = 0, size = 0;

    if (answer == NULL)
        return FALSE;
    for (; count < croft_members_count(items); count++) {
        GVariant *item = pick(call, croft_members_item(&call->read, items, count), names);
        g_autofree char *json = croft_json_format(item);

        size += strlen(json) + 1;
        if (size > CROFT_MCP_TEXT_MAX)
            break;
        g_variant_builder_add_value(&kept, item);
    }
    g_variant_dict_insert(&object, list, "aa{sv}", &kept);
    if (count < croft_members_count(items))
        g_variant_dict_insert(&object, "omitted", "t",
                              (guint64)(croft_members_count(items) - count));
    else
        croft_mcp_copy(call, answer, "next", &object);
    return croft_mcp_return(call, &object);
}
