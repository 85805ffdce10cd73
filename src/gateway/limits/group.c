/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/limits/group.h"

#include <glib/gi18n.h>

#define LIMITS(kind)                                                                               \
    CROFT_LIMIT_##kind##_CONNECTIONS, CROFT_LIMIT_##kind##_CALLS, CROFT_LIMIT_##kind##_BYTES

const CroftLimitGroupKind croft_limit_group_user = {N_("a user"), {LIMITS(OWNER)}};
const CroftLimitGroupKind croft_limit_group_owner = {N_("an owner's keys"), {LIMITS(OWNER)}};
const CroftLimitGroupKind croft_limit_group_root = {N_("root"), {LIMITS(OWNER)}};
const CroftLimitGroupKind croft_limit_group_sandbox = {N_("the keys to one sandbox"),
                                                       {LIMITS(SANDBOX)}};
const CroftLimitGroupKind croft_limit_group_unidentified = {
    N_("callers who are not yet identified"),
    {CROFT_LIMIT_UNIDENTIFIED_CONNECTIONS, CROFT_LIMIT_UNIDENTIFIED_CALLS}};
const CroftLimitGroupKind croft_limit_group_anonymous = {N_("callers without a key"),
                                                         {LIMITS(ANONYMOUS)}};
const CroftLimitGroupKind croft_limit_group_address = {N_("an address without a key"),
                                                       {LIMITS(ADDRESS)}};
const CroftLimitGroupKind croft_limit_group_refused = {N_("an owner's refused requests"),
                                                       {CROFT_LIMIT_REFUSED_CONNECTIONS}};

static const gint64 totals[CROFT_N_RESOURCES] = {LIMITS(ALL)};
static const gint64 reserves[CROFT_N_RESOURCES] = {LIMITS(RESERVE)};
/* A share gets more only while it has at most this many times what would be left. */
static const gint64 ratios[CROFT_N_RESOURCES] = {1, 3, 1};

struct CroftGroupUsage {
    CroftLimitedResource resource;
    GHashTable *counts; /* by the share's name; nothing for one whose count is 0 */
    gint64 total;
};

CroftLimitGroup croft_limit_group(const CroftLimitGroupKind *kind, const char *name)
{
    CroftLimitGroup group = {kind};

    g_snprintf(group.name, sizeof group.name, "%s:%s", kind->description, name);
    return group;
}

CroftGroupUsage *croft_group_usage_new(CroftLimitedResource resource)
{
    CroftGroupUsage usage = {resource,
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

    return g_memdup2(&usage, sizeof usage);
}

void croft_group_usage_free(CroftGroupUsage *usage)
{
    g_hash_table_unref(usage->counts);
    g_free(usage);
}

gint64 croft_group_usage_get(const CroftGroupUsage *usage, const CroftLimitGroup *group)
{
    return (gint64)GPOINTER_TO_SIZE(g_hash_table_lookup(usage->counts, group->name));
}

void croft_group_usage_add(CroftGroupUsage *usage, const CroftLimitGroup groups[CROFT_LIMIT_GROUPS],
                           gint64 change)
{
    if (groups[0].kind != NULL && groups[0].kind != &croft_limit_group_unidentified)
        usage->total += change;
    for (gsize i = 0; i < CROFT_LIMIT_GROUPS && groups[i].kind != NULL; i++) {
        gint64 count = croft_group_usage_get(usage, &groups[i]) + change;

        if (count == 0)
            g_hash_table_remove(usage->counts, groups[i].name);
        else
            g_hash_table_insert(usage->counts, g_strdup(groups[i].name), GSIZE_TO_POINTER(count));
    }
}

gboolean croft_group_usage_has_room(const CroftGroupUsage *usage, const CroftLimitGroup *group,
                                    gint64 amount)
{
    return croft_group_usage_get(usage, group) + amount <= group->kind->max[usage->resource];
}

gboolean croft_group_usage_total_has_room(const CroftGroupUsage *usage,
                                          const CroftLimitGroup *group, gint64 amount)
{
    gint64 left = totals[usage->resource] - usage->total - amount;

    /* Anyone behind the door may be root. */
    if (group->kind == &croft_limit_group_unidentified)
        return TRUE;
    if (group->kind == &croft_limit_group_root)
        return left + reserves[usage->resource] >= 0;
    return croft_group_usage_get(usage, group) <= left * ratios[usage->resource];
}
