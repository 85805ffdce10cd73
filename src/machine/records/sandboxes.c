/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/records/sandboxes.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/base/journal.h"
#include "machine/sandbox/unit-sync.h"

#define SELECT_SANDBOXES                                                                           \
    "SELECT s.*, o.name AS owner_name FROM sandboxes s JOIN owners o ON o.id = s.owner "

static const char *const state_names[CROFT_N_STATES] = {
    "starting", "running", "suspended", "stopping", "stopped", "failed",
};

static const char *const cause_names[CROFT_N_CAUSES] = {
    NULL, "user", "cold", "idle", "deadline", "host", "guest", "reboot", "budget", "memory", "disk",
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

static const char *text_of(GVariantDict *columns, const char *name)
{
    const char *text = NULL;

    g_variant_dict_lookup(columns, name, "&s", &text);
    return text;
}

static gint64 number_of(GVariantDict *columns, const char *name)
{
    gint64 number = 0;

    g_variant_dict_lookup(columns, name, "x", &number);
    return number;
}

static void fill(CroftSandbox *sandbox, GVariant *row)
{
    /* Searching so wide a row for each column would cost more than the query. */
    GVariantDict *columns = g_variant_dict_new(row);

    g_ptr_array_add(sandbox->rows, columns);
    sandbox->id = text_of(columns, "id");
    sandbox->name = text_of(columns, "name");
    sandbox->owner = number_of(columns, "owner");
    sandbox->owner_name = text_of(columns, "owner_name");
    sandbox->state = index_of(text_of(columns, "state"), state_names, CROFT_N_STATES, CROFT_FAILED);
    sandbox->cause =
        index_of(text_of(columns, "stop_cause"), cause_names, CROFT_N_CAUSES, CROFT_CAUSE_USER);
    sandbox->reason = text_of(columns, "reason");
    sandbox->resume_reason = text_of(columns, "resume_reason");
    sandbox->resumes = number_of(columns, "resumes");
    sandbox->batch = text_of(columns, "batch");
    sandbox->image = text_of(columns, "image");
    sandbox->size = (CroftSize){number_of(columns, "cpus"), number_of(columns, "memory"),
                                number_of(columns, "disk")};
    sandbox->isolated = number_of(columns, "isolated") != 0;
    sandbox->no_env = number_of(columns, "no_env") != 0;
    sandbox->owner_access = g_strcmp0(text_of(columns, "access"), "owner") == 0;
    sandbox->created_at = number_of(columns, "created_at");
    sandbox->last_activity = number_of(columns, "last_activity");
    sandbox->idle_stop = number_of(columns, "idle_stop");
    sandbox->expires_at = number_of(columns, "expires_at");
    sandbox->delete_at = number_of(columns, "delete_at");
    sandbox->lease = number_of(columns, "lease");
    sandbox->lease_from = number_of(columns, "lease_from");
    sandbox->stopped_unfrozen = number_of(columns, "stopped_unfrozen") != 0;
    sandbox->stopped_starting = number_of(columns, "stopped_starting") != 0;
    sandbox->disk_item = text_of(columns, "disk_item");
    sandbox->memory_item = text_of(columns, "memory_item");
    sandbox->machine = text_of(columns, "machine");
    sandbox->base_item = text_of(columns, "base_item");
    sandbox->address_index = number_of(columns, "place");
    sandbox->networks = text_of(columns, "networks");
    sandbox->egress = text_of(columns, "egress");
    sandbox->identity = (CroftIdentity){
        (char *)text_of(columns, "guest_id"),
        (char *)text_of(columns, "host_key"),
        (char *)text_of(columns, "host_key_public"),
        (char *)text_of(columns, "mac"),
    };
}

CroftSandbox *croft_sandbox_from_row(CroftHost *host, GVariant *row)
{
    CroftSandbox *sandbox = g_new0(CroftSandbox, 1);

    sandbox->host = host;
    sandbox->rows = g_ptr_array_new_with_free_func((GDestroyNotify)g_variant_dict_unref);
    fill(sandbox, row);
    return sandbox;
}

void croft_sandbox_free(CroftSandbox *sandbox)
{
    g_clear_pointer(&sandbox->lock, croft_lock_release);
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
    CroftCause cause_before = sandbox->cause;

    if (row == NULL)
        return FALSE;
    fill(sandbox, row);
    if (sandbox->state != before || sandbox->cause != cause_before)
        croft_unit_sync_note(sandbox->host->unit_sync, sandbox->id);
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
