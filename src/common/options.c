/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/options.h"

#include <glib/gi18n.h>

#include "common/quantity.h"

/*
 * Reading one string out of a GVariant flattens it. From then on it holds no reference to its
 * children, so those that we lend need one from here.
 */
static GPrivate lent = G_PRIVATE_INIT((GDestroyNotify)g_ptr_array_unref);

static GVariant *lend(GVariant *value)
{
    if (g_private_get(&lent) == NULL)
        g_private_set(&lent, g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref));
    g_ptr_array_add(g_private_get(&lent), g_variant_ref(value));
    return value;
}

void croft_options_release(void)
{
    g_private_replace(&lent, NULL);
}

static gboolean get_number(GVariant *value, double *number)
{
    switch (g_variant_classify(value)) {
    case G_VARIANT_CLASS_BYTE:
        *number = g_variant_get_byte(value);
        return TRUE;
    case G_VARIANT_CLASS_INT16:
        *number = g_variant_get_int16(value);
        return TRUE;
    case G_VARIANT_CLASS_UINT16:
        *number = g_variant_get_uint16(value);
        return TRUE;
    case G_VARIANT_CLASS_INT32:
        *number = g_variant_get_int32(value);
        return TRUE;
    case G_VARIANT_CLASS_UINT32:
        *number = g_variant_get_uint32(value);
        return TRUE;
    case G_VARIANT_CLASS_INT64:
        *number = (double)g_variant_get_int64(value);
        return TRUE;
    case G_VARIANT_CLASS_UINT64:
        *number = (double)g_variant_get_uint64(value);
        return TRUE;
    case G_VARIANT_CLASS_DOUBLE:
        *number = g_variant_get_double(value);
        return TRUE;
    default:
        return FALSE;
    }
}

static gboolean fail_type(const CroftOption *option, const char *expected, GError **error)
{
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" must be %s"), option->name,
                      expected);
}

/* The factor from a plain number to the unit of the stored value. */
static double scale_of(CroftOptionType type)
{
    if (type == CROFT_OPTION_MINUTES)
        return G_TIME_SPAN_MINUTE;
    return type == CROFT_OPTION_SECONDS ? G_TIME_SPAN_SECOND : 1;
}

static char *format_bound(const CroftOption *option, gint64 bound)
{
    if (option->type == CROFT_OPTION_BYTES)
        return croft_bytes_format(bound);

    double scale = scale_of(option->type);
    if (scale > 1 && bound >= G_TIME_SPAN_DAY && bound % G_TIME_SPAN_DAY == 0)
        return g_strdup_printf("%.16g (%dd)", (double)bound / scale,
                               (int)(bound / G_TIME_SPAN_DAY));
    return g_strdup_printf("%.16g", (double)bound / scale);
}

static gboolean parse_number(const CroftOption *option, GVariant *value, GError **error)
{
    double scale = scale_of(option->type);
    gboolean is_duration = scale > 1;
    const char *text = g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)
                           ? g_variant_get_string(value, NULL)
                           : NULL;
    gint64 parsed;
    double number;

    if (text != NULL && option->type == CROFT_OPTION_SERIAL &&
        g_ascii_string_to_signed(text, 10, option->min, option->max, &parsed, NULL)) {
        number = (double)parsed;
    } else if (text != NULL && (is_duration || option->type == CROFT_OPTION_BYTES)) {
        if (!(is_duration ? croft_duration_parse : croft_bytes_parse)(text, &parsed, error)) {
            g_prefix_error(error, "\"%s\": ", option->name);
            return FALSE;
        }
        /* A number in quotes keeps the field's unit. */
        gboolean bare = text[strspn(text, "0123456789. \t")] == '\0';
        number = (double)parsed * (bare && is_duration ? scale / G_TIME_SPAN_SECOND : 1);
    } else if (get_number(value, &number)) {
        number *= scale;
    } else {
        return fail_type(option, _("a number"), error);
    }

    /* Written so that NaN fails too. */
    if (!(number >= (double)option->min && number <= (double)option->max && number < 0x1p63)) {
        g_autofree char *min = format_bound(option, option->min);
        g_autofree char *max = format_bound(option, option->max);
        gboolean may_lack_unit = option->type == CROFT_OPTION_BYTES && number < CROFT_MIB;
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" must be from %s to %s%s"),
                          option->name, min, max,
                          may_lack_unit ? _(": give a unit, as in 2G") : "");
    }
    if (!is_duration && number != (double)(gint64)number)
        return fail_type(option, _("a whole number"), error);
    *(gint64 *)option->value = (gint64)number;
    return TRUE;
}

static gboolean parse_text(const CroftOption *option, GVariant *value, GError **error)
{
    if (g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)) {
        *(const char **)option->value = g_variant_get_string(value, NULL);
        return TRUE;
    }
    if (option->type != CROFT_OPTION_FILENAME ||
        !g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING))
        return fail_type(option, _("a string"), error);

    const char *text = g_variant_get_bytestring(value);
    if (strlen(text) + 1 != g_variant_get_size(value) || text != g_variant_get_data(value))
        return fail_type(option, _("a string that ends with its only NUL byte"), error);
    *(const char **)option->value = text;
    return TRUE;
}

static gboolean parse_list(const CroftOption *option, GVariant *value, GError **error)
{
    gboolean may_be_one = option->type == CROFT_OPTION_WORDS;

    if (!g_variant_is_of_type(value, G_VARIANT_TYPE_STRING_ARRAY) &&
        !(may_be_one && g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)))
        return fail_type(option,
                         may_be_one ? _("a string or a list of strings") : _("a list of strings"),
                         error);
    *(GVariant **)option->value = lend(value);
    return TRUE;
}

static gboolean parse_one(const CroftOption *option, GVariant *value, GError **error)
{
    switch (option->type) {
    case CROFT_OPTION_BOOLEAN:
        if (!g_variant_is_of_type(value, G_VARIANT_TYPE_BOOLEAN))
            return fail_type(option, _("true or false"), error);
        *(gboolean *)option->value = g_variant_get_boolean(value);
        return TRUE;
    case CROFT_OPTION_STRING:
    case CROFT_OPTION_FILENAME:
        return parse_text(option, value, error);
    case CROFT_OPTION_DATA:
        if (!g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING) &&
            !g_variant_is_of_type(value, G_VARIANT_TYPE_STRING))
            return fail_type(option, _("bytes or a string"), error);
        *(GVariant **)option->value = lend(value);
        return TRUE;
    case CROFT_OPTION_MAP:
        if (!g_variant_is_of_type(value, G_VARIANT_TYPE("a{ss}")))
            return fail_type(option, _("a map from strings to strings"), error);
        *(GVariant **)option->value = lend(value);
        return TRUE;
    case CROFT_OPTION_LIST:
    case CROFT_OPTION_WORDS:
        return parse_list(option, value, error);
    default:
        return parse_number(option, value, error);
    }
}

static gboolean fail_unknown(const char *name, const CroftOption *known, GError **error)
{
    g_autofree char *quoted = croft_quote(name);
    g_autoptr(GString) names = g_string_new(NULL);

    for (; known->name != NULL; known++)
        g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", known->name);
    if (names->len == 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Unknown field %s: this call takes none"), quoted);
    return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("Unknown field %s: use %s"), quoted,
                      names->str);
}

gboolean croft_options_check_size(GVariant *options, GError **error)
{
    if (g_variant_n_children(options) > CROFT_OPTIONS_MAX)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("A request may have %d fields"),
                          CROFT_OPTIONS_MAX);
    for (gsize i = 0; i < g_variant_n_children(options); i++) {
        g_autoptr(GVariant) value = NULL;
        g_autofree char *name = NULL;

        /* With "&s" GLib would first serialise all the options. */
        g_variant_get_child(options, i, "{sv}", &name, &value);
        if (g_variant_is_container(value) &&
            !g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING) &&
            g_variant_n_children(value) > CROFT_OPTION_ENTRIES_MAX) {
            g_autofree char *quoted = croft_quote(name);

            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("%s has more than %d entries"),
                              quoted, CROFT_OPTION_ENTRIES_MAX);
        }
    }
    return TRUE;
}

gboolean croft_options_parse(GVariant *options, const CroftOption *known, GError **error)
{
    for (gsize i = 0; i < g_variant_n_children(options); i++) {
        g_autoptr(GVariant) value = NULL;
        const CroftOption *option = known;
        const char *name;

        g_variant_get_child(options, i, "{&sv}", &name, &value);
        while (option->name != NULL && !g_str_equal(option->name, name))
            option++;
        if (option->name == NULL)
            return fail_unknown(name, known, error);
        if (!parse_one(option, value, error))
            return FALSE;
    }
    return TRUE;
}
