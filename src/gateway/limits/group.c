/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/limits/group.h"

#include <glib/gi18n.h>

#include "common/fair-share.h"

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
/* A group gets more only while it has at most this many times what would be left. */
static const gint64 ratios[CROFT_N_RESOURCES] = {1, 3, 1};

struct CroftGroupUsage {
    CroftLimitedResource resource;
    CroftFairShare *share;
};

CroftLimitGroup croft_limit_group(const CroftLimitGroupKind *kind, const char *name)
{
    CroftLimitGroup group = {kind};

    g_snprintf(group.name, sizeof group.name, "%s:%s", kind->description, name);
    return group;
}

CroftGroupUsage *croft_group_usage_new(CroftLimitedResource resource)
{
    CroftGroupUsage usage = {resource, croft_fair_share_new(totals[resource], ratios[resource])};

    return g_memdup2(&usage, sizeof usage);
}

void croft_group_usage_free(CroftGroupUsage *usage)
{
    croft_fair_share_free(usage->share);
    g_free(usage);
}

gint64 croft_group_usage_get(const CroftGroupUsage *usage, const CroftLimitGroup *group)
{
    return croft_fair_share_held(usage->share, group->name);
}

void croft_group_usage_add(CroftGroupUsage *usage, const CroftLimitGroup groups[CROFT_LIMIT_GROUPS],
                           gint64 change)
{
    for (gsize i = 0; i < CROFT_LIMIT_GROUPS && groups[i].kind != NULL; i++) {
        if (i == 0 && groups[i].kind != &croft_limit_group_unidentified)
            croft_fair_share_add(usage->share, groups[i].name, change);
        else
            croft_fair_share_add_exempt(usage->share, groups[i].name, change);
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
    /* An unidentified caller may turn out to be root. */
    if (group->kind == &croft_limit_group_unidentified)
        return TRUE;
    if (group->kind == &croft_limit_group_root)
        return amount <= croft_fair_share_left(usage->share) + reserves[usage->resource];
    return croft_fair_share_allows(usage->share, group->name, amount);
}
