/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/volumes.h"

#include <glib/gi18n.h>

#include "common/file.h"
#include "machine/account/quota.h"
#include "machine/base/queue.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/volume-users.h"
#include "machine/node/capacity.h"
#include "machine/node/volume-server.h"
#include "machine/records/records.h"

/* Less than the 25 seconds after which D-Bus clients give up. */
#define REPLY_TIMEOUT (20 * G_TIME_SPAN_SECOND)

typedef struct {
    CroftHost *host;
    gint64 owner;
    const CroftVolumeRecord *volume;
    gint64 size;
} Change;

static gboolean check_name(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);
    gsize length = strlen(name);

    return (g_ascii_isalnum(name[0]) && length <= CROFT_VOLUME_NAME_MAX &&
            !croft_id_is_valid(name) &&
            strspn(name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-") == length) ||
           croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                      _("%s cannot name a volume: use up to %d letters, digits, dots, dashes and "
                        "underscores, begin with a letter or a digit, and do not make it look like "
                        "an id"),
                      quoted, CROFT_VOLUME_NAME_MAX);
}

/* @users is NULL in a list. */
static GVariant *describe(CroftHost *host, const CroftVolumeRecord *volume, GPtrArray *users,
                          gint64 used)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GVariantBuilder sandboxes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    croft_vardict_add_text(&fields, "id", volume->id);
    croft_vardict_add_text(&fields, "name", volume->name);
    croft_vardict_add_number(&fields, "size", volume->size);
    if (users != NULL)
        croft_vardict_add_number(&fields, "used", used);
    croft_vardict_add_time(&fields, "createdAt", volume->created_at);
    if (croft_cluster_is_member(host))
        croft_vardict_add_text(&fields, "host", croft_cluster_get_name(host));
    if (volume->for_e2b)
        croft_vardict_add_flag(&fields, "forE2b", TRUE);
    for (guint i = 0; users != NULL && i < users->len; i++) {
        const CroftMountRecord *mount = users->pdata[i];

        g_variant_builder_add_parsed(
            &sandboxes, "{'id': <%s>, 'name': <%s>, 'path': <%s>, 'readOnly': <%b>}",
            mount->sandbox, mount->sandbox_name, mount->path, mount->read_only);
    }
    if (users != NULL)
        g_variant_builder_add(&fields, "{sv}", "sandboxes", g_variant_builder_end(&sandboxes));
    return g_variant_builder_end(&fields);
}

static gboolean admit(const Change *change, GError **error)
{
    return croft_quota_admit(change->host, change->owner, (CroftGrowth){.storage = TRUE}, error) &&
           croft_capacity_check_disk(change->host, error);
}

static gboolean fail_taken(const char *name, GError **error)
{
    return croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                      _("You already have a volume named \"%s\": choose another name"), name);
}

static gboolean record(gpointer data, GError **error)
{
    const Change *change = data;
    gint64 count = croft_records_count_volumes(change->host, change->owner, error);
    g_autoptr(GError) failure = NULL;

    if (count < 0)
        return FALSE;
    if (count >= CROFT_VOLUMES_MAX)
        return croft_fail(error, CROFT_ERROR_LIMIT_REACHED, _("You have %d volumes: delete some"),
                          CROFT_VOLUMES_MAX);
    if (croft_records_add_volume(change->host, change->owner, change->volume, &failure))
        return admit(change, error) && croft_volume_folder_create(change->volume->id, error);
    if (failure->code == CROFT_ERROR_NAME_TAKEN)
        return fail_taken(change->volume->name, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

GVariant *croft_volume_create(CroftHost *host, const CroftOwner *owner, const char *name,
                              gint64 size, gboolean for_e2b, GError **error)
{
    g_autofree char *id = croft_id_new();
    g_autoptr(GPtrArray) nobody = g_ptr_array_new();
    CroftVolumeRecord volume = {id, name, owner->maker, size, g_get_real_time(), for_e2b};
    Change change = {host, owner->id, &volume};
    g_autoptr(GError) failure = NULL;

    if (!check_name(name, error))
        return NULL;

    g_autoptr(CroftReservation) reservation =
        croft_directory_reserve(host, CROFT_KIND_VOLUME, owner->id, (const char *[]){id, NULL},
                                (const char *[]){name, NULL}, NULL, &failure);
    if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NAME_TAKEN))
        fail_taken(name, error);
    else if (reservation == NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (croft_quota_transact(host, CROFT_COMMIT_DURABLE, record, &change, error))
        return describe(host, &volume, nobody, 0);
    return NULL;
}

/* With the lock held, no server is started for a volume that is being deleted. */
static CroftVolumeRecord *find_and_lock(CroftHost *host, const CroftOwner *owner, const char *name,
                                        CroftLock **lock, GError **error)
{
    g_autofree CroftVolumeRecord *seen = croft_records_find_volume(host, owner, name, error);

    if (seen == NULL ||
        (*lock = croft_lock_acquire(host->queues, seen->id, CROFT_PRIORITY_NORMAL, error)) == NULL)
        return NULL;
    return croft_records_find_volume(host, owner, seen->id, error);
}

/* It also tells the server the size. Returns -1 on failure. */
static gint64 measure(CroftHost *host, const char *id, gint64 size, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("usage");

    croft_fields_add_number(request, "volumeSize", size);

    croft_autofd int stream = croft_volume_server_open(host, id, request, -1, error);
    g_autoptr(CroftRecord) end =
        stream >= 0 ? croft_record_receive(stream, g_get_monotonic_time() + REPLY_TIMEOUT, error)
                    : NULL;
    return end != NULL && croft_record_check_end(end, error)
               ? MAX(croft_fields_get_number(end->fields, "used", 0), 0)
               : -1;
}

GVariant *croft_volume_describe(CroftHost *host, const CroftOwner *owner, const char *name,
                                GError **error)
{
    g_autoptr(CroftLock) lock = NULL;
    g_autofree CroftVolumeRecord *volume = find_and_lock(host, owner, name, &lock, error);
    gint64 used = volume != NULL ? measure(host, volume->id, volume->size, error) : -1;
    g_autoptr(GPtrArray) users =
        used >= 0 ? croft_volume_list_users(host, owner, volume->id, error) : NULL;

    return users != NULL ? describe(host, volume, users, used) : NULL;
}

GVariant *croft_volumes_list(CroftHost *host, const CroftOwner *owner, GError **error)
{
    g_autoptr(GPtrArray) volumes = croft_records_list_volumes(host, owner, error);
    GVariantBuilder list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    if (volumes == NULL)
        return NULL;
    for (guint i = 0; i < volumes->len; i++)
        g_variant_builder_add_value(&list, describe(host, volumes->pdata[i], NULL, 0));
    return g_variant_builder_end(&list);
}

static gboolean record_size(gpointer data, GError **error)
{
    const Change *change = data;

    return croft_records_resize_volume(change->host, change->volume->id, change->size, error) &&
           (change->size <= change->volume->size || admit(change, error));
}

gboolean croft_volume_resize(CroftHost *host, const CroftOwner *owner, const char *name,
                             gint64 size, GError **error)
{
    g_autoptr(CroftLock) lock = NULL;
    g_autofree CroftVolumeRecord *volume = find_and_lock(host, owner, name, &lock, error);
    /* A smaller size holds from now on, so that nothing is written past it meanwhile. */
    gint64 used = volume != NULL ? measure(host, volume->id, MIN(size, volume->size), error) : -1;
    Change change = {host, owner->id, volume, size};

    if (used < 0)
        return FALSE;

    g_autofree char *amount = croft_bytes_format(used);
    gboolean done =
        used <= size
            ? croft_quota_transact(host, CROFT_COMMIT_DURABLE, record_size, &change, error)
            : croft_fail(
                  error, CROFT_ERROR_INVALID_REQUEST,
                  _("Volume \"%s\" holds %s: give at least that, or delete some of it first"),
                  volume->name, amount);
    return measure(host, volume->id, done ? size : volume->size, done ? error : NULL) >= 0 && done;
}

static gboolean unname(gpointer data, GError **error)
{
    const Change *change = data;
    g_autoptr(GPtrArray) users =
        croft_records_list_volume_users(change->host, change->volume->id, error);

    if (users != NULL && users->len > 0)
        return croft_volume_fail_attached(
            change->volume->name, ((CroftMountRecord *)users->pdata[0])->sandbox_name, error);
    return users != NULL && croft_records_unname_volume(change->host, change->volume->id, error);
}

static void remove_files(CroftHost *host, const char *id)
{
    g_autoptr(CroftLock) lock = croft_lock_wait(host->queues, id);
    /* It may have come from another host meanwhile. */
    g_autofree CroftVolumeRecord *named = croft_records_get_volume(host, id, NULL);
    g_autoptr(GError) error = NULL;

    if (named != NULL)
        return;
    if (!croft_volume_folder_remove(host, id, &error) ||
        !croft_records_delete_volume(host, id, &error))
        g_message("The files of volume %s are left for \"croftctl gc\": %s", id, error->message);
}

typedef struct {
    CroftHost *host;
    char id[CROFT_ID_LENGTH + 1];
} Removal;

static gboolean run_removal(gpointer data, GError **error)
{
    g_autofree Removal *removal = data;

    remove_files(removal->host, removal->id);
    return TRUE;
}

gboolean croft_volume_delete(CroftHost *host, const CroftOwner *owner, const char *name,
                             GError **error)
{
    g_autoptr(CroftLock) lock = NULL;
    g_autofree CroftVolumeRecord *volume = find_and_lock(host, owner, name, &lock, error);
    Change change = {host, owner->id, volume};
    Removal removal = {host};

    if (volume == NULL || !croft_volume_check_settled(host, volume->id, error) ||
        !croft_volume_check_unused_elsewhere(host, volume, error) ||
        !croft_records_transact(host, CROFT_COMMIT_DURABLE, unname, &change, error))
        return FALSE;
    g_clear_pointer(&lock, croft_lock_release);
    croft_directory_settle(host, volume->id);
    g_strlcpy(removal.id, volume->id, sizeof removal.id);
    return croft_host_run_for(host, REPLY_TIMEOUT, run_removal, g_memdup2(&removal, sizeof removal),
                              error);
}

void croft_volumes_collect(CroftHost *host, const char *unused)
{
    g_auto(GStrv) ids = croft_records_list_unnamed_volumes(host, NULL);

    for (char **id = ids; id != NULL && *id != NULL; id++)
        remove_files(host, *id);
}

int croft_volume_open_stream(CroftHost *host, const CroftOwner *owner, const char *name,
                             GByteArray *request, GError **error)
{
    g_autoptr(CroftLock) lock = NULL;
    g_autofree CroftVolumeRecord *volume = find_and_lock(host, owner, name, &lock, error);

    if (volume == NULL)
        return -1;
    croft_fields_add_number(request, "volumeSize", volume->size);
    return croft_volume_server_open(host, volume->id, request, -1, error);
}
