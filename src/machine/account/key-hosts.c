/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/key-hosts.h"

#include "machine/account/history.h"
#include "machine/account/membership.h"
#include "machine/account/replica.h"
#include "machine/base/signals.h"
#include "machine/cluster/directory.h"
#include "machine/records/keys.h"
#include "machine/records/records.h"
#include "machine/records/sandboxes.h"

#define ASK_TIMEOUT (2 * G_TIME_SPAN_SECOND)

static CroftHome *find_home(CroftHost *host, const char *owner, const char *name, GError **error)
{
    g_autoptr(CroftHome) home =
        croft_id_is_valid(name) ? croft_directory_get(host, name, CROFT_ETCD_CURRENT, NULL) : NULL;

    if (home != NULL && g_str_equal(home->kind, CROFT_KIND_SANDBOX) &&
        g_str_equal(home->owner, owner))
        return g_steal_pointer(&home);
    return croft_directory_find(host, CROFT_KIND_SANDBOX, owner, name, CROFT_ETCD_CURRENT, error);
}

char *croft_key_find_sandbox(CroftHost *host, const CroftOwner *owner, const char *name,
                             GError **error)
{
    g_autoptr(GError) missing = NULL, failure = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(host, owner, name, &missing);

    if (sandbox != NULL)
        return g_strdup(sandbox->id);
    if (croft_cluster_is_member(host) && croft_cluster_check_quorum(host, &failure)) {
        g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner->id, &failure);
        g_autoptr(CroftHome) home =
            record != NULL ? find_home(host, record->name, name, &failure) : NULL;

        if (home != NULL && croft_owner_sees(owner, home->id))
            return g_strdup(home->id);
    }

    gboolean is_missing =
        failure == NULL || g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND);
    g_propagate_error(error, is_missing ? g_steal_pointer(&missing) : g_steal_pointer(&failure));
    return NULL;
}

/* The sandbox may have gone before the key came. */
static void note_here(CroftHost *host, const char *sandbox, const char *id)
{
    g_autoptr(CroftSandbox) found = croft_sandbox_read(host, sandbox, NULL);
    g_autoptr(GError) error = NULL;

    if (found != NULL)
        croft_history_add(host, sandbox, "key", id);
    else if (!croft_records_add_departure(host, sandbox, &error))
        g_message("Key %s may outlast its sandbox: %s", id, error->message);
}

void croft_key_note_made(CroftHost *host, const char *sandbox, const char *id)
{
    g_autoptr(CroftHome) home = croft_cluster_is_member(host)
                                    ? croft_directory_get(host, sandbox, CROFT_ETCD_CURRENT, NULL)
                                    : NULL;
    g_autoptr(GVariant) arguments =
        g_variant_ref_sink(g_variant_new_parsed("{'sandbox': <%s>, 'key': <%s>}", sandbox, id));
    CroftRemoteRequest request = {CROFT_KEYS_NOTE_MADE, arguments, ASK_TIMEOUT};
    g_autoptr(GVariant) done =
        home != NULL ? croft_remote_call(host, home->host, &request, NULL) : NULL;

    if (done == NULL)
        note_here(host, sandbox, id);
}

GVariant *croft_keys_handle_made(CroftRemoteCall *call, GError **error)
{
    const char *sandbox = "", *id = "";

    g_variant_lookup(call->arguments, "sandbox", "&s", &sandbox);
    g_variant_lookup(call->arguments, "key", "&s", &id);
    note_here(call->host, sandbox, id);
    return g_variant_new("a{sv}", NULL);
}

typedef struct {
    const char *id;
    GStrv revoked;
} Deletion;

static gboolean delete (CroftChange *change, gpointer data, GError **error)
{
    Deletion *deletion = data;
    g_autofree char *path = croft_records_get_key_path(change->host, deletion->id, error);

    if (path == NULL)
        return FALSE;
    if (path[0] != '\0')
        croft_change_note(change, CROFT_SHARED_KEY, path);
    g_strfreev(deletion->revoked);
    return (deletion->revoked = croft_records_delete_key(change->host, deletion->id, error)) !=
           NULL;
}

gboolean croft_key_delete(CroftHost *host, const char *id, GError **error)
{
    g_autofree CroftKeyRecord *key = croft_records_get_key(host, id, NULL);
    Deletion deletion = {id};
    gboolean deleted =
        croft_replica_change(host, key != NULL ? key->owner : 0, delete, &deletion, error);
    g_auto(GStrv) revoked = deletion.revoked;

    /* In a cluster each host does so as its copy changes. */
    if (deleted && !croft_cluster_is_member(host))
        croft_signal_revoked(host, revoked);
    return deleted;
}

static gboolean delete_keys_of(CroftHost *host, const char *sandbox, GError **error)
{
    g_auto(GStrv) ids = croft_records_list_restricted_keys(host, sandbox, error);

    for (char **id = ids; id != NULL && *id != NULL; id++) {
        if (!croft_key_delete(host, *id, error))
            return FALSE;
    }
    return ids != NULL;
}

static gboolean follow(CroftHost *host, const char *sandbox, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftHome) home = croft_directory_get(host, sandbox, CROFT_ETCD_CURRENT, &failure);

    if (home == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (home == NULL)
        return delete_keys_of(host, sandbox, error) &&
               croft_records_delete_departure(host, sandbox, error);

    /* The entry is yet to be removed, or to be given to a host that exists. */
    g_autoptr(CroftClusterHost) other = croft_cluster_find_host(host, home->host, NULL);
    return other == NULL || g_str_equal(other->name, croft_cluster_get_name(host)) ||
           croft_records_delete_departure(host, sandbox, error);
}

gboolean croft_keys_follow_departures(CroftHost *host, GError **error)
{
    g_auto(GStrv) sandboxes = croft_records_list_departures(host, error);

    for (char **id = sandboxes; id != NULL && *id != NULL; id++) {
        if (!follow(host, *id, error))
            return FALSE;
    }
    return sandboxes != NULL;
}

static gboolean set_barred(CroftChange *change, gpointer is_barred, GError **error)
{
    croft_change_note(change, CROFT_SHARED_OWNER, CROFT_SHARED_ONLY);
    return croft_records_set_barred(change->host, change->owner, *(gboolean *)is_barred, error);
}

gboolean croft_keys_share_membership(CroftHost *host, GError **error)
{
    g_autoptr(GPtrArray) keys = croft_records_list_vouched_keys(host, error);

    for (guint i = 0; keys != NULL && i < keys->len; i++) {
        const CroftKeyRecord *key = keys->pdata[i];
        gboolean is_barred = !croft_user_is_member(key->uid, key->owner_name);

        if (is_barred != key->is_barred &&
            !croft_replica_change(host, key->owner, set_barred, &is_barred, error))
            return FALSE;
    }
    return keys != NULL;
}

GVariant *croft_keys_handle_uses(CroftRemoteCall *call, GError **error)
{
    const char *name = "";

    g_variant_lookup(call->arguments, "owner", "&s", &name);
    return croft_records_get_key_uses(call->host, croft_records_find_owner(call->host, name, TRUE),
                                      error);
}

void croft_keys_gather_uses(CroftHost *host, gint64 owner)
{
    g_autofree CroftOwnerRecord *record =
        croft_cluster_is_member(host) ? croft_records_get_owner(host, owner, NULL) : NULL;

    if (record == NULL)
        return;

    CroftRemoteRequest request = {
        CROFT_KEYS_ASK_USES, g_variant_new_parsed("{'owner': <%s>}", record->name), ASK_TIMEOUT};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];
        g_autoptr(GError) error = NULL;

        if (answer->result != NULL && !croft_records_add_key_uses(host, answer->result, &error))
            g_debug("The use of a key was not noted: %s", error->message);
    }
}
