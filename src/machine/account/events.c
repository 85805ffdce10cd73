/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/events.h"

#include "common/paths.h"
#include "common/vardict.h"

/* Far more than can be added between two durable commits. */
#define IDS_SKIPPED_AT_BOOT 100000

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
    croft_vardict_add_text(&fields, "reason", event->reason);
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

/*
 * Adds events.expired if some of those asked for were pruned. It runs after the query, so that no
 * pruning is missed.
 */
static gboolean add_gap(CroftHost *host, const CroftEventsQuery *query, GPtrArray *records,
                        GError **error)
{
    g_autoptr(GPtrArray) gap = croft_records_list_expired_events(host, query, error);

    if (gap != NULL && gap->len > 0 && (records->len == 0 || id_at(gap, 0) < id_at(records, 0)))
        g_ptr_array_insert(records, 0, g_ptr_array_steal_index(gap, 0));
    return gap != NULL;
}

GVariant *croft_events_list(CroftHost *host, const CroftEventsQuery *query, GError **error)
{
    GVariantBuilder page = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GVariantBuilder events = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const char *only = query->owner->sandbox[0] != '\0' ? query->owner->sandbox : NULL;
    g_autofree char *sandbox = NULL;
    g_autoptr(GPtrArray) records = NULL;
    gint64 last = croft_events_get_last(host, error);

    if (last < 0 ||
        (query->sandbox != NULL && (sandbox = croft_records_find_in_events(
                                        host, query->owner, query->sandbox, error)) == NULL) ||
        (records = croft_records_list_events(host, query, sandbox != NULL ? sandbox : only, last,
                                             error)) == NULL ||
        (query->after > 0 && !query->newest && !add_gap(host, query, records, error)))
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
