/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/snapshot/admission.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/fields.h"
#include "machine/fleet/quota.h"

#define SUFFIX_DIGITS 12

static gboolean fail_taken(const char *name, GError **error)
{
    return croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                      _("You already have a snapshot named \"%s\": choose another name, or delete "
                        "that one"),
                      name);
}

/*
 * Programs ask for a snapshot by a name that they gave it, also while they replace it. So such a
 * name stays the owner's for a time after its deletion.
 */
static gboolean check_name(const CroftSnapshot *draft, GError **error)
{
    if (!croft_name_check("snapshot", draft->name, error))
        return FALSE;

    g_autoptr(GVariant) found = croft_database_get(
        draft->host->records, error,
        "SELECT (SELECT made_by FROM snapshots WHERE owner = ?1 AND name = ?2) AS made_by,"
        " EXISTS (SELECT 1 FROM former_names WHERE owner = ?1 AND name = ?2 AND expires_at > ?3)"
        " AS was_used",
        "xsx", draft->owner, draft->name, g_get_real_time());
    if (found == NULL)
        return FALSE;

    const char *holder = croft_row_text(found, "made_by");
    if (croft_snapshot_is_owners(draft))
        return g_strcmp0(holder, CROFT_MADE_BY_OWNER) != 0 || fail_taken(draft->name, error);
    if (holder != NULL)
        return fail_taken(draft->name, error);
    return !croft_row_number(found, "was_used") ||
           croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                      _("The sandbox's owner has had a snapshot named \"%s\": choose another name"),
                      draft->name);
}

/* The last one may pass the size, so that a guest is refused before the host has copied anything.
 */
static gboolean check_one_guest(const CroftSnapshot *draft, GError **error)
{
    const CroftSettings *settings = &draft->host->settings;
    g_autoptr(GVariant) made =
        croft_database_get(draft->host->records, error,
                           "SELECT count(*) AS count, sum(disk_used) AS bytes FROM snapshots"
                           " WHERE owner = ? AND sandbox = ? AND made_by = 'guest'",
                           "xs", draft->owner, draft->sandbox);
    gint64 bytes_max =
        (gint64)(settings->guest_snapshot_ratio * (double)(draft->size.disk + draft->size.memory));

    if (made == NULL)
        return FALSE;
    if (settings->guest_snapshots >= 0 &&
        croft_row_number(made, "count") >= settings->guest_snapshots)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("A sandbox may keep %d snapshots that it made itself: its owner can "
                            "delete some, or make more from outside"),
                          (int)settings->guest_snapshots);

    g_autofree char *most = croft_bytes_format(bytes_max);
    return croft_row_number(made, "bytes") < bytes_max ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("The snapshots that this sandbox made itself have reached their limit of "
                        "%s: its owner can delete some, or make more from outside"),
                      most);
}

/* Whether, with @more, the guests' part is no larger than what stays free. */
static gboolean leaves_room(const CroftStanding *standing, CroftQuota quota, gint64 of_guests,
                            gint64 more)
{
    return standing->limit[quota] < 0 || (double)(of_guests + more) <= standing->limit[quota] -
                                                                           standing->used[quota] -
                                                                           (double)more;
}

/* Snapshots outlive their sandboxes, so a limit for each guest does not bound them all. */
static gboolean check_all_guests(const CroftSnapshot *draft, GError **error)
{
    CroftStanding standing = {0};
    g_autoptr(GVariant) made =
        croft_database_get(draft->host->records, error,
                           "SELECT count(*) AS count, sum(disk_used) AS bytes FROM snapshots"
                           " WHERE owner = ? AND made_by = 'guest'",
                           "x", draft->owner);

    if (made == NULL || !croft_quota_read(draft->host, draft->owner, &standing, error))
        return FALSE;
    return (leaves_room(&standing, CROFT_QUOTA_SNAPSHOTS, croft_row_number(made, "count"), 1) &&
            leaves_room(&standing, CROFT_QUOTA_STORAGE, croft_row_number(made, "bytes"),
                        draft->disk_used)) ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("Snapshots that sandboxes made themselves may fill only half of what their "
                        "owner's limits leave free: the owner can delete some"));
}

gboolean croft_snapshot_admit(const CroftSnapshot *draft, GError **error)
{
    return check_name(draft, error) &&
           (!g_str_equal(draft->made_by, CROFT_MADE_BY_GUEST) ||
            (check_one_guest(draft, error) && check_all_guests(draft, error))) &&
           croft_quota_admit(draft->host, draft->owner,
                             (CroftGrowth){.storage = TRUE, .snapshots = 1}, error);
}

gboolean croft_snapshot_clear_name(const CroftSnapshot *draft, GError **error)
{
    g_autofree char *suffix = croft_random_hex(SUFFIX_DIGITS);
    g_autofree char *other =
        g_strdup_printf("%.*s-%s", CROFT_NAME_MAX - SUFFIX_DIGITS - 1, draft->name, suffix);

    return !croft_snapshot_is_owners(draft) ||
           croft_database_write(draft->host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE snapshots SET name = ?"
                                " WHERE owner = ? AND name = ? AND made_by != 'owner'",
                                "sxs", other, draft->owner, draft->name);
}
