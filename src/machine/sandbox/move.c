/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/move.h"

#include <glib/gi18n.h>

#include "machine/cluster/cluster.h"
#include "machine/records/sandbox-status.h"
#include "machine/records/transits.h"
#include "machine/sandbox/departure.h"
#include "machine/sandbox/describe.h"
#include "machine/sandbox/layers.h"
#include "machine/sandbox/reconcile.h"
#include "machine/sandbox/resume.h"
#include "machine/sandbox/stop.h"
#include "machine/sandbox/transit.h"

static CroftMoveManner choose_manner(const CroftSandbox *sandbox, const CroftMoveRequest *request)
{
    gboolean is_due = sandbox->cause == CROFT_CAUSE_MOVE ||
                      (request->restores && sandbox->cause == CROFT_CAUSE_HOST);

    return (CroftMoveManner){
        .runs = sandbox->machine != NULL || (is_due && croft_sandbox_wakes_on_use(sandbox)),
        /* One that this host suspended was only waiting for room. */
        .suspends = sandbox->state == CROFT_SUSPENDED && sandbox->cause == CROFT_CAUSE_NONE,
        .may_boot = request->may_boot,
    };
}

static GVariant *make_offer(CroftHost *host, const char *id, const CroftMoveRequest *request,
                            GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, error);

    if (sandbox == NULL)
        return NULL;

    /* What is sealed as a layer travels while the guest runs. */
    g_autoptr(CroftStoreItem) disk =
        sandbox->machine != NULL ? croft_layers_seal_large_disk(sandbox, error) : NULL;
    if (sandbox->machine != NULL && disk == NULL)
        return NULL;

    CroftMoveManner manner = choose_manner(sandbox, request);
    return croft_departure_describe(sandbox, &manner, error);
}

static void run_again(CroftSandbox *sandbox, gboolean suspends)
{
    g_autoptr(GError) error = NULL;

    if (sandbox->state != CROFT_STOPPED || sandbox->cause != CROFT_CAUSE_MOVE ||
        !croft_sandbox_wakes_on_use(sandbox) ||
        (croft_sandbox_resume_here(sandbox, &error) &&
         (!suspends || croft_sandbox_suspend(sandbox, CROFT_CAUSE_NONE, &error))))
        return;
    if (sandbox->state != CROFT_STOPPED || croft_error_is_interruption(error) ||
        (g_error_matches(error, CROFT_ERROR, CROFT_ERROR_UNAVAILABLE) &&
         !croft_host_is_closed(sandbox->host, CROFT_CLOSED_AT_ALL)))
        return;
    croft_sandbox_log(sandbox, "it stays stopped until it is used: %s", error->message);
    g_clear_error(&error);
    if (!croft_sandbox_set_state_and_cause(sandbox, CROFT_COMMIT_DURABLE, CROFT_STOPPED,
                                           CROFT_CAUSE_HOST, &error))
        croft_sandbox_log(sandbox, "%s", error->message);
}

static GVariant *describe_here(CroftHost *host, const char *id, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_lock(host, id, error);
    GVariant *floating = sandbox != NULL ? croft_sandbox_describe(sandbox, TRUE, error) : NULL;

    return floating != NULL ? g_variant_ref_sink(floating) : NULL;
}

static gboolean check_known(CroftHost *host, const char *name, GError **error)
{
    g_autoptr(CroftClusterHost) member = croft_cluster_find_host(host, name, error);

    /* A route would take NOT_FOUND to mean that the sandbox has moved. */
    if (member == NULL && error != NULL)
        (*error)->code = CROFT_ERROR_INVALID_REQUEST;
    return member != NULL;
}

gboolean croft_move_check_cluster(CroftHost *host, GError **error)
{
    return croft_cluster_is_member(host) ||
           croft_fail(
               error, CROFT_ERROR_WRONG_STATE,
               _("This host is not in a cluster, so there is no other to move a sandbox to"));
}

GVariant *croft_sandbox_move(CroftHost *host, const char *id, const CroftMoveRequest *request,
                             GError **error)
{
    if (!croft_move_check_cluster(host, error))
        return NULL;
    if (g_strcmp0(request->target, croft_cluster_get_name(host)) == 0)
        return describe_here(host, id, error);
    if (request->target != NULL && !check_known(host, request->target, error))
        return NULL;

    g_autoptr(GVariant) offer = make_offer(host, id, request, error);
    g_autoptr(CroftMoveTarget) target =
        offer != NULL ? croft_departure_find_target(host, offer, request->target, error) : NULL;
    g_autoptr(CroftSandbox) sandbox = target != NULL ? croft_sandbox_lock(host, id, error) : NULL;
    if (sandbox == NULL)
        return NULL;

    CroftMoveManner manner = choose_manner(sandbox, request);
    if (!croft_cluster_check_quorum(host, error) ||
        (sandbox->machine != NULL && !croft_sandbox_stop(sandbox, CROFT_CAUSE_MOVE, error)))
        return NULL;

    gboolean is_here;
    GVariant *description = croft_sandbox_depart(sandbox, target, &manner, &is_here, error);
    if (is_here)
        run_again(sandbox, manner.suspends);
    return description;
}

static void finish_move(CroftHost *host, const char *id)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_try_lock(host, id);

    /* Taking the lock has settled it, unless it has a machine, as one that is astray may. */
    if (sandbox != NULL && croft_sandbox_settle(sandbox, NULL))
        run_again(sandbox, FALSE);
}

void croft_moves_finish(CroftHost *host, const char *unused)
{
    g_auto(GStrv) ids = croft_transits_list_unfinished(host, NULL);

    for (char **id = ids; id != NULL && *id != NULL; id++)
        croft_host_defer(host, finish_move, *id);
}

void croft_moves_settle_all(CroftHost *host)
{
    g_auto(GStrv) ids = croft_transits_list_unfinished(host, NULL);

    for (char **id = ids; id != NULL && *id != NULL; id++)
        croft_sandbox_reconcile(host, *id);
}
