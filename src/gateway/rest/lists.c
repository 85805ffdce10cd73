/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* croft-machined's lists, a page at a time. */
#include <glib/gi18n.h>

#include "api/limits.h"
#include "gateway/backend/backend.h"
#include "gateway/http/params.h"
#include "gateway/rest/pager.h"
#include "gateway/rest/routes.h"

gboolean croft_route_long_list(CroftHttpRequest *request, GError **error)
{
    gint64 limit;

    if (!croft_pager_take_limit(request, &limit, error))
        return FALSE;
    /* One extra row tells whether there is another page. */
    g_variant_dict_insert(request->fields, "limit", "x", limit + 1);

    g_autoptr(GVariant) found =
        croft_backend_call_manager(request, request->route->bus_method, NULL, error);
    if (found == NULL)
        return FALSE;

    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    gint64 count = (gint64)g_variant_n_children(found);
    g_autofree char *next = NULL;
    for (gint64 i = 0; i < MIN(count, limit); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(found, i);

        g_variant_builder_add_value(&rows, croft_params_without(row, "cursor"));
        if (i == limit - 1 && count > limit)
            g_variant_lookup(row, "cursor", "s", &next);
    }
    croft_pager_reply_rows(request, g_variant_builder_end(&rows), next);
    return TRUE;
}

/* Ports sort by number, images and hosts by name, and the rest by age. */
static char *sort_key_of(GVariant *row, gboolean by_name)
{
    const char *name = "", *id = "", *created = "";
    gint64 port;

    if (g_variant_lookup(row, "port", "x", &port))
        return g_strdup_printf("%05" G_GINT64_FORMAT, port);
    g_variant_lookup(row, "name", "&s", &name);
    g_variant_lookup(row, "id", "&s", &id);
    g_variant_lookup(row, "createdAt", "&s", &created);
    return g_strconcat(by_name ? name : created, " ", id, NULL);
}

gboolean croft_route_short_list(CroftHttpRequest *request, GError **error)
{
    const char *method = request->route->bus_method;
    gboolean by_name = g_str_equal(method, "ListImages") || g_str_equal(method, "ListHosts");
    g_autoptr(CroftPager) pager = croft_pager_new(request, error);

    if (pager == NULL)
        return FALSE;

    g_autoptr(GVariant) found = request->captures[0] != NULL
                                    ? croft_backend_call_sandbox(request, method, NULL, NULL, error)
                                    : croft_backend_call_manager(request, method, NULL, error);
    if (found == NULL)
        return FALSE;
    for (gsize i = 0; i < g_variant_n_children(found); i++) {
        g_autoptr(GVariant) row = g_variant_get_child_value(found, i);
        g_autofree char *sort_key = sort_key_of(row, by_name);

        if (!croft_pager_add(pager, sort_key, row, error))
            return FALSE;
    }
    croft_pager_reply(pager, request);
    return TRUE;
}

static gboolean take_history_cursor(CroftHttpRequest *request, GError **error)
{
    g_autofree char *cursor = NULL;
    gint64 before;

    if (!croft_params_take_string(request->fields, "cursor", &cursor, error))
        return FALSE;
    if (cursor == NULL || *cursor == '\0')
        return TRUE;
    if (!g_ascii_string_to_signed(cursor, 10, 1, G_MAXINT64, &before, NULL))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("\"cursor\" must be the \"next\" of the page before"));
    g_variant_dict_insert(request->fields, "before", "x", before);
    return TRUE;
}

/* The newest page comes first. */
gboolean croft_route_history(CroftHttpRequest *request, GError **error)
{
    gint64 limit = CROFT_PAGE_ROWS_MAX, oldest = 0;

    if (!take_history_cursor(request, error) ||
        !croft_params_take_integer(request->fields, "limit", 1, CROFT_HISTORY_PAGE_MAX, &limit,
                                   error))
        return FALSE;
    g_variant_dict_insert(request->fields, "limit", "x", limit);

    g_autoptr(GVariant) entries =
        croft_backend_call_manager(request, "GetHistory", request->captures[0], error);
    if (entries == NULL)
        return FALSE;

    g_autofree char *next = NULL;
    if ((gint64)g_variant_n_children(entries) == limit) {
        g_autoptr(GVariant) first = g_variant_get_child_value(entries, 0);

        g_variant_lookup(first, "id", "x", &oldest);
        g_variant_dict_insert(request->fields, "before", "x", oldest);
        g_variant_dict_insert(request->fields, "limit", "x", (gint64)1);

        g_autoptr(GVariant) older =
            croft_backend_call_manager(request, "GetHistory", request->captures[0], error);
        if (older == NULL)
            return FALSE;
        if (g_variant_n_children(older) > 0)
            next = g_strdup_printf("%" G_GINT64_FORMAT, oldest);
    }
    croft_pager_reply_rows(request, entries, next);
    return TRUE;
}
