/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/owner/owner.h"

#include <pwd.h>

#define PASSWD_BYTES_MAX 16384

static char *name_of_user(uid_t uid)
{
    g_autofree char *buffer = g_malloc(PASSWD_BYTES_MAX);
    struct passwd entry, *found = NULL;

    getpwuid_r(uid, &entry, buffer, PASSWD_BYTES_MAX, &found);
    return found != NULL ? g_utf8_make_valid(found->pw_name, -1) : g_strdup_printf("%u", uid);
}

static GVariant *look_up(CroftHost *host, uid_t uid, GError **error)
{
    return croft_database_get(host->records, error, "SELECT id FROM owners WHERE uid = ?", "x",
                              (gint64)uid);
}

gboolean croft_owner_for_user(CroftHost *host, uid_t uid, CroftOwner *owner, GError **error)
{
    g_autoptr(GVariant) row = look_up(host, uid, NULL);

    if (row == NULL) {
        g_autofree char *name = name_of_user(uid);

        if (!croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                  "INSERT OR IGNORE INTO owners (uid, name) VALUES (?, ?)", "xs",
                                  (gint64)uid, name) ||
            (row = look_up(host, uid, error)) == NULL)
            return FALSE;
    }
    *owner = (CroftOwner){croft_row_number(row, "id"), uid == 0};
    return TRUE;
}
