/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The methods of org.croft.Machine1.Fleet, but for CreateSandbox, which is beside Create. */
#include <glib/gi18n.h>

#include "machine/account/claim.h"
#include "machine/account/events.h"
#include "machine/account/owner-admin.h"
#include "machine/account/quota.h"
#include "machine/account/usage.h"
#include "machine/admin/metrics.h"
#include "machine/bus/replay.h"

/* Numbers pass through a double. */
#define EVENT_ID_MAX (G_GINT64_CONSTANT(1) << 53)

static GVariant *refuse_to_make(CroftBusRequest *request, gpointer data,
                                const CroftIdempotency *idempotency, GError **error)
{
    croft_fail(error, CROFT_ERROR_NOT_FOUND, _("No call was made with that idempotency key"));
    return NULL;
}

/* The gate has seen a Replay, and not the call that it stands for. */
static gboolean pass_as(CroftBusRequest *request, const char *method, GError **error)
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

static GVariant *handle_replay(CroftBusRequest *request, GError **error)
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
    if (!pass_as(request, method, error) ||
        !croft_bus_require(g_variant_lookup(request->options, "idempotencyKey", "&s", &call.key),
                           "idempotencyKey", error))
        return NULL;

    g_autoptr(GVariant) result = croft_replay_or_make(request, &call, refuse_to_make, NULL, error);
    return result != NULL ? g_variant_new("(v)", result) : NULL;
}

static GVariant *handle_begin_exec(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) command = g_variant_get_child_value(request->call->parameters, 1);
    const char *key = NULL, *claim = NULL;
    const CroftOption known[] = {
        {"idempotencyKey", CROFT_OPTION_STRING, &key},
        {"claim", CROFT_OPTION_STRING, &claim},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_require(key != NULL, "idempotencyKey", error) ||
        !croft_bus_require(claim != NULL, "claim", error))
        return NULL;

    g_autoptr(CroftIdempotency) idempotency = croft_idempotency_begin(
        request->host, &request->owner, key, croft_bus_request_get_name(request),
        g_variant_new("(s@a{sv})", "Exec", command), error);
    if (idempotency == NULL)
        return NULL;

    /* Only whoever could run the command may see what it wrote. The sandbox itself may be gone. */
    CroftSandbox sandbox = {.owner_access = idempotency->owner_access};
    CroftAccessRequest attempt = {"Exec", &sandbox, NULL, request->options};
    if (!croft_rights_check(request->host, &request->rights, &attempt, error))
        return NULL;
    return croft_reply_one(croft_claim_begin(
        idempotency, claim, g_dbus_method_invocation_get_sender(request->call->invocation), error));
}

static GVariant *handle_finish_exec(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) result = g_variant_get_child_value(request->call->parameters, 1);

    return croft_reply_done(croft_claim_finish(
        request->host, croft_bus_request_get_name(request),
        g_dbus_method_invocation_get_sender(request->call->invocation), result, error));
}

static GVariant *handle_get_limits(CroftBusRequest *request, GError **error)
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

static GVariant *handle_get_usage(CroftBusRequest *request, GError **error)
{
    gint64 now = g_get_real_time();
    CroftUsageQuery query = {.to = now, .limit = CROFT_USAGE_PAGE_MAX};
    const char *from = NULL, *to = NULL;
    gboolean all_owners = -1;
    const CroftOption known[] = {
        {"from", CROFT_OPTION_STRING, &from},
        {"to", CROFT_OPTION_STRING, &to},
        {"by", CROFT_OPTION_STRING, &query.by},
        {"label", CROFT_OPTION_STRING, &query.label},
        {"labels", CROFT_OPTION_MAP, &query.labels},
        {"sandbox", CROFT_OPTION_STRING, &query.sandbox},
        {"allOwners", CROFT_OPTION_BOOLEAN, &all_owners},
        {"limit", CROFT_OPTION_INTEGER, &query.limit, 1, CROFT_USAGE_PAGE_MAX},
        {"cursor", CROFT_OPTION_STRING, &query.cursor},
        {NULL},
    };

    if (!croft_options_parse(request->options, known, error) ||
        !croft_bus_check_labels(query.labels, error) ||
        (to != NULL && !croft_usage_parse_time("to", to, &query.to, error)) ||
        (from != NULL && !croft_usage_parse_time("from", from, &query.from, error)))
        return NULL;
    if (from == NULL)
        query.from = croft_month_start(CLAMP(query.to - 1, 0, now), 0);
    if (query.by == NULL)
        query.by = query.label != NULL ? "label" : "sandbox";
    if (all_owners == -1)
        all_owners = request->owner.is_root && g_str_equal(query.by, "owner");
    if (!check_all_owners(request, all_owners, error))
        return NULL;
    query.owner = all_owners ? NULL : &request->owner;
    return croft_reply_one(croft_usage_get(request->host, &query, error));
}

/* A page's "next", and the header Last-Event-ID, are text. */
static GVariant *read_after(GVariant *options)
{
    g_auto(GVariantDict) read = G_VARIANT_DICT_INIT(options);
    const char *text;
    gint64 after;

    if (g_variant_lookup(options, "after", "&s", &text) &&
        g_ascii_string_to_signed(text, 10, 0, EVENT_ID_MAX, &after, NULL))
        g_variant_dict_insert(&read, "after", "x", after);
    return g_variant_ref_sink(g_variant_dict_end(&read));
}

static GVariant *handle_list_events(CroftBusRequest *request, GError **error)
{
    g_autoptr(GVariant) options = read_after(request->options);
    CroftEventsQuery query = {&request->owner, .limit = CROFT_EVENTS_PAGE_MAX};
    const CroftOption known[] = {
        {"after", CROFT_OPTION_INTEGER, &query.after, 0, EVENT_ID_MAX},
        {"sandbox", CROFT_OPTION_STRING, &query.sandbox},
        {"limit", CROFT_OPTION_INTEGER, &query.limit, 0, CROFT_EVENTS_PAGE_MAX},
        {"newest", CROFT_OPTION_BOOLEAN, &query.newest},
        {"allOwners", CROFT_OPTION_BOOLEAN, &query.all_owners},
        {NULL},
    };

    if (!croft_options_parse(options, known, error) ||
        !check_all_owners(request, query.all_owners, error))
        return NULL;
    return croft_reply_one(croft_events_list(request->host, &query, error));
}

static GVariant *handle_get_sandbox_metrics(CroftBusRequest *request, GError **error)
{
    g_autoptr(CroftSandbox) sandbox = croft_sandbox_find(
        request->host, &request->owner, croft_bus_request_get_name(request), error);

    return sandbox != NULL ? croft_reply_one(croft_metrics_of_sandbox(sandbox, error)) : NULL;
}

static GVariant *handle_get_host_metrics(CroftBusRequest *request, GError **error)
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

static GVariant *handle_get_health(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_metrics_get_health(request->host));
}

static GVariant *handle_add_owner(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_owners_add(request->host, croft_bus_request_get_name(request),
                                            request->options, error));
}

static GVariant *handle_list_owners(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_owners_list(request->host, error));
}

static GVariant *handle_set_quota(CroftBusRequest *request, GError **error)
{
    return croft_reply_one(croft_owners_set_quota(
        request->host, croft_bus_request_get_name(request), request->options, error));
}

const CroftMethod croft_fleet_methods[] = {
    {"Replay", CROFT_ACTION_MANAGE, handle_replay, TRUE},
    {"BeginExec", CROFT_ACTION_MANAGE, handle_begin_exec, TRUE},
    {"FinishExec", CROFT_ACTION_OF_GATEWAY, handle_finish_exec},
    {"GetLimits", CROFT_ACTION_VIEW, handle_get_limits},
    {"GetUsage", CROFT_ACTION_VIEW, handle_get_usage, TRUE},
    {"ListEvents", CROFT_ACTION_VIEW, handle_list_events, TRUE},
    {"GetSandboxMetrics", CROFT_ACTION_VIEW, handle_get_sandbox_metrics},
    {"GetHostMetrics", CROFT_ACTION_VIEW, handle_get_host_metrics},
    {"GetHealth", CROFT_ACTION_OF_GATEWAY, handle_get_health},
    {"AddOwner", CROFT_ACTION_ADMINISTER, handle_add_owner, TRUE},
    {"ListOwners", CROFT_ACTION_ADMINISTER, handle_list_owners},
    {"SetQuota", CROFT_ACTION_ADMINISTER, handle_set_quota, TRUE},
    {NULL},
};
