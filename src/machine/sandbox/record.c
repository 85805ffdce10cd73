/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/record.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/fleet/journal.h"
#include "machine/sandbox/mirror.h"

#define SELECT_SANDBOXES                                                                           \
    "SELECT s.*, o.name AS owner_name FROM sandboxes s JOIN owners o ON o.id = s.owner "

static const char *const state_names[CROFT_N_STATES] = {
    "starting", "running", "suspended", "stopping", "stopped", "failed",
};

static const char *const cause_names[CROFT_N_CAUSES] = {
    NULL, "user", "cold", "idle", "deadline", "host", "guest", "reboot", "budget", "memory",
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

static void fill(CroftSandbox *sandbox, GVariant *row)
{
    g_ptr_array_add(sandbox->rows, g_variant_ref(row));
    sandbox->id = croft_row_text(row, "id");
    sandbox->name = croft_row_text(row, "name");
    sandbox->owner = croft_row_number(row, "owner");
    sandbox->owner_name = croft_row_text(row, "owner_name");
    sandbox->state =
        index_of(croft_row_text(row, "state"), state_names, CROFT_N_STATES, CROFT_FAILED);
    sandbox->cause =
        index_of(croft_row_text(row, "stop_cause"), cause_names, CROFT_N_CAUSES, CROFT_CAUSE_USER);
    sandbox->reason = croft_row_text(row, "reason");
    sandbox->resume_reason = croft_row_text(row, "resume_reason");
    sandbox->resumes = croft_row_number(row, "resumes");
    sandbox->batch = croft_row_text(row, "batch");
    sandbox->image = croft_row_text(row, "image");
    sandbox->size = (CroftSize){croft_row_number(row, "cpus"), croft_row_number(row, "memory"),
                                croft_row_number(row, "disk")};
    sandbox->isolated = croft_row_number(row, "isolated") != 0;
    sandbox->no_env = croft_row_number(row, "no_env") != 0;
    sandbox->owner_access = g_strcmp0(croft_row_text(row, "access"), "owner") == 0;
    sandbox->created_at = croft_row_number(row, "created_at");
    sandbox->last_activity = croft_row_number(row, "last_activity");
    sandbox->idle_stop = croft_row_number(row, "idle_stop");
    sandbox->expires_at = croft_row_number(row, "expires_at");
    sandbox->delete_at = croft_row_number(row, "delete_at");
    sandbox->lease = croft_row_number(row, "lease");
    sandbox->disk_item = croft_row_text(row, "disk_item");
    sandbox->memory_item = croft_row_text(row, "memory_item");
    sandbox->machine = croft_row_text(row, "machine");
    sandbox->base_item = croft_row_text(row, "base_item");
    sandbox->place = croft_row_number(row, "place");
    sandbox->networks = croft_row_text(row, "networks");
    sandbox->egress = croft_row_text(row, "egress");
    sandbox->identity = (CroftIdentity){
        (char *)croft_row_text(row, "guest_id"),
        (char *)croft_row_text(row, "host_key"),
        (char *)croft_row_text(row, "host_key_public"),
        (char *)croft_row_text(row, "mac"),
    };
}

CroftSandbox *croft_sandbox_from_row(CroftHost *host, GVariant *row)
{
    CroftSandbox *sandbox = g_new0(CroftSandbox, 1);

    sandbox->host = host;
    sandbox->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_unref);
    fill(sandbox, row);
    return sandbox;
}

void croft_sandbox_free(CroftSandbox *sandbox)
{
    g_clear_pointer(&sandbox->turn, croft_turn_end);
    g_ptr_array_unref(sandbox->rows);
    g_free(sandbox);
}

static void fail_missing(const char *name, GError **error)
{
    g_autofree char *quoted = croft_quote(name);

    g_clear_error(error);
    croft_fail(error, CROFT_ERROR_NOT_FOUND,
               _("There is no sandbox %s: \"croft list\" shows yours"), quoted);
}

static GVariant *explain_missing(GVariant *row, const char *name, GError **error)
{
    if (row == NULL && error != NULL && (*error)->code == CROFT_ERROR_NOT_FOUND)
        fail_missing(name, error);
    return row;
}

static GVariant *read_row(CroftHost *host, const char *id, GError **error)
{
    return explain_missing(
        croft_database_get(host->records, error, SELECT_SANDBOXES "WHERE s.id = ?", "s", id), id,
        error);
}

CroftSandbox *croft_sandbox_read(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(GVariant) row = read_row(host, id, error);

    return row != NULL ? croft_sandbox_from_row(host, row) : NULL;
}

CroftSandbox *croft_sandbox_find(CroftHost *host, const CroftOwner *owner, const char *name,
                                 GError **error)
{
    g_autoptr(GVariant) row =
        croft_id_is_valid(name)
            ? croft_database_get(host->records, error,
                                 SELECT_SANDBOXES "WHERE s.id = ? AND (s.owner = ? OR ?)", "sxi",
                                 name, owner->id, owner->is_root)
            : croft_database_get(host->records, error,
                                 SELECT_SANDBOXES "WHERE s.name = ? AND s.owner = ?", "sx", name,
                                 owner->id);

    if (row != NULL && !croft_owner_sees(owner, croft_row_text(row, "id"))) {
        fail_missing(name, error);
        return NULL;
    }
    return explain_missing(row, name, error) != NULL ? croft_sandbox_from_row(host, row) : NULL;
}

GPtrArray *croft_sandbox_list(CroftHost *host, const CroftOwner *owner, GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, SELECT_SANDBOXES "WHERE ? OR s.owner = ? ORDER BY s.rowid", "ix",
        owner == NULL, owner != NULL ? owner->id : 0);

    if (rows == NULL)
        return NULL;

    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)croft_sandbox_free);
    for (guint i = 0; i < rows->len; i++) {
        if (owner == NULL || croft_owner_sees(owner, croft_row_text(rows->pdata[i], "id")))
            g_ptr_array_add(list, croft_sandbox_from_row(host, rows->pdata[i]));
    }
    return list;
}

gboolean croft_sandbox_count(CroftHost *host, gint64 counts[CROFT_N_STATES], GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error, "SELECT state, count(*) AS count FROM sandboxes GROUP BY state", "");

    memset(counts, 0, CROFT_N_STATES * sizeof *counts);
    for (guint i = 0; rows != NULL && i < rows->len; i++)
        counts[index_of(croft_row_text(rows->pdata[i], "state"), state_names, CROFT_N_STATES,
                        CROFT_FAILED)] += croft_row_number(rows->pdata[i], "count");
    return rows != NULL;
}

gboolean croft_sandbox_reread(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GVariant) row = read_row(sandbox->host, sandbox->id, error);
    CroftState before = sandbox->state;

    if (row == NULL)
        return FALSE;
    fill(sandbox, row);
    if (sandbox->state != before)
        croft_mirror_note(sandbox->host->mirror, sandbox->id);
    return TRUE;
}

gboolean croft_sandbox_set_state(CroftSandbox *sandbox, CroftState state, GError **error)
{
    return croft_sandbox_set(sandbox, CROFT_COMMIT_LAZY, error, "state = ?", "s",
                             croft_state_name(state));
}

void croft_sandbox_touch(CroftSandbox *sandbox)
{
    g_autoptr(GError) error = NULL;

    sandbox->last_activity = g_get_real_time();
    if (!croft_database_write(sandbox->host->records, CROFT_COMMIT_LAZY, &error,
                              "UPDATE sandboxes SET last_activity = ? WHERE id = ?", "xs",
                              sandbox->last_activity, sandbox->id))
        croft_sandbox_log(sandbox, "its activity was not noted: %s", error->message);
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
