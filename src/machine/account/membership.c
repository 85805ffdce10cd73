/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/membership.h"

#include <grp.h>
#include <limits.h>
#include <pwd.h>

#define GROUP "croft"
/* A group's entry holds the names of all its members. */
#define ENTRY_BYTES_MAX (1024 * 1024)

static gboolean ask_system(const char *name)
{
    g_autofree char *buffer = g_malloc(ENTRY_BYTES_MAX);
    g_autofree gid_t *groups = g_new(gid_t, NGROUPS_MAX);
    struct passwd user, *found_user = NULL;
    struct group group, *found_group = NULL;
    int count = NGROUPS_MAX;

    getpwnam_r(name, &user, buffer, ENTRY_BYTES_MAX, &found_user);
    getgrnam_r(GROUP, &group, buffer, ENTRY_BYTES_MAX, &found_group);
    if (found_user == NULL || found_group == NULL ||
        getgrouplist(name, user.pw_gid, groups, &count) < 0)
        return FALSE;
    for (int i = 0; i < count; i++) {
        if (groups[i] == group.gr_gid)
            return TRUE;
    }
    return FALSE;
}

static GMutex lock;
static GHashTable *members_until;

static gboolean recall(const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    const gint64 *until = members_until != NULL ? g_hash_table_lookup(members_until, name) : NULL;

    return until != NULL && g_get_monotonic_time() < *until;
}

static void remember(const char *name)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock);
    gint64 until = g_get_monotonic_time() + CROFT_MEMBERSHIP_TTL;

    if (members_until == NULL)
        members_until = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_hash_table_insert(members_until, g_strdup(name), g_memdup2(&until, sizeof until));
}

gboolean croft_user_is_member(const char *name)
{
    if (recall(name))
        return TRUE;
    if (!ask_system(name))
        return FALSE;
    remember(name);
    return TRUE;
}
