/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/volume-move.h"

#include <glib/gi18n.h>
#include <sys/socket.h>

#include "common/file.h"
#include "machine/account/owner.h"
#include "machine/base/queue.h"
#include "machine/cluster/elsewhere.h"
#include "machine/cluster/placement.h"
#include "machine/cluster/verdict.h"
#include "machine/node/capacity.h"
#include "machine/node/volume-copy.h"
#include "machine/node/volume-server.h"
#include "machine/records/named.h"
#include "machine/records/records.h"
#include "machine/records/sandboxes.h"
#include "machine/sandbox/volumes.h"

#define TARGETS_MAX 3

typedef struct {
    CroftHost *host;
    const char *id;
    const CroftVolumeRecord *volume;
    const char *peer;
    gint64 revision;
    const char *const *users;
} Move;

static gboolean record_drop(gpointer data, GError **error)
{
    const Move *move = data;

    return croft_records_unname_volume(move->host, move->id, error) &&
           croft_transit_end(move->host, move->id, error);
}

static gboolean ask_directory(CroftHost *host, const char *id, const CroftTransit *transit,
                              CroftVerdict *verdict, GError **error)
{
    const char *self = croft_cluster_get_name(host);
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftHome) home = croft_directory_get(host, id, CROFT_ETCD_CURRENT, &failure);
    g_autoptr(CroftEtcdTxn) fence = croft_etcd_txn_new();
    gboolean is_gone = FALSE;

    if (home == NULL && !g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (!croft_host_check_gone(host, self, &is_gone, error) ||
        (!is_gone && !croft_host_check_gone(host, transit->peer, &is_gone, error)))
        return FALSE;
    if ((*verdict = croft_verdict_reach(transit, self, home, !is_gone)) != CROFT_VERDICT_FENCE)
        return TRUE;
    croft_directory_add_touch(fence, home);
    return croft_etcd_commit(croft_cluster_get_etcd(host), fence, error) >= 0;
}

/* With its lock. A copy in transit is whole, so where a host has gone meanwhile, it is kept. */
static gboolean settle(CroftHost *host, const char *id, GError **error)
{
    CroftVerdict verdict = croft_cluster_is_member(host) ? CROFT_VERDICT_FENCE : CROFT_VERDICT_KEEP;
    CroftTransit transit;

    if (!croft_transit_read(host, id, &transit, error))
        return FALSE;
    if (transit.role == CROFT_ROLE_NONE)
        return TRUE;
    while (verdict == CROFT_VERDICT_FENCE) {
        if (!croft_cluster_check_quorum(host, error) ||
            !ask_directory(host, id, &transit, &verdict, error))
            return FALSE;
    }
    if (verdict != CROFT_VERDICT_DROP)
        return croft_transit_end(host, id, error);
    if (!croft_records_transact(host, CROFT_COMMIT_DURABLE, record_drop, &(Move){host, id}, error))
        return FALSE;
    croft_host_defer(host, croft_volumes_collect, NULL);
    return TRUE;
}

void croft_volumes_settle(CroftHost *host, const char *unused)
{
    g_auto(GStrv) ids = croft_records_list_moving_volumes(host, NULL);

    for (char **id = ids; id != NULL && *id != NULL; id++) {
        g_autoptr(CroftLock) lock = croft_lock_try(host->queues, *id);

        if (lock != NULL && !settle(host, *id, NULL))
            g_debug("It is not known yet which host has volume %s", *id);
    }
}

static gboolean record_arrival(gpointer data, GError **error)
{
    const Move *move = data;
    CroftHost *host = move->host;

    if (!croft_records_delete_volume(host, move->id, error) ||
        !croft_records_add_volume(host, move->volume->owner, move->volume, error) ||
        !croft_records_set_volume_host(host, move->id, move->peer, TRUE, error))
        return FALSE;
    for (const char *const *user = move->users; *user != NULL; user++) {
        if (!croft_records_set_volume_host(host, move->id, *user, TRUE, error))
            return FALSE;
    }
    return croft_transit_begin(host, move->id, CROFT_ROLE_ARRIVING, move->peer, move->revision,
                               error);
}

/* Until its files are whole it has no name, like one that was deleted, and is collected so. */
static gboolean receive(const Move *move, int stream, GError **error)
{
    CroftHost *host = move->host;
    CroftVolumeRecord nameless = *move->volume;

    nameless.name = NULL;
    return croft_volume_folder_remove(host, move->id, error) &&
           croft_records_delete_volume(host, move->id, error) &&
           croft_records_add_volume(host, nameless.owner, &nameless, error) &&
           croft_volume_folder_create(move->id, error) &&
           croft_volume_folder_receive(host, move->id, stream, error) &&
           croft_records_transact(host, CROFT_COMMIT_DURABLE, record_arrival, (gpointer)move,
                                  error);
}

static gboolean change_home(const Move *move, GError **error)
{
    g_autoptr(CroftHome) home =
        croft_directory_get(move->host, move->id, CROFT_ETCD_CURRENT, error);
    g_autoptr(CroftEtcdTxn) txn = croft_etcd_txn_new();

    if (home == NULL || home->revision != move->revision)
        return home != NULL;
    croft_directory_add_move(txn, home, croft_cluster_get_name(move->host));
    return croft_etcd_commit(croft_cluster_get_etcd(move->host), txn, error) >= 0;
}

GVariant *croft_volume_serve_take(CroftRemoteCall *call, GError **error)
{
    CroftHost *host = call->host;
    g_autoptr(GVariant) fields = g_variant_lookup_value(call->arguments, "volume", NULL);
    g_autofree CroftVolumeRecord *volume = croft_volume_decode(fields);
    g_autofree const char **users = NULL;
    CroftOwner owner = {0};

    g_variant_lookup(call->arguments, "users", "^a&s", &users);
    if (!croft_owner_for_name(host, croft_vardict_text(call->arguments, "owner"), &owner, error))
        return NULL;
    volume->owner = owner.id;
    if (!croft_id_is_valid(volume->id) || croft_host_is_closed(host, CROFT_CLOSED_AT_ALL)) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE, _("Host \"%s\" cannot take the volume now"),
                   croft_cluster_get_name(host));
        return NULL;
    }

    Move move = {
        host, volume->id, volume, call->origin, croft_vardict_number(call->arguments, "revision"),
        users};
    g_autoptr(CroftLock) lock =
        croft_lock_acquire(host->queues, volume->id, CROFT_PRIORITY_NORMAL, error);
    if (lock == NULL || !settle(host, volume->id, error) || !croft_capacity_check_disk(host, error))
        return NULL;

    g_autofree CroftVolumeRecord *own = croft_records_get_volume(host, volume->id, NULL);
    if (own != NULL) {
        croft_fail(error, CROFT_ERROR_WRONG_STATE, _("Host \"%s\" has that volume too"),
                   croft_cluster_get_name(host));
        return NULL;
    }
    if (receive(&move, call->stream, error) && change_home(&move, error) &&
        settle(host, volume->id, error))
        return g_variant_new("a{sv}", NULL);
    croft_host_defer(host, croft_volumes_collect, NULL);
    return NULL;
}

typedef struct {
    const Move *move;
    int socket;
    GError *error;
} Sender;

static gpointer run_sender(gpointer data)
{
    Sender *sender = data;
    gboolean is_sent = croft_volume_folder_send(sender->move->host, sender->move->id,
                                                sender->socket, &sender->error);

    shutdown(sender->socket, is_sent ? SHUT_WR : SHUT_RDWR);
    return NULL;
}

static gboolean send_to_peer(const Move *move, const char *owner, GError **error)
{
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0)
        return croft_fail_errno(error, "Cannot make a socket");

    croft_autofd int theirs = pair[0], ours = pair[1];
    Sender sender = {move, ours};
    GThread *thread = g_thread_new("volume", run_sender, &sender);
    CroftRemoteRequest request = {
        CROFT_VOLUMES_TAKE,
        g_variant_new_parsed("{'volume': %v, 'owner': <%s>, 'revision': <%x>, 'users': <%^as>}",
                             croft_volume_encode(move->volume), owner, move->revision, move->users),
        CROFT_REMOTE_NO_TIMEOUT, &theirs};
    g_autoptr(GVariant) answer = croft_remote_call(move->host, move->peer, &request, error);

    shutdown(ours, SHUT_RDWR);
    g_thread_join(thread);
    /* The other host knows only that the stream ended. */
    if (g_error_matches(sender.error, CROFT_ERROR, CROFT_ERROR_INTERNAL)) {
        g_clear_error(error);
        g_propagate_error(error, g_steal_pointer(&sender.error));
    }
    g_clear_error(&sender.error);
    return answer != NULL;
}

/* The server saves the locks of marked sandboxes as it ends. Other hosts' always are marked. */
static gboolean stop_server(const Move *move, GError **error)
{
    CroftHost *host = move->host;
    g_autoptr(GPtrArray) users = croft_records_list_volume_users(host, move->id, error);

    for (guint i = 0; users != NULL && i < users->len; i++) {
        const CroftMountRecord *mount = users->pdata[i];
        g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(host, mount->sandbox, NULL);

        if (!mount->read_only && sandbox != NULL && sandbox->machine != NULL &&
            !croft_volume_mark_saved(move->id, mount->sandbox, TRUE, error))
            return FALSE;
    }
    return users != NULL && croft_volume_server_stop(host, move->id, error);
}

/* With its lock. */
static gboolean move_to(CroftHost *host, const char *id, const char *target, GError **error)
{
    g_autofree CroftVolumeRecord *volume = NULL;
    g_autoptr(CroftHome) home = NULL;
    g_autoptr(GError) failure = NULL;

    if (!croft_cluster_check_quorum(host, error) ||
        (volume = croft_records_get_volume(host, id, error)) == NULL ||
        (home = croft_directory_get(host, id, CROFT_ETCD_CURRENT, error)) == NULL)
        return FALSE;
    if (!g_str_equal(home->host, croft_cluster_get_name(host)))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE, _("Host \"%s\" has that volume too"),
                          home->host);
    if (!croft_records_locate_mounts(host, id, volume->name, NULL, error) ||
        !croft_transit_begin(host, id, CROFT_ROLE_LEAVING, target, home->revision, error))
        return FALSE;

    g_auto(GStrv) users = croft_records_list_volume_hosts(host, id, &failure);
    Move move = {host, id, volume, target, home->revision, (const char *const *)users};
    if (users != NULL && stop_server(&move, &failure) && send_to_peer(&move, home->owner, &failure))
        g_debug("Host %s has taken volume %s", target, id);
    if (!settle(host, id, error))
        return FALSE;

    g_autofree CroftVolumeRecord *still = croft_records_get_volume(host, id, NULL);
    if (still != NULL && failure != NULL)
        g_propagate_error(error, g_steal_pointer(&failure));
    else if (still != NULL)
        croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The move was cut short: try again"));
    return still == NULL;
}

/* Returns its new host. */
static char *move_away(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftLock) lock = croft_lock_acquire(host->queues, id, CROFT_PRIORITY_NORMAL, error);
    g_auto(GStrv) targets =
        croft_placement_rank(host, &(CroftNeeds){.except = croft_cluster_get_name(host)});

    if (lock == NULL)
        return NULL;
    if (targets[0] == NULL)
        croft_fail(error, CROFT_ERROR_CAPACITY_EXCEEDED, _("No other host is up and open"));
    for (guint i = 0; targets[i] != NULL && i < TARGETS_MAX; i++) {
        g_clear_error(error);
        if (!settle(host, id, error))
            break;
        if (move_to(host, id, targets[i], error))
            return g_strdup(targets[i]);
    }
    return NULL;
}

gboolean croft_volumes_evacuate(CroftHost *host, GVariantBuilder *outcomes, GError **error)
{
    g_autoptr(GPtrArray) all = croft_records_list_named(host, error);

    for (guint i = 0; all != NULL && i < all->len; i++) {
        const CroftNamed *named = all->pdata[i];
        GVariantBuilder outcome = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
        g_autoptr(GError) failure = NULL;

        if (!g_str_equal(named->kind, CROFT_KIND_VOLUME) ||
            !croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN))
            continue;

        g_autofree char *target = move_away(host, named->id, &failure);
        /* It was deleted meanwhile. */
        if (target == NULL && !croft_records_has_named(host, named->kind, 0, named->id))
            continue;
        croft_vardict_add_text(&outcome, "id", named->id);
        croft_vardict_add_text(&outcome, "name", named->name);
        croft_vardict_add_text(&outcome, "owner", named->owner_name);
        croft_vardict_add_text(&outcome, "kind", named->kind);
        croft_vardict_add_text(&outcome, "host", target);
        croft_vardict_add_text(&outcome, "error", target == NULL ? failure->message : NULL);
        g_variant_builder_add_value(outcomes, g_variant_builder_end(&outcome));
    }
    return all != NULL;
}
