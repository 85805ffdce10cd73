/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A Sandbox's methods for its life cycle. */
#include <glib/gi18n.h>

#include "common/json.h"
#include "machine/account/reach.h"
#include "machine/bus/methods.h"
#include "machine/bus/replay.h"
#include "machine/node/console.h"
#include "machine/sandbox/create.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/fork.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/snapshot.h"
#include "machine/sandbox/stop.h"
#include "machine/sandbox/timers.h"

static GVariant *reply_sandbox(const CroftSandbox *sandbox, GError **error)
{
    return croft_reply_one(croft_sandbox_describe(sandbox, TRUE, error));
}

static CroftSandbox *begin(CroftBusRequest *request, GError **error)
{
    return croft_sandbox_lock(request->host, request->sandbox, error);
}

static GVariant *handle_describe(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(request->host, request->sandbox, error);

    return sandbox != NULL ? reply_sandbox(sandbox, error) : NULL;
}

static GVariant *handle_update(CroftBusRequest *request, GError **error)
{
    CroftChanges changes = {CROFT_SPAN_UNCHANGED, CROFT_SPAN_UNCHANGED, CROFT_SPAN_UNCHANGED};
    const CroftOption known[] = {
        {"labels", CROFT_OPTION_MAP, &changes.labels},
        {"idleStopMinutes", CROFT_OPTION_MINUTES, &changes.idle_stop, 0, CROFT_TTL_MAX},
        {"ttlSeconds", CROFT_OPTION_SECONDS, &changes.ttl, 0, CROFT_TTL_MAX},
        {"deleteAfterSeconds", CROFT_OPTION_SECONDS, &changes.delete_after, 0,
         CROFT_DELETE_AFTER_MAX},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_check_labels(changes.labels, error) ||
        !croft_sandbox_update(request->host, request->sandbox, &changes, error))
        return NULL;
    return handle_describe(request, error);
}

static GVariant *handle_delete(CroftBusRequest *request, GError **error)
{
    return croft_sandbox_delete(request->host, request->sandbox, error) ? croft_call_reply_nothing()
                                                                        : NULL;
}

static GVariant *handle_get_logs(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_read(request->host, request->sandbox, error);

    if (sandbox == NULL)
        return NULL;

    g_autoptr(GBytes) text = croft_console_read(sandbox->id, sandbox->machine);
    return croft_reply_one(g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, text, TRUE));
}

static GVariant *handle_suspend(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = begin(request, error);

    return sandbox != NULL && croft_sandbox_suspend(sandbox, CROFT_CAUSE_NONE, error)
               ? reply_sandbox(sandbox, error)
               : NULL;
}

static GVariant *handle_stop(CroftBusRequest *request, GError **error)
{
    gboolean cold = FALSE, wait = TRUE;
    const CroftOption known[] = {
        {"cold", CROFT_OPTION_BOOLEAN, &cold},
        {"wait", CROFT_OPTION_BOOLEAN, &wait},
        {NULL},
    };
    g_autoptr(CroftSandbox) sandbox =
        croft_options_parse(request->options, known, error) ? begin(request, error) : NULL;
    CroftCause cause = cold ? CROFT_CAUSE_COLD : CROFT_CAUSE_USER;

    if (sandbox == NULL)
        return NULL;
    if (wait)
        return croft_sandbox_stop(sandbox, cause, error) ? reply_sandbox(sandbox, error) : NULL;
    return croft_sandbox_stop_nowait(g_steal_pointer(&sandbox), cause, error)
               ? handle_describe(request, error)
               : NULL;
}

static GVariant *handle_resume(CroftBusRequest *request, GError **error)
{
    CroftSizeRequest size = {0};
    const CroftOption known[] = {CROFT_SIZE_OPTIONS(size), {NULL}};
    g_autoptr(CroftSandbox) sandbox =
        croft_options_parse(request->options, known, error) ? begin(request, error) : NULL;

    return sandbox != NULL && croft_sandbox_resume(sandbox, &size, error)
               ? reply_sandbox(sandbox, error)
               : NULL;
}

static GVariant *handle_reboot(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = begin(request, error);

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
    g_autoptr(CroftSandbox) parent = begin(request, error);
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

static GVariant *handle_fork(CroftBusRequest *request, GError **error)
{
    CroftForkRequest fork = {.count = 1, .ttl = CROFT_SPAN_UNCHANGED};
    CroftKeyedCall call = {CROFT_MAKE_COPIES, NULL, request->sandbox};
    const CroftOption known[] = {
        {"name", CROFT_OPTION_STRING, &fork.name},
        {"count", CROFT_OPTION_INTEGER, &fork.count, 1, CROFT_FORK_COUNT_MAX},
        {"diskOnly", CROFT_OPTION_BOOLEAN, &fork.disk_only},
        {"isolated", CROFT_OPTION_BOOLEAN, &fork.isolated},
        {"noEnv", CROFT_OPTION_BOOLEAN, &fork.no_env},
        {"ttlSeconds", CROFT_OPTION_SECONDS, &fork.ttl, 0, CROFT_TTL_MAX},
        {"deleteAfterSeconds", CROFT_OPTION_SECONDS, &fork.delete_after, 0, CROFT_DELETE_AFTER_MAX},
        {"idempotencyKey", CROFT_OPTION_STRING, &call.key},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error))
        return NULL;
    return reply_keyed(request, &call, make_copies, &fork, error);
}

typedef struct {
    const char *name;
    gboolean memory;
    GVariant *labels;
} SnapshotRequest;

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
    const SnapshotRequest *save = data;
    g_autoptr(CroftSandbox) sandbox = begin(request, error);
    g_autoptr(CroftSnapshot) snapshot =
        sandbox != NULL ? croft_snapshot_save(sandbox, save->name, name_maker(&request->rights),
                                              save->memory, save->labels, idempotency, error)
                        : NULL;

    if (snapshot == NULL || !croft_reach_add(request->host, &request->owner, snapshot->id, error))
        return NULL;
    return croft_snapshot_describe(snapshot, error);
}

static GVariant *handle_snapshot(CroftBusRequest *request, GError **error)
{
    CroftKeyedCall call = {CROFT_MAKE_SNAPSHOT, NULL, request->sandbox};
    SnapshotRequest save = {0};
    const CroftOption known[] = {
        {"name", CROFT_OPTION_STRING, &save.name},
        {"memory", CROFT_OPTION_BOOLEAN, &save.memory},
        {"labels", CROFT_OPTION_MAP, &save.labels},
        {"idempotencyKey", CROFT_OPTION_STRING, &call.key},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_require(save.name != NULL, "name", error) ||
        !croft_bus_check_labels(save.labels, error))
        return NULL;
    return reply_keyed(request, &call, make_snapshot, &save, error);
}

static GVariant *handle_rollback(CroftBusRequest *request, GError **error)
{
    const char *snapshot = NULL;
    const CroftOption known[] = {{"snapshot", CROFT_OPTION_STRING, &snapshot}, {NULL}};
    g_autoptr(CroftSandbox) sandbox = NULL;

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_require(snapshot != NULL, "snapshot", error) ||
        (sandbox = begin(request, error)) == NULL ||
        !croft_sandbox_roll_back(sandbox, snapshot, error))
        return NULL;
    return reply_sandbox(sandbox, error);
}

const CroftMethod croft_sandbox_methods[] = {
    {"Describe", CROFT_ACTION_VIEW, handle_describe},
    {"GetLogs", CROFT_ACTION_VIEW, handle_get_logs},
    {"Update", CROFT_ACTION_MANAGE, handle_update, TRUE},
    {"Delete", CROFT_ACTION_MANAGE, handle_delete},
    {"Suspend", CROFT_ACTION_MANAGE, handle_suspend},
    {"Stop", CROFT_ACTION_MANAGE, handle_stop, TRUE},
    {"Resume", CROFT_ACTION_MANAGE, handle_resume, TRUE},
    {"Reboot", CROFT_ACTION_MANAGE, handle_reboot},
    {"Fork", CROFT_ACTION_MANAGE, handle_fork, TRUE},
    {"Snapshot", CROFT_ACTION_MANAGE, handle_snapshot, TRUE},
    {"Rollback", CROFT_ACTION_MANAGE, handle_rollback, TRUE},
    {NULL},
};
