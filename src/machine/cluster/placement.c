/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/cluster/placement.h"

typedef enum {
    TIER_WARM,
    TIER_HAS_ITEM,
    TIER_OTHER,
    TIER_FULL,
    N_TIERS
} Tier;

typedef struct {
    const char *name;
    Tier tier;
    gint64 free;
    gint64 order; /* among equals, the highest first */
} Candidate;

char *croft_placement_name_pool(const char *disk_item, const CroftSize *size)
{
    return g_strdup_printf("%s %" G_GINT64_FORMAT " %" G_GINT64_FORMAT " %" G_GINT64_FORMAT,
                           disk_item, size->cpus, size->memory, size->disk);
}

static gboolean is_warm(GVariant *status, const char *pool, gboolean any_disk)
{
    g_autoptr(GVariant) pools =
        g_variant_lookup_value(status, CROFT_STATUS_WARM, G_VARIANT_TYPE("av"));
    gsize before_disk = strrchr(pool, ' ') + 1 - pool;

    for (gsize i = 0; pools != NULL && i < g_variant_n_children(pools); i++) {
        g_autoptr(GVariant) each = NULL;

        g_variant_get_child(pools, i, "v", &each);
        if (!g_variant_is_of_type(each, G_VARIANT_TYPE_STRING))
            continue;

        const char *name = g_variant_get_string(each, NULL);
        if (any_disk ? strncmp(name, pool, before_disk) == 0 : g_str_equal(name, pool))
            return TRUE;
    }
    return FALSE;
}

static Tier find_tier(const CroftClusterHost *member, const CroftNeeds *wanted, const char *pool)
{
    if (croft_vardict_number(member->status, CROFT_STATUS_ROOM) < MAX(wanted->size.memory, 1))
        return TIER_FULL;
    if (pool != NULL && is_warm(member->status, pool, wanted->size.disk == 0))
        return TIER_WARM;
    return wanted->holders != NULL && g_strv_contains(wanted->holders, member->name) ? TIER_HAS_ITEM
                                                                                     : TIER_OTHER;
}

static int compare(gconstpointer first, gconstpointer second)
{
    const Candidate *a = first, *b = second;

    if (a->tier != b->tier)
        return (int)a->tier - (int)b->tier;
    if (a->free != b->free)
        return a->free > b->free ? -1 : 1;
    return (a->order < b->order) - (a->order > b->order);
}

GStrv croft_placement_rank_hosts(const GPtrArray *hosts, const char *own, const CroftNeeds *wanted)
{
    g_autoptr(GArray) candidates = g_array_sized_new(FALSE, FALSE, sizeof(Candidate), hosts->len);
    g_autofree char *pool = wanted->disk_item != NULL
                                ? croft_placement_name_pool(wanted->disk_item, &wanted->size)
                                : NULL;
    gint64 freest[N_TIERS] = {0};

    for (guint i = 0; i < hosts->len; i++) {
        const CroftClusterHost *member = hosts->pdata[i];
        gboolean is_open = FALSE;

        g_variant_lookup(member->status, CROFT_STATUS_OPEN, "b", &is_open);
        if (!member->is_up || !is_open || g_strcmp0(member->name, wanted->except) == 0)
            continue;

        gint64 free = croft_vardict_number(member->status, CROFT_STATUS_FREE_MEMORY);
        /* Chance keeps all hosts from sending their creates to the same one. */
        Candidate candidate = {member->name, find_tier(member, wanted, pool), free,
                               g_str_equal(member->name, own) ? G_MAXINT64 : g_random_int()};
        freest[candidate.tier] = MAX(freest[candidate.tier], free);
        g_array_append_val(candidates, candidate);
    }
    for (guint i = 0; i < candidates->len; i++) {
        Candidate *candidate = &g_array_index(candidates, Candidate, i);
        gint64 most = freest[candidate->tier];

        if (candidate->free >= most - most / 4)
            candidate->free = most;
    }
    g_array_sort(candidates, compare);

    GStrv names = g_new0(char *, candidates->len + 1);
    for (guint i = 0; i < candidates->len; i++)
        names[i] = g_strdup(g_array_index(candidates, Candidate, i).name);
    return names;
}

GStrv croft_placement_rank(CroftHost *host, const CroftNeeds *wanted)
{
    g_autoptr(GPtrArray) hosts = croft_cluster_list_hosts(host);

    return croft_placement_rank_hosts(hosts, croft_cluster_get_name(host), wanted);
}
