/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/account/events.h"

#include <glib/gi18n.h>

#include "common/paths.h"
#include "machine/base/vardict.h"
#include "machine/bus/methods.h"

/* Far more than can be added between two durable commits. */
#define IDS_SKIPPED_AT_BOOT 100000

gint64 croft_events_get_last(CroftHost *host, GError **error)
{
    g_autoptr(GVariant) row =
        croft_database_get(host->records, error,
                           "SELECT max(seq) AS id FROM sqlite_sequence WHERE name = 'events'", "");

    return row != NULL ? croft_row_number(row, "id") : -1;
}

static GVariant *describe(GVariant *row)
{
    static const char *const texts[] = {"type", "owner", "sandbox",  "snapshot",
                                        "name", "state", "previous", "reason"};
    GVariantBuilder fields = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);

    croft_vardict_add_number(&fields, "id", croft_row_number(row, "id"));
    croft_vardict_add_time(&fields, "time", croft_row_number(row, "time"));
    for (gsize i = 0; i < G_N_ELEMENTS(texts); i++)
        croft_vardict_add_text(&fields, texts[i], croft_row_text(row, texts[i]));
    if (croft_row_text(row, "budget") != NULL) {
        croft_vardict_add_real(&fields, "used", croft_row_real(row, "used"));
        croft_vardict_add_real(&fields, "limit", croft_row_real(row, "budget"));
    }
    return g_variant_builder_end(&fields);
}

/* A name means the newest sandbox that had it. */
static char *find_sandbox(CroftHost *host, const CroftOwner *owner, const char *name,
                          GError **error)
{
    g_autofree char *quoted = croft_quote(name);
    g_autoptr(GVariant) row = croft_database_get(
        host->records, error,
        "SELECT coalesce((SELECT id FROM sandboxes WHERE id = ?1 AND (owner = ?2 OR ?3)),"
        " (SELECT id FROM sandboxes WHERE owner = ?2 AND name = ?1),"
        " (SELECT sandbox FROM events WHERE sandbox = ?1 AND (owner = ?2 OR ?3) LIMIT 1),"
        " (SELECT sandbox FROM events WHERE owner = ?2 AND name = ?1 AND snapshot IS NULL"
        "  ORDER BY id DESC LIMIT 1)) AS id",
        "sxi", name, owner->id, owner->is_root);
    const char *id = row != NULL ? croft_row_text(row, "id") : NULL;

    if (id != NULL && croft_owner_sees(owner, id))
        return g_strdup(id);
    if (row != NULL)
        croft_fail(error, CROFT_ERROR_NOT_FOUND, _("There is no sandbox %s, and no event of one"),
                   quoted);
    return NULL;
}

static GPtrArray *select_events(CroftHost *host, const CroftEventsQuery *query, const char *sandbox,
                                gint64 last, GError **error)
{
    const char *whose = query->all_owners ? "" : "e.owner = ?1 AND";
    g_autofree char *sql = g_strdup_printf(
        "SELECT e.id, time, type, (SELECT name FROM owners WHERE id = e.owner) AS owner, sandbox,"
        " snapshot, name, state, previous, reason, used, budget FROM events e"
        " WHERE %s e.id > ?3 AND e.id <= ?4 ORDER BY e.id %s LIMIT ?5",
        sandbox != NULL ? "sandbox = ?2 AND" : whose, query->newest ? "DESC" : "");

    return croft_database_query(host->records, error, sql, "xsxxx", query->owner->id, sandbox,
                                query->after, last, query->limit + !query->newest);
}

/* Tells a follower who was away too long. Asked after the events, so that no pruning goes unseen.
 */
static gboolean add_gap(CroftHost *host, const CroftEventsQuery *query, GPtrArray *rows,
                        GError **error)
{
    g_autoptr(GPtrArray) gap = croft_database_query(
        host->records, error,
        "SELECT last_expired_event AS id, ? AS time, 'events.expired' AS type, name AS owner"
        " FROM accounts JOIN owners ON owners.id = owner"
        " WHERE (? OR owner = ?) AND last_expired_event > ? ORDER BY 1 DESC LIMIT 1",
        "xixx", g_get_real_time() - CROFT_EVENTS_AGE_MAX, query->all_owners, query->owner->id,
        query->after);

    if (gap != NULL && gap->len > 0 &&
        (rows->len == 0 ||
         croft_row_number(gap->pdata[0], "id") < croft_row_number(rows->pdata[0], "id")))
        g_ptr_array_insert(rows, 0, g_variant_ref(gap->pdata[0]));
    return gap != NULL;
}

GVariant *croft_events_list(CroftHost *host, const CroftEventsQuery *query, GError **error)
{
    GVariantBuilder page = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE_VARDICT);
    GVariantBuilder events = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    const char *tie = query->owner->sandbox[0] != '\0' ? query->owner->sandbox : NULL;
    g_autofree char *sandbox = NULL;
    g_autoptr(GPtrArray) rows = NULL;
    gint64 last = croft_events_get_last(host, error);

    if (last < 0 ||
        (query->sandbox != NULL &&
         (sandbox = find_sandbox(host, query->owner, query->sandbox, error)) == NULL) ||
        (rows = select_events(host, query, sandbox != NULL ? sandbox : tie, last, error)) == NULL ||
        (query->after > 0 && !query->newest && !add_gap(host, query, rows, error)))
        return NULL;

    guint count = MIN(rows->len, query->limit);
    for (guint i = 0; i < count; i++)
        g_variant_builder_add_value(&events,
                                    describe(rows->pdata[query->newest ? count - 1 - i : i]));
    g_variant_builder_add(&page, "{sv}", "events", g_variant_builder_end(&events));
    if (count < rows->len) {
        last = count > 0 ? croft_row_number(rows->pdata[count - 1], "id") : query->after;
        g_variant_builder_add(&page, "{sv}", "next",
                              g_variant_new_printf("%" G_GINT64_FORMAT, last));
    }
    croft_vardict_add_number(&page, "last", MAX(last, query->after));
    return g_variant_builder_end(&page);
}

void croft_events_announce(CroftHost *host)
{
    g_dbus_connection_emit_signal(croft_service_bus(host->service), NULL, CROFT_MANAGER_PATH,
                                  CROFT_BUS_NAME ".Fleet", "EventsAdded", NULL, NULL);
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
    if (!croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                              "UPDATE sqlite_sequence SET seq = seq + ? WHERE name = 'events'", "i",
                              IDS_SKIPPED_AT_BOOT))
        return FALSE;
    /* Without it the next start only skips some more. */
    g_file_set_contents_full(mark, "", 0, G_FILE_SET_CONTENTS_NONE, 0600, NULL);
    return TRUE;
}

gboolean croft_events_prune(CroftHost *host, int most, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "DELETE FROM events WHERE time < ?1"
                                " AND (SELECT time FROM events ORDER BY id LIMIT 1) < ?1"
                                " AND id IN (SELECT id FROM events ORDER BY id LIMIT ?2)",
                                "xi", g_get_real_time() - CROFT_EVENTS_AGE_MAX, most);
}
