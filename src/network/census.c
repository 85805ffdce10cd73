/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/census.h"

#include "common/file.h"
#include "network/conntrack.h"
#include "network/namespace.h"

#define ROUND (500 * G_TIME_SPAN_MILLISECOND)
/* The kernel's usual limit, for a table that has none. */
#define USUAL_TABLE 262144

enum {
    HOST,
    NAMESPACE,
    N_TABLES
};

typedef struct {
    CroftFleet *fleet;
    CroftConntrack tables[N_TABLES];
    guint total;
    guint high; /* beyond this, the rest is kept for the guests that have fewest */
} Census;

/* Of one table. A guest is charged for the connections that it began. */
typedef struct {
    const Census *census;
    GHashTable *places; /* from a guest's place to how many it has that are not closed */
    guint entries;      /* with the closed ones */
    guint level;        /* which a guest may keep */
} Count;

gboolean croft_census_choose_total(CroftSettings *settings, GError **error)
{
    CroftConntrack table;
    gboolean opened = croft_conntrack_open(&table, CROFT_NAMESPACE_HOST, error);
    guint count, max;
    gboolean measured = opened && croft_conntrack_measure(&table, &count, &max, error);

    croft_fd_clear(&table.lister);
    croft_fd_clear(&table.deleter);
    if (measured && settings->total_connections < 0)
        settings->total_connections = (max > 0 ? max : USUAL_TABLE) / 2;
    return measured;
}

static int compare_counts(gconstpointer a, gconstpointer b)
{
    return (*(const guint *)a > *(const guint *)b) - (*(const guint *)a < *(const guint *)b);
}

guint croft_census_find_level(GArray *counts, guint total)
{
    g_array_sort(counts, compare_counts);
    for (guint i = 0; i < counts->len; i++) {
        guint share = total / (counts->len - i);

        if (g_array_index(counts, guint, i) > share)
            return share;
        total -= g_array_index(counts, guint, i);
    }
    return G_MAXUINT;
}

static guint find_level(const Count *count, guint total)
{
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(guint));
    GHashTableIter each;
    gpointer open;

    g_hash_table_iter_init(&each, count->places);
    while (g_hash_table_iter_next(&each, NULL, &open))
        g_array_append_vals(counts, &(guint){GPOINTER_TO_UINT(open)}, 1);
    return croft_census_find_level(counts, total);
}

/* The guest's place, as a key, or NULL. The filter's connections come from the gateway's. */
static gpointer find_payer(const Count *count, const CroftConnection *connection)
{
    const CroftSettings *settings = &count->census->fleet->settings;
    const CroftRange *source = &connection->ends[0].address;
    const CroftRange *guests = source->family == AF_INET ? &settings->subnet : &settings->prefix6;
    guint32 place = 0;

    if (!croft_range_contains(guests, source))
        return NULL;
    for (gsize i = croft_range_size(source) - sizeof place; i < croft_range_size(source); i++)
        place = place << 8 | (source->bytes[i] ^ guests->bytes[i]);
    return place != CROFT_INDEX_HOST ? GUINT_TO_POINTER(place) : NULL;
}

static void add(const CroftConnection *connection, gpointer data)
{
    Count *count = data;
    gpointer place = find_payer(count, connection);
    guint open = GPOINTER_TO_UINT(g_hash_table_lookup(count->places, place));

    count->entries += place != NULL;
    /* Each open one of the filter's serves one that a guest is charged for. */
    if (place != NULL && place != GUINT_TO_POINTER(CROFT_INDEX_GATEWAY) &&
        !connection->is_closed_tcp)
        g_hash_table_insert(count->places, place, GUINT_TO_POINTER(open + 1));
}

/* From both tables, so that the connection's next packet counts as a new one and is refused. */
static void evict(const CroftConnection *connection, gpointer data)
{
    Count *count = data;
    gpointer place = find_payer(count, connection);
    guint open = GPOINTER_TO_UINT(g_hash_table_lookup(count->places, place));

    if (place == NULL || (!connection->is_closed_tcp && open <= count->level))
        return;
    if (!connection->is_closed_tcp)
        g_hash_table_insert(count->places, place, GUINT_TO_POINTER(open - 1));
    for (int i = 0; i < N_TABLES; i++)
        croft_conntrack_forget(&count->census->tables[i], connection);
}

static gboolean take_count(Count *count, const CroftConntrack *table, GHashTable *heaviest,
                           GError **error)
{
    guint entries, max;
    GHashTableIter each;
    gpointer place, open;

    if (!croft_conntrack_measure(table, &entries, &max, error) ||
        (entries > count->census->high && !croft_conntrack_list(table, add, count, error)))
        return FALSE;

    guint level = find_level(count, count->census->high);
    g_hash_table_iter_init(&each, count->places);
    while (g_hash_table_iter_next(&each, &place, &open)) {
        if (GPOINTER_TO_UINT(open) >= level)
            g_hash_table_add(heaviest, place);
    }
    count->level = find_level(count, count->census->total);
    return TRUE;
}

static gboolean take(const Census *census, GError **error)
{
    g_autoptr(GHashTable) heaviest = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) on_host = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) inside = g_hash_table_new(NULL, NULL);
    Count counts[N_TABLES] = {[HOST] = {census, on_host}, [NAMESPACE] = {census, inside}};

    for (int i = 0; i < N_TABLES; i++) {
        if (!take_count(&counts[i], &census->tables[i], heaviest, error))
            return FALSE;
    }
    if (!croft_fleet_throttle(census->fleet, heaviest, error))
        return FALSE;

    /* One at a time, since that puts the other's count out of date. */
    int fuller = counts[HOST].entries > counts[NAMESPACE].entries ? HOST : NAMESPACE;
    return counts[fuller].entries <= census->total ||
           croft_conntrack_list(&census->tables[fuller], evict, &counts[fuller], error);
}

static gpointer watch(gpointer census)
{
    for (gboolean was_taken = TRUE;;) {
        g_autoptr(GError) error = NULL;

        if (!take(census, &error) && was_taken)
            g_message("Cannot hold the sandboxes to TotalConnections: %s", error->message);
        was_taken = error == NULL;
        g_usleep(ROUND);
    }
    return NULL;
}

gboolean croft_census_start(CroftFleet *fleet, GError **error)
{
    static Census census;

    census.fleet = fleet;
    census.total = fleet->settings.total_connections;
    census.high = census.total - census.total / 4;
    if (!croft_conntrack_open(&census.tables[HOST], CROFT_NAMESPACE_HOST, error) ||
        !croft_conntrack_open(&census.tables[NAMESPACE], fleet->space, error))
        return FALSE;
    g_thread_unref(g_thread_new("census", watch, &census));
    return TRUE;
}
