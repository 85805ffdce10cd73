/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/merge.h"

#include "machine/cluster/cluster.h"

static void row_free(gpointer data)
{
    CroftListRow *row = data;

    g_variant_unref(row->fields);
    g_free(row->host);
    g_free(row->order);
    g_free(row);
}

GPtrArray *croft_merge_new(void)
{
    return g_ptr_array_new_with_free_func(row_free);
}

static char *order_of(GVariant *fields)
{
    const char *cursor = croft_vardict_text(fields, "cursor"), *created_at = "", *id = "";

    g_variant_lookup(fields, "id", "&s", &id);
    if (cursor != NULL)
        return g_strdup_printf("%020" G_GINT64_FORMAT " %s", g_ascii_strtoll(cursor, NULL, 10), id);
    g_variant_lookup(fields, "createdAt", "&s", &created_at);
    return g_strconcat(created_at, " ", id, NULL);
}

void croft_merge_add(GPtrArray *rows, const char *host, GVariant *fields)
{
    CroftListRow *row = g_new(CroftListRow, 1);

    *row = (CroftListRow){g_variant_ref_sink(fields), g_strdup(host), order_of(fields)};
    g_ptr_array_add(rows, row);
}

GStrv croft_merge_gather(CroftBusRequest *request, GPtrArray *rows, GError **error)
{
    g_autoptr(GPtrArray) answers = croft_route_to_all(request, NULL);
    g_autoptr(GStrvBuilder) silent = g_strv_builder_new();

    for (guint i = 0; i < answers->len; i++) {
        CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->result == NULL &&
            g_str_equal(answer->host, croft_cluster_get_name(request->host))) {
            g_propagate_error(error, g_steal_pointer(&answer->error));
            return NULL;
        }
        if (answer->result == NULL) {
            g_strv_builder_add(silent, answer->host);
            continue;
        }

        g_autoptr(GVariant) list = g_variant_get_child_value(answer->result, 0);
        for (gsize j = 0; j < g_variant_n_children(list); j++) {
            g_autoptr(GVariant) fields = g_variant_get_child_value(list, j);

            croft_merge_add(rows, answer->host, fields);
        }
    }
    return g_strv_builder_end(silent);
}

static int compare(gconstpointer a, gconstpointer b)
{
    return strcmp((*(CroftListRow *const *)a)->order, (*(CroftListRow *const *)b)->order);
}

GVariant *croft_merge_reply(GPtrArray *rows, gboolean descending, gint64 limit)
{
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    g_ptr_array_sort(rows, compare);
    for (guint i = 0; i < rows->len && (limit == 0 || i < limit); i++) {
        const CroftListRow *row = rows->pdata[descending ? rows->len - 1 - i : i];

        g_variant_builder_add_value(&list, row->fields);
    }
    return g_variant_new("(aa{sv})", &list);
}
