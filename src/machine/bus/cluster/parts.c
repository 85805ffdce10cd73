/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/parts.h"

#include <glib/gi18n.h>

#include "machine/bus/cluster/sandboxes.h"
#include "machine/cluster/clusterd.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/heartbeat.h"
#include "machine/cluster/host-table.h"
#include "machine/cluster/remote-server.h"
#include "machine/cluster/remote-table.h"
#include "machine/records/named.h"

#define RETRY_MS 2000
/* For a call that comes during a join. */
#define JOIN_TIMEOUT (10 * G_TIME_SPAN_SECOND)

/* The order of a join and a start. A stop, a leave, a forget and a search go the other way. */
static const CroftClusterPart *const parts[] = {
    &croft_accounts_part, &croft_sandboxes_part, &croft_network_part, &croft_storage_part,
    &croft_moves_part,    &croft_lists_part,     &croft_member_part,
};

#define N_PARTS ((int)G_N_ELEMENTS(parts))

typedef enum {
    ALONE,
    JOINING, /* a member, whose parts have not started */
    STARTED,
} Stage;

static GMutex changing; /* held for a whole join, leave or stop */
static GMutex stage_lock;
static GCond stage_changed;
static Stage stage;

static void set_stage(Stage next)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stage_lock);

    stage = next;
    g_cond_broadcast(&stage_changed);
}

static Stage await_stage(GTimeSpan timeout)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stage_lock);
    gint64 deadline = g_get_monotonic_time() + timeout;

    while (stage == JOINING && g_cond_wait_until(&stage_changed, &stage_lock, deadline))
        continue;
    return stage;
}

static const CroftRemoteOperation *find_operation(const char *name)
{
    for (int i = N_PARTS - 1; i >= 0; i--) {
        for (const CroftRemoteOperation *each = parts[i]->operations; each && each->name; each++) {
            if (g_str_equal(each->name, name))
                return each;
        }
    }
    return NULL;
}

static const CroftRoute *find_route(const char *method)
{
    for (int i = N_PARTS - 1; i >= 0; i--) {
        for (const CroftRoute *each = parts[i]->routes; each && each->method; each++) {
            if (g_str_equal(each->method, method))
                return each;
        }
    }
    return NULL;
}

GVariant *croft_parts_route(CroftBusRequest *request, GError **error)
{
    if (!croft_cluster_is_member(request->host))
        return croft_route_here(request, error);

    const CroftRoute *found = find_route(request->method->name);
    gboolean is_of_sandbox = !g_str_equal(request->path, CROFT_MANAGER_PATH);

    if (found == NULL && !is_of_sandbox)
        return croft_route_here(request, error);

    /* A sandbox can be used whatever the parts are doing. */
    gboolean needs_parts = found != NULL ? !g_str_equal(found->method, "GetSandbox")
                                         : croft_route_needs_quorum(request->method->name);
    gboolean may_wait = needs_parts && !g_cancellable_is_cancelled(request->host->exiting);
    Stage now = await_stage(may_wait ? JOIN_TIMEOUT : 0);

    if (now == ALONE)
        return croft_route_here(request, error);
    if (now == STARTED || !needs_parts)
        return (found != NULL ? found->route : croft_route_to_sandbox)(request, error);
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("This host is joining or leaving its cluster: try again, or run croftctl doctor"));
    return NULL;
}

static void describe(CroftHost *host, GVariantDict *status)
{
    for (int i = 0; i < N_PARTS; i++) {
        if (parts[i]->describe != NULL)
            parts[i]->describe(host, status);
    }
}

static void become_member(CroftHost *host)
{
    set_stage(JOINING);
    croft_host_table_start(host);
    croft_heartbeat_start(host);
    croft_cluster_set_member(host, TRUE);
}

static void start_parts(CroftHost *host, gboolean await)
{
    for (int i = 0; i < N_PARTS; i++) {
        if (parts[i]->start != NULL)
            parts[i]->start(host);
    }
    croft_remote_server_set_open(host, TRUE);
    set_stage(STARTED);
    croft_heartbeat_publish(host, describe, await);
}

static void stop_parts(CroftHost *host)
{
    if (await_stage(0) != STARTED)
        return;
    set_stage(JOINING);
    croft_remote_server_set_open(host, FALSE);
    croft_heartbeat_withdraw(host);
    for (int i = N_PARTS - 1; i >= 0; i--) {
        if (parts[i]->stop != NULL)
            parts[i]->stop(host);
    }
}

static gboolean check_join(CroftHost *host, GError **error)
{
    for (int i = 0; i < N_PARTS; i++) {
        if (parts[i]->check_join != NULL && !parts[i]->check_join(host, error))
            return FALSE;
    }
    return TRUE;
}

static gboolean join(CroftHost *host, GPtrArray *notes, GError **error)
{
    if (await_stage(0) == ALONE) {
        if (croft_cluster_load(host, error) == NULL || !check_join(host, error) ||
            !croft_records_set_joined(host, TRUE, error)) {
            croft_cluster_set_member(host, FALSE);
            return FALSE;
        }
        become_member(host);
    }
    if (await_stage(0) == STARTED)
        return TRUE;
    if (!croft_cluster_check_quorum(host, error))
        return FALSE;
    for (int i = 0; i < N_PARTS; i++) {
        if (parts[i]->join != NULL && !parts[i]->join(host, notes, error))
            return FALSE;
    }
    start_parts(host, TRUE);
    return TRUE;
}

/* A refusal is final, and so is a membership that has gone. */
static gboolean is_worth_retrying(const GError *failure)
{
    return await_stage(0) == JOINING ||
           !(g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_WRONG_STATE) ||
             g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND));
}

static gboolean wants_join; /* under changing */

static void keep_joining(CroftHost *host, const char *unused)
{
    g_autofree char *logged = NULL;
    GPollFD exiting = {g_cancellable_get_fd(host->exiting), G_IO_IN};

    for (gboolean again = TRUE; again && g_poll(&exiting, 1, logged != NULL ? RETRY_MS : 0) <= 0;) {
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
        g_autoptr(GPtrArray) notes = g_ptr_array_new_with_free_func(g_free);
        g_autoptr(GError) failure = NULL;

        again = wants_join =
            wants_join && !join(host, notes, &failure) && is_worth_retrying(failure);
        for (guint i = 0; i < notes->len; i++)
            g_message("%s", (char *)notes->pdata[i]);
        if (failure != NULL && g_strcmp0(logged, failure->message) != 0) {
            g_message("Cannot join the cluster: %s", failure->message);
            g_free(logged);
            logged = g_strdup(failure->message);
        }
    }
    g_cancellable_release_fd(host->exiting);
}

static void join_later(CroftHost *host)
{
    if (!wants_join)
        croft_host_defer(host, keep_joining, NULL);
    wants_join = TRUE;
}

gboolean croft_parts_join(CroftHost *host, GPtrArray *notes, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    GError *failure = NULL;

    if (join(host, notes, &failure))
        return TRUE;
    if (is_worth_retrying(failure))
        join_later(host);
    g_propagate_error(error, failure);
    return FALSE;
}

static void stop_cluster(CroftHost *host)
{
    croft_heartbeat_stop(host);
    croft_host_table_stop(host);
}

gboolean croft_parts_leave(CroftHost *host, GError **error)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);

    wants_join = FALSE;
    if (await_stage(0) == ALONE)
        return TRUE;
    for (int i = N_PARTS - 1; i >= 0; i--) {
        if (parts[i]->hand_over != NULL && await_stage(0) == STARTED &&
            croft_cluster_check_quorum(host, NULL))
            parts[i]->hand_over(host);
    }
    stop_parts(host);
    for (int i = N_PARTS - 1; i >= 0; i--) {
        if (parts[i]->leave != NULL && !parts[i]->leave(host, error)) {
            join_later(host);
            return FALSE;
        }
    }
    if (!croft_records_set_joined(host, FALSE, error)) {
        join_later(host);
        return FALSE;
    }
    croft_heartbeat_revoke(host);
    croft_cluster_set_member(host, FALSE);
    stop_cluster(host);
    set_stage(ALONE);
    return TRUE;
}

gboolean croft_parts_forget(CroftHost *host, const char *name, GPtrArray *notes, GError **error)
{
    if (await_stage(JOIN_TIMEOUT) != STARTED)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("This host is in no cluster: \"croftctl cluster init\" makes one"));
    for (int i = N_PARTS - 1; i >= 0; i--) {
        if (parts[i]->forget != NULL && !parts[i]->forget(host, name, notes, error))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_parts_open(CroftHost *host, GError **error)
{
    CroftCluster *cluster = host->cluster = g_new0(CroftCluster, 1);
    g_autoptr(GError) failure = NULL;

    cluster->memberships = g_ptr_array_new_with_free_func((GDestroyNotify)croft_membership_unref);
    cluster->clusterd = croft_clusterd_new();
    cluster->hosts = croft_host_table_new();
    cluster->heartbeat = croft_heartbeat_new();
    cluster->remotes = croft_remote_table_new();
    cluster->server = croft_remote_server_new(host, find_operation);
    cluster->directory = croft_directory_new();

    gboolean is_joined = croft_records_is_joined(host);
    if (croft_cluster_load(host, &failure) != NULL && is_joined)
        become_member(host);
    if (g_error_matches(failure, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return !is_joined || croft_records_set_joined(host, FALSE, error);
    if (failure != NULL)
        g_propagate_error(error, g_error_copy(failure));
    return failure == NULL;
}

void croft_parts_start(CroftHost *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);
    const CroftMembership *membership = host->cluster->membership;

    if (membership != NULL && membership->is_confirmed && await_stage(0) == JOINING)
        start_parts(host, FALSE);
    else if (membership != NULL)
        join_later(host);
}

void croft_parts_stop(CroftHost *host)
{
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&changing);

    wants_join = FALSE;
    stop_parts(host);
}

void croft_parts_close(CroftHost *host)
{
    CroftCluster *cluster = host->cluster;

    croft_remote_server_free(cluster->server);
    if (await_stage(0) != ALONE)
        stop_cluster(host);
    host->cluster = NULL;
    croft_directory_free(cluster->directory);
    croft_remote_table_free(cluster->remotes);
    croft_heartbeat_free(cluster->heartbeat);
    croft_host_table_free(cluster->hosts);
    croft_clusterd_free(cluster->clusterd);
    g_ptr_array_unref(cluster->memberships);
    g_free(cluster);
}
