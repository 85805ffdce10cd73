/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/code-reader.h"

#include <glib/gi18n.h>

#include "common/json.h"

#define BASE64_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
/* For any message but a result. An error has three texts of 64 Ki characters, perhaps escaped. */
#define PLAIN_BYTES_MAX (2 * 1024 * 1024)
#define PLAIN_VALUES_MAX 1024
#define REFUSAL_CHARACTERS_MAX 512

struct CroftCodeReader {
    CroftCodeLimits limits;
    CroftCodeReserveFunc reserve;
    gpointer data;
    GString *input;
    gsize start, scanned; /* in the input: the next message, and how far it has no end */
    CroftCodeType last;
    gsize stream_bytes[2], result_bytes, results, values;
};

typedef enum {
    TEXT,
    BASE64,
    FLAG,
    COUNT,
    OBJECT,
    ANY
} Kind;

typedef struct {
    const char *name;
    Kind kind;
    gboolean is_optional;
} Member;

static const Member result_members[] = {
    {"main", FLAG},           {"text", TEXT, TRUE},    {"html", TEXT, TRUE},
    {"markdown", TEXT, TRUE}, {"latex", TEXT, TRUE},   {"javascript", TEXT, TRUE},
    {"svg", TEXT, TRUE},      {"png", BASE64, TRUE},   {"jpeg", BASE64, TRUE},
    {"pdf", BASE64, TRUE},    {"json", ANY, TRUE},     {"data", OBJECT, TRUE},
    {"chart", OBJECT, TRUE},  {"extra", OBJECT, TRUE}, {NULL},
};
static const Member end_members[] = {
    {"context", TEXT},   {"executionCount", COUNT}, {"timedOut", FLAG},
    {"restarted", FLAG}, {"truncated", FLAG},       {NULL},
};
static const Member error_members[] = {
    {"name", TEXT}, {"value", TEXT}, {"traceback", TEXT}, {NULL}};
static const Member context_members[] = {
    {"name", TEXT}, {"language", TEXT}, {"cwd", TEXT}, {"busy", FLAG}, {NULL}};

CroftCodeReader *croft_code_reader_new(CroftCodeLimits limits, CroftCodeReserveFunc reserve,
                                       gpointer data)
{
    CroftCodeReader reader = {limits, reserve, data, g_string_new(NULL)};

    return g_memdup2(&reader, sizeof reader);
}

void croft_code_reader_free(CroftCodeReader *reader)
{
    g_string_free(reader->input, TRUE);
    g_free(reader);
}

void croft_code_reader_feed(CroftCodeReader *reader, const void *bytes, gsize size)
{
    if (reader->start > 0)
        g_string_erase(reader->input, 0, (gssize)reader->start);
    reader->scanned -= reader->start;
    reader->start = 0;
    g_string_append_len(reader->input, bytes, (gssize)size);
}

const char *croft_code_get_text(GVariant *text, gsize *size)
{
    if (g_variant_is_of_type(text, G_VARIANT_TYPE_STRING))
        return g_variant_get_string(text, size);
    return g_variant_get_fixed_array(text, size, 1);
}

static gboolean is_base64(const char *text)
{
    gsize digits = strspn(text, BASE64_DIGITS), signs = strspn(text + digits, "=");

    return text[digits + signs] == '\0' && signs <= 2 && (digits + signs) % 4 == 0;
}

static gboolean is_kind(GVariant *value, Kind kind)
{
    gboolean is_string = g_variant_is_of_type(value, G_VARIANT_TYPE_STRING);

    switch (kind) {
    case TEXT:
        return is_string || g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING);
    case BASE64:
        return is_string && is_base64(g_variant_get_string(value, NULL));
    case FLAG:
        return g_variant_is_of_type(value, G_VARIANT_TYPE_BOOLEAN);
    case COUNT:
        return g_variant_is_of_type(value, G_VARIANT_TYPE_INT64) && g_variant_get_int64(value) >= 0;
    case OBJECT:
        return g_variant_is_of_type(value, G_VARIANT_TYPE_VARDICT);
    default:
        return TRUE;
    }
}

/* A floating copy of those members, or NULL if one is wrong. */
static GVariant *copy_members(GVariant *object, const Member *members)
{
    g_auto(GVariantBuilder) copy = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    if (!is_kind(object, OBJECT))
        return NULL;
    for (; members->name != NULL; members++) {
        g_autoptr(GVariant) value = g_variant_lookup_value(object, members->name, NULL);

        if (value != NULL ? !is_kind(value, members->kind) : !members->is_optional)
            return NULL;
        if (value != NULL)
            g_variant_builder_add(&copy, "{sv}", members->name, value);
    }
    return g_variant_builder_end(&copy);
}

static GVariant *read_stream(CroftCodeReader *reader, GVariant *message, CroftCodeType type)
{
    g_autoptr(GVariant) text = g_variant_lookup_value(message, "text", NULL);
    gsize size, *total = &reader->stream_bytes[type - CROFT_CODE_STDOUT];

    if (text == NULL || !is_kind(text, TEXT))
        return NULL;
    croft_code_get_text(text, &size);
    *total += size;
    return size > 0 && *total <= reader->limits.stream_bytes ? g_steal_pointer(&text) : NULL;
}

static GVariant *read_result(CroftCodeReader *reader, GVariant *message, gsize bytes, gsize values)
{
    reader->result_bytes += bytes;
    reader->values += values;
    if (++reader->results > CROFT_CODE_RESULTS_MAX || reader->values > CROFT_CODE_VALUES_MAX ||
        reader->result_bytes > reader->limits.result_bytes)
        return NULL;
    return copy_members(message, result_members);
}

static GVariant *read_end(GVariant *message)
{
    g_autoptr(GVariant) given = g_variant_lookup_value(message, "error", NULL);
    g_autoptr(GVariant) end = copy_members(message, end_members);

    if (given == NULL || end == NULL)
        return NULL;
    g_variant_ref_sink(end);

    GVariant *error = g_variant_is_of_type(given, G_VARIANT_TYPE_MAYBE)
                          ? given
                          : copy_members(given, error_members);
    return error != NULL ? croft_json_object_prepend(end, "error", error) : NULL;
}

static GVariant *read_contexts(GVariant *message)
{
    g_auto(GVariantBuilder) contexts = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autoptr(GVariant) given = g_variant_lookup_value(message, "contexts", G_VARIANT_TYPE("av"));

    for (gsize i = 0; given != NULL && i < g_variant_n_children(given); i++) {
        g_autoptr(GVariant) item = NULL;

        g_variant_get_child(given, i, "v", &item);
        GVariant *context = copy_members(item, context_members);
        if (context == NULL)
            return NULL;
        g_variant_builder_add_value(&contexts, context);
    }
    return given != NULL ? g_variant_builder_end(&contexts) : NULL;
}

static gboolean fail_malformed(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERNAL,
                      _("The sandbox's interpreter sent a malformed message, or passed a limit: "
                        "reboot the sandbox for a new one"));
}

/* A guest may not claim the codes that speak for the host. */
static gboolean fail_refused(GVariant *message, GError **error)
{
    static const char *const codes[] = {"invalid_request", "not_found",     "name_taken",
                                        "wrong_state",     "limit_reached", NULL};
    const char *code, *text;

    if (!g_variant_lookup(message, "code", "&s", &code) ||
        !g_variant_lookup(message, "message", "&s", &text))
        return fail_malformed(error);

    g_autoptr(GString) clean = g_string_new(NULL);
    for (int i = 0; i < REFUSAL_CHARACTERS_MAX && *text != '\0';
         i++, text = g_utf8_next_char(text)) {
        gunichar character = g_utf8_get_char(text);

        g_string_append_unichar(clean, g_unichar_isprint(character) ? character : ' ');
    }
    return croft_fail(
        error, g_strv_contains(codes, code) ? croft_error_from_code(code) : CROFT_ERROR_INTERNAL,
        "%s", clean->str);
}

/* Of a document without spaces, exactly; of any other, no fewer than it has. */
static gsize count_values(const char *text, gsize size)
{
    gboolean in_string = FALSE;
    gsize values = 1;

    for (gsize i = 0; i + 1 < size; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            in_string = !in_string;
        else if (!in_string)
            values += text[i] == ',' || (text[i] == '[' && text[i + 1] != ']') ||
                      (text[i] == '{' && text[i + 1] != '}');
    }
    return values;
}

static CroftCodeType find_type(const char *name)
{
    static const char *const names[] = {NULL,     "started", "stdout",  "stderr",
                                        "result", "end",     "contexts"};

    for (CroftCodeType type = CROFT_CODE_STARTED; type < G_N_ELEMENTS(names); type++) {
        if (g_str_equal(names[type], name))
            return type;
    }
    return CROFT_CODE_NONE;
}

static gboolean may_follow(CroftCodeType last, CroftCodeType type)
{
    if (type == CROFT_CODE_STARTED || type == CROFT_CODE_CONTEXTS)
        return last == CROFT_CODE_NONE;
    return type != CROFT_CODE_NONE && last != CROFT_CODE_NONE && last < CROFT_CODE_END;
}

static GVariant *read_value(CroftCodeReader *reader, CroftCodeType type, GVariant *message,
                            gsize bytes, gsize values)
{
    if (type == CROFT_CODE_RESULT)
        return read_result(reader, message, bytes, values);
    if (bytes > PLAIN_BYTES_MAX || values > PLAIN_VALUES_MAX)
        return NULL;
    if (type == CROFT_CODE_STARTED)
        return g_variant_new("()");
    if (type == CROFT_CODE_END)
        return read_end(message);
    return type == CROFT_CODE_CONTEXTS ? read_contexts(message)
                                       : read_stream(reader, message, type);
}

gboolean croft_code_reader_next(CroftCodeReader *reader, CroftCodeType *type, GVariant **value,
                                GError **error)
{
    const GString *input = reader->input;
    const char *line = input->str + reader->start, *name;
    const char *end = memchr(input->str + reader->scanned, '\n', input->len - reader->scanned);
    gsize size = (end != NULL ? end : input->str + input->len) - line;
    gsize values = end != NULL ? count_values(line, size) : 0;

    *type = CROFT_CODE_NONE;
    *value = NULL;
    reader->scanned = reader->start + size;
    if (size > MAX(reader->limits.result_bytes, PLAIN_BYTES_MAX) || values > CROFT_CODE_VALUES_MAX)
        return fail_malformed(error);
    if (reader->reserve != NULL && !reader->reserve(size, values, end != NULL, reader->data, error))
        return FALSE;
    if (end == NULL)
        return TRUE;
    reader->start = ++reader->scanned;

    g_autoptr(GVariant) message = croft_json_parse(line, size, CROFT_CODE_VALUES_MAX, NULL);
    if (message == NULL || !is_kind(message, OBJECT) ||
        !g_variant_lookup(message, "type", "&s", &name))
        return fail_malformed(error);
    if (g_str_equal(name, "refused"))
        return fail_refused(message, error);

    CroftCodeType found = find_type(name);
    GVariant *read =
        may_follow(reader->last, found) ? read_value(reader, found, message, size, values) : NULL;
    if (read == NULL)
        return fail_malformed(error);
    *type = reader->last = found;
    *value = g_variant_take_ref(read);
    return TRUE;
}

gboolean croft_code_fail_cut(gboolean timed_out, GError **error)
{
    return croft_fail(error, CROFT_ERROR_INTERRUPTED, "%s",
                      timed_out ? _("The sandbox's interpreter does not answer: reboot the sandbox")
                                : _("The sandbox's interpreter has ended, and its contexts are "
                                    "lost. The next call starts another"));
}
