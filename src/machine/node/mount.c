/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/mount.h"

#include <glib/gi18n.h>

#include "common/file.h"
#include "machine/base/cache.h"
#include "machine/base/queue.h"
#include "machine/cluster/elsewhere.h"
#include "machine/cluster/volume-users.h"
#include "machine/node/volume-server.h"
#include "machine/records/records.h"

#define SLOW_FAILURE G_TIME_SPAN_SECOND
#define RELEASE_TIMEOUT (2 * G_TIME_SPAN_SECOND)

/* Hosts that took long to fail. Only the background asks them again, so that no command waits. */
static CroftCache silent;

static int connect_here(CroftHost *host, const CroftMountRecord *mount, int stream, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("mount");

    croft_fields_add(request, "sandbox", mount->sandbox);
    croft_fields_add_number(request, "volumeSize", mount->volume_size);
    croft_fields_add_flag(request, "readOnly", mount->read_only);
    return croft_volume_server_open(host, mount->volume, request, stream, error);
}

static gboolean cut_off_here(CroftHost *host, const char *volume, const char *sandbox,
                             gboolean is_connected, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("unmount");

    if (!croft_volume_mark_saved(volume, sandbox, FALSE, error))
        return FALSE;
    if (!is_connected)
        return TRUE;
    croft_fields_add(request, "sandbox", sandbox);

    croft_autofd int stream = croft_volume_server_open(host, volume, request, -1, NULL);
    return stream >= 0 || croft_volume_server_stop(host, volume, error);
}

/* Both ids become paths. */
static CroftVolumeRecord *read_call(CroftRemoteCall *call, CroftMountRecord *mount, GError **error)
{
    *mount = (CroftMountRecord){"", .volume = ""};
    g_variant_lookup(call->arguments, "sandbox", "&s", &mount->sandbox);
    g_variant_lookup(call->arguments, "volume", "&s", &mount->volume);
    if (!croft_id_is_valid(mount->sandbox)) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, "The request names no sandbox");
        return NULL;
    }

    g_autofree CroftVolumeRecord *volume =
        croft_records_get_volume(call->host, mount->volume, error);
    return volume != NULL && croft_volume_check_settled(call->host, volume->id, error)
               ? g_steal_pointer(&volume)
               : NULL;
}

static gboolean has_flag(CroftRemoteCall *call, const char *name)
{
    gboolean flag = FALSE;

    return g_variant_lookup(call->arguments, name, "b", &flag) && flag;
}

GVariant *croft_mount_serve_connect(CroftRemoteCall *call, GError **error)
{
    CroftMountRecord mount;
    g_autofree CroftVolumeRecord *volume = read_call(call, &mount, error);

    if (volume == NULL ||
        !croft_records_set_volume_host(call->host, volume->id, call->origin, TRUE, error))
        return NULL;
    mount.volume_size = volume->size;
    mount.read_only = !has_flag(call, "writes");
    if ((call->reply_stream = connect_here(call->host, &mount, call->stream, error)) < 0 ||
        (!mount.read_only && !croft_volume_mark_saved(volume->id, mount.sandbox, TRUE, error)))
        return NULL;
    return g_variant_new("a{sv}", NULL);
}

GVariant *croft_mount_serve_release(CroftRemoteCall *call, GError **error)
{
    CroftMountRecord mount;
    g_autofree CroftVolumeRecord *volume = read_call(call, &mount, error);

    return volume != NULL && cut_off_here(call->host, volume->id, mount.sandbox,
                                          has_flag(call, "connected"), error)
               ? g_variant_new("a{sv}", NULL)
               : NULL;
}

static gboolean is_silent(const char *name)
{
    gint64 flag = FALSE;

    return croft_cache_get(&silent, name, &flag) && flag;
}

static gboolean is_missing(const GError *error)
{
    return g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND);
}

static gboolean call_host(CroftHost *host, const char *name, const CroftRemoteRequest *request,
                          GError **error)
{
    g_autoptr(CroftClusterHost) member =
        croft_cluster_is_member(host) ? croft_cluster_find_host(host, name, NULL) : NULL;
    g_autoptr(GError) failure = NULL;

    if (member != NULL && is_silent(name))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("The volume is on host \"%s\", which does not answer"), name);
    if (member == NULL)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND, "Host %s is no member", name);

    gint64 began = g_get_monotonic_time();
    g_autoptr(GVariant) answer = croft_remote_call(host, name, request, &failure);
    if (answer != NULL)
        return TRUE;
    if (g_get_monotonic_time() - began >= SLOW_FAILURE)
        croft_cache_put(&silent, name, TRUE);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* Fails with NOT_FOUND only if the volume is lost to this host for good. */
static CroftHome *find_home(CroftHost *host, const CroftMountRecord *mount, GError **error)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(CroftHome) home = NULL;
    gboolean is_gone = !croft_cluster_is_member(host);

    if (!is_gone && croft_cluster_check_quorum(host, &failure) &&
        (home = croft_directory_get(host, mount->volume, CROFT_ETCD_CURRENT, &failure)) != NULL &&
        croft_host_check_gone(host, home->host, &is_gone, &failure) && !is_gone)
        return g_steal_pointer(&home);
    if (is_gone || is_missing(failure))
        croft_fail(error, CROFT_ERROR_NOT_FOUND,
                   _("Volume \"%s\" is on a host that is no longer in the same cluster: detach it"),
                   mount->volume_name);
    else
        g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

/* The directory is asked only if the volume is not where it last was. */
static gboolean call_home(CroftHost *host, const CroftMountRecord *mount,
                          CroftRemoteRequest *request, GError **error)
{
    G_GNUC_UNUSED g_autoptr(GVariant) arguments = g_variant_ref_sink(request->arguments);
    g_autoptr(GError) failure = NULL;

    if (mount->volume_host != NULL && call_host(host, mount->volume_host, request, &failure))
        return TRUE;

    /* A host that does not answer may have given the volume away before. */
    g_autoptr(CroftHome) home = find_home(host, mount, error);
    if (home == NULL)
        return FALSE;
    if (g_strcmp0(home->host, mount->volume_host) != 0) {
        g_clear_error(&failure);
        if (call_host(host, home->host, request, &failure))
            return croft_records_locate_mounts(host, mount->volume, home->name, home->host, error);
    }
    if (is_missing(failure))
        return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                          _("The volume is moving to another host: try again"));
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

/* So that a release that was put off cannot overtake a new connection. */
static CroftLock *lock_mount(CroftHost *host, const CroftMountRecord *mount)
{
    g_autofree char *name = g_strconcat(mount->volume, " in ", mount->sandbox, NULL);

    return croft_lock_wait(host->queues, name);
}

int croft_mount_connect(CroftHost *host, const CroftMountRecord *mount, int stream, GError **error)
{
    if (!mount->is_remote)
        return connect_here(host, mount, stream, error);

    G_GNUC_UNUSED g_autoptr(CroftLock) lock = lock_mount(host, mount);
    croft_autofd int control = -1;
    CroftRemoteRequest request = {CROFT_VOLUMES_MOUNT, NULL, CROFT_REMOTE_NO_TIMEOUT, &stream,
                                  &control};

    if (!croft_records_set_lock_release(host, mount, FALSE, error))
        return -1;
    request.arguments = g_variant_new_parsed("{'volume': <%s>, 'sandbox': <%s>, 'writes': <%b>}",
                                             mount->volume, mount->sandbox, !mount->read_only);
    return call_home(host, mount, &request, error) ? g_steal_fd(&control) : -1;
}

static gboolean release(CroftHost *host, const CroftMountRecord *mount, gboolean is_connected,
                        GError **error)
{
    g_autoptr(GError) failure = NULL;
    CroftRemoteRequest request = {
        CROFT_VOLUMES_RELEASE,
        g_variant_new_parsed("{'volume': <%s>, 'sandbox': <%s>, 'connected': <%b>}", mount->volume,
                             mount->sandbox, is_connected),
        is_connected ? CROFT_REMOTE_NO_TIMEOUT : RELEASE_TIMEOUT};

    if (call_home(host, mount, &request, &failure) || is_missing(failure))
        return croft_records_set_lock_release(host, mount, FALSE, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return FALSE;
}

gboolean croft_mount_keep_locks(CroftHost *host, const CroftMountRecord *mount, gboolean keeps,
                                GError **error)
{
    if (!mount->is_remote)
        return croft_volume_mark_saved(mount->volume, mount->sandbox, keeps, error);
    if (keeps)
        return TRUE;

    G_GNUC_UNUSED g_autoptr(CroftLock) lock = lock_mount(host, mount);
    return release(host, mount, FALSE, NULL) ||
           croft_records_set_lock_release(host, mount, TRUE, error);
}

gboolean croft_mount_cut_off(CroftHost *host, const CroftMountRecord *mount, gboolean is_connected,
                             GError **error)
{
    if (!mount->is_remote)
        return cut_off_here(host, mount->volume, mount->sandbox, is_connected, error);
    return is_connected ? release(host, mount, TRUE, error)
                        : croft_mount_keep_locks(host, mount, FALSE, error);
}

static void probe_silent_hosts(CroftHost *host)
{
    g_autoptr(GPtrArray) members = croft_cluster_list_hosts(host);

    for (guint i = 0; i < members->len; i++) {
        const char *name = ((CroftClusterHost *)members->pdata[i])->name;

        if (!is_silent(name))
            continue;

        CroftRemoteRequest request = {CROFT_VOLUMES_USERS,
                                      g_variant_new_parsed("{'volume': <''>, 'maker': <''>}"),
                                      RELEASE_TIMEOUT};
        g_autoptr(GVariant) answer = croft_remote_call(host, name, &request, NULL);
        croft_cache_put(&silent, name, answer == NULL);
    }
}

static void repeat_releases(CroftHost *host)
{
    g_autoptr(GPtrArray) mounts = croft_records_list_lock_releases(host, NULL);

    for (guint i = 0; mounts != NULL && i < mounts->len; i++) {
        const CroftMountRecord *mount = mounts->pdata[i];
        G_GNUC_UNUSED g_autoptr(CroftLock) lock = lock_mount(host, mount);

        if (croft_records_has_lock_release(host, mount) && !release(host, mount, FALSE, NULL))
            g_debug("The locks of sandbox %s are not released yet", mount->sandbox);
    }
}

/* The locks of sandboxes that went with a host. */
static gboolean release_orphans(CroftHost *host, const char *volume, GError **error)
{
    g_auto(GStrv) sandboxes = croft_volume_list_saved(volume);

    for (char **id = sandboxes; *id != NULL; id++) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(CroftHome) home = croft_directory_get(host, *id, CROFT_ETCD_CURRENT, &failure);
        gboolean is_gone = is_missing(failure);

        if (home == NULL && !is_gone) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        if ((home != NULL && !croft_host_check_gone(host, home->host, &is_gone, error)) ||
            (is_gone && !cut_off_here(host, volume, *id, TRUE, error)))
            return FALSE;
    }
    return TRUE;
}

static gboolean forget_host(CroftHost *host, const char *name, GError **error)
{
    gboolean is_gone = FALSE;
    g_auto(GStrv) volumes = NULL;

    if (!croft_cluster_check_quorum(host, NULL))
        return TRUE;
    if (!croft_host_check_gone(host, name, &is_gone, error) ||
        (volumes = croft_records_list_claimed_volumes(host, name, error)) == NULL)
        return FALSE;
    for (char **volume = volumes; is_gone && *volume != NULL; volume++) {
        if (!release_orphans(host, *volume, error) ||
            !croft_records_set_volume_host(host, *volume, name, FALSE, error))
            return FALSE;
    }
    return TRUE;
}

void croft_mounts_catch_up(CroftHost *host, const char *unused)
{
    g_autoptr(CroftLock) lock = croft_lock_try(host->queues, "mounts");

    if (lock == NULL || !croft_cluster_is_member(host))
        return;
    probe_silent_hosts(host);
    repeat_releases(host);

    g_auto(GStrv) users = croft_records_list_volume_hosts(host, NULL, NULL);
    for (char **name = users; name != NULL && *name != NULL; name++) {
        g_autoptr(CroftClusterHost) member = croft_cluster_find_host(host, *name, NULL);
        g_autoptr(GError) error = NULL;

        if (member == NULL && !forget_host(host, *name, &error))
            g_message("Host %s still has locks in volumes: %s", *name, error->message);
    }
}
