/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/page.h"

#include <glib/gi18n.h>

#include "gateway/base64url.h"
#include "gateway/memory.h"
#include "gateway/params.h"
#include "gateway/site.h"

#define CURSOR_VERSION "1:"

struct CroftPage {
    CroftRequest *request;
    gint64 limit;
    char *after; /* NULL on the first page */
    GTree *rows; /* by place */
    gsize cost;  /* of those */
    gboolean has_more;
};

gboolean croft_page_take_limit(CroftRequest *request, gint64 *limit, GError **error)
{
    *limit = CROFT_PAGE_ROWS_MAX;
    return croft_params_take_integer(request->fields, "limit", 1, CROFT_PAGE_ROWS_MAX, limit,
                                     error);
}

static int compare_places(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

CroftPage *croft_page_new(CroftRequest *request, GError **error)
{
    g_autoptr(CroftPage) page = g_new0(CroftPage, 1);
    g_autofree char *cursor = NULL;

    page->request = request;
    page->rows = g_tree_new_full(compare_places, NULL, g_free, (GDestroyNotify)g_variant_unref);
    if (!croft_page_take_limit(request, &page->limit, error) ||
        !croft_params_take_string(request->fields, "cursor", &cursor, error))
        return NULL;
    if (cursor == NULL || *cursor == '\0')
        return g_steal_pointer(&page);

    g_autofree char *text = croft_base64url_decode(cursor, NULL);
    if (text == NULL || !g_str_has_prefix(text, CURSOR_VERSION)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                   _("\"cursor\" must be the \"next\" of the page before"));
        return NULL;
    }
    page->after = g_strdup(text + strlen(CURSOR_VERSION));
    return g_steal_pointer(&page);
}

void croft_page_free(CroftPage *page)
{
    g_tree_unref(page->rows);
    g_free(page->after);
    g_free(page);
}

gboolean croft_page_offer(CroftPage *page, const char *place, GVariant *row, GError **error)
{
    g_autoptr(GVariant) held = g_variant_ref_sink(row);

    if (page->after != NULL && strcmp(place, page->after) <= 0)
        return TRUE;
    g_tree_insert(page->rows, g_strdup(place), g_variant_ref(held));

    GTreeNode *last = g_tree_node_last(page->rows);
    gboolean is_over = g_tree_nnodes(page->rows) > page->limit;
    if (!is_over || g_tree_node_value(last) != held)
        page->cost += croft_memory_cost_of(held);
    if (is_over && g_tree_node_value(last) != held)
        page->cost -= croft_memory_cost_of(g_tree_node_value(last));
    if (is_over) {
        g_tree_remove(page->rows, g_tree_node_key(last));
        page->has_more = TRUE;
    }
    return croft_memory_charge_cost(page->request, page->cost, error);
}

void croft_page_reply_rows(CroftRequest *request, GVariant *rows, const char *next)
{
    GVariantBuilder answer = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    g_variant_builder_add(&answer, "{sv}", request->route->list_name, rows);
    if (next != NULL)
        g_variant_builder_add(&answer, "{sv}", "next", g_variant_new_string(next));
    croft_request_reply(request, SOUP_STATUS_OK, g_variant_builder_end(&answer));
}

void croft_page_reply(CroftPage *page, CroftRequest *request)
{
    GVariantBuilder rows = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    g_autofree char *next = NULL;

    for (GTreeNode *node = g_tree_node_first(page->rows); node != NULL;
         node = g_tree_node_next(node))
        g_variant_builder_add_value(&rows, g_tree_node_value(node));
    if (page->has_more) {
        g_autofree char *text =
            g_strconcat(CURSOR_VERSION, g_tree_node_key(g_tree_node_last(page->rows)), NULL);

        next = croft_base64url_encode(text, strlen(text));
    }
    croft_page_reply_rows(request, g_variant_builder_end(&rows), next);
}
