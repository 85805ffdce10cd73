/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/deadlines.h"

#include "machine/account/budget.h"
#include "machine/account/history.h"
#include "machine/node/capacity.h"
#include "machine/records/sandbox-spec.h"
#include "machine/records/sandbox-status.h"
#include "machine/sandbox/delete.h"
#include "machine/sandbox/idle.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/stop.h"

static gboolean has_passed(gint64 time)
{
    return time != 0 && time <= g_get_real_time();
}

/* For the history; NULL if it stays. */
static const char *why_delete(CroftSandbox *sandbox)
{
    if (sandbox != NULL && has_passed(sandbox->delete_at))
        return "its time was up";
    return sandbox != NULL && croft_sandbox_lease_is_over(sandbox) ? "its lease ran out" : NULL;
}

void croft_sandbox_delete_if_due(CroftHost *host, const char *id)
{
    g_autoptr(CroftSandbox) seen = croft_sandbox_read(host, id, NULL);

    if (why_delete(seen) == NULL)
        return;

    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock_for_delete(host, id, NULL);
    g_autoptr(GError) error = NULL;
    const char *why = why_delete(sandbox);

    if (why == NULL)
        return;
    croft_history_add(host, id, "delete", why);
    if (!croft_sandbox_remove(sandbox, &error))
        croft_sandbox_log(sandbox, "it could not be deleted; retrying: %s", error->message);
}

static CroftCause why_stop(CroftSandbox *sandbox, gboolean may_be_idle, gboolean ask_guest)
{
    /* Until it has a disk, nothing of it has run. */
    if (sandbox == NULL || sandbox->disk_item == NULL)
        return CROFT_CAUSE_NONE;
    if (sandbox->state != CROFT_STOPPED && sandbox->state != CROFT_FAILED &&
        croft_budget_is_spent(sandbox->host, sandbox->owner))
        return CROFT_CAUSE_BUDGET;
    if (has_passed(sandbox->expires_at))
        return CROFT_CAUSE_DEADLINE;
    return may_be_idle && croft_sandbox_is_idle(sandbox, ask_guest) ? CROFT_CAUSE_IDLE
                                                                    : CROFT_CAUSE_NONE;
}

static gboolean stop(CroftSandbox *sandbox, CroftCause cause, GError **error)
{
    gint64 deadline = sandbox->expires_at;

    if (!croft_sandbox_stop(sandbox, cause, error)) {
        if (cause == CROFT_CAUSE_IDLE)
            croft_sandbox_touch(sandbox);
        return FALSE;
    }
    /* It may have been renewed meanwhile. */
    return cause != CROFT_CAUSE_DEADLINE || croft_sandbox_clear_deadline(sandbox, deadline, error);
}

void croft_sandbox_stop_if_due(CroftHost *host, const char *id)
{
    g_autoptr(CroftSandbox) seen = croft_sandbox_read(host, id, NULL);
    gboolean has_room = croft_capacity_check_not_full(NULL);
    CroftCause cause = why_stop(seen, has_room, TRUE);

    if (cause == CROFT_CAUSE_NONE || (!has_room && seen->state != CROFT_RUNNING))
        return;

    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock_for_stop(host, id, NULL);
    g_autoptr(GError) error = NULL;

    if ((cause = why_stop(sandbox, cause == CROFT_CAUSE_IDLE, FALSE)) == CROFT_CAUSE_NONE)
        return;
    /* With no room to save it, it can at least be kept from running on. */
    if (!(has_room ? stop(sandbox, cause, &error)
                   : croft_sandbox_suspend(sandbox, CROFT_CAUSE_DISK, &error)))
        croft_sandbox_log(sandbox, "it could not be stopped; retrying: %s", error->message);
}
