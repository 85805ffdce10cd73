/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Recursive descent. json-glib 1.6 is not used because it overflows its stack on nested brackets,
 * cuts strings at \u0000, wraps big integers and accepts much that is not JSON.
 *
 * jansson 2.14 was measured against this. It is as strict about NUL, surrogates, UTF-8, duplicate
 * names and order. But it cannot limit the number of values: 16 MiB of "{}," take 1.2 GiB and 2 s
 * there, and are refused here after 17 MiB. It also rejects integers beyond 64 bits, and takes 3.5
 * times as long over a 16 MiB string. It is 4 times faster on many small objects, not counting the
 * copy of its tree into the GVariant that every caller needs.
 */
#include "common/json.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <math.h>

#include "common/text.h"

typedef struct {
    const char *start, *at, *end;
    guint depth;
    guint values, values_max;
    GError **error;
} Parser;

/* Like every parse_ function that returns a variant, a floating one or NULL. */
static GVariant *parse_value(Parser *parser);

static gpointer fail(Parser *parser, const char *problem)
{
    croft_fail(parser->error, CROFT_ERROR_INVALID_REQUEST, _("Invalid JSON at byte %zu: %s"),
               (size_t)(parser->at - parser->start),
               parser->at == parser->end ? _("it ends too soon") : problem);
    return NULL;
}

/* NUL stands for the end: it is valid nowhere in a document. */
static char peek(const Parser *parser)
{
    return parser->at < parser->end ? *parser->at : '\0';
}

static gboolean take(Parser *parser, const char *word)
{
    gsize length = strlen(word);

    if ((gsize)(parser->end - parser->at) < length || memcmp(parser->at, word, length) != 0)
        return FALSE;
    parser->at += length;
    return TRUE;
}

static void skip_space(Parser *parser)
{
    while (peek(parser) != '\0' && strchr(" \t\r\n", peek(parser)) != NULL)
        parser->at++;
}

static gboolean take_token(Parser *parser, const char *token)
{
    skip_space(parser);
    return take(parser, token);
}

static gboolean take_digits(Parser *parser)
{
    const char *first = parser->at;

    while (g_ascii_isdigit(peek(parser)))
        parser->at++;
    return parser->at > first;
}

static GVariant *parse_number(Parser *parser)
{
    const char *first = parser->at;

    take(parser, "-");
    if (!take(parser, "0") && !take_digits(parser))
        return fail(parser, _("expected a value"));

    const char *whole_end = parser->at;
    if (take(parser, ".") && !take_digits(parser))
        return fail(parser, _("expected a digit"));
    if (take(parser, "e") || take(parser, "E")) {
        if (!take(parser, "+"))
            take(parser, "-");
        if (!take_digits(parser))
            return fail(parser, _("expected a digit"));
    }

    g_autofree char *text = g_strndup(first, parser->at - first);
    if (parser->at == whole_end) {
        errno = 0;
        gint64 whole = g_ascii_strtoll(text, NULL, 10);
        if (errno == 0)
            return g_variant_new_int64(whole);
    }

    double number = g_ascii_strtod(text, NULL);
    if (isfinite(number))
        return g_variant_new_double(number);
    parser->at = first;
    return fail(parser, _("the number is too large"));
}

static gboolean take_code_unit(Parser *parser, gunichar *unit)
{
    *unit = 0;
    for (int i = 0; i < 4; i++, parser->at++) {
        if (!g_ascii_isxdigit(peek(parser)))
            return FALSE;
        *unit = *unit << 4 | (gunichar)g_ascii_xdigit_value(peek(parser));
    }
    return TRUE;
}

/* What follows a backslash. */
static gboolean take_escape(Parser *parser, GString *text)
{
    static const char escaped[] = "\"\\/bfnrt", literal[] = "\"\\/\b\f\n\r\t";
    const char *known = peek(parser) != '\0' ? strchr(escaped, peek(parser)) : NULL;
    gunichar c, low;

    if (known != NULL) {
        g_string_append_c(text, literal[known - escaped]);
        parser->at++;
        return TRUE;
    }
    if (!take(parser, "u") || !take_code_unit(parser, &c) || (c >= 0xdc00 && c <= 0xdfff))
        return FALSE;
    if (c >= 0xd800 && c <= 0xdbff) {
        if (!take(parser, "\\u") || !take_code_unit(parser, &low) || low < 0xdc00 || low > 0xdfff)
            return FALSE;
        c = 0x10000 + ((c - 0xd800) << 10) + (low - 0xdc00);
    }
    g_string_append_unichar(text, c);
    return TRUE;
}

/* What follows the opening quote. */
static GString *parse_text(Parser *parser)
{
    g_autoptr(GString) text = g_string_new(NULL);

    while (!take(parser, "\"")) {
        const char *run = parser->at;

        while ((guchar)peek(parser) >= ' ' && peek(parser) != '"' && peek(parser) != '\\')
            parser->at++;
        if (parser->at > run) {
            if (!g_utf8_validate_len(run, parser->at - run, &parser->at))
                return fail(parser, _("the text is not UTF-8"));
            g_string_append_len(text, run, parser->at - run);
        } else if (!take(parser, "\\")) {
            return fail(parser, _("a control character must be escaped"));
        } else if (!take_escape(parser, text)) {
            return fail(parser, _("a bad escape, or half of a surrogate pair"));
        }
    }
    return g_steal_pointer(&text);
}

static gboolean has_nul(const GString *text)
{
    return strlen(text->str) != text->len;
}

static GVariant *parse_string(Parser *parser)
{
    g_autoptr(GString) text = parse_text(parser);

    if (text == NULL)
        return NULL;
    if (has_nul(text))
        return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, text->str, text->len, 1);
    return g_variant_new_string(text->str);
}

static GVariant *parse_array(Parser *parser)
{
    g_auto(GVariantBuilder) items = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("av"));

    if (take_token(parser, "]"))
        return g_variant_builder_end(&items);
    do {
        GVariant *item = parse_value(parser);

        if (item == NULL)
            return NULL;
        g_variant_builder_add_value(&items, g_variant_new_variant(item));
    } while (take_token(parser, ","));
    if (!take(parser, "]"))
        return fail(parser, _("expected , or ]"));
    return g_variant_builder_end(&items);
}

static int compare_names(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

/* @seen is a tree because a sender could choose names that collide in a hash table. */
static GVariant *parse_member(Parser *parser, GTree *seen)
{
    if (!take_token(parser, "\""))
        return fail(parser, _("expected a name in double quotes"));

    g_autoptr(GString) name = parse_text(parser);
    if (name == NULL)
        return NULL;
    if (has_nul(name))
        return fail(parser, _("a name holds a NUL character"));
    if (g_tree_lookup_node(seen, name->str) != NULL) {
        g_autofree char *quoted = croft_quote(name->str);
        g_autofree char *problem = g_strdup_printf(_("%s is given twice"), quoted);
        return fail(parser, problem);
    }
    g_tree_insert(seen, g_strdup(name->str), NULL);
    if (!take_token(parser, ":"))
        return fail(parser, _("expected :"));

    GVariant *value = parse_value(parser);
    return value != NULL ? g_variant_new("{sv}", name->str, value) : NULL;
}

static GVariant *parse_object(Parser *parser)
{
    g_auto(GVariantBuilder) members = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    g_autoptr(GTree) seen = g_tree_new_full(compare_names, NULL, g_free, NULL);

    if (take_token(parser, "}"))
        return g_variant_builder_end(&members);
    do {
        GVariant *member = parse_member(parser, seen);

        if (member == NULL)
            return NULL;
        g_variant_builder_add_value(&members, member);
    } while (take_token(parser, ","));
    if (!take(parser, "}"))
        return fail(parser, _("expected , or }"));
    return g_variant_builder_end(&members);
}

static GVariant *parse_nested(Parser *parser, GVariant *(*parse)(Parser *))
{
    if (++parser->depth > CROFT_JSON_DEPTH_MAX) {
        croft_fail(parser->error, CROFT_ERROR_INVALID_REQUEST,
                   _("The JSON is nested more than %d deep"), CROFT_JSON_DEPTH_MAX);
        return NULL;
    }

    GVariant *value = parse(parser);
    parser->depth--;
    return value;
}

static GVariant *parse_value(Parser *parser)
{
    if (++parser->values > parser->values_max) {
        croft_fail(parser->error, CROFT_ERROR_TOO_LARGE, _("The JSON has more than %u values"),
                   parser->values_max);
        return NULL;
    }
    if (take_token(parser, "\""))
        return parse_string(parser);
    if (take(parser, "{"))
        return parse_nested(parser, parse_object);
    if (take(parser, "["))
        return parse_nested(parser, parse_array);
    if (take(parser, "true"))
        return g_variant_new_boolean(TRUE);
    if (take(parser, "false"))
        return g_variant_new_boolean(FALSE);
    if (take(parser, "null"))
        return g_variant_new_maybe(G_VARIANT_TYPE_VARIANT, NULL);
    return parse_number(parser);
}

gsize croft_json_count_members(const char *text, gsize length)
{
    gboolean in_string = FALSE;
    gsize members = 0;

    for (gsize i = 0; i < length; i++) {
        if (text[i] == '\\')
            i++;
        else if (text[i] == '"')
            in_string = !in_string;
        else if (text[i] == ':' && !in_string)
            members++;
    }
    return members;
}

GVariant *croft_json_parse(const char *text, gsize length, guint values_max, GError **error)
{
    Parser parser = {text, text, text + length, .values_max = values_max, .error = error};

    if (length > CROFT_JSON_BYTES_MAX) {
        croft_fail(error, CROFT_ERROR_TOO_LARGE, _("The JSON is larger than %d MiB"),
                   CROFT_JSON_BYTES_MAX >> 20);
        return NULL;
    }
    parser.at = croft_text_skip_bom(text, length);

    GVariant *floating = parse_value(&parser);
    if (floating == NULL)
        return NULL;

    g_autoptr(GVariant) value = g_variant_ref_sink(floating);
    skip_space(&parser);
    if (parser.at != parser.end)
        return fail(&parser, _("there is more after the document"));
    return g_steal_pointer(&value);
}
