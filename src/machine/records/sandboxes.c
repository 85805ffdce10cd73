/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/sandboxes.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/base/journal.h"
#include "machine/records/records.h"
#include "machine/records/row.h"
#include "machine/records/sandboxes-private.h"

#define SELECT_SANDBOXES                                                                           \
    "SELECT s.*, o.name AS owner_name FROM sandboxes s JOIN owners o ON o.id = s.owner "

static const char *const state_names[CROFT_N_STATES] = {
    "starting", "running", "suspended", "stopping", "stopped", "failed",
};

static const char *const cause_names[CROFT_N_CAUSES] = {
    NULL,     "user",   "cold",   "idle", "deadline", "host",      "guest",
    "reboot", "budget", "memory", "disk", "move",     "host_lost",
};

const char *croft_state_name(CroftState state)
{
    return state_names[state];
}

const char *croft_cause_name(CroftCause cause)
{
    return cause_names[cause];
}

static int index_of(const char *name, const char *const *names, int count, int fallback)
{
    for (int i = 0; i < count; i++) {
        if (g_strcmp0(names[i], name) == 0)
            return i;
    }
    return fallback;
}

/* A CroftSandbox comes first, so that its fields have the same offsets in both. */
typedef struct {
    CroftSandbox sandbox;
    const char *state, *stop_cause, *access;
} Row;

CROFT_ROW_TYPE(row_type, Row, CROFT_COLUMN(CroftSandbox, id), CROFT_COLUMN(CroftSandbox, name),
               CROFT_COLUMN(CroftSandbox, owner), CROFT_COLUMN(CroftSandbox, owner_name),
               CROFT_COLUMN(CroftSandbox, reason), CROFT_COLUMN(CroftSandbox, resume_reason),
               CROFT_COLUMN(CroftSandbox, resumes), CROFT_COLUMN(CroftSandbox, batch),
               CROFT_COLUMN(CroftSandbox, image), CROFT_COLUMN_AS(CroftSandbox, size.cpus, "cpus"),
               CROFT_COLUMN_AS(CroftSandbox, size.memory, "memory"),
               CROFT_COLUMN_AS(CroftSandbox, size.disk, "disk"),
               CROFT_COLUMN(CroftSandbox, isolated), CROFT_COLUMN(CroftSandbox, no_env),
               CROFT_COLUMN(CroftSandbox, created_at), CROFT_COLUMN(CroftSandbox, last_activity),
               CROFT_COLUMN(CroftSandbox, idle_stop), CROFT_COLUMN(CroftSandbox, expires_at),
               CROFT_COLUMN(CroftSandbox, ttl_drops_memory),
               CROFT_COLUMN(CroftSandbox, auto_resume), CROFT_COLUMN(CroftSandbox, retention),
               CROFT_COLUMN(CroftSandbox, delete_at), CROFT_COLUMN(CroftSandbox, lease),
               CROFT_COLUMN(CroftSandbox, lease_from), CROFT_COLUMN(CroftSandbox, stopped_unfrozen),
               CROFT_COLUMN(CroftSandbox, stopped_starting), CROFT_COLUMN(CroftSandbox, disk_item),
               CROFT_COLUMN(CroftSandbox, memory_item), CROFT_COLUMN(CroftSandbox, machine),
               CROFT_COLUMN(CroftSandbox, base_item),
               CROFT_COLUMN_AS(CroftSandbox, identity.guest_id, "guest_id"),
               CROFT_COLUMN_AS(CroftSandbox, identity.host_key, "host_key"),
               CROFT_COLUMN_AS(CroftSandbox, identity.host_key_public, "host_key_public"),
               CROFT_COLUMN_AS(CroftSandbox, identity.mac, "mac"),
               CROFT_COLUMN_AS(CroftSandbox, address_index, "place"),
               CROFT_COLUMN(CroftSandbox, networks), CROFT_COLUMN(CroftSandbox, egress),
               CROFT_COLUMN(Row, state), CROFT_COLUMN(Row, stop_cause), CROFT_COLUMN(Row, access));

/* Takes @row. Earlier ones are kept, since callers may still hold their strings. */
static void fill(CroftSandbox *sandbox, GVariant *row)
{
    Row *decoded = croft_row_decode(&row_type, row);

    decoded->sandbox.host = sandbox->host;
    decoded->sandbox.lock = sandbox->lock;
    decoded->sandbox.rows = sandbox->rows;
    *sandbox = decoded->sandbox;
    g_ptr_array_add(sandbox->rows, decoded);
    sandbox->state = index_of(decoded->state, state_names, CROFT_N_STATES, CROFT_FAILED);
    sandbox->cause = index_of(decoded->stop_cause, cause_names, CROFT_N_CAUSES, CROFT_CAUSE_USER);
    sandbox->owner_access = g_str_equal(decoded->access, "owner");
}

/* Takes @row, which may be NULL. */
static CroftSandbox *from_row(CroftHost *host, GVariant *row)
{
    if (row == NULL)
        return NULL;

    CroftSandbox *sandbox = g_new0(CroftSandbox, 1);
    sandbox->host = host;
    sandbox->rows = g_ptr_array_new_with_free_func(g_free);
    fill(sandbox, row);
    return sandbox;
}

void croft_sandbox_free(CroftSandbox *sandbox)
{
    g_clear_pointer(&sandbox->lock, croft_lock_release);
    g_ptr_array_unref(sandbox->rows);
    g_free(sandbox);
}

static GVariant *explain_missing(GVariant *row, const char *name, GError **error)
{
    if (row == NULL) {
        g_autofree char *quoted = croft_quote(name);

        croft_error_reword_missing(error, _("There is no sandbox %s: \"croft list\" shows yours"),
                                   quoted);
    }
    return row;
}

static GVariant *read_row(CroftHost *host, const char *id, GError **error)
{
    GVariant *row =
        croft_database_get(host->records, error, SELECT_SANDBOXES "WHERE s.id = ?", "s", id);

    return explain_missing(row, id, error);
}

CroftSandbox *croft_sandbox_read(CroftHost *host, const char *id, GError **error)
{
    return from_row(host, read_row(host, id, error));
}

CroftSandbox *croft_sandbox_read_locked(CroftHost *host, const char *id, CroftLock *lock,
                                        GError **error)
{
    CroftSandbox *sandbox = lock != NULL ? croft_sandbox_read(host, id, error) : NULL;

    if (sandbox != NULL)
        sandbox->lock = lock;
    else if (lock != NULL)
        croft_lock_release(lock);
    return sandbox;
}

CroftSandbox *croft_sandbox_find(CroftHost *host, const CroftOwner *owner, const char *name,
                                 GError **error)
{
    GVariant *row = croft_database_get(
        host->records, error,
        croft_id_is_valid(name)
            ? SELECT_SANDBOXES "WHERE s.id = ?1 AND (s.owner = ?2 AND " CROFT_IS_NO_BUILDS " OR ?3)"
                               " AND ?4 IN ('', s.id)"
            : SELECT_SANDBOXES "WHERE s.name = ?1 AND s.owner = ?2 AND " CROFT_IS_NO_BUILDS
                               " AND ?4 IN ('', s.id)",
        "sxis", name, owner->id, owner->is_root, owner->sandbox);

    return from_row(host, explain_missing(row, name, error));
}

CroftSandbox *croft_sandbox_find_by_machine(CroftHost *host, const char *machine)
{
    return from_row(host, croft_database_get(host->records, NULL,
                                             SELECT_SANDBOXES "WHERE s.machine = ?", "s", machine));
}

char *croft_sandbox_find_id_by_machine(CroftHost *host, const char *machine)
{
    g_autoptr(GVariant) row = croft_database_get(
        host->records, NULL, "SELECT id FROM sandboxes WHERE machine = ?", "s", machine);

    return row != NULL ? g_strdup(croft_vardict_text(row, "id")) : NULL;
}

GPtrArray *croft_sandboxes_from_rows(CroftHost *host, GPtrArray *rows)
{
    g_autoptr(GPtrArray) taken = rows;

    if (taken == NULL)
        return NULL;

    GPtrArray *list = g_ptr_array_new_full(taken->len, (GDestroyNotify)croft_sandbox_free);
    for (guint i = 0; i < taken->len; i++)
        g_ptr_array_add(list, from_row(host, g_variant_ref(taken->pdata[i])));
    return list;
}

GPtrArray *croft_sandbox_list(CroftHost *host, const CroftOwner *owner, GError **error)
{
    GPtrArray *rows = croft_database_query(
        host->records, error,
        SELECT_SANDBOXES "WHERE ? OR (s.owner = ? AND ? IN ('', s.id) AND " CROFT_IS_NO_BUILDS ")"
                         " ORDER BY s.rowid",
        "ixs", owner == NULL, owner != NULL ? owner->id : 0, owner != NULL ? owner->sandbox : "");

    return croft_sandboxes_from_rows(host, rows);
}

gint64 croft_sandbox_count_owned(CroftHost *host, gint64 owner, GError **error)
{
    GVariant *row =
        croft_database_get(host->records, error,
                           "SELECT count(*) AS count FROM sandboxes WHERE owner = ?", "x", owner);

    return croft_row_take_number(row, "count");
}

gboolean croft_sandbox_reread(CroftSandbox *sandbox, GError **error)
{
    GVariant *row = read_row(sandbox->host, sandbox->id, error);
    CroftState before = sandbox->state;
    CroftCause cause_before = sandbox->cause;

    if (row == NULL)
        return FALSE;
    fill(sandbox, row);
    if (sandbox->state != before || sandbox->cause != cause_before)
        sandbox->host->on_sandbox_changed(sandbox->host, sandbox->id);
    return TRUE;
}

gboolean croft_sandbox_count(CroftHost *host, gint64 counts[CROFT_N_STATES], GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT state, count(*) AS count FROM sandboxes GROUP BY state", "");

    memset(counts, 0, CROFT_N_STATES * sizeof *counts);
    for (guint i = 0; rows != NULL && i < rows->len; i++)
        counts[index_of(croft_vardict_text(rows->pdata[i], "state"), state_names, CROFT_N_STATES,
                        CROFT_FAILED)] += croft_vardict_number(rows->pdata[i], "count");
    return rows != NULL;
}

void croft_sandbox_log(const CroftSandbox *sandbox, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    croft_journal_log(sandbox->id, "Sandbox %s: %s", sandbox->id, text);
}

gboolean croft_sandbox_fail_state(const CroftSandbox *sandbox, GError **error)
{
    if (sandbox->state == CROFT_FAILED)
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("Sandbox \"%s\" has failed (%s): \"croft resume %s\" starts it again"),
                          sandbox->name, sandbox->reason, sandbox->name);
    return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                      _("Sandbox \"%s\" is %s: \"croft resume %s\" makes it run"), sandbox->name,
                      croft_state_name(sandbox->state), sandbox->name);
}
