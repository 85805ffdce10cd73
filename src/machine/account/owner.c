/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/owner.h"

#include <glib/gi18n.h>
#include <pwd.h>

#define PASSWD_BYTES_MAX 16384

char *croft_user_get_name(uid_t uid)
{
    g_autofree char *buffer = g_malloc(PASSWD_BYTES_MAX);
    struct passwd entry, *found = NULL;

    getpwuid_r(uid, &entry, buffer, PASSWD_BYTES_MAX, &found);
    return found != NULL ? g_utf8_make_valid(found->pw_name, -1) : g_strdup_printf("%u", uid);
}

gboolean croft_owner_for_user(CroftHost *host, uid_t uid, CroftOwner *owner, GError **error)
{
    gint64 id = croft_records_find_user(host, uid, NULL);

    if (id < 0) {
        g_autofree char *name = croft_user_get_name(uid);

        if (!croft_records_add_user(host, uid, name, error) ||
            (id = croft_records_find_user(host, uid, error)) < 0)
            return FALSE;
    }
    *owner = (CroftOwner){id, uid == 0};
    return TRUE;
}

gboolean croft_owner_for_name(CroftHost *host, const char *name, CroftOwner *owner, GError **error)
{
    gint64 id = croft_records_find_owner(host, name, TRUE);

    if (id < 0) {
        /* Root's keys are recognised by the uid, so that cannot wait for root's first call. */
        if (!(g_str_equal(name, "root") ? croft_records_add_user(host, 0, name, error)
                                        : croft_records_add_absent_user(host, name, error)))
            return FALSE;
        id = croft_records_find_owner(host, name, TRUE);
    }
    *owner = (CroftOwner){id};
    return id >= 0 ||
           croft_fail(error, CROFT_ERROR_INTERNAL, "The owner %s could not be recorded", name);
}

gboolean croft_owner_find(CroftHost *host, const char *name, CroftOwner *owner, GError **error)
{
    gint64 id = croft_records_find_owner(host, name, FALSE);
    g_autofree char *buffer = g_malloc(PASSWD_BYTES_MAX), *quoted = croft_quote(name);
    struct passwd entry, *user = NULL;

    if (id < 0) {
        getpwnam_r(name, &entry, buffer, PASSWD_BYTES_MAX, &user);
        if (user != NULL)
            return croft_owner_for_user(host, user->pw_uid, owner, error);
        /* A user who has been removed still owns what they made. */
        id = croft_records_find_owner(host, name, TRUE);
    }
    if (id < 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no owner %s: \"croftctl owner add\" makes one"), quoted);
    *owner = (CroftOwner){id};
    return TRUE;
}
