/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/http/params.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/json.h"
#include "common/signals.h"

const CroftParam croft_params_none[] = {{NULL}};

/* Each returns a floating value, or NULL if the text does not fit. */
typedef GVariant *(*QueryParser)(const char *text);

static GVariant *parse_string(const char *text)
{
    return g_utf8_validate(text, -1, NULL) ? g_variant_new_string(text) : NULL;
}

static GVariant *parse_boolean(const char *text)
{
    if (*text == '\0' || g_str_equal(text, "1") || g_ascii_strcasecmp(text, "true") == 0)
        return g_variant_new_boolean(TRUE);
    if (g_str_equal(text, "0") || g_ascii_strcasecmp(text, "false") == 0)
        return g_variant_new_boolean(FALSE);
    return NULL;
}

static GVariant *parse_in_base(const char *text, guint base, gint64 max)
{
    gint64 number;

    return g_ascii_string_to_signed(text, base, 0, max, &number, NULL) ? g_variant_new_int64(number)
                                                                       : NULL;
}

static GVariant *parse_integer(const char *text)
{
    return parse_in_base(text, 10, G_MAXINT64);
}

static GVariant *parse_mode(const char *text)
{
    return parse_in_base(text, 8, CROFT_FILE_MODE_MAX);
}

/* K=V,K=V. A backslash makes the next character an ordinary one. */
static GVariant *parse_labels(const char *text)
{
    g_auto(GVariantBuilder) labels = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    if (!g_utf8_validate(text, -1, NULL))
        return NULL;
    for (const char *p = text; *p != '\0'; p += *p == ',') {
        g_autoptr(GString) key = g_string_new(NULL);
        g_autoptr(GString) value = g_string_new(NULL);
        GString *part = key;

        for (; *p != '\0' && *p != ','; p++) {
            if (*p == '=' && part == key)
                part = value;
            else if (*p == '\\' && p[1] != '\0')
                g_string_append_c(part, *++p);
            else
                g_string_append_c(part, *p);
        }
        if (part == key)
            return NULL;
        g_variant_builder_add(&labels, "{ss}", key->str, value->str);
    }
    return g_variant_builder_end(&labels);
}

static const struct {
    QueryParser parse;
    const char *expected;
} query_types[] = {
    [CROFT_QUERY_TEXT] = {parse_string, N_("UTF-8 text")},
    [CROFT_QUERY_FILENAME] = {g_variant_new_bytestring, NULL},
    [CROFT_QUERY_LABELS] = {parse_labels, N_("written as KEY=VALUE,KEY=VALUE")},
    [CROFT_QUERY_MODE] = {parse_mode, N_("an octal mode such as 644")},
    [CROFT_QUERY_INTEGER] = {parse_integer, N_("a whole number, from 0")},
    [CROFT_QUERY_BOOLEAN] = {parse_boolean, N_("true or false")},
};

static gboolean fail_field(GError **error, const char *name, const char *expected)
{
    g_autofree char *quoted = croft_quote(name);

    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s must be %s"), quoted, expected);
}

static const CroftParam *find_param(const CroftParam *known, const char *name)
{
    while (known->name != NULL && !g_str_equal(known->name, name))
        known++;
    return known->name != NULL ? known : NULL;
}

static gboolean fail_unknown(const CroftParam *known, const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    if (known->name == NULL)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Unknown field %s: leave it out"),
                          quoted);

    g_autoptr(GString) names = g_string_new(known->name);
    while ((++known)->name != NULL)
        g_string_append_printf(names, ", %s", known->name);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Unknown field %s: use %s"), quoted,
                      names->str);
}

static gboolean fail_too_many(GError **error)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A request may have %d fields"),
                      CROFT_PARAMS_MAX);
}

static gboolean add_field(GVariantDict *fields, const char *name, GVariant *value, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(value);

    if (g_variant_dict_contains(fields, name))
        return fail_field(error, name, _("given only once"));
    g_variant_dict_insert_value(fields, name, held);
    return TRUE;
}

static gboolean read_parameter(GVariantDict *fields, const CroftParam *known, char *parameter,
                               GError **error)
{
    const char *equals = strchrnul(g_strdelimit(parameter, "+", ' '), '=');
    g_autofree char *name = g_uri_unescape_segment(parameter, equals, NULL);
    g_autofree char *text = g_uri_unescape_string(equals + (*equals == '='), NULL);

    if (name == NULL || text == NULL || !g_utf8_validate(name, -1, NULL))
        return fail_field(error, parameter, _("percent-encoded, without a NUL"));

    const CroftParam *param = find_param(known, name);
    if (param == NULL)
        return fail_unknown(known, name, error);

    GVariant *value = query_types[param->query_type].parse(text);
    if (value == NULL)
        return fail_field(error, name, _(query_types[param->query_type].expected));
    return add_field(fields, name, value, error);
}

gboolean croft_params_read_query(GVariantDict *fields, const CroftParam *known, const char *query,
                                 GError **error)
{
    g_auto(GStrv) parameters = g_strsplit(query != NULL ? query : "", "&", CROFT_PARAMS_MAX + 1);

    if (g_strv_length(parameters) > CROFT_PARAMS_MAX)
        return fail_too_many(error);
    for (char **parameter = parameters; *parameter != NULL; parameter++) {
        if (**parameter != '\0' && !read_parameter(fields, known, *parameter, error))
            return FALSE;
    }
    return TRUE;
}

/* An object to a{ss} or an array to as: no option is deeper than that. */
static GVariant *flatten(const char *name, GVariant *container, GError **error)
{
    gboolean is_map = g_variant_is_of_type(container, G_VARIANT_TYPE_VARDICT);
    g_auto(GVariantBuilder) flat = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(is_map ? "a{ss}" : "as"));

    for (gsize i = 0; i < g_variant_n_children(container); i++) {
        g_autoptr(GVariant) item = NULL;
        const char *key = NULL;

        if (is_map)
            g_variant_get_child(container, i, "{&sv}", &key, &item);
        else
            g_variant_get_child(container, i, "v", &item);
        if (!g_variant_is_of_type(item, G_VARIANT_TYPE_STRING)) {
            g_autofree char *place = is_map ? g_strdup_printf("%s.%s", name, key)
                                            : g_strdup_printf("%s[%zu]", name, (size_t)i);
            fail_field(error, place, _("a string without a NUL"));
            return NULL;
        }
        if (is_map)
            g_variant_builder_add(&flat, "{s@s}", key, item);
        else
            g_variant_builder_add_value(&flat, item);
    }
    return g_variant_builder_end(&flat);
}

static gboolean read_member(GVariantDict *fields, const char *name, GVariant *value,
                            gboolean null_is_error, GError **error)
{
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_MAYBE))
        return !null_is_error || fail_field(error, name, _("left out, not null; 0 means never"));
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING)) {
        if (!g_str_equal(name, "stdin"))
            return fail_field(error, name, _("a string without a NUL"));
    } else if (g_variant_is_container(value)) {
        value = flatten(name, value, error);
    }
    return value != NULL && add_field(fields, name, value, error);
}

static GVariant *parse_json(const CroftParam *known, const char *text, gsize length, GError **error)
{
    gboolean may_be_arguments =
        find_param(known, "command") != NULL &&
        croft_json_count_members(text, length) <= CROFT_PARAMS_JSON_VALUES_MAX;

    return croft_json_parse(
        text, length,
        may_be_arguments ? CROFT_PARAMS_COMMAND_VALUES_MAX : CROFT_PARAMS_JSON_VALUES_MAX, error);
}

gboolean croft_params_read_json(GVariantDict *fields, const CroftParam *known, const char *text,
                                gsize length, gboolean null_is_error, GError **error)
{
    g_autoptr(GVariant) object = parse_json(known, text, length, error);

    if (object == NULL)
        return FALSE;
    if (!g_variant_is_of_type(object, G_VARIANT_TYPE_VARDICT))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The JSON must be an object"));
    if (g_variant_n_children(object) > CROFT_PARAMS_MAX)
        return fail_too_many(error);

    for (gsize i = 0; i < g_variant_n_children(object); i++) {
        g_autoptr(GVariant) value = NULL;
        const char *name;

        g_variant_get_child(object, i, "{&sv}", &name, &value);
        if (find_param(known, name) == NULL)
            return fail_unknown(known, name, error);
        if (!read_member(fields, name, value, null_is_error, error))
            return FALSE;
    }
    return TRUE;
}

GVariant *croft_params_take(GVariantDict *fields, const char *name)
{
    GVariant *value = g_variant_dict_lookup_value(fields, name, NULL);

    g_variant_dict_remove(fields, name);
    return value;
}

static gboolean take_option(GVariantDict *fields, CroftOption option, GError **error)
{
    g_autoptr(GVariant) value = croft_params_take(fields, option.name);

    if (value == NULL)
        return TRUE;

    g_autoptr(GVariant) options =
        g_variant_ref_sink(croft_json_object_prepend(NULL, option.name, value));
    return croft_options_parse(options, (CroftOption[]){option, {NULL}}, error);
}

gboolean croft_params_take_string(GVariantDict *fields, const char *name, char **value,
                                  GError **error)
{
    g_autoptr(GVariant) given = croft_params_take(fields, name);

    if (given == NULL)
        return TRUE;
    if (!g_variant_is_of_type(given, G_VARIANT_TYPE_STRING))
        return fail_field(error, name, _("a string"));
    *value = g_variant_dup_string(given, NULL);
    return TRUE;
}

gboolean croft_params_take_boolean(GVariantDict *fields, const char *name, gboolean *value,
                                   GError **error)
{
    return take_option(fields, (CroftOption){name, CROFT_OPTION_BOOLEAN, value}, error);
}

gboolean croft_params_take_integer(GVariantDict *fields, const char *name, gint64 min, gint64 max,
                                   gint64 *value, GError **error)
{
    return take_option(fields, (CroftOption){name, CROFT_OPTION_INTEGER, value, min, max}, error);
}

gboolean croft_params_take_signal(GVariantDict *fields, int *number, GError **error)
{
    g_autoptr(GVariant) given = croft_params_take(fields, "signal");

    if (given == NULL)
        return TRUE;
    if (g_variant_is_of_type(given, G_VARIANT_TYPE_STRING))
        return croft_signal_parse(g_variant_get_string(given, NULL), number, error);

    g_autofree char *text = croft_json_format(given);
    return croft_signal_parse(text, number, error);
}

gboolean croft_params_take_encoding(GVariantDict *fields, const char *name, gboolean *is_base64,
                                    GError **error)
{
    g_autofree char *encoding = NULL;

    if (!croft_params_take_string(fields, name, &encoding, error))
        return FALSE;
    *is_base64 = g_strcmp0(encoding, "base64") == 0;
    if (encoding == NULL || *is_base64 || g_ascii_strcasecmp(encoding, "utf8") == 0 ||
        g_ascii_strcasecmp(encoding, "utf-8") == 0)
        return TRUE;
    return fail_field(error, name, _("\"utf8\" or \"base64\""));
}

GVariant *croft_params_take_all(GVariantDict *fields)
{
    GVariant *all = g_variant_ref_sink(g_variant_dict_end(fields));

    g_variant_dict_init(fields, NULL);
    return all;
}

GVariant *croft_params_peek_all(GVariantDict *fields)
{
    GVariant *all = g_variant_ref_sink(g_variant_dict_end(fields));

    g_variant_dict_init(fields, all);
    return all;
}

GVariant *croft_params_without(GVariant *object, const char *name)
{
    GVariantBuilder rest = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    for (gsize i = 0; i < g_variant_n_children(object); i++) {
        g_autoptr(GVariant) member = g_variant_get_child_value(object, i);
        const char *its_name;

        g_variant_get_child(member, 0, "&s", &its_name);
        if (!g_str_equal(its_name, name))
            g_variant_builder_add_value(&rest, member);
    }
    return g_variant_builder_end(&rest);
}

gboolean croft_params_check_none(GVariantDict *fields, GError **error)
{
    g_autoptr(GVariant) left = croft_params_take_all(fields);
    const char *name;

    if (g_variant_n_children(left) == 0)
        return TRUE;
    g_variant_get_child(left, 0, "{&sv}", &name, NULL);
    return fail_unknown(croft_params_none, name, error);
}
