/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/numbers.h"

typedef struct {
    guint32 number;
    guint members;
} Network;

void croft_network_numbers_init(CroftNetworkNumbers *all)
{
    *all = (CroftNetworkNumbers){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
}

static char *name_network(const CroftPolicy *policy, guint slot)
{
    return g_strdup_printf("%" G_GINT64_FORMAT " %s", policy->owner, policy->networks[slot]);
}

void croft_network_numbers_acquire(CroftNetworkNumbers *all, const CroftPolicy *policy,
                                   guint32 *numbers)
{
    for (guint slot = 0; policy->networks[slot] != NULL; slot++) {
        g_autofree char *name = name_network(policy, slot);
        Network *network = g_hash_table_lookup(all->by_name, name);

        if (network == NULL) {
            network = g_new0(Network, 1);
            network->number = ++all->last;
            g_hash_table_insert(all->by_name, g_steal_pointer(&name), network);
        }
        network->members++;
        numbers[slot] = network->number;
    }
}

void croft_network_numbers_release(CroftNetworkNumbers *all, const CroftPolicy *policy)
{
    for (guint slot = 0; policy->networks[slot] != NULL; slot++) {
        g_autofree char *name = name_network(policy, slot);
        Network *network = g_hash_table_lookup(all->by_name, name);

        if (--network->members == 0)
            g_hash_table_remove(all->by_name, name);
    }
}
