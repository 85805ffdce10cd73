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

static GVariant *look_up(CroftHost *host, uid_t uid, GError **error)
{
    return croft_database_get(host->records, error, "SELECT id FROM owners WHERE uid = ?", "x",
                              (gint64)uid);
}

typedef struct {
    CroftDatabase *records;
    const char *machine_id;
} Move;

static gboolean note_move(gpointer data, GError **error)
{
    const Move *move = data;

    /* A negative uid waits for the user of that name. */
    return croft_database_write(
               move->records, CROFT_COMMIT_LAZY, error,
               "UPDATE owners SET uid = -id WHERE uid > 0 AND (SELECT host FROM instance) != ?",
               "s", move->machine_id) &&
           croft_database_write(move->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE instance SET host = ?1 WHERE host IS NOT ?1", "s",
                                move->machine_id);
}

gboolean croft_owners_note_system(CroftHost *host, const char *machine_id, GError **error)
{
    Move move = {host->records, machine_id};

    return croft_database_transact(host->records, CROFT_COMMIT_LAZY, note_move, &move, error);
}

gboolean croft_owner_for_user(CroftHost *host, uid_t uid, CroftOwner *owner, GError **error)
{
    g_autoptr(GVariant) row = look_up(host, uid, NULL);

    if (row == NULL) {
        g_autofree char *name = croft_user_get_name(uid);

        if (!croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                  "UPDATE OR IGNORE owners SET uid = ? WHERE id ="
                                  " (SELECT max(id) FROM owners WHERE uid < 0 AND name = ?)",
                                  "xs", (gint64)uid, name) ||
            !croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                  "INSERT OR IGNORE INTO owners (uid, name) VALUES (?, ?)", "xs",
                                  (gint64)uid, name) ||
            (row = look_up(host, uid, error)) == NULL)
            return FALSE;
    }
    *owner = (CroftOwner){croft_row_number(row, "id"), uid == 0};
    return TRUE;
}

gboolean croft_owner_sees(const CroftOwner *owner, const char *id)
{
    return owner->sandbox[0] == '\0' || g_strcmp0(owner->sandbox, id) == 0;
}

gboolean croft_owner_find(CroftHost *host, const char *name, CroftOwner *owner, GError **error)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL, "SELECT id FROM owners WHERE name = ? AND uid IS NULL", "s", name);
    g_autofree char *buffer = g_malloc(PASSWD_BYTES_MAX), *quoted = croft_quote(name);
    struct passwd entry, *user = NULL;

    if (row == NULL) {
        getpwnam_r(name, &entry, buffer, PASSWD_BYTES_MAX, &user);
        if (user != NULL)
            return croft_owner_for_user(host, user->pw_uid, owner, error);
        /* A user who has been removed still owns what they made. */
        row =
            croft_database_get(host->records, NULL,
                               "SELECT id FROM owners WHERE name = ? ORDER BY id DESC", "s", name);
    }
    if (row == NULL)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no owner %s: \"croftctl owner add\" makes one"), quoted);
    *owner = (CroftOwner){croft_row_number(row, "id")};
    return TRUE;
}
