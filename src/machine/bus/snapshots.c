/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The Manager's methods for snapshots. */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "common/file.h"
#include "common/json.h"
#include "machine/bus/methods.h"
#include "machine/cluster/snapshots.h"
#include "machine/records/listing.h"
#include "machine/sandbox/snapshot-transfer.h"
#include "machine/sandbox/snapshot.h"

static CroftSnapshot *find(CroftBusRequest *request, GError **error)
{
    return croft_snapshot_find(request->host, request->owner.id,
                               croft_bus_request_get_name(request), error);
}

static GVariant *reply_snapshot(const CroftSnapshot *snapshot, GError **error)
{
    return snapshot != NULL ? croft_reply_one(croft_snapshot_describe(snapshot, error)) : NULL;
}

GVariant *croft_handle_list_snapshots(CroftBusRequest *request,
                                      const CroftListSnapshotsOptions *options, GError **error)
{
    CroftListing listing = {
        .owner = &request->owner,
        .labels = options->labels,
        .cursor = options->cursor,
        .limit = options->limit,
        .newest_first = options->newest_first,
    };

    return croft_reply_one(croft_snapshots_describe(request->host, &listing, error));
}

GVariant *croft_handle_describe_snapshot(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);

    return reply_snapshot(snapshot, error);
}

GVariant *croft_handle_delete_snapshot(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);

    return snapshot != NULL && croft_snapshot_delete(snapshot, error) ? croft_call_reply_nothing()
                                                                      : NULL;
}

GVariant *croft_handle_export_snapshot(CroftBusRequest *request, GError **error)
{
    /* The archive's descriptor cannot be passed on, so another host's snapshot is fetched. */
    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_locate(
        request->host, request->owner.id, croft_bus_request_get_name(request), error);
    croft_autofd int archive = snapshot != NULL ? croft_bus_request_get_fd(request, 1, error) : -1;

    return archive >= 0 && croft_snapshot_export(snapshot, archive, error)
               ? croft_call_reply_nothing()
               : NULL;
}

GVariant *croft_handle_import_snapshot(CroftBusRequest *request,
                                       const CroftImportSnapshotOptions *options, GError **error)
{
    croft_autofd int archive = croft_bus_request_get_fd(request, 0, error);
    gboolean dropped = FALSE;

    if (archive < 0)
        return NULL;

    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_import(
        request->host, &request->owner, archive, options->name, &dropped, error);
    GVariant *floating = snapshot != NULL ? croft_snapshot_describe(snapshot, error) : NULL;
    if (floating == NULL || !dropped)
        return croft_reply_one(floating);

    g_autoptr(GVariant) description = g_variant_ref_sink(floating);
    return croft_reply_one(
        croft_json_object_prepend(description, "memoryDropped", g_variant_new_boolean(TRUE)));
}

GVariant *croft_handle_share_snapshot(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);
    g_autofree char *code = snapshot != NULL ? croft_snapshot_share(snapshot, error) : NULL;

    if (code == NULL)
        return NULL;
    return g_variant_new_parsed(
        "({'code': <%s>, 'warning': <%s>},)", code,
        _("Whoever has the code gets everything on this disk, keys, shell history and the remains "
          "of deleted files included. No variable travels."));
}

GVariant *croft_handle_unshare_snapshot(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);

    return snapshot != NULL && croft_snapshot_unshare(snapshot, error) ? croft_call_reply_nothing()
                                                                       : NULL;
}

GVariant *croft_handle_accept_snapshot(CroftBusRequest *request,
                                       const CroftAcceptSnapshotOptions *options, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_accept(
        request->host, &request->owner, croft_bus_request_get_name(request), options->name, error);
    return reply_snapshot(snapshot, error);
}
