/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/list-rows.h"

#include <glib/gi18n.h>

#include "machine/sandbox/last-known.h"

/* Each host is asked for twice its even share of a page and this many, and again if it has more. */
#define SPARE_ROWS 16
#define SHARE_GROWTH 4

static gboolean take_departures(GPtrArray *rows)
{
    guint before = rows->len;

    for (guint i = rows->len; i-- > 0;) {
        if (g_variant_lookup(((CroftListRow *)rows->pdata[i])->fields, CROFT_LISTING_DEPARTED, "b",
                             NULL))
            g_ptr_array_remove_index(rows, i);
    }
    return rows->len < before;
}

static gboolean add_last_known(CroftHost *host, const char *name, const char *kind,
                               const CroftListing *listing, GPtrArray *rows, GError **error)
{
    GVariant *floating = croft_last_known_list(host, name, kind, listing, error);

    if (floating == NULL) {
        g_prefix_error(error, _("The host %s does not answer, and what it has is unknown: "), name);
        return FALSE;
    }

    g_autoptr(GVariant) list = g_variant_ref_sink(floating);
    for (gsize i = 0; i < g_variant_n_children(list); i++) {
        g_autoptr(GVariant) fields = g_variant_get_child_value(list, i);

        croft_merge_add(rows, name, fields);
    }
    return TRUE;
}

static gboolean is_home(CroftHost *host, const char *id, const char *name)
{
    g_autoptr(CroftHome) home = croft_directory_get(host, id, CROFT_ETCD_STALE_OK, NULL);

    return home != NULL && g_str_equal(home->host, name);
}

/* During a move two hosts have a record. Of two rows from one host, the later stays. */
static void remove_doubles(CroftHost *host, GPtrArray *rows)
{
    g_autoptr(GHashTable) kept = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    for (guint i = rows->len; i-- > 0;) {
        CroftListRow *row = rows->pdata[i];
        const char *id = croft_vardict_text(row->fields, "id");
        CroftListRow *other = g_hash_table_lookup(kept, id);

        if (other == NULL) {
            g_hash_table_insert(kept, g_strdup(id), row);
            continue;
        }
        if (!g_str_equal(row->host, other->host) && is_home(host, id, row->host)) {
            CroftListRow swapped = *other;

            *other = *row;
            *row = swapped;
        }
        g_ptr_array_remove_index_fast(rows, i);
    }
}

static GStrv gather(CroftBusRequest *request, gint64 share, GPtrArray *rows, GError **error)
{
    g_auto(GVariantDict) fields = G_VARIANT_DICT_INIT(request->options);
    CroftBusRequest limited = *request;

    if (share > 0)
        g_variant_dict_insert(&fields, "limit", "x", share);

    g_autoptr(GVariant) options = limited.options = g_variant_ref_sink(g_variant_dict_end(&fields));
    GStrv silent = croft_merge_gather(&limited, rows, error);
    if (silent == NULL || !take_departures(rows))
        return silent;

    /* Its new host may have answered before it arrived, and the old one after it left. */
    g_strfreev(silent);
    silent = croft_merge_gather(&limited, rows, error);
    take_departures(rows);
    return silent;
}

static gboolean is_before(const CroftListing *listing, const char *order, const char *other)
{
    return listing->newest_first ? strcmp(order, other) > 0 : strcmp(order, other) < 0;
}

/* The place in the order after which some host may have more rows; NULL if none has. */
static char *find_cut(GPtrArray *rows, const CroftListing *listing, gint64 share)
{
    const char *cut = NULL, *host = NULL;
    gint64 count = 0;

    /* The rows of one answer are together, and in order. */
    for (guint i = 0; i < rows->len; i++) {
        const CroftListRow *row = rows->pdata[i];

        count = g_strcmp0(row->host, host) == 0 ? count + 1 : 1;
        host = row->host;
        if (count == share && (cut == NULL || is_before(listing, row->order, cut)))
            cut = row->order;
    }
    return g_strdup(cut);
}

static gboolean fills_page(GPtrArray *rows, const CroftListing *listing, const char *cut)
{
    gint64 count = 0;

    for (guint i = 0; i < rows->len; i++)
        count += !is_before(listing, cut, ((const CroftListRow *)rows->pdata[i])->order);
    return count >= listing->limit;
}

GPtrArray *croft_list_collect(CroftBusRequest *request, const char *kind,
                              const CroftListing *listing, GError **error)
{
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(request->host);

    for (gint64 share = 2 * listing->limit / MAX(hosts->len, 1) + SPARE_ROWS;;
         share *= SHARE_GROWTH) {
        g_autoptr(GPtrArray) rows = croft_merge_new();
        g_auto(GStrv) silent = gather(request, MIN(share, listing->limit), rows, error);
        g_autofree char *cut = share < listing->limit ? find_cut(rows, listing, share) : NULL;

        if (silent == NULL)
            return NULL;
        for (char **name = silent; *name != NULL; name++) {
            if (!add_last_known(request->host, *name, kind, listing, rows, error))
                return NULL;
        }
        remove_doubles(request->host, rows);
        if (cut == NULL || fills_page(rows, listing, cut))
            return g_steal_pointer(&rows);
    }
}
