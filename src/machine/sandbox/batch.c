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
#include "machine/cluster/directory.h"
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
    GStrv ids, names; /* the first id is the batch's */
    guint taken;      /* the position of a name that was refused */
} Batch;

static char *choose_name(const Batch *batch, guint position)
{
    if (batch->spec->name == NULL)
        return croft_name_invent();
    if (batch->count == 1)
        return g_strdup(batch->spec->name);
    return g_strdup_printf("%s-%u", batch->spec->name, position + 1);
}

/* A transaction of etcd's cannot name a key twice. */
static gboolean set_name(Batch *batch, guint position, GError **error)
{
    char *name = choose_name(batch, position);

    while (g_strv_contains((const char *const *)batch->names, name)) {
        g_free(name);
        name = croft_name_invent();
    }
    g_free(batch->names[position]);
    batch->names[position] = name;
    return croft_name_check("sandbox", name, error);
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

    g_ptr_array_set_size(batch->sandboxes, 0);
    for (guint i = 0; i < batch->count; i++) {
        const char *id = batch->ids[i];
        CroftSandbox *sandbox;

        batch->taken = i;
        if (!croft_sandbox_insert(host, spec, id, batch->names[i], batch->ids[0], error) ||
            !add_pairs(host, spec, id, error) ||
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
    batch->taken = batch->count;
    /* A build's disk is not storage: only what is kept of it is. */
    if (!croft_quota_admit(host, spec->owner,
                           (CroftGrowth){batch->count, TRUE, TRUE, spec->build == NULL}, error) ||
        !croft_capacity_admit(host, batch->count, &spec->size, TRUE, error) ||
        !croft_idempotency_record(spec->idempotency, batch->ids[0], error))
        return FALSE;
    for (guint i = 0; i < batch->count; i++)
        croft_history_add(host, ((CroftSandbox *)batch->sandboxes->pdata[i])->id, "create", origin);
    return TRUE;
}

static gboolean reserve_and_record(Batch *batch, GError **error)
{
    g_autoptr(CroftReservation) reservation = NULL;

    batch->taken = batch->count;
    /* A build's sandbox is seen by nobody. */
    if (batch->spec->build == NULL &&
        (reservation = croft_directory_reserve(
             batch->host, CROFT_KIND_SANDBOX, batch->spec->owner, (const char *const *)batch->ids,
             (const char *const *)batch->names, &batch->taken, error)) == NULL)
        return FALSE;
    return croft_quota_transact(batch->host, CROFT_COMMIT_LAZY, record_all, batch, error);
}

static gboolean record_named(Batch *batch, GError **error)
{
    for (guint i = 0; i < batch->count; i++) {
        if (!set_name(batch, i, error))
            return FALSE;
    }
    for (int attempt = 1;; attempt++) {
        g_autoptr(GError) failure = NULL;

        /* New ones each time, as etcd may still have entries of the last. */
        for (guint i = 0; i < batch->count; i++) {
            g_free(batch->ids[i]);
            batch->ids[i] =
                batch->spec->build != NULL ? g_strdup(batch->spec->build) : croft_id_new();
        }
        if (reserve_and_record(batch, &failure))
            return TRUE;
        if (failure->code != CROFT_ERROR_NAME_TAKEN || batch->taken == batch->count) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return FALSE;
        }
        if (batch->spec->name != NULL || attempt == INVENTED_NAME_ATTEMPTS)
            return croft_fail(error, CROFT_ERROR_NAME_TAKEN,
                              _("You already have a sandbox named \"%s\": choose another name, or "
                                "delete that one"),
                              batch->names[batch->taken]);
        if (!set_name(batch, batch->taken, error))
            return FALSE;
    }
}

GPtrArray *croft_batch_record(CroftHost *host, const CroftSandboxSpec *spec, guint count,
                              GError **error)
{
    g_autoptr(GPtrArray) sandboxes =
        g_ptr_array_new_with_free_func((GDestroyNotify)croft_sandbox_free);
    g_auto(GStrv) ids = g_new0(char *, count + 1), names = g_new0(char *, count + 1);
    Batch batch = {host, spec, count, sandboxes, ids, names};

    if (!croft_hardware_check_allowed(host, error) || !record_named(&batch, error))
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
