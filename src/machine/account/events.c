/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/events.h"

#include "common/paths.h"
#include "common/vardict.h"
#include "machine/cluster/directory.h"
#include "machine/cluster/event-log.h"
#include "machine/records/event-log.h"

/* Far more than can be added between two durable commits. */
#define IDS_SKIPPED_AT_BOOT 100000

static gboolean names_host(const CroftEventRecord *event)
{
    return g_str_equal(event->type, "sandbox.moved") ||
           g_str_equal(event->type, "sandbox.recovered");
}

static GVariant *describe(const CroftEventRecord *event)
{
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_number(&fields, "id", event->id);
    croft_vardict_add_time(&fields, "time", event->time);
    croft_vardict_add_text(&fields, "type", event->type);
    croft_vardict_add_text(&fields, "owner", event->owner);
    croft_vardict_add_text(&fields, "sandbox", event->sandbox);
    croft_vardict_add_text(&fields, "snapshot", event->snapshot);
    croft_vardict_add_text(&fields, "name", event->name);
    croft_vardict_add_text(&fields, "state", event->state);
    croft_vardict_add_text(&fields, "previous", event->previous);
    croft_vardict_add_text(&fields, "host", event->host);
    croft_vardict_add_text(&fields, names_host(event) ? "from" : "reason", event->reason);
    if (event->has_budget) {
        croft_vardict_add_real(&fields, "used", event->used);
        croft_vardict_add_real(&fields, "limit", event->budget);
    }
    return g_variant_builder_end(&fields);
}

static gint64 id_at(GPtrArray *events, guint index)
{
    return ((const CroftEventRecord *)events->pdata[index])->id;
}

/* The directory knows a sandbox that is too new to have events here, or too old. */
static char *find_in_cluster(CroftHost *host, const CroftOwner *owner, const char *name,
                             GError **error)
{
    g_autofree CroftOwnerRecord *record = croft_records_get_owner(host, owner->id, error);

    if (record == NULL)
        return NULL;

    g_autoptr(CroftHome) home =
        croft_id_is_valid(name) ? croft_directory_get(host, name, CROFT_ETCD_STALE_OK, NULL) : NULL;
    if (home == NULL)
        home = croft_directory_find(host, CROFT_KIND_SANDBOX, record->name, name,
                                    CROFT_ETCD_STALE_OK, NULL);
    if (home != NULL && g_str_equal(home->kind, CROFT_KIND_SANDBOX) &&
        (owner->is_root || g_str_equal(home->owner, record->name)) &&
        croft_owner_sees(owner, home->id))
        return g_strdup(home->id);
    return croft_records_find_in_cluster_events(host, owner, name, error);
}

/* This host's own events, or its copy of the cluster's. */
typedef struct {
    __typeof__(croft_records_find_in_events) *find;
    __typeof__(croft_records_list_events) *list;
    __typeof__(croft_records_list_expired_events) *list_expired;
} Source;

/*
 * Adds events.expired if some of those asked for were pruned. It runs after the query, so that no
 * pruning is missed.
 */
static gboolean add_gap(CroftHost *host, const Source *source, const CroftEventsQuery *query,
                        GPtrArray *records, GError **error)
{
    g_autoptr(GPtrArray) gap = source->list_expired(host, query, error);

    if (gap == NULL || gap->len == 0)
        return gap != NULL;

    /* A loss in a cluster, or a leave, may lie between events that are kept. */
    guint place = 0;
    while (place < records->len && id_at(records, place) < id_at(gap, 0))
        place++;
    if (place == records->len || id_at(records, place) != id_at(gap, 0))
        g_ptr_array_insert(records, (int)place, g_ptr_array_steal_index(gap, 0));
    return TRUE;
}

/* @last is the highest id that may be read, or -1 after a failure. */
static GVariant *list(CroftHost *host, const Source *source, const CroftEventsQuery *query,
                      gint64 last, GError **error)
{
    GVariantBuilder page = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GVariantBuilder events = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const char *only = query->owner->sandbox[0] != '\0' ? query->owner->sandbox : NULL;
    g_autofree char *sandbox = NULL;
    g_autoptr(GPtrArray) records = NULL;

    if (last < 0 ||
        (query->sandbox != NULL &&
         (sandbox = source->find(host, query->owner, query->sandbox, error)) == NULL) ||
        (records = source->list(host, query, sandbox != NULL ? sandbox : only, last, error)) ==
            NULL ||
        (query->after > 0 && !query->newest && !add_gap(host, source, query, records, error)))
        return NULL;

    guint count = MIN(records->len, query->limit);
    for (guint i = 0; i < count; i++)
        g_variant_builder_add_value(&events,
                                    describe(records->pdata[query->newest ? count - 1 - i : i]));
    g_variant_builder_add(&page, "{sv}", "events", g_variant_builder_end(&events));
    if (count < records->len) {
        last = count > 0 ? id_at(records, count - 1) : query->after;
        g_variant_builder_add(&page, "{sv}", "next",
                              g_variant_new_printf("%" G_GINT64_FORMAT, last));
    }
    croft_vardict_add_number(&page, "last", MAX(last, query->after));
    return g_variant_builder_end(&page);
}

static GVariant *list_of_cluster(CroftHost *host, CroftEventsQuery query, GError **error)
{
    static const Source copy = {find_in_cluster, croft_records_list_cluster_events,
                                croft_records_list_expired_cluster_events};
    g_autofree CroftEventLogState *state =
        croft_event_log_await(host, 0, error) ? croft_records_get_event_log(host, error) : NULL;

    if (state == NULL)
        return NULL;
    /* The caller got it from this host before the join. */
    if (query.after > 0 && query.after >= state->alone_from && query.after <= state->alone_to &&
        (query.after = croft_records_translate_event_id(host, croft_cluster_get_name(host),
                                                        query.after, error)) < 0)
        return NULL;
    return list(host, &copy, &query, state->last_id, error);
}

GVariant *croft_events_list(CroftHost *host, const CroftEventsQuery *query, GError **error)
{
    static const Source own = {croft_records_find_in_events, croft_records_list_events,
                               croft_records_list_expired_events};

    return croft_cluster_is_member(host)
               ? list_of_cluster(host, *query, error)
               : list(host, &own, query, croft_events_get_last(host, error), error);
}

/*
 * A power cut may have lost events that a follower saw. If their ids were given out again, it
 * would pass over the new ones. The mark in /run tells that the host has not booted since.
 */
gboolean croft_events_recover(CroftHost *host, GError **error)
{
    g_autofree char *mark = croft_path(CROFT_RUN_DIR "/events-follow-on");

    if (g_file_test(mark, G_FILE_TEST_EXISTS))
        return TRUE;
    if (!croft_records_skip_event_ids(host, IDS_SKIPPED_AT_BOOT, error))
        return FALSE;
    /* Without it the next start only skips some more. */
    g_file_set_contents_full(mark, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    return TRUE;
}
