/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/snapshot-admission.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/quota.h"
#include "machine/cluster/snapshots.h"
#include "machine/records/owners.h"
#include "machine/records/quotas.h"

#define SUFFIX_DIGITS 12
#define RESERVE_ATTEMPTS 3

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
static gboolean judge_name(const CroftSnapshot *spec, const CroftSnapshotName *found,
                           GError **error)
{
    const char *holder = found->made_by;
    if (croft_snapshot_is_owners(spec))
        return g_strcmp0(holder, CROFT_MADE_BY_OWNER) != 0 || fail_taken(spec->name, error);
    if (holder != NULL)
        return fail_taken(spec->name, error);
    return !found->was_used ||
           croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                      _("The sandbox's owner has had a snapshot named \"%s\": choose another name"),
                      spec->name);
}

static gboolean check_name(const CroftSnapshot *spec, GError **error)
{
    if (!croft_name_check("snapshot", spec->name, error))
        return FALSE;

    g_autofree CroftSnapshotName *found =
        croft_snapshots_look_up_name(spec->host, spec->owner, spec->name, error);
    return found != NULL && judge_name(spec, found, error);
}

/* *@home is the host whose snapshot has to give the name up, if there is one. */
static gboolean check_name_everywhere(const CroftSnapshot *spec, char **home, GError **error)
{
    if (!croft_cluster_is_member(spec->host))
        return TRUE;
    if (!croft_name_check("snapshot", spec->name, error))
        return FALSE;

    g_autofree CroftSnapshotName *found =
        croft_snapshot_look_up_name(spec->host, spec->owner, spec->name, home, error);
    if (found != NULL && found->made_by != NULL && *home == NULL)
        *home = g_strdup(croft_cluster_get_name(spec->host));
    return found != NULL && judge_name(spec, found, error);
}

/* The last snapshot may exceed the size limit, so that the check can come before any copying. */
static gboolean check_one_guest(const CroftSnapshot *spec, GError **error)
{
    const CroftSettings *settings = &spec->host->settings;
    g_autofree CroftSnapshotTotal *made =
        croft_snapshots_sum_guests(spec->host, spec->owner, spec->sandbox, error);
    gint64 bytes_max =
        (gint64)(settings->guest_snapshot_ratio * (double)(spec->size.disk + spec->size.memory));

    if (made == NULL)
        return FALSE;
    if (settings->guest_snapshots >= 0 && made->count >= settings->guest_snapshots)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                          _("A sandbox may keep %d snapshots that it made itself: its owner can "
                            "delete some, or make more from outside"),
                          (int)settings->guest_snapshots);

    g_autofree char *most = croft_bytes_format(bytes_max);
    return made->bytes < bytes_max ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("The snapshots that this sandbox made itself have reached their limit of "
                        "%s: its owner can delete some, or make more from outside"),
                      most);
}

/* Whether, with @more, the guests' part is no larger than what stays free. */
static gboolean leaves_room(const CroftQuotaStatus *status, CroftQuota quota, gint64 of_guests,
                            gint64 more)
{
    return status->limit[quota] < 0 ||
           (double)(of_guests + more) <= status->limit[quota] - status->used[quota] - (double)more;
}

/* Snapshots outlive their sandboxes, so a limit for each guest does not bound them all. */
static gboolean check_all_guests(const CroftSnapshot *spec, GError **error)
{
    CroftQuotaStatus status = {0};
    g_autofree CroftSnapshotTotal *made =
        croft_snapshots_sum_guests(spec->host, spec->owner, NULL, error);

    if (made == NULL || !croft_quota_read(spec->host, spec->owner, &status, error))
        return FALSE;
    return (leaves_room(&status, CROFT_QUOTA_SNAPSHOTS, made->count, 1) &&
            leaves_room(&status, CROFT_QUOTA_STORAGE, made->bytes, spec->disk_used)) ||
           croft_fail(error, CROFT_ERROR_LIMIT_REACHED,
                      _("Snapshots that sandboxes made themselves may fill only half of what their "
                        "owner's limits leave free: the owner can delete some"));
}

gboolean croft_snapshot_admit(const CroftSnapshot *spec, GError **error)
{
    return check_name(spec, error) &&
           (!g_str_equal(spec->made_by, CROFT_MADE_BY_GUEST) ||
            (check_one_guest(spec, error) && check_all_guests(spec, error))) &&
           croft_quota_admit(spec->host, spec->owner,
                             (CroftGrowth){.storage = TRUE, .snapshots = 1}, error);
}

gboolean croft_snapshot_clear_name(const CroftSnapshot *spec, GError **error)
{
    g_autofree char *suffix = croft_random_hex(SUFFIX_DIGITS);
    g_autofree char *other =
        g_strdup_printf("%.*s-%s", CROFT_NAME_MAX - SUFFIX_DIGITS - 1, spec->name, suffix);

    return !croft_snapshot_is_owners(spec) ||
           croft_snapshots_free_name(spec->host, spec->owner, spec->name, other, error);
}

static gboolean admit(gpointer spec, GError **error)
{
    return croft_snapshot_admit(spec, error);
}

gboolean croft_snapshot_check(const CroftSnapshot *spec, GError **error)
{
    g_autofree char *home = NULL;

    return check_name_everywhere(spec, &home, error) &&
           (croft_cluster_is_member(spec->host)
                ? croft_quota_transact(spec->host, CROFT_COMMIT_LAZY, admit, (gpointer)spec, error)
                : croft_snapshot_admit(spec, error));
}

GVariant *croft_snapshot_serve_yield(CroftRemoteCall *call, GError **error)
{
    CroftSnapshot rival = {call->host,
                           .owner = croft_records_find_owner(
                               call->host, croft_vardict_text(call->arguments, "owner"), TRUE),
                           .name = croft_vardict_text(call->arguments, "name"),
                           .made_by = CROFT_MADE_BY_OWNER};
    g_autoptr(CroftSnapshot) holder =
        croft_snapshot_find(call->host, rival.owner, rival.name, NULL);

    if (!croft_snapshot_clear_name(&rival, error))
        return NULL;
    if (holder != NULL)
        croft_directory_settle(call->host, holder->id);
    return g_variant_new("a{sv}", NULL);
}

static gboolean ask_to_yield(const CroftSnapshot *spec, const char *home, GError **error)
{
    g_autofree CroftOwnerRecord *owner = croft_records_get_owner(spec->host, spec->owner, error);

    if (owner == NULL)
        return FALSE;

    CroftRemoteRequest request = {
        CROFT_SNAPSHOTS_YIELD,
        g_variant_new_parsed("{'owner': <%s>, 'name': <%s>}", owner->name, spec->name)};
    g_autoptr(GVariant) answer = croft_remote_call(spec->host, home, &request, error);
    return answer != NULL;
}

CroftReservation *croft_snapshot_reserve_name(const CroftSnapshot *spec, const char *id,
                                              GError **error)
{
    for (int attempt = 0; attempt < RESERVE_ATTEMPTS; attempt++) {
        g_autoptr(GError) failure = NULL;
        g_autofree char *home = NULL;

        if (!croft_name_check("snapshot", spec->name, error))
            return NULL;

        g_autoptr(CroftReservation) reservation = croft_directory_reserve(
            spec->host, CROFT_KIND_SNAPSHOT, spec->owner, (const char *[]){id, NULL},
            (const char *[]){spec->name, NULL}, NULL, &failure);
        if (reservation == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NAME_TAKEN)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return NULL;
        }
        if (reservation != NULL && croft_snapshot_is_owners(spec))
            return g_steal_pointer(&reservation);
        /* After the reservation, since a deletion keeps the name before it gives it up. */
        if (!check_name_everywhere(spec, &home, error))
            return NULL;
        if (reservation != NULL)
            return g_steal_pointer(&reservation);
        if (home != NULL && !ask_to_yield(spec, home, error))
            return NULL;
    }
    fail_taken(spec->name, error);
    return NULL;
}
