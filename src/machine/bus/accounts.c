/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods of org.croft.Machine1.Fleet, but for CreateSandbox, which is beside Create. */
#include <glib/gi18n.h>

#include "api/methods.h"
#include "common/json.h"
#include "machine/account/claim.h"
#include "machine/account/events.h"
#include "machine/account/owner-admin.h"
#include "machine/account/quota.h"
#include "machine/account/usage.h"
#include "machine/admin/metrics.h"
#include "machine/admin/samples.h"
#include "machine/bus/replay.h"
#include "machine/cluster/directory.h"
#include "machine/sandbox/reconcile.h"

static GVariant *refuse_to_make(CroftBusRequest *request, gpointer data,
                                const CroftIdempotency *idempotency, GError **error)
{
    croft_fail(error, CROFT_ERROR_NOT_FOUND, _("No call was made with that idempotency key"));
    return NULL;
}

/* Only the Replay has been authorised, and not the call that it stands for. */
static gboolean authorize_as(CroftBusRequest *request, const char *method, GError **error)
{
    CroftAccessRequest attempt = {method, NULL, NULL, request->options};

    if (!croft_rights_check(request->host, &request->rights, &attempt, error))
        return FALSE;
    if (croft_rights_force_isolation(&request->rights, &attempt)) {
        g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(request->options);

        g_variant_dict_insert(&options, "isolated", "b", TRUE);
        g_variant_unref(request->options);
        request->options = g_variant_ref_sink(g_variant_dict_end(&options));
    }
    return TRUE;
}

GVariant *croft_handle_replay(CroftBusRequest *request, GError **error)
{
    CroftKeyedCall call = {CROFT_MAKE_COPIES, NULL, croft_bus_request_get_name(request)};
    const char *method;

    g_variant_get_child(request->call->parameters, 1, "&s", &method);
    if (g_str_equal(method, "Snapshot")) {
        call.kind = CROFT_MAKE_SNAPSHOT;
    } else if (!g_str_equal(method, "Fork")) {
        croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("The method must be Fork or Snapshot"));
        return NULL;
    }
    if (!authorize_as(request, method, error) ||
        !croft_bus_require(g_variant_lookup(request->options, "idempotencyKey", "&s", &call.key),
                           "idempotencyKey", error))
        return NULL;

    g_autoptr(GVariant) result = croft_replay_or_make(request, &call, refuse_to_make, NULL, error);
    return result != NULL ? g_variant_new("(v)", result) : NULL;
}

/* A host keeps the records of a sandbox that has moved, but its new one answers. */
static gboolean check_not_moved(const CroftIdempotency *idempotency, GError **error)
{
    CroftHost *host = idempotency->host;
    g_autoptr(CroftHome) home =
        idempotency->missing != NULL && croft_cluster_is_member(host)
            ? croft_directory_get(host, idempotency->earlier->sandbox, CROFT_ETCD_STALE_OK, NULL)
            : NULL;

    if (home == NULL || g_str_equal(home->host, croft_cluster_get_name(host)))
        return TRUE;
    g_propagate_error(error, g_error_copy(idempotency->missing));
    return FALSE;
}

static GVariant *begin_claim(CroftBusRequest *request, CroftIdempotency *idempotency,
                             const char *claim, GError **error)
{
    CroftHost *host = request->host;
    g_autoptr(CroftSandbox) locked = NULL;

    /* A move takes the records along under this lock, and must miss none. */
    if (idempotency->earlier == NULL && croft_cluster_is_member(host) &&
        (locked = croft_sandbox_lock(host, idempotency->sandbox, error)) == NULL)
        return NULL;

    GVariant *answer = croft_claim_begin(idempotency, claim, request->caller->sender, error);
    if (answer == NULL || request->origin == NULL)
        return answer;

    g_autoptr(GVariant) held = g_variant_ref_sink(answer);
    return croft_json_object_prepend(held, "host",
                                     g_variant_new_string(croft_cluster_get_name(host)));
}

GVariant *croft_handle_begin_exec(CroftBusRequest *request, const CroftBeginExecOptions *options,
                                  GError **error)
{
    g_autoptr(GVariant) command = g_variant_get_child_value(request->call->parameters, 1);
    g_autoptr(CroftIdempotency) idempotency = croft_idempotency_begin(
        request->host, &request->owner, options->idempotency_key,
        croft_bus_request_get_name(request), g_variant_new("(s@a{sv})", "Exec", command), error);
    if (idempotency == NULL || !check_not_moved(idempotency, error))
        return NULL;

    /* Only whoever could run the command may see what it wrote. The sandbox itself may be gone. */
    CroftSandbox sandbox = {.owner_access = idempotency->owner_access};
    CroftAccessRequest attempt = {"Exec", &sandbox, NULL, request->options};
    if (!croft_rights_check(request->host, &request->rights, &attempt, error))
        return NULL;
    return croft_reply_one(begin_claim(request, idempotency, options->claim, error));
}

GVariant *croft_handle_finish_exec(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) result = g_variant_get_child_value(request->call->parameters, 1);

    return croft_reply_done(croft_claim_finish(request->host, croft_bus_request_get_name(request),
                                               request->caller->sender, result, error));
}

GVariant *croft_handle_get_limits(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_quota_describe(request->host, request->owner.id, error));
}

/* Root, or a key of root's that reaches more than one sandbox. */
static gboolean sees_host(const CroftBusRequest *request)
{
    return request->rights.owner_is_root && request->owner.sandbox[0] == '\0';
}

static gboolean check_all_owners(const CroftBusRequest *request, gboolean all_owners,
                                 GError **error)
{
    return !all_owners || request->owner.is_root ||
           croft_fail(error, CROFT_ERROR_FORBIDDEN, _("Only root may ask about every owner"));
}

GVariant *croft_handle_get_usage(CroftBusRequest *request, const CroftGetUsageOptions *options,
                                 GError **error)
{
    gint64 now = g_get_real_time();
    CroftUsageQuery query = {
        .to = now,
        .by = options->by,
        .label = options->label,
        .labels = options->labels,
        .sandbox = options->sandbox,
        .limit = options->limit,
        .cursor = options->cursor,
    };
    const char *from = options->from, *to = options->to;
    gboolean all_owners = options->all_owners;

    if (!croft_bus_check_labels(query.labels, error) ||
        (to != NULL && !croft_usage_parse_time("to", to, &query.to, error)) ||
        (from != NULL && !croft_usage_parse_time("from", from, &query.from, error)))
        return NULL;
    if (from == NULL)
        query.from = croft_month_start(CLAMP(query.to - 1, 0, now), 0);
    if (query.by == NULL)
        query.by = query.label != NULL ? "label" : "sandbox";
    if (!options->has_all_owners)
        all_owners = request->owner.is_root && g_str_equal(query.by, "owner");
    if (!check_all_owners(request, all_owners, error))
        return NULL;
    query.owner = all_owners ? NULL : &request->owner;
    return croft_reply_one(croft_usage_get(request->host, &query, error));
}

GVariant *croft_handle_list_events(CroftBusRequest *request, const CroftListEventsOptions *options,
                                   GError **error)
{
    CroftEventsQuery query = {
        .owner = &request->owner,
        .after = options->after,
        .sandbox = options->sandbox,
        .limit = options->limit,
        .newest = options->newest,
        .all_owners = options->all_owners,
    };

    if (!check_all_owners(request, query.all_owners, error))
        return NULL;
    return croft_reply_one(croft_events_list(request->host, &query, error));
}

GVariant *croft_handle_get_sandbox_metrics(CroftBusRequest *request,
                                           const CroftGetSandboxMetricsOptions *options,
                                           GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(
        request->host, &request->owner, croft_bus_request_get_name(request), error);
    GVariant *present = sandbox != NULL ? croft_metrics_of_sandbox(sandbox, error) : NULL;

    if (present == NULL || !options->samples)
        return croft_reply_one(present);

    g_autoptr(GVariant) held = g_variant_ref_sink(present);
    return croft_reply_one(
        croft_json_object_prepend(held, "samples", croft_samples_of_sandbox(sandbox->id)));
}

GVariant *croft_handle_get_host_metrics(CroftBusRequest *request, GError **error)
{
    if (!sees_host(request)) {
        croft_fail(error, CROFT_ERROR_FORBIDDEN,
                   _("The host's metrics are for root: \"croftctl key create --owner root --scope "
                     "read\" makes a key for them"));
        return NULL;
    }

    char *text = croft_metrics_of_host(request->host, error);
    return text != NULL ? croft_reply_one(g_variant_new_take_string(text)) : NULL;
}

GVariant *croft_handle_get_health(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_metrics_get_health(request->host));
}

GVariant *croft_handle_add_owner(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_owners_add(request->host, croft_bus_request_get_name(request),
                                            request->options, error));
}

GVariant *croft_handle_list_owners(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_owners_list(request->host, error));
}

GVariant *croft_handle_set_quota(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_owners_set_quota(
        request->host, croft_bus_request_get_name(request), request->options, error));
}
