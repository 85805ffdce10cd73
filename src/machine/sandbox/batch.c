/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/batch.h"

#include <glib/gi18n.h>

#include "common/names.h"
#include "machine/account/env.h"
#include "machine/account/history.h"
#include "machine/account/idempotency.h"
#include "machine/account/mounts.h"
#include "machine/account/quota.h"
#include "machine/account/secrets.h"
#include "machine/base/signals.h"
#include "machine/node/capacity.h"
#include "machine/node/hardware.h"
#include "machine/records/idempotency.h"
#include "machine/records/lineage.h"
#include "machine/records/pairs.h"
#include "machine/records/records.h"
#include "machine/sandbox/delete.h"

#define INVENTED_NAME_ATTEMPTS 100

typedef struct {
    CroftHost *host;
    const CroftSandboxSpec *spec;
    guint count;
    GPtrArray *sandboxes;
    char id[CROFT_ID_LENGTH + 1]; /* that of its first sandbox */
} Batch;

static char *choose_name(const Batch *batch, guint number)
{
    if (batch->spec->name == NULL)
        return croft_name_invent();
    if (batch->count == 1)
        return g_strdup(batch->spec->name);
    return g_strdup_printf("%s-%u", batch->spec->name, number);
}

static gboolean insert_named(const Batch *batch, const char *id, guint number, GError **error)
{
    for (int attempt = 1;; attempt++) {
        g_autofree char *name = choose_name(batch, number);
        g_autoptr(GError) failure = NULL;

        if (!croft_name_check("sandbox", name, error))
            return FALSE;
        if (croft_sandbox_insert(batch->host, batch->spec, id, name, batch->id, &failure))
            return TRUE;
        if (failure->code != CROFT_ERROR_NAME_TAKEN) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        if (batch->spec->name != NULL || attempt == INVENTED_NAME_ATTEMPTS)
            return croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                              _("You already have a sandbox named \"%s\": choose another name, or "
                                "delete that one"),
                              name);
    }
}

static gboolean add_pairs(CroftHost *host, const CroftSandboxSpec *spec, const char *id,
                          GError **error)
{
    const char *parent = g_str_equal(spec->source_kind, "sandbox") ? spec->source_id : NULL;

    return (spec->isolated || spec->no_env ||
            croft_env_give(host, spec->owner, parent, id, error)) &&
           (!spec->inherits_labels ||
            croft_pairs_copy(host, spec->source_id, id, CROFT_LABELS, error)) &&
           (!spec->inherits_variables ||
            croft_pairs_copy(host, spec->source_id, id, CROFT_VARIABLES, error)) &&
           croft_pairs_add(host, id, CROFT_LABELS, spec->labels, error) &&
           croft_pairs_add(host, id, CROFT_VARIABLES, spec->variables, error);
}

static gboolean add_volumes(CroftHost *host, const CroftSandboxSpec *spec, const char *id,
                            GError **error)
{
    if (g_str_equal(spec->source_kind, "sandbox"))
        return croft_records_copy_mounts(host, spec->source_id, id, spec->only_reads_volumes,
                                         error);
    return croft_mounts_add(host, spec->caller, id, spec->volumes, error);
}

static gboolean record_all(gpointer data, GError **error)
{
    Batch *batch = data;
    CroftHost *host = batch->host;
    const CroftSandboxSpec *spec = batch->spec;
    g_autofree char *origin = g_strdup_printf("from %s %s", spec->source_kind, spec->source_name);

    for (guint number = 1; number <= batch->count; number++) {
        g_autofree char *id = spec->build != NULL ? g_strdup(spec->build) : croft_id_new();
        CroftSandbox *sandbox;

        if (number == 1)
            g_strlcpy(batch->id, id, sizeof batch->id);
        if (!insert_named(batch, id, number, error) || !add_pairs(host, spec, id, error) ||
            !croft_lineage_set(host, id, spec->source_kind, spec->source_id, spec->source_name,
                               error) ||
            (sandbox = croft_sandbox_read(host, id, error)) == NULL)
            return FALSE;
        /* Nobody else knows the id yet, so this lock is free. */
        sandbox->lock = croft_lock_wait(host->queues, id);
        g_ptr_array_add(batch->sandboxes, sandbox);
        if (!croft_grants_add(host, spec->owner, id, spec->secrets, error) ||
            !add_volumes(host, spec, id, error))
            return FALSE;
    }
    /* A build's disk is not storage: only what is kept of it is. */
    if (!croft_quota_admit(host, spec->owner,
                           (CroftGrowth){batch->count, TRUE, TRUE, spec->build == NULL}, error) ||
        !croft_capacity_admit(host, batch->count, &spec->size, TRUE, error) ||
        !croft_idempotency_record(spec->idempotency, batch->id, error))
        return FALSE;
    for (guint i = 0; i < batch->count; i++)
        croft_history_add(host, ((CroftSandbox *)batch->sandboxes->pdata[i])->id, "create", origin);
    return TRUE;
}

GPtrArray *croft_batch_record(CroftHost *host, const CroftSandboxSpec *spec, guint count,
                              GError **error)
{
    g_autoptr(GPtrArray) sandboxes =
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_sandbox_free);
    Batch batch = {host, spec, count, sandboxes};

    if (!croft_hardware_check_allowed(host, error) ||
        !croft_records_transact(host, CROFT_COMMIT_LAZY, record_all, &batch, error))
        return NULL;
    croft_signal_events_added(host);
    return g_steal_pointer(&sandboxes);
}

/* A crash while a batch is being removed must leave none of it to a retry. */
static gboolean mark_abandoned(gpointer data, GError **error)
{
    const CroftSandbox *sandbox = data;

    return croft_batch_mark_abandoned(sandbox->host, sandbox->batch, error) &&
           croft_idempotency_forget(sandbox->host, sandbox->batch, error);
}

void croft_batch_abandon(CroftSandbox *sandbox, const GError *cause)
{
    g_autoptr(GError) error = NULL;

    if (croft_error_is_exiting(cause))
        return;
    croft_history_add(sandbox->host, sandbox->id, "fail", cause->message);
    if (!croft_records_transact(sandbox->host, CROFT_COMMIT_LAZY, mark_abandoned, sandbox,
                                &error) ||
        !croft_sandbox_remove(sandbox, &error))
        croft_sandbox_log(sandbox, "%s", error->message);
}
