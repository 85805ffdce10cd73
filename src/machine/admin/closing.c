/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Closing the host, for a shutdown or by a drain, and opening it again. */
#include <glib/gi18n.h>

#include "common/notice.h"
#include "machine/admin/admin.h"
#include "machine/fleet/quota.h"
#include "machine/parallel.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/settle.h"
#include "machine/sandbox/stop.h"
#include "machine/vm/pool.h"

#define SANDBOXES_AT_ONCE_MAX 16
#define LOOK_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    CroftHost *host;
    gboolean (*func)(CroftSandbox *sandbox, GError **error);
    GPtrArray *rows;
    GError *first_error;
} Round;

static gboolean visit(guint index, gpointer data, GError **unused)
{
    Round *round = data;
    const char *id = croft_row_text(round->rows->pdata[index], "id");
    g_autoptr(GError) error = NULL;
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_begin(round->host, id, &error);

    if ((sandbox != NULL && round->func(sandbox, &error)) ||
        g_error_matches(error, CROFT_ERROR, CROFT_ERROR_NOT_FOUND))
        return TRUE;
    g_prefix_error(&error, "Sandbox %s: ", id);
    g_message("%s", error->message);
    if (g_atomic_pointer_compare_and_exchange(&round->first_error, NULL, error))
        error = NULL;
    return TRUE;
}

static gboolean go_round(CroftHost *host, gboolean (*func)(CroftSandbox *, GError **),
                         GError **error)
{
    g_autoptr(GPtrArray) rows = croft_database_query(
        host->records, error,
        "SELECT id FROM sandboxes WHERE state NOT IN ('stopped', 'failed') OR stop_cause = 'host'"
        " ORDER BY last_activity DESC",
        "");
    Round round = {host, func, rows};

    if (rows == NULL ||
        !croft_parallel(rows->len, MIN(2 * g_get_num_processors(), SANDBOXES_AT_ONCE_MAX), visit,
                        &round, error))
        return FALSE;
    if (round.first_error == NULL)
        return TRUE;
    g_propagate_error(error, round.first_error);
    return FALSE;
}

static gboolean save(CroftSandbox *sandbox, GError **error)
{
    /* The host may have been opened again since the round began. */
    return !croft_host_is_closed(sandbox->host, CROFT_CLOSED_AT_ALL) ||
           croft_sandbox_stop(sandbox, CROFT_CAUSE_HOST, error);
}

static gboolean save_all(CroftHost *host, GError **error)
{
    croft_pools_retire(host->pools, NULL);

    gboolean saved = go_round(host, save, error);
    croft_pools_await_refill(host->pools);
    croft_machines_await_discarded(host, NULL);
    return saved;
}

static gboolean restore(CroftSandbox *sandbox, GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (sandbox->cause != CROFT_CAUSE_HOST || croft_sandbox_is_down(sandbox) ||
        croft_sandbox_resume(sandbox, NULL, &failure))
        return TRUE;
    if (!croft_error_is_quota(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    /* That is its owner's affair, and no failure of the host's. */
    croft_sandbox_log(sandbox, "it stays stopped: %s", failure->message);
    return TRUE;
}

static gboolean open_again(CroftHost *host, CroftClosed cause, GError **error)
{
    g_atomic_int_and(&host->closed, ~cause);
    if (croft_host_is_closed(host, CROFT_CLOSED_AT_ALL))
        return TRUE;
    croft_pools_review(host->pools);
    return go_round(host, restore, error);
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

static gboolean record_drain(CroftHost *host, gboolean drained, GError **error)
{
    return croft_database_write(host->records, CROFT_COMMIT_DURABLE, error,
                                "UPDATE instance SET drained = ?", "x", (gint64)drained);
}

gboolean croft_admin_recall_drain(CroftHost *host, GError **error)
{
    g_autoptr(GVariant) row =
        croft_database_get(host->records, error, "SELECT drained FROM instance", "");

    if (row != NULL && croft_row_number(row, "drained") != 0)
        g_atomic_int_or(&host->closed, CROFT_CLOSED_BY_DRAIN);
    return row != NULL;
}

static gboolean await_quiet(CroftHost *host, GTimeSpan grace, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + grace;

    while (g_get_monotonic_time() < deadline && croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN)) {
        g_autoptr(GVariant) up = croft_database_get(
            host->records, error,
            "SELECT count(*) AS count FROM sandboxes WHERE state NOT IN ('stopped', 'failed')", "");

        if (up == NULL || g_cancellable_set_error_if_cancelled(host->leaving, error))
            return FALSE;
        if (croft_row_number(up, "count") == 0)
            break;
        g_usleep(LOOK_INTERVAL);
    }
    return TRUE;
}

gboolean croft_admin_drain(CroftHost *host, GTimeSpan grace, GError **error)
{
    /* Admissions are transactions, so none that saw an open host outlasts the write. */
    guint before = g_atomic_int_or(&host->closed, CROFT_CLOSED_BY_DRAIN);

    if (!record_drain(host, TRUE, error)) {
        g_atomic_int_and(&host->closed, before | ~CROFT_CLOSED_BY_DRAIN);
        return FALSE;
    }
    croft_notice(CROFT_NOTICE_DRAINED, "The host is being drained");
    if (!await_quiet(host, grace, error) ||
        (croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN) && !save_all(host, error)))
        return FALSE;
    return croft_host_is_closed(host, CROFT_CLOSED_BY_DRAIN) ||
           croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The drain was undone before it ended"));
}

gboolean croft_admin_undrain(CroftHost *host, GError **error)
{
    if (!record_drain(host, FALSE, error))
        return FALSE;
    g_message("The host is no longer drained");
    return open_again(host, CROFT_CLOSED_BY_DRAIN, error);
}
