/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/host-routes.h"

#define ADDRESS_BITS 32

/* Both tables go from a first address index to an interned name. */
struct CroftHostRoutes {
    CroftRange subnet;
    GHashTable *blocks;
    GHashTable *exceptions;
};

CroftHostRoutes *croft_host_routes_new(const CroftRange *subnet)
{
    CroftHostRoutes routes = {*subnet, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};

    return g_memdup2(&routes, sizeof routes);
}

void croft_host_routes_free(CroftHostRoutes *routes)
{
    g_hash_table_unref(routes->blocks);
    g_hash_table_unref(routes->exceptions);
    g_free(routes);
}

gboolean croft_host_routes_add(CroftHostRoutes *routes, guint32 address_index, const char *host)
{
    gpointer name = (gpointer)g_intern_string(host), index = GUINT_TO_POINTER(address_index);
    gpointer block = GUINT_TO_POINTER(address_index - address_index % CROFT_BLOCK_SIZE);

    if (!g_hash_table_contains(routes->blocks, block))
        return g_hash_table_insert(routes->blocks, block, name);
    if (g_hash_table_lookup(routes->blocks, block) == name)
        return g_hash_table_remove(routes->exceptions, index);
    if (g_hash_table_lookup(routes->exceptions, index) == name)
        return FALSE;
    g_hash_table_insert(routes->exceptions, index, name);
    return TRUE;
}

static void add_ranges(GHashTable *by_host, const CroftRange *subnet, GHashTable *table,
                       guint8 length)
{
    GHashTableIter each;
    gpointer index, host;

    for (g_hash_table_iter_init(&each, table); g_hash_table_iter_next(&each, &index, &host);) {
        CroftRange range = croft_range_at(subnet, GPOINTER_TO_UINT(index));

        range.length = MAX(length, subnet->length);
        if (!g_hash_table_contains(by_host, host))
            g_hash_table_insert(by_host, host, g_array_new(FALSE, FALSE, sizeof range));
        g_array_append_val(g_hash_table_lookup(by_host, host), range);
    }
}

GHashTable *croft_host_routes_list(const CroftHostRoutes *routes)
{
    GHashTable *by_host =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref);

    add_ranges(by_host, &routes->subnet, routes->blocks, ADDRESS_BITS - CROFT_BLOCK_BITS);
    add_ranges(by_host, &routes->subnet, routes->exceptions, ADDRESS_BITS);
    return by_host;
}
