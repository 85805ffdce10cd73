/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/connection-limit.h"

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
    CroftEnforcer *enforcer;
    CroftConntrack tables[N_TABLES];
    guint total;
    guint high; /* above this, only the guests that have fewest may open more */
} Limiter;

/* Of one table. A guest is charged for the connections that it began. */
typedef struct {
    const Limiter *limiter;
    GHashTable *by_address_index; /* how many connections each guest has that are not closed */
    guint entries;                /* with the closed ones */
    guint share;                  /* how many a guest may keep */
} Count;

gboolean croft_connection_limit_choose_total(CroftSettings *settings, GError **error)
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

guint croft_connection_limit_fair_share(GArray *counts, guint total)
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

static guint find_share(const Count *count, guint total)
{
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(guint));
    GHashTableIter each;
    gpointer open;

    g_hash_table_iter_init(&each, count->by_address_index);
    while (g_hash_table_iter_next(&each, NULL, &open))
        g_array_append_vals(counts, &(guint){GPOINTER_TO_UINT(open)}, 1);
    return croft_connection_limit_fair_share(counts, total);
}

/* The address index of the guest that began it, or NULL. The filter has the gateway's. */
static gpointer find_address_index(const Count *count, const CroftConntrackEntry *connection)
{
    const CroftSettings *settings = &count->limiter->enforcer->settings;
    const CroftRange *source = &connection->ends[0].address;
    const CroftRange *guests = source->family == AF_INET ? &settings->subnet : &settings->prefix6;
    guint32 address_index = 0;

    if (!croft_range_contains(guests, source))
        return NULL;
    for (gsize i = croft_range_size(source) - sizeof address_index; i < croft_range_size(source);
         i++)
        address_index = address_index << 8 | (source->bytes[i] ^ guests->bytes[i]);
    return address_index != CROFT_INDEX_HOST ? GUINT_TO_POINTER(address_index) : NULL;
}

static void add(const CroftConntrackEntry *connection, gpointer data)
{
    Count *count = data;
    gpointer address_index = find_address_index(count, connection);
    guint open = GPOINTER_TO_UINT(g_hash_table_lookup(count->by_address_index, address_index));

    count->entries += address_index != NULL;
    /* Each open connection of the filter serves one that a guest is already charged for. */
    if (address_index != NULL && address_index != GUINT_TO_POINTER(CROFT_INDEX_GATEWAY) &&
        !connection->is_closed_tcp)
        g_hash_table_insert(count->by_address_index, address_index, GUINT_TO_POINTER(open + 1));
}

/* From both tables, so that the connection's next packet counts as a new one and is refused. */
static void evict(const CroftConntrackEntry *connection, gpointer data)
{
    Count *count = data;
    gpointer address_index = find_address_index(count, connection);
    guint open = GPOINTER_TO_UINT(g_hash_table_lookup(count->by_address_index, address_index));

    if (address_index == NULL || (!connection->is_closed_tcp && open <= count->share))
        return;
    if (!connection->is_closed_tcp)
        g_hash_table_insert(count->by_address_index, address_index, GUINT_TO_POINTER(open - 1));
    for (int i = 0; i < N_TABLES; i++)
        croft_conntrack_delete(&count->limiter->tables[i], connection);
}

static gboolean count_table(Count *count, const CroftConntrack *table, GHashTable *heaviest,
                            GError **error)
{
    guint entries, max;
    GHashTableIter each;
    gpointer address_index, open;

    if (!croft_conntrack_measure(table, &entries, &max, error) ||
        (entries > count->limiter->high && !croft_conntrack_list(table, add, count, error)))
        return FALSE;

    guint share = find_share(count, count->limiter->high);
    g_hash_table_iter_init(&each, count->by_address_index);
    while (g_hash_table_iter_next(&each, &address_index, &open)) {
        if (GPOINTER_TO_UINT(open) >= share)
            g_hash_table_add(heaviest, address_index);
    }
    count->share = find_share(count, count->limiter->total);
    return TRUE;
}

static gboolean enforce_once(const Limiter *limiter, GError **error)
{
    g_autoptr(GHashTable) heaviest = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) on_host = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) inside = g_hash_table_new(NULL, NULL);
    Count counts[N_TABLES] = {[HOST] = {limiter, on_host}, [NAMESPACE] = {limiter, inside}};

    for (int i = 0; i < N_TABLES; i++) {
        if (!count_table(&counts[i], &limiter->tables[i], heaviest, error))
            return FALSE;
    }
    if (!croft_enforcer_throttle(limiter->enforcer, heaviest, error))
        return FALSE;

    /* One table in each round, since evicting makes the other's count stale. */
    int fuller = counts[HOST].entries > counts[NAMESPACE].entries ? HOST : NAMESPACE;
    return counts[fuller].entries <= limiter->total ||
           croft_conntrack_list(&limiter->tables[fuller], evict, &counts[fuller], error);
}

static gpointer watch(gpointer limiter)
{
    for (gboolean succeeded = TRUE;;) {
        g_autoptr(GError) error = NULL;

        if (!enforce_once(limiter, &error) && succeeded)
            g_message("Cannot hold the sandboxes to TotalConnections: %s", error->message);
        succeeded = error == NULL;
        g_usleep(ROUND);
    }
    return NULL;
}

gboolean croft_connection_limit_start(CroftEnforcer *enforcer, GError **error)
{
    static Limiter limiter;

    limiter.enforcer = enforcer;
    limiter.total = enforcer->settings.total_connections;
    limiter.high = limiter.total - limiter.total / 4;
    if (!croft_conntrack_open(&limiter.tables[HOST], CROFT_NAMESPACE_HOST, error) ||
        !croft_conntrack_open(&limiter.tables[NAMESPACE], enforcer->netns, error))
        return FALSE;
    g_thread_unref(g_thread_new("connection-limit", watch, &limiter));
    return TRUE;
}
