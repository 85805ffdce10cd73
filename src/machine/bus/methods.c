/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/methods.h"

#include <glib/gi18n.h>

#include "channel/stream.h"
#include "common/names.h"

const CroftMethod *croft_bus_find_method(const char *name)
{
    const CroftMethod *method = croft_methods;

    while (method->name != NULL && !g_str_equal(method->name, name))
        method++;
    return method->name != NULL ? method : NULL;
}

gboolean croft_bus_request_parse(const CroftBusRequest *request, const CroftMethodOption *table,
                                 gpointer parsed, GError **error)
{
    g_autoptr(GArray) known = g_array_new(TRUE, TRUE, sizeof(CroftOption));

    for (const CroftMethodOption *each = table; each->name != NULL; each++) {
        CroftOption option = {each->name, each->type, G_STRUCT_MEMBER_P(parsed, each->offset),
                              each->min, each->max};

        g_array_append_val(known, option);
    }
    if (!croft_options_parse(request->options, &g_array_index(known, CroftOption, 0), error))
        return FALSE;

    for (gsize i = 0; i < g_variant_n_children(request->options); i++) {
        const char *name;

        g_variant_get_child(request->options, i, "{&sv}", &name, NULL);
        for (const CroftMethodOption *each = table; each->name != NULL; each++) {
            if (g_str_equal(each->name, name))
                G_STRUCT_MEMBER(gboolean, parsed, each->has_offset) = TRUE;
        }
    }
    for (const CroftMethodOption *each = table; each->name != NULL; each++) {
        if (each->required &&
            !croft_bus_require(G_STRUCT_MEMBER(gboolean, parsed, each->has_offset), each->name,
                               error))
            return FALSE;
    }
    return TRUE;
}

void croft_bus_add_fields(GByteArray *fields, const CroftMethodOption *table, gconstpointer parsed)
{
    for (const CroftMethodOption *option = table; option->name != NULL; option++) {
        gconstpointer value = G_STRUCT_MEMBER_P(parsed, option->offset);

        if (!G_STRUCT_MEMBER(gboolean, parsed, option->has_offset))
            continue;
        if (option->type == CROFT_OPTION_BOOLEAN)
            croft_fields_add_flag(fields, option->name, *(const gboolean *)value);
        else if (option->type == CROFT_OPTION_INTEGER)
            croft_fields_add_number(fields, option->name, *(const gint64 *)value);
        else
            croft_fields_add(fields, option->name, *(const char *const *)value);
    }
}

const char *croft_bus_request_get_name(const CroftBusRequest *request)
{
    const char *name;

    g_variant_get_child(request->call->parameters, 0, "&s", &name);
    return name;
}

int croft_bus_request_get_fd(const CroftBusRequest *request, gsize position, GError **error)
{
    gint32 handle;

    g_variant_get_child(request->call->parameters, position, "h", &handle);
    return croft_call_get_fd(request->call, handle, error);
}

GVariant *croft_reply_one(GVariant *value)
{
    return value != NULL ? g_variant_new_tuple(&value, 1) : NULL;
}

GVariant *croft_reply_done(gboolean done)
{
    return done ? croft_call_reply_nothing() : NULL;
}

GVariant *croft_reply_stream(CroftBusRequest *request, int stream)
{
    return stream >= 0 ? croft_call_reply_fd(request->call, stream) : NULL;
}

gboolean croft_bus_require(gboolean given, const char *option, GError **error)
{
    return given || croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"%s\" is required"), option);
}

gboolean croft_bus_check_labels(GVariant *labels, GError **error)
{
    return labels == NULL || croft_labels_check(labels, error);
}

gboolean croft_bus_check_variables(GVariant *variables, GError **error)
{
    return variables == NULL || croft_variables_check(variables, error);
}
