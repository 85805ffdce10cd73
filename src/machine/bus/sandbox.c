/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Sandbox's methods for its life cycle. */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "common/json.h"
#include "machine/account/reach.h"
#include "machine/bus/replay.h"
#include "machine/node/console.h"
#include "machine/records/sandbox-spec.h"
#include "machine/sandbox/create.h"
#include "machine/sandbox/delete.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/fork.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/snapshot.h"
#include "machine/sandbox/stop.h"
#include "machine/sandbox/timers.h"
#include "machine/sandbox/update.h"

static GVariant *reply_sandbox(const CroftSandbox *sandbox, GError **error)
{
    return croft_reply_one(croft_sandbox_describe(sandbox, TRUE, error));
}

static CroftSandbox *lock(CroftBusRequest *request, GError **error)
{
    return croft_sandbox_lock(request->host, request->sandbox, error);
}

static GTimeSpan span_if(gboolean is_given, GTimeSpan span)
{
    return is_given ? span : CROFT_SPAN_UNCHANGED;
}

GVariant *croft_handle_describe(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(request->host, request->sandbox, error);

    return sandbox != NULL ? reply_sandbox(sandbox, error) : NULL;
}

GVariant *croft_handle_update(CroftBusRequest *request, const CroftUpdateOptions *options,
                              GError **error)
{
    CroftChanges changes = {
        .idle_stop = span_if(options->has_idle_stop_minutes, options->idle_stop_minutes),
        .ttl = span_if(options->has_ttl_seconds, options->ttl_seconds),
        .delete_after = span_if(options->has_delete_after_seconds, options->delete_after_seconds),
        .auto_resume = span_if(options->has_auto_resume_seconds, options->auto_resume_seconds),
        .retention = span_if(options->has_retention_seconds, options->retention_seconds),
        .has_ttl_drops_memory = options->has_ttl_drops_memory,
        .ttl_drops_memory = options->ttl_drops_memory,
        .labels = options->labels,
    };

    if (!croft_bus_check_labels(changes.labels, error) ||
        !croft_sandbox_update(request->host, request->sandbox, &changes, error))
        return NULL;
    return croft_handle_describe(request, error);
}

GVariant *croft_handle_delete(CroftBusRequest *request, GError **error)
{
    return croft_sandbox_delete(request->host, request->sandbox, error) ? croft_call_reply_nothing()
                                                                        : NULL;
}

GVariant *croft_handle_get_logs(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(request->host, request->sandbox, error);

    if (sandbox == NULL)
        return NULL;

    g_autoptr(GBytes) text = croft_console_read(sandbox->id, sandbox->machine);
    return croft_reply_one(g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, text, TRUE));
}

GVariant *croft_handle_suspend(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = lock(request, error);

    return sandbox != NULL && croft_sandbox_suspend(sandbox, CROFT_CAUSE_NONE, error)
               ? reply_sandbox(sandbox, error)
               : NULL;
}

GVariant *croft_handle_stop(CroftBusRequest *request, const CroftStopOptions *options,
                            GError **error)
{
    g_autoptr(CroftSandbox) sandbox = lock(request, error);
    CroftCause cause = options->cold ? CROFT_CAUSE_COLD : CROFT_CAUSE_USER;

    if (sandbox == NULL)
        return NULL;
    if (options->wait)
        return croft_sandbox_stop(sandbox, cause, error) ? reply_sandbox(sandbox, error) : NULL;
    return croft_sandbox_stop_nowait(g_steal_pointer(&sandbox), cause, error)
               ? croft_handle_describe(request, error)
               : NULL;
}

GVariant *croft_handle_resume(CroftBusRequest *request, const CroftResumeOptions *options,
                              GError **error)
{
    CroftSizeRequest size = CROFT_BUS_SIZE(options);
    g_autoptr(CroftSandbox) sandbox = lock(request, error);

    return sandbox != NULL && croft_sandbox_resume(sandbox, &size, error)
               ? reply_sandbox(sandbox, error)
               : NULL;
}

GVariant *croft_handle_reboot(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = lock(request, error);

    return sandbox != NULL && croft_sandbox_reboot(sandbox, error) ? reply_sandbox(sandbox, error)
                                                                   : NULL;
}

static GVariant *describe_copies(GPtrArray *copies, GTimeSpan paused_for, GError **error)
{
    g_auto(GVariantBuilder) list = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));

    for (guint i = 0; i < copies->len; i++) {
        GVariant *floating = croft_sandbox_describe(copies->pdata[i], TRUE, error);

        if (floating == NULL)
            return NULL;

        g_autoptr(GVariant) description = g_variant_ref_sink(floating);
        GVariant *paused = g_variant_new_double((double)paused_for / G_TIME_SPAN_MILLISECOND);
        g_variant_builder_add_value(&list,
                                    croft_json_object_prepend(description, "pausedMs", paused));
    }
    return g_variant_builder_end(&list);
}

static GVariant *reply_keyed(CroftBusRequest *request, const CroftKeyedCall *call,
                             CroftMakeFunc make, gpointer data, GError **error)
{
    g_autoptr(GVariant) result = croft_replay_or_make(request, call, make, data, error);

    return croft_reply_one(result);
}

static GVariant *make_copies(CroftBusRequest *request, gpointer data,
                             const CroftIdempotency *idempotency, GError **error)
{
    g_autoptr(CroftSandbox) parent = lock(request, error);
    CroftForkRequest *fork = data;
    GTimeSpan paused_for = 0;

    fork->idempotency = idempotency;

    g_autoptr(GPtrArray) copies =
        parent != NULL ? croft_sandbox_fork(parent, fork, &paused_for, error) : NULL;
    for (guint i = 0; copies != NULL && i < copies->len; i++) {
        const CroftSandbox *copy = copies->pdata[i];

        if (!croft_reach_add(request->host, &request->owner, copy->id, error))
            return NULL;
    }
    return copies != NULL ? describe_copies(copies, paused_for, error) : NULL;
}

GVariant *croft_handle_fork(CroftBusRequest *request, const CroftForkOptions *options,
                            GError **error)
{
    CroftForkRequest fork = {
        .name = options->name,
        .count = options->count,
        .disk_only = options->disk_only,
        .isolated = options->isolated,
        .no_env = options->no_env,
        .ttl = span_if(options->has_ttl_seconds, options->ttl_seconds),
        .delete_after = options->delete_after_seconds,
    };
    CroftKeyedCall call = {CROFT_MAKE_COPIES, options->idempotency_key, request->sandbox};

    return reply_keyed(request, &call, make_copies, &fork, error);
}

static const char *name_maker(const CroftRights *rights)
{
    gboolean is_restricted = rights->owner.sandbox[0] != '\0';

    if (is_restricted && rights->guest[0] != '\0')
        return CROFT_MADE_BY_GUEST;
    return is_restricted || rights->owner.maker[0] != '\0' ? CROFT_MADE_BY_KEY
                                                           : CROFT_MADE_BY_OWNER;
}

static GVariant *make_snapshot(CroftBusRequest *request, gpointer data,
                               const CroftIdempotency *idempotency, GError **error)
{
    const CroftSnapshotOptions *save = data;
    g_autoptr(CroftSandbox) sandbox = lock(request, error);
    g_autoptr(CroftSnapshot) snapshot =
        sandbox != NULL ? croft_snapshot_save(sandbox, save->name, name_maker(&request->rights),
                                              save->memory, save->labels, idempotency, error)
                        : NULL;

    if (snapshot == NULL || !croft_reach_add(request->host, &request->owner, snapshot->id, error))
        return NULL;
    return croft_snapshot_describe(snapshot, error);
}

GVariant *croft_handle_snapshot(CroftBusRequest *request, const CroftSnapshotOptions *options,
                                GError **error)
{
    CroftKeyedCall call = {CROFT_MAKE_SNAPSHOT, options->idempotency_key, request->sandbox};

    if (!croft_bus_check_labels(options->labels, error))
        return NULL;
    return reply_keyed(request, &call, make_snapshot, (gpointer)options, error);
}

GVariant *croft_handle_rollback(CroftBusRequest *request, const CroftRollbackOptions *options,
                                GError **error)
{
    g_autoptr(CroftSandbox) sandbox = lock(request, error);

    return sandbox != NULL && croft_sandbox_roll_back(sandbox, options->snapshot, error)
               ? reply_sandbox(sandbox, error)
               : NULL;
}
