/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/transits.h"

#include <glib/gi18n.h>

#include "machine/base/queue.h"
#include "machine/records/row.h"

static const char *const role_names[CROFT_N_ROLES] = {
    "", "leaving", "arriving", "recovering", "astray",
};

gboolean croft_transit_read(CroftHost *host, const char *id, CroftTransit *transit, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT * FROM transits WHERE sandbox = ?", "s", id);

    *transit = (CroftTransit){CROFT_ROLE_NONE};
    if (rows == NULL || rows->len == 0)
        return rows != NULL;

    GVariant *row = rows->pdata[0];
    do
        transit->role++;
    while (transit->role < CROFT_ROLE_ASTRAY &&
           !g_str_equal(role_names[transit->role], croft_vardict_text(row, "role")));
    g_strlcpy(transit->peer, croft_vardict_text(row, "peer"), sizeof transit->peer);
    transit->revision = croft_vardict_number(row, "revision");
    return TRUE;
}

gboolean croft_transit_begin(CroftHost *host, const char *id, CroftRole role, const char *peer,
                             gint64 revision, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT OR REPLACE INTO transits VALUES (?, ?, ?, ?)", "sssx", id,
                                role_names[role], peer, revision);
}

gboolean croft_transit_end(CroftHost *host, const char *id, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM transits WHERE sandbox = ?", "s", id);
}

gboolean croft_transit_add_event(CroftHost *host, const char *id, const char *type,
                                 const char *peer, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "INSERT INTO events (owner, time, type, sandbox, name, state,"
                                " reason) SELECT owner, ?, ?, id, name, state, ? FROM sandboxes"
                                " WHERE id = ?",
                                "xsss", g_get_real_time(), type, peer, id);
}

GStrv croft_transits_list_unfinished(CroftHost *host, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        "SELECT sandbox AS id FROM transits UNION SELECT id FROM sandboxes"
        " INDEXED BY sandboxes_stopped_to_move WHERE stop_cause = 'move' AND state = 'stopped'",
        "");

    return croft_rows_get_texts(rows, "id");
}

typedef struct {
    CroftHost *host;
    const char *id;
    CroftTransactionFunc func;
    gpointer data;
    CroftTransit transit;
} Change;

static gboolean change_unless_in_transit(gpointer data, GError **error)
{
    Change *change = data;

    return croft_transit_read(change->host, change->id, &change->transit, error) &&
           (change->transit.role != CROFT_ROLE_NONE || change->func(change->data, error));
}

gboolean croft_records_change_sandbox(CroftHost *host, const char *id, CroftTransactionFunc func,
                                      gpointer data, GError **error)
{
    Change change = {host, id, func, data};
    g_autoptr(CroftLock) lock = NULL;

    while (croft_database_transact(host->records, CROFT_COMMIT_DURABLE, change_unless_in_transit,
                                   &change, error)) {
        if (change.transit.role == CROFT_ROLE_NONE)
            return TRUE;
        if (lock != NULL)
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                              _("The sandbox is between two hosts: try again"));
        if ((lock = croft_lock_acquire(host->queues, id, CROFT_PRIORITY_NORMAL, error)) == NULL)
            break;
    }
    return FALSE;
}
