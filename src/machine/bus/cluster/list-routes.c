/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/bus/cluster/list-routes.h"

#include <glib/gi18n.h>

#include "api/methods.h"
#include "machine/bus/cluster/list-rows.h"
#include "machine/cluster/directory.h"

static GVariant *list_pages(CroftBusRequest *request, const char *kind, const CroftListing *listing,
                            GError **error)
{
    g_autoptr(GPtrArray) rows = croft_list_collect(request, kind, listing, error);

    return rows != NULL ? croft_merge_reply(rows, listing->newest_first, listing->limit) : NULL;
}

static GVariant *list_sandboxes(CroftBusRequest *request, GError **error)
{
    CroftListSandboxesOptions options = {0};

    if (!croft_bus_request_parse(request, croft_list_sandboxes_options, &options, error))
        return NULL;

    CroftListing listing = {
        .owner = options.all_owners ? NULL : &request->owner,
        .labels = options.labels,
        .states = options.state,
        .cursor = options.cursor,
        .limit = options.limit,
        .newest_first = options.newest_first,
        .evicted_runs = options.evicted_as_running,
    };
    return list_pages(request, CROFT_KIND_SANDBOX, &listing, error);
}

static GVariant *list_snapshots(CroftBusRequest *request, GError **error)
{
    CroftListSnapshotsOptions options = {0};

    if (!croft_bus_request_parse(request, croft_list_snapshots_options, &options, error))
        return NULL;

    CroftListing listing = {
        .owner = &request->owner,
        .labels = options.labels,
        .cursor = options.cursor,
        .limit = options.limit,
        .newest_first = options.newest_first,
    };
    return list_pages(request, CROFT_KIND_SNAPSHOT, &listing, error);
}

static GVariant *list_volumes(CroftBusRequest *request, GError **error)
{
    g_autoptr(GPtrArray) rows =
        croft_list_collect(request, CROFT_KIND_VOLUME, &(CroftListing){&request->owner}, error);

    for (guint i = 0; rows != NULL && i < rows->len; i++) {
        CroftListRow *row = rows->pdata[i];

        g_free(row->order);
        row->order = g_strdup(croft_vardict_text(row->fields, "name"));
    }
    return rows != NULL ? croft_merge_reply(rows, FALSE, 0) : NULL;
}

static gboolean is_in_directory(const CroftBusRequest *request, const char *name)
{
    g_autofree CroftOwnerRecord *owner =
        croft_records_get_owner(request->host, request->owner.id, NULL);
    g_autoptr(CroftHome) home =
        croft_id_is_valid(name)
            ? croft_directory_get(request->host, name, CROFT_ETCD_STALE_OK, NULL)
        : owner != NULL ? croft_directory_find(request->host, CROFT_KIND_SANDBOX, owner->name, name,
                                               CROFT_ETCD_STALE_OK, NULL)
                        : NULL;

    return home != NULL;
}

static char *find_time_of_entry(GVariant *reply)
{
    g_autoptr(GVariant) entries = g_variant_get_child_value(reply, 0);
    g_autoptr(GVariant) entry =
        g_variant_n_children(entries) > 0 ? g_variant_get_child_value(entries, 0) : NULL;

    return g_strdup(entry != NULL ? croft_vardict_text(entry, "time") : "");
}

/* That of a deleted sandbox is on the host that has the newest entry for its name or its id. */
static GVariant *get_history(CroftBusRequest *request, GError **error)
{
    const char *name = croft_bus_request_get_name(request);

    if (is_in_directory(request, name))
        return croft_route_to_home(request, CROFT_KIND_SANDBOX, name, error);

    g_autoptr(GVariant) last = g_variant_ref_sink(g_variant_new_parsed("{'limit': <int64 1>}"));
    g_autoptr(GPtrArray) answers = croft_route_to_all(request, last);
    const CroftRemoteAnswer *newest = NULL, *silent = NULL;
    g_autofree char *newest_time = NULL;
    for (guint i = 0; i < answers->len; i++) {
        const CroftRemoteAnswer *answer = answers->pdata[i];
        g_autofree char *time = answer->result != NULL ? find_time_of_entry(answer->result) : NULL;

        if (g_strcmp0(time, newest_time) > 0) {
            newest = answer;
            g_free(newest_time);
            newest_time = g_steal_pointer(&time);
        } else if (g_error_matches(answer->error, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE) ||
                   g_error_matches(answer->error, CROFT_ERROR, CROFT_ERROR_INTERRUPTED)) {
            silent = answer;
        }
    }
    if (newest != NULL)
        return croft_route_to(request, newest->host, NULL, error);
    if (silent == NULL)
        return croft_route_here(request, error);

    g_autofree char *quoted = croft_quote(name);
    croft_fail(error, CROFT_ERROR_UNAVAILABLE,
               _("There is no sandbox %s. The host %s may have a history of one, but does not "
                 "answer"),
               quoted, silent->host);
    return NULL;
}

const CroftRoute croft_list_routes[] = {
    {"ListSandboxes", list_sandboxes},
    {"ListSnapshots", list_snapshots},
    {"ListVolumes", list_volumes},
    {"GetHistory", get_history},
    {NULL},
};
