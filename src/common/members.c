/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "common/members.h"

#include <glib/gi18n.h>

void croft_members_clear(CroftMembers *reader)
{
    g_clear_pointer(&reader->held, g_ptr_array_unref);
    g_clear_error(&reader->error);
}

gboolean croft_members_check(CroftMembers *reader, GError **error)
{
    if (reader->error == NULL)
        return TRUE;
    g_propagate_error(error, g_steal_pointer(&reader->error));
    return FALSE;
}

GVariant *croft_members_hold(CroftMembers *reader, GVariant *value)
{
    if (value == NULL)
        return NULL;
    if (reader->held == NULL)
        reader->held = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    g_ptr_array_add(reader->held, g_variant_take_ref(value));
    return value;
}

static void note_wrong(CroftMembers *reader, const char *name, const char *expected)
{
    g_autofree char *quoted = croft_quote(name);

    if (reader->error == NULL)
        croft_fail(&reader->error, CROFT_ERROR_INVALID_REQUEST, _("%s must be %s"), quoted,
                   expected);
}

GVariant *croft_members_any(CroftMembers *reader, GVariant *object, const char *name)
{
    if (object == NULL || !g_variant_is_of_type(object, G_VARIANT_TYPE("a{s*}")))
        return NULL;

    GVariant *value = croft_members_hold(reader, g_variant_lookup_value(object, name, NULL));
    return value != NULL && !g_variant_is_of_type(value, G_VARIANT_TYPE_MAYBE) ? value : NULL;
}

static GVariant *typed(CroftMembers *reader, GVariant *object, const char *name, const char *type,
                       const char *expected)
{
    GVariant *value = croft_members_any(reader, object, name);

    if (value == NULL || g_variant_is_of_type(value, G_VARIANT_TYPE(type)))
        return value;
    note_wrong(reader, name, expected);
    return NULL;
}

GVariant *croft_members_object(CroftMembers *reader, GVariant *object, const char *name)
{
    return typed(reader, object, name, "a{s*}", _("an object"));
}

GVariant *croft_members_array(CroftMembers *reader, GVariant *object, const char *name)
{
    GVariant *value = typed(reader, object, name, "a*", _("an array"));

    if (value == NULL || !(g_variant_is_of_type(value, G_VARIANT_TYPE_DICTIONARY) ||
                           g_variant_is_of_type(value, G_VARIANT_TYPE_BYTESTRING)))
        return value;
    note_wrong(reader, name, _("an array"));
    return NULL;
}

const char *croft_members_text(CroftMembers *reader, GVariant *object, const char *name)
{
    GVariant *value = typed(reader, object, name, "s", _("a string without a NUL"));

    return value != NULL ? g_variant_get_string(value, NULL) : NULL;
}

const char *croft_members_need_text(CroftMembers *reader, GVariant *object, const char *name)
{
    const char *text = croft_members_text(reader, object, name);

    if (text == NULL)
        note_wrong(reader, name, _("given"));
    return text;
}

gboolean croft_members_flag(CroftMembers *reader, GVariant *object, const char *name,
                            gboolean fallback)
{
    GVariant *value = typed(reader, object, name, "b", _("true or false"));

    return value != NULL ? g_variant_get_boolean(value) : fallback;
}

gint64 croft_members_integer(CroftMembers *reader, GVariant *object, const char *name, gint64 min,
                             gint64 max, gint64 fallback)
{
    GVariant *value = typed(reader, object, name, "x", _("a whole number"));

    if (value == NULL)
        return fallback;

    gint64 number = g_variant_get_int64(value);
    if (number >= min && number <= max)
        return number;

    g_autofree char *range =
        g_strdup_printf(_("from %lld to %lld"), (long long)min, (long long)max);
    note_wrong(reader, name, range);
    return fallback;
}

double croft_members_number(CroftMembers *reader, GVariant *object, const char *name)
{
    GVariant *value = croft_members_any(reader, object, name);

    if (value != NULL && g_variant_is_of_type(value, G_VARIANT_TYPE_DOUBLE))
        return g_variant_get_double(value);
    return (double)croft_members_integer(reader, object, name, G_MININT64, G_MAXINT64, 0);
}

gsize croft_members_count(GVariant *array)
{
    return array != NULL ? g_variant_n_children(array) : 0;
}

static GVariant *unbox(CroftMembers *reader, GVariant *value)
{
    return g_variant_is_of_type(value, G_VARIANT_TYPE_VARIANT)
               ? croft_members_hold(reader, g_variant_get_variant(value))
               : value;
}

GVariant *croft_members_item(CroftMembers *reader, GVariant *array, gsize index)
{
    return unbox(reader, croft_members_hold(reader, g_variant_get_child_value(array, index)));
}

GVariant *croft_members_strings(CroftMembers *reader, GVariant *object, const char *name)
{
    g_auto(GVariantBuilder) strings = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_STRING_ARRAY);
    GVariant *array = croft_members_array(reader, object, name);

    if (array == NULL)
        return NULL;
    for (gsize i = 0; i < g_variant_n_children(array); i++) {
        GVariant *item = croft_members_item(reader, array, i);

        if (!g_variant_is_of_type(item, G_VARIANT_TYPE_STRING)) {
            note_wrong(reader, name, _("an array of strings without a NUL"));
            return NULL;
        }
        g_variant_builder_add_value(&strings, item);
    }
    return croft_members_hold(reader, g_variant_builder_end(&strings));
}

GVariant *croft_members_map(CroftMembers *reader, GVariant *object, const char *name)
{
    g_auto(GVariantBuilder) map = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));
    GVariant *pairs = croft_members_object(reader, object, name);

    if (pairs == NULL)
        return NULL;
    for (gsize i = 0; i < g_variant_n_children(pairs); i++) {
        GVariant *pair = croft_members_item(reader, pairs, i);
        GVariant *value = croft_members_item(reader, pair, 1);

        if (!g_variant_is_of_type(value, G_VARIANT_TYPE_STRING)) {
            note_wrong(reader, name, _("an object of strings without a NUL"));
            return NULL;
        }
        g_variant_builder_add(&map, "{@s@s}", croft_members_item(reader, pair, 0), value);
    }
    return croft_members_hold(reader, g_variant_builder_end(&map));
}
