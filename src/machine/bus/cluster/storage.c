/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Images, builds, snapshots and volumes in a cluster. */
#include "machine/account/snapshot-admission.h"
#include "machine/base/cache.h"
#include "machine/bus/cluster/merge.h"
#include "machine/bus/cluster/part.h"
#include "machine/cluster/catalogue.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/placement.h"
#include "machine/cluster/snapshots.h"
#include "machine/cluster/volume-users.h"
#include "machine/image/steps-upload.h"
#include "machine/node/fetch.h"
#include "machine/node/mount.h"
#include "machine/node/pool/template-fetch.h"
#include "machine/records/builds.h"
#include "machine/sandbox/image-sync.h"
#include "machine/sandbox/images.h"
#include "machine/sandbox/snapshot-transfer.h"
#include "machine/sandbox/snapshot.h"
#include "machine/sandbox/volume-move.h"

#define CATCH_UP_SECONDS 2
#define BUILDS_FIND "builds.find"

static guint timer;
/* A build never moves, and is asked for often. The numbers are quarks of its host's name. */
static CroftCache build_hosts;

static gboolean join(CroftHost *host, GPtrArray *notes, GError **error)
{
    return croft_images_join(host, notes, error) && croft_snapshots_join(host, error);
}

static gboolean on_timer(gpointer host)
{
    croft_host_defer(host, croft_mounts_catch_up, NULL);
    croft_host_defer(host, croft_volumes_settle, NULL);
    return G_SOURCE_CONTINUE;
}

static void start(CroftHost *host)
{
    croft_image_sync_start(host);
    timer = g_timeout_add_seconds(CATCH_UP_SECONDS, on_timer, host);
}

static void stop(CroftHost *host)
{
    g_clear_handle_id(&timer, g_source_remove);
    croft_image_sync_stop(host);
}

static gboolean leave(CroftHost *host, GError **error)
{
    croft_volumes_settle(host, NULL);
    return croft_snapshot_copies_collect(host, 0, error) && croft_images_leave(host, error);
}

/* To the host that counts it as storage, if that is up. */
static GVariant *route_image(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftImage) image =
        croft_image_find(request->host, &request->owner, croft_bus_request_get_name(request), NULL);
    g_auto(GStrv) hosts =
        image != NULL && image->owner != 0
            ? croft_catalogue_list_hosts(request->host, image->disk_item, CROFT_HAS_ORIGINAL)
            : NULL;

    for (char **name = hosts; name != NULL && *name != NULL; name++) {
        g_autoptr(CroftClusterHost) member = croft_cluster_find_host(request->host, *name, NULL);

        if (member != NULL && member->is_up)
            return croft_route_to(request, *name, NULL, error);
    }
    return croft_route_here_with_quorum(request, error);
}

static GVariant *find_build(CroftRemoteCall *call, GError **error)
{
    return g_variant_new_parsed(
        "{'isHere': <%b>}",
        croft_records_has_build(call->host, croft_vardict_text(call->arguments, "id")));
}

/* NULL if this host is to answer. If none has it, one that did not answer may. */
static const char *locate_build(CroftHost *host, const char *id)
{
    gint64 known;

    if (!croft_id_is_valid(id) || croft_records_has_build(host, id))
        return NULL;
    if (croft_cache_get(&build_hosts, id, &known))
        return g_quark_to_string((GQuark)known);

    CroftRemoteRequest request = {BUILDS_FIND, g_variant_new_parsed("{'id': <%s>}", id)};
    g_autoptr(GPtrArray) answers = croft_remote_call_all(host, &request);
    const char *silent = NULL;
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];
        gboolean is_there = FALSE;

        if (answer->result == NULL)
            silent = g_intern_string(answer->host);
        if (answer->result != NULL && g_variant_lookup(answer->result, "isHere", "b", &is_there) &&
            is_there) {
            croft_cache_put(&build_hosts, id, g_quark_from_string(answer->host));
            return g_intern_string(answer->host);
        }
    }
    return silent;
}

static GVariant *route_to_member(CroftBusRequest *request, const char *name, GError **error)
{
    g_autoptr(CroftClusterHost) member =
        name != NULL ? croft_cluster_find_host(request->host, name, NULL) : NULL;

    return member != NULL ? croft_route_to(request, name, NULL, error)
                          : croft_route_here(request, error);
}

static GVariant *route_build(CroftBusRequest *request, GError **error)
{
    return route_to_member(request,
                           locate_build(request->host, croft_bus_request_get_name(request)), error);
}

static GVariant *list_builds(CroftBusRequest *request, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_merge_new();
    g_auto(GStrv) silent = croft_merge_gather(request, rows, error);

    return silent != NULL ? croft_merge_reply(rows, FALSE, 0) : NULL;
}

static GVariant *clear_build_caches(CroftBusRequest *request, GError **error)
{
    g_autoptr(GPtrArray) answers = croft_route_to_all(request, NULL);

    for (guint i = 0; i < answers->len; i++) {
        CroftRemoteAnswer *answer = answers->pdata[i];

        if (answer->error != NULL) {
            g_propagate_error(error, g_steal_pointer(&answer->error));
            return NULL;
        }
    }
    return croft_reply_done(TRUE);
}

static GVariant *route_upload(CroftBusRequest *request, GError **error)
{
    g_autofree char *issuer = croft_upload_get_issuer(croft_bus_request_get_name(request));

    return route_to_member(request, issuer, error);
}

static GVariant *route_snapshot(CroftBusRequest *request, GError **error)
{
    return croft_route_to_home(request, CROFT_KIND_SNAPSHOT, croft_bus_request_get_name(request),
                               error);
}

static GVariant *change_snapshot(CroftBusRequest *request, GError **error)
{
    return croft_cluster_check_quorum(request->host, error) ? route_snapshot(request, error) : NULL;
}

static GVariant *accept_snapshot(CroftBusRequest *request, GError **error)
{
    g_autofree char *hash = croft_share_code_hash(croft_bus_request_get_name(request));
    g_autofree char *home = croft_snapshot_locate_shared(request->host, hash);

    return route_to_member(request, home, error);
}

static GVariant *route_volume(CroftBusRequest *request, GError **error)
{
    return croft_route_to_home(request, CROFT_KIND_VOLUME, croft_bus_request_get_name(request),
                               error);
}

static GVariant *change_volume(CroftBusRequest *request, GError **error)
{
    return croft_cluster_check_quorum(request->host, error) ? route_volume(request, error) : NULL;
}

/* Here, where its sandboxes are likely to be, unless this host is being emptied. */
static GVariant *place_volume(CroftBusRequest *request, GError **error)
{
    CroftHost *host = request->host;
    g_auto(GStrv) others =
        croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN)
            ? croft_placement_rank(host, &(CroftNeeds){.except = croft_cluster_get_name(host)})
            : NULL;

    return route_to_member(request, others != NULL ? others[0] : NULL, error);
}

static const CroftRoute routes[] = {
    {"DeleteImage", route_image},
    {"TagImage", route_image},
    {"ImportImage", croft_route_here_with_quorum},
    {"PullImage", croft_route_here_with_quorum},
    {"BuildImage", croft_route_here_with_quorum},
    {"PrepareSteps", croft_route_here_with_quorum},
    {"StartSteps", route_build},
    {"DescribeBuild", route_build},
    {"GetBuildLog", route_build},
    {"CancelBuild", route_build},
    {"ListBuilds", list_builds},
    {"ClearBuildCache", clear_build_caches},
    {"DescribeUpload", route_upload},
    {"OpenUpload", route_upload},
    {"DescribeSnapshot", route_snapshot},
    {"DeleteSnapshot", change_snapshot},
    {"ShareSnapshot", change_snapshot},
    {"UnshareSnapshot", route_snapshot},
    {"ImportSnapshot", croft_route_here_with_quorum},
    {"AcceptSnapshot", accept_snapshot},
    {"CreateVolume", place_volume},
    {"GetVolume", route_volume},
    {"DeriveVolumeKey", route_volume},
    {"OpenVolumeStream", route_volume},
    {"ResizeVolume", change_volume},
    {"DeleteVolume", change_volume},
    {NULL},
};

static const CroftRemoteOperation operations[] = {
    {CROFT_FETCH_OPERATION, croft_fetch_serve},
    {CROFT_TEMPLATE_FIND, croft_template_serve_find},
    {CROFT_CATALOGUE_AWAIT, croft_catalogue_serve_await},
    {CROFT_IMAGES_FETCH, croft_images_serve_fetch},
    {BUILDS_FIND, find_build},
    {CROFT_UPLOAD_FIND, croft_upload_serve_find},
    {CROFT_SNAPSHOTS_GET, croft_snapshot_serve_get},
    {CROFT_SNAPSHOTS_NEWEST, croft_snapshot_serve_newest},
    {CROFT_SNAPSHOTS_SHARED, croft_snapshot_serve_shared},
    {CROFT_SNAPSHOTS_YIELD, croft_snapshot_serve_yield},
    {CROFT_SNAPSHOTS_DELETED, croft_snapshot_serve_deleted},
    {CROFT_VOLUMES_CLAIM, croft_volume_serve_claim},
    {CROFT_VOLUMES_USERS, croft_volume_serve_users},
    {CROFT_VOLUMES_TAKE, croft_volume_serve_take},
    {CROFT_VOLUMES_MOUNT, croft_mount_serve_connect},
    {CROFT_VOLUMES_RELEASE, croft_mount_serve_release},
    {NULL},
};

const CroftClusterPart croft_storage_part = {
    .join = join,
    .start = start,
    .hand_over = croft_images_hand_over,
    .stop = stop,
    .leave = leave,
    .forget = croft_catalogue_drop_host,
    .operations = operations,
    .routes = routes,
};
