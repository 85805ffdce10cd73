/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The Manager's methods for snapshots. */
#include <glib/gi18n.h>

#include "common/file.h"
#include "common/json.h"
#include "machine/bus/methods.h"
#include "machine/records/listing.h"
#include "machine/sandbox/snapshot-transfer.h"

static CroftSnapshot *find(CroftBusRequest *request, GError **error)
{
    return croft_snapshot_find(request->host, request->owner.id,
                               croft_bus_request_get_name(request), error);
}

static GVariant *reply_snapshot(const CroftSnapshot *snapshot, GError **error)
{
    return snapshot != NULL ? croft_reply_one(croft_snapshot_describe(snapshot, error)) : NULL;
}

static int get_archive(CroftBusRequest *request, gsize position, GError **error)
{
    gint32 handle;

    g_variant_get_child(request->call->parameters, position, "h", &handle);
    return croft_call_get_fd(request->call, handle, error);
}

static gboolean parse_name(CroftBusRequest *request, const char **name, GError **error)
{
    const CroftOption known[] = {{"name", CROFT_OPTION_STRING, name}, {NULL}};

    return croft_options_parse(request->options, known, error);
}

static GVariant *describe_row(CroftHost *host, GVariant *row, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_from_row(host, g_variant_ref(row));

    return croft_snapshot_describe(snapshot, error);
}

static GVariant *handle_list(CroftBusRequest *request, GError **error)
{
    CroftListing listing = {&request->owner};
    const CroftOption known[] = {CROFT_LISTING_OPTIONS(listing), {NULL}};

    if (!croft_options_parse(request->options, known, error))
        return NULL;

    GPtrArray *rows = croft_listing_get_snapshots(request->host, &listing, error);
    return croft_reply_one(
        croft_listing_describe(request->host, &listing, rows, describe_row, error));
}

static GVariant *handle_describe(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);

    return reply_snapshot(snapshot, error);
}

static GVariant *handle_delete(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);

    return snapshot != NULL && croft_snapshot_delete(snapshot, error) ? croft_call_reply_nothing()
                                                                      : NULL;
}

static GVariant *handle_export(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);
    croft_autofd int archive = snapshot != NULL ? get_archive(request, 1, error) : -1;

    return archive >= 0 && croft_snapshot_export(snapshot, archive, error)
               ? croft_call_reply_nothing()
               : NULL;
}

static GVariant *handle_import(CroftBusRequest *request, GError **error)
{
    const char *name = NULL;
    croft_autofd int archive =
        parse_name(request, &name, error) ? get_archive(request, 0, error) : -1;
    gboolean dropped = FALSE;

    if (archive < 0)
        return NULL;

    g_autoptr(CroftSnapshot) snapshot =
        croft_snapshot_import(request->host, &request->owner, archive, name, &dropped, error);
    GVariant *floating = snapshot != NULL ? croft_snapshot_describe(snapshot, error) : NULL;
    if (floating == NULL || !dropped)
        return croft_reply_one(floating);

    g_autoptr(GVariant) description = g_variant_ref_sink(floating);
    return croft_reply_one(
        croft_json_object_prepend(description, "memoryDropped", g_variant_new_boolean(TRUE)));
}

static GVariant *handle_share(CroftBusRequest *request, GError **error)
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

static GVariant *handle_unshare(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSnapshot) snapshot = find(request, error);

    return snapshot != NULL && croft_snapshot_unshare(snapshot, error) ? croft_call_reply_nothing()
                                                                       : NULL;
}

static GVariant *handle_accept(CroftBusRequest *request, GError **error)
{
    const char *name = NULL;

    if (!parse_name(request, &name, error))
        return NULL;

    g_autoptr(CroftSnapshot) snapshot = croft_snapshot_accept(
        request->host, &request->owner, croft_bus_request_get_name(request), name, error);
    return reply_snapshot(snapshot, error);
}

const CroftMethod croft_snapshot_methods[] = {
    {"ListSnapshots", CROFT_ACTION_VIEW, handle_list, TRUE},
    {"DescribeSnapshot", CROFT_ACTION_VIEW, handle_describe},
    {"DeleteSnapshot", CROFT_ACTION_MANAGE, handle_delete},
    {"ExportSnapshot", CROFT_ACTION_MANAGE, handle_export},
    {"ImportSnapshot", CROFT_ACTION_MANAGE, handle_import, TRUE},
    {"ShareSnapshot", CROFT_ACTION_MANAGE, handle_share},
    {"UnshareSnapshot", CROFT_ACTION_MANAGE, handle_unshare},
    {"AcceptSnapshot", CROFT_ACTION_MANAGE, handle_accept, TRUE},
    {NULL},
};
