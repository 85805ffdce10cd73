/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/draft.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/access/env.h"
#include "machine/access/secrets.h"
#include "machine/capacity.h"
#include "machine/owner/history.h"
#include "machine/owner/lineage.h"
#include "machine/owner/pairs.h"
#include "machine/sandbox/launch.h"
#include "machine/vm/hardware.h"

#define INVENTED_NAME_ATTEMPTS 100

typedef struct {
    CroftHost *host;
    const CroftDraft *draft;
    guint count;
    GPtrArray *sandboxes;
} Batch;

static gboolean insert(CroftHost *host, const CroftDraft *draft, const char *id, const char *name,
                       GError **error)
{
    gint64 now = g_get_real_time();

    return croft_database_write(
        host->records, CROFT_COMMIT_LAZY, error,
        "INSERT INTO sandboxes (id, owner, name, state, image, cpus, memory, disk, isolated,"
        " no_env, created_at, last_activity, idle_stop, expires_at, delete_at, lease,"
        " networks, egress, access) VALUES (?, ?, ?, 'starting', ?, ?, ?, ?, ?, ?, ?, ?,"
        " nullif(?, 0), nullif(?, 0), nullif(?, 0), nullif(?, 0), ?, ?, ?)",
        "sxssxxxiixxxxxxsss", id, draft->owner, name, draft->image, draft->size.cpus,
        draft->size.memory, draft->size.disk, draft->isolated, draft->no_env, now, now,
        draft->idle_stop, draft->expires_at, draft->delete_at, draft->lease, draft->networks,
        draft->egress, draft->owner_access ? "owner" : "self");
}

static char *choose_name(const Batch *batch, guint number)
{
    if (batch->draft->name == NULL)
        return croft_name_invent();
    if (batch->count == 1)
        return g_strdup(batch->draft->name);
    return g_strdup_printf("%s-%u", batch->draft->name, number);
}

static gboolean insert_named(const Batch *batch, const char *id, guint number, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_autofree char *name = choose_name(batch, number);
        g_autoptr(GError) failure = NULL;

        if (!croft_name_check("sandbox", name, error))
            return FALSE;
        if (insert(batch->host, batch->draft, id, name, &failure))
            return TRUE;
        if (failure->code != CROFT_ERROR_NAME_TAKEN) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        if (batch->draft->name != NULL || attempt == INVENTED_NAME_ATTEMPTS)
            return croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                              _("You already have a sandbox named \"%s\": choose another name, or "
                                "delete that one"),
                              name);
    }
}

static gboolean add_pairs(CroftHost *host, const CroftDraft *draft, const char *id, GError **error)
{
    const char *parent = g_str_equal(draft->source_kind, "sandbox") ? draft->source_id : NULL;

    return (draft->isolated || draft->no_env ||
            croft_env_give(host, draft->owner, parent, id, error)) &&
           (!draft->inherits_labels ||
            croft_pairs_copy(host, draft->source_id, id, CROFT_LABELS, error)) &&
           (!draft->inherits_variables ||
            croft_pairs_copy(host, draft->source_id, id, CROFT_VARIABLES, error)) &&
           croft_pairs_add(host, id, CROFT_LABELS, draft->labels, error) &&
           croft_pairs_add(host, id, CROFT_VARIABLES, draft->variables, error);
}

static gboolean record_all(gpointer data, GError **error)
{
    Batch *batch = data;
    CroftHost *host = batch->host;
    const CroftDraft *draft = batch->draft;
    g_autofree char *origin = g_strdup_printf("from %s %s", draft->source_kind, draft->source_name);

    for (guint number = 1; number <= batch->count; number++) {
        g_autofree char *id = croft_id_new();
        CroftSandbox *sandbox;

        if (!insert_named(batch, id, number, error) || !add_pairs(host, draft, id, error) ||
            !croft_lineage_set(host, id, draft->source_kind, draft->source_id, draft->source_name,
                               error) ||
            (sandbox = croft_sandbox_read(host, id, error)) == NULL)
            return FALSE;
        /* Nobody else knows the id yet, so this does not wait. */
        sandbox->turn = croft_turn_take(host->turns, id);
        g_ptr_array_add(batch->sandboxes, sandbox);
        croft_history_add(host, id, "create", origin);
        if (!croft_grants_add(host, draft->owner, id, draft->secrets, error))
            return FALSE;
    }
    return croft_capacity_admit(host, batch->count, &draft->size, TRUE, error);
}

GPtrArray *croft_draft_record(CroftHost *host, const CroftDraft *draft, guint count, GError **error)
{
    g_autoptr(GPtrArray) sandboxes =
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_sandbox_free);
    Batch batch = {host, draft, count, sandboxes};

    if (!croft_hardware_check_allowed(host, error) ||
        !croft_database_transact(host->records, CROFT_COMMIT_LAZY, record_all, &batch, error))
        return NULL;
    return g_steal_pointer(&sandboxes);
}

void croft_draft_abandon(CroftSandbox *sandbox, const GError *cause)
{
    g_autoptr(GError) error = NULL;

    if (croft_error_is_leaving(cause))
        return;
    croft_history_add(sandbox->host, sandbox->id, "fail", cause->message);
    if (!croft_sandbox_remove(sandbox, &error))
        croft_sandbox_log(sandbox, "%s", error->message);
}
