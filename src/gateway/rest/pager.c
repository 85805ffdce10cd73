/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/rest/pager.h"

#include <glib/gi18n.h>

#include "gateway/http/base64url.h"
#include "gateway/http/memory.h"
#include "gateway/http/params.h"

#define CURSOR_VERSION "1:"

struct CroftPager {
    CroftHttpRequest *request;
    gint64 limit;
    char *after; /* NULL on the first page */
    GTree *rows; /* by sort key */
    gsize cost;  /* of those */
    gboolean has_more;
};

gboolean croft_pager_take_limit(CroftHttpRequest *request, gint64 *limit, GError **error)
{
    *limit = CROFT_PAGE_ROWS_MAX;
    return croft_params_take_integer(request->fields, "limit", 1, CROFT_PAGE_ROWS_MAX, limit,
                                     error);
}

static int compare_sort_keys(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

CroftPager *croft_pager_new(CroftHttpRequest *request, GError **error)
{
    g_autoptr(CroftPager) pager = g_new0(CroftPager, 1);
    g_autofree char *cursor = NULL;

    pager->request = request;
    pager->rows = g_tree_new_full(compare_sort_keys, NULL, g_free, (GDestroyNotify)g_variant_unref);
    if (!croft_pager_take_limit(request, &pager->limit, error) ||
        !croft_params_take_string(request->fields, "cursor", &cursor, error))
        return NULL;
    if (cursor == NULL || *cursor == '\0')
        return g_steal_pointer(&pager);

    g_autofree char *text = croft_base64url_decode(cursor, NULL);
    if (text == NULL || !g_str_has_prefix(text, CURSOR_VERSION)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("\"cursor\" must be the \"next\" of the page before"));
        return NULL;
    }
    pager->after = g_strdup(text + strlen(CURSOR_VERSION));
    return g_steal_pointer(&pager);
}

void croft_pager_free(CroftPager *pager)
{
    g_tree_unref(pager->rows);
    g_free(pager->after);
    g_free(pager);
}

gboolean croft_pager_add(CroftPager *pager, const char *sort_key, GVariant *row, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(row);

    if (pager->after != NULL && strcmp(sort_key, pager->after) <= 0)
        return TRUE;
    g_tree_insert(pager->rows, g_strdup(sort_key), g_variant_ref(held));

    GTreeNode *last = g_tree_node_last(pager->rows);
    gboolean is_over = g_tree_nnodes(pager->rows) > pager->limit;
    if (!is_over || g_tree_node_value(last) != held)
        pager->cost += croft_memory_cost_of(held);
    if (is_over && g_tree_node_value(last) != held)
        pager->cost -= croft_memory_cost_of(g_tree_node_value(last));
    if (is_over) {
        g_tree_remove(pager->rows, g_tree_node_key(last));
        pager->has_more = TRUE;
    }
    return croft_memory_charge_cost(pager->request, pager->cost, error);
}

void croft_pager_reply_rows(CroftHttpRequest *request, GVariant *rows, const char *next)
{
    GVariantBuilder answer = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    g_variant_builder_add(&answer, "{sv}", request->route->list_name, rows);
    if (next != NULL)
        g_variant_builder_add(&answer, "{sv}", "next", g_variant_new_string(next));
    croft_http_request_reply(request, SOUP_STATUS_OK, g_variant_builder_end(&answer));
}

void croft_pager_reply(CroftPager *pager, CroftHttpRequest *request)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autofree char *next = NULL;

    for (GTreeNode *node = g_tree_node_first(pager->rows); node != NULL;
         node = g_tree_node_next(node))
        g_variant_builder_add_value(&rows, g_tree_node_value(node));
    if (pager->has_more) {
        g_autofree char *text =
            g_strconcat(CURSOR_VERSION, g_tree_node_key(g_tree_node_last(pager->rows)), NULL);

        next = croft_base64url_encode(text, strlen(text));
    }
    croft_pager_reply_rows(request, g_variant_builder_end(&rows), next);
}
