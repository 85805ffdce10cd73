/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Closing the host, for a shutdown or by a drain, and opening it again. */
#include <glib/gi18n.h>

#include "common/notice.h"
#include "machine/account/quota.h"
#include "machine/admin/admin.h"
#include "machine/admin/evacuate.h"
#include "machine/base/operation.h"
#include "machine/base/parallel.h"
#include "machine/cluster/cluster.h"
#include "machine/node/pool/pool.h"
#include "machine/node/volume-server.h"
#include "machine/records/instance.h"
#include "machine/records/selection.h"
#include "machine/sandbox/move.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/stop.h"

#define SANDBOXES_AT_ONCE_MAX 16
#define POLL_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)

typedef gboolean (*Action)(CroftHost *host, const char *id, GError **error);

typedef struct {
    CroftHost *host;
    Action action;
    GPtrArray *owners; /* for each, an array of ids */
    guint share;       /* how many of one owner's are worked on at once */
    GError *first_error;
} Round;

typedef struct {
    Round *round;
    GPtrArray *ids;
} Share;

static gboolean act_on_sandbox(guint index, gpointer data, GError **unused)
{
    Round *round = ((Share *)data)->round;
    const char *id = ((Share *)data)->ids->pdata[index];
    /* Its own, so that interrupting one sandbox's leaves the others alone. */
    g_autoptr(CroftOperation) operation = croft_operation_new(NULL);
    CroftOperation *call = croft_operation_get();
    g_autoptr(GError) error = NULL;

    croft_operation_set(operation);
    gboolean done = round->action(round->host, id, &error);
    croft_operation_set(call);
    /* An operation that interrupts this one stops or deletes the sandbox anyway. */
    if (done || g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND) ||
        error->domain == CROFT_OPERATION_ERROR)
        return TRUE;
    g_prefix_error(&error, "Sandbox %s: ", id);
    g_message("%s", error->message);
    if (g_atomic_pointer_compare_and_exchange(&round->first_error, NULL, error))
        error = NULL;
    return TRUE;
}

static gboolean act_on_owner(guint index, gpointer data, GError **error)
{
    Share share = {data, ((Round *)data)->owners->pdata[index]};

    return croft_parallel(share.ids->len, share.round->share, act_on_sandbox, &share, error);
}

/* The ids belong to @selected. */
static GPtrArray *group_by_owner(GPtrArray *selected)
{
    GPtrArray *owners = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);

    for (guint i = 0; i < selected->len; i++) {
        const CroftSandboxSummary *sandbox = selected->pdata[i];

        if (i == 0 ||
            sandbox->owner != ((const CroftSandboxSummary *)selected->pdata[i - 1])->owner)
            g_ptr_array_add(owners, g_ptr_array_new());
        g_ptr_array_add(owners->pdata[owners->len - 1], (char *)sandbox->id);
    }
    return owners;
}

/* Each owner has threads of their own, so that nobody waits for another's guests. */
static gboolean act_on_all(CroftHost *host, Action action, GError **error)
{
    g_autoptr(GPtrArray) selected =
        croft_records_select(host, CROFT_SELECT_UP_OR_SAVED_BY_HOST, error);

    if (selected == NULL)
        return FALSE;

    g_autoptr(GPtrArray) owners = group_by_owner(selected);
    guint threads = MIN(2 * g_get_num_processors(), SANDBOXES_AT_ONCE_MAX);
    Round round = {host, action, owners, MAX(threads / MAX(owners->len, 1), 1)};

    if (!croft_parallel(owners->len, owners->len, act_on_owner, &round, error))
        return FALSE;
    if (round.first_error == NULL)
        return TRUE;
    g_propagate_error(error, round.first_error);
    return FALSE;
}

static gboolean save(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock_for_stop(host, id, error);

    /* The host may have been opened again since the round began. */
    return sandbox != NULL && (!croft_host_is_closed(host, CROFT_CLOSED_AT_ALL) ||
                               croft_sandbox_stop(sandbox, CROFT_CAUSE_HOST, error));
}

static gboolean save_all(CroftHost *host, GError **error)
{
    croft_pools_retire(host->pools, NULL);

    gboolean saved = act_on_all(host, save, error);
    croft_pools_await_refill(host->pools);
    croft_machines_await_discarded(host, NULL);
    return saved;
}

static gboolean restore(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, error);
    g_autoptr(GError) failure = NULL;

    if (sandbox == NULL)
        return FALSE;
    if (sandbox->cause != CROFT_CAUSE_HOST || croft_sandbox_is_down(sandbox) ||
        croft_sandbox_resume(sandbox, NULL, &failure))
        return TRUE;
    if (!croft_error_is_quota(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    /* An owner's quota is not a failure of the host. */
    croft_sandbox_log(sandbox, "it stays stopped: %s", failure->message);
    return TRUE;
}

static gboolean open_again(CroftHost *host, CroftClosed cause, GError **error)
{
    gboolean restored = TRUE;

    g_atomic_int_inc(&host->restoring);
    g_atomic_int_and(&host->closed, ~cause);
    if (!croft_host_is_closed(host, CROFT_CLOSED_AT_ALL)) {
        croft_pools_review(host->pools);
        restored = act_on_all(host, restore, error);
    }
    g_atomic_int_add(&host->restoring, -1);
    return restored;
}

gboolean croft_admin_save_all(CroftHost *host, GError **error)
{
    g_atomic_int_or(&host->closed, CROFT_CLOSED_FOR_SHUTDOWN);
    return save_all(host, error);
}

gboolean croft_admin_restore_all(CroftHost *host, GError **error)
{
    return open_again(host, CROFT_CLOSED_FOR_SHUTDOWN, error);
}

gboolean croft_admin_recall_drain(CroftHost *host, GError **error)
{
    g_autofree CroftInstance *instance = croft_records_get_instance(host, error);

    if (instance != NULL && instance->drained)
        g_atomic_int_or(&host->closed, CROFT_CLOSED_BY_DRAIN);
    return instance != NULL;
}

static gboolean await_quiet(CroftHost *host, GTimeSpan grace, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + grace;

    while (g_get_monotonic_time() < deadline && croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN)) {
        g_autoptr(GPtrArray) up = croft_records_select(host, CROFT_SELECT_UP, error);

        if (up == NULL || g_cancellable_set_error_if_cancelled(host->exiting, error))
            return FALSE;
        if (up->len == 0)
            break;
        g_usleep(POLL_INTERVAL);
    }
    return TRUE;
}

static gboolean close_for_drain(CroftHost *host, GTimeSpan grace, GError **error)
{
    /* Admissions are transactions, so none that saw an open host outlasts the write. */
    guint before = g_atomic_int_or(&host->closed, CROFT_CLOSED_BY_DRAIN);

    if (!croft_records_set_drained(host, TRUE, error)) {
        g_atomic_int_and(&host->closed, before | ~CROFT_CLOSED_BY_DRAIN);
        return FALSE;
    }
    croft_cluster_note_change(host);
    croft_notice(CROFT_NOTICE_DRAINED, "The host is being drained");
    return await_quiet(host, grace, error);
}

static gboolean finish_drain(CroftHost *host, GError **error)
{
    if (croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN) &&
        !(save_all(host, error) && croft_volume_servers_stop(host, error)))
        return FALSE;
    return croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN) ||
           croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The drain was undone before it ended"));
}

gboolean croft_admin_drain(CroftHost *host, GTimeSpan grace, GError **error)
{
    return close_for_drain(host, grace, error) && finish_drain(host, error);
}

GVariant *croft_admin_evacuate(CroftHost *host, GTimeSpan grace, GError **error)
{
    g_autoptr(GVariant) outcomes = NULL;

    return croft_move_check_cluster(host, error) && close_for_drain(host, grace, error) &&
                   (outcomes = croft_evacuate(host, error)) != NULL && finish_drain(host, error)
               ? g_steal_pointer(&outcomes)
               : NULL;
}

gboolean croft_admin_undrain(CroftHost *host, GError **error)
{
    if (!croft_records_set_drained(host, FALSE, error))
        return FALSE;
    croft_cluster_note_change(host);
    g_message("The host is no longer drained");
    return open_again(host, CROFT_CLOSED_BY_DRAIN, error);
}
