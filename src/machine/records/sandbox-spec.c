/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/sandbox-spec.h"

#include "machine/records/row.h"
#include "machine/records/sandboxes-private.h"

gboolean croft_sandbox_insert(CroftHost *host, const CroftSandboxSpec *spec, const char *id,
                              const char *name, const char *batch, GError **error)
{
    gint64 now = g_get_real_time();

    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "INSERT INTO sandboxes (id, owner, name, state, image, cpus, memory, disk, isolated,"
        " no_env, created_at, last_activity, idle_stop, expires_at, delete_at, lease,"
        " networks, egress, access, batch) VALUES (?, ?, ?, 'starting', ?, ?, ?, ?, ?, ?, ?, ?,"
        " nullif(?, 0), nullif(?, 0), nullif(?, 0), nullif(?, 0), ?, ?, ?, ?)",
        "sxssxxxiixxxxxxssss", id, spec->owner, name, spec->image, spec->size.cpus,
        spec->size.memory, spec->size.disk, spec->isolated, spec->no_env, now, now, spec->idle_stop,
        spec->expires_at, spec->delete_at, spec->lease, spec->networks, spec->egress,
        spec->owner_access ? "owner" : "self", batch);
}

gboolean croft_sandbox_write_times(CroftHost *host, const char *id, const CroftChanges *changes,
                                   GError **error)
{
    /* A new idle time counts from now, so that shortening it stops nothing at once. */
    return croft_database_write(
        host->records, CROFT_COMMIT_DURABLE, error,
        "UPDATE sandboxes SET"
        " idle_stop = CASE WHEN ?2 < 0 THEN idle_stop ELSE nullif(?2, 0) END,"
        " last_activity = iif(?2 > 0 AND machine NOT NULL, ?1, last_activity),"
        " expires_at = CASE WHEN ?3 < 0 THEN expires_at ELSE ?1 + nullif(?3, 0) END,"
        " delete_at = CASE WHEN ?4 >= 0 THEN ?1 + nullif(?4, 0)"
        " WHEN ?6 >= 0 AND at_rest AND (?6 > 0 OR retention NOT NULL)"
        " THEN coalesce(delete_at - retention, ?1) + nullif(?6, 0) ELSE delete_at END,"
        " auto_resume = CASE WHEN ?5 < 0 THEN auto_resume ELSE nullif(?5, 0) END,"
        " retention = CASE WHEN ?6 < 0 THEN retention ELSE nullif(?6, 0) END,"
        " ttl_drops_memory = iif(?7, ?8, ttl_drops_memory) WHERE id = ?9",
        "xxxxxxiis", g_get_real_time(), changes->idle_stop, changes->ttl, changes->delete_after,
        changes->auto_resume, changes->retention, changes->has_ttl_drops_memory,
        changes->ttl_drops_memory, id);
}

gboolean croft_sandbox_clear_deadline(CroftSandbox *sandbox, gint64 deadline, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error,
                             "expires_at = nullif(expires_at, ?)", "x", deadline);
}

gboolean croft_sandbox_set_image(CroftSandbox *sandbox, const char *image, GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_LAZY, error, "image = ?", "s", image);
}

gboolean croft_sandbox_set_policy(CroftSandbox *sandbox, const char *networks, const char *egress,
                                  GError **error)
{
    return CROFT_SANDBOX_SET(sandbox, CROFT_COMMIT_DURABLE, error,
                             "networks = coalesce(?, networks), egress = coalesce(?, egress)", "ss",
                             networks, egress);
}

gboolean croft_sandbox_delete_record(const CroftSandbox *sandbox, GError **error)
{
    return croft_database_write(sandbox->host->records, CROFT_COMMIT_DURABLE, error,
                                "DELETE FROM sandboxes WHERE id = ?", "s", sandbox->id);
}

gboolean croft_records_postpone_deletions(CroftHost *host, GTimeSpan span, gint64 now,
                                          GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE sandboxes SET delete_at = delete_at + ?1,"
                                " lease_from = min(max(lease_from, last_activity) + ?1, ?2)"
                                " WHERE delete_at NOT NULL OR lease NOT NULL",
                                "xx", span, now);
}

GStrv croft_batch_list(CroftHost *host, const char *batch, GError **error)
{
    GPtrArray *rows =
        croft_database_query(host->records, error,
                             "SELECT id FROM sandboxes WHERE batch = ? ORDER BY rowid", "s", batch);

    return croft_rows_get_texts(rows, "id");
}

gboolean croft_batch_mark_abandoned(CroftHost *host, const char *batch, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_LAZY, error,
                                "UPDATE sandboxes SET abandoned = TRUE WHERE batch = ?", "s",
                                batch);
}

static gboolean remove_half_made(gpointer data, GError **error)
{
    static const char *const steps[] = {
        "UPDATE sandboxes SET abandoned = TRUE WHERE batch IN"
        " (SELECT batch FROM sandboxes WHERE state = 'starting' AND disk_item IS NULL)",
        "DELETE FROM requests WHERE made IN (SELECT batch FROM sandboxes WHERE abandoned)",
        "DELETE FROM sandboxes WHERE abandoned",
    };

    for (gsize i = 0; i < G_N_ELEMENTS(steps); i++) {
        if (!croft_database_write(data, CROFT_COMMIT_DURABLE, error, steps[i], ""))
            return FALSE;
    }
    return TRUE;
}

gboolean croft_batch_recover(CroftHost *host, GError **error)
{
    return croft_database_transact(host->records, CROFT_COMMIT_DURABLE, remove_half_made,
                                   host->records, error);
}
