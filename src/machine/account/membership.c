/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/membership.h"

#include <glib/gi18n.h>
#include <grp.h>
#include <limits.h>
#include <pwd.h>

#include "machine/account/owner.h"
#include "machine/base/cache.h"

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

gboolean croft_user_is_member(gint64 uid, const char *recorded_name)
{
    static CroftCache members;

    if (uid == 0)
        return FALSE;

    g_autofree char *key = g_strdup_printf("%" G_GINT64_FORMAT, uid);
    if (croft_cache_is_fresh(&members, key))
        return TRUE;

    g_autofree char *name = uid > 0 ? croft_user_get_name(uid) : g_strdup(recorded_name);
    if (!ask_system(name))
        return FALSE;
    croft_cache_refresh(&members, key, CROFT_MEMBERSHIP_TTL);
    return TRUE;
}

gboolean croft_key_check_membership(const CroftKeyRecord *key, GError **error)
{
    return !key->of_member ||
           (key->is_vouched_here ? croft_user_is_member(key->uid, key->owner_name)
                                 : !key->is_barred) ||
           croft_fail(error, CROFT_ERROR_UNAUTHORIZED,
                      _("This key's owner is no longer in the group croft"));
}
