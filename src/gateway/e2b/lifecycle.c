/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Making, pausing and ending sandboxes. E2B's one timeout is our deleteAfterSeconds or, if it is to
 * pause the sandbox, our ttlSeconds. A paused sandbox has neither.
 */
#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/quantity.h"
#include "gateway/e2b/handlers.h"

#define TIMEOUT_SECONDS 300
#define TIMEOUT_SECONDS_MAX (CROFT_TTL_MAX / G_TIME_SPAN_SECOND)

/* 0 becomes 1, since Croft reads 0 as never. */
static gint64 read_timeout(CroftE2bCall *call, gint64 fallback)
{
    gint64 seconds =
        croft_members_integer(&call->read, call->body, "timeout", 0, TIMEOUT_SECONDS_MAX, fallback);

    return seconds == 0 ? 1 : seconds;
}

static const char *timer_of(gboolean pauses)
{
    return pauses ? "ttlSeconds" : "deleteAfterSeconds";
}

static const char *id_of(CroftE2bCall *call, GVariant *sandbox)
{
    return croft_members_text(&call->read, sandbox, "id");
}

static gboolean set_timer(CroftE2bCall *call, GVariant *sandbox, gint64 seconds, GError **error)
{
    const char *timer = timer_of(croft_e2b_pauses_on_timeout(call, sandbox));

    return croft_e2b_call_sandbox(call, id_of(call, sandbox), "Update",
                                  g_variant_new_parsed("{%s: <%x>}", timer, seconds),
                                  error) != NULL;
}

/* 0 if no timeout is running. */
static gint64 seconds_left(CroftE2bCall *call, GVariant *sandbox)
{
    const char *text = croft_e2b_end_of(call, sandbox);
    g_autoptr(GDateTime) end = text != NULL ? g_date_time_new_from_iso8601(text, NULL) : NULL;

    return end != NULL ? MAX(g_date_time_to_unix(end) - g_get_real_time() / G_USEC_PER_SEC, 1) : 0;
}

/* What the SDK needs to use a sandbox. @hosting may be NULL. */
static GVariant *describe_access(CroftE2bCall *call, GVariant *sandbox, GVariant *hosting,
                                 GError **error)
{
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);
    GVariant *token = croft_members_any(&call->read, hosting, "token");

    croft_e2b_add_identity(call, sandbox, &answer);
    if (token != NULL)
        g_variant_dict_insert_value(&answer, "trafficAccessToken", token);
    /* At the other endpoints the connection itself identifies the caller. */
    if (call->request->endpoint == CROFT_HTTP_ENDPOINT_EDGE) {
        GVariant *key =
            croft_e2b_call_sandbox(call, id_of(call, sandbox), "DeriveKey", NULL, error);

        if (key == NULL)
            return NULL;
        g_variant_dict_insert_value(&answer, "envdAccessToken",
                                    croft_members_any(&call->read, key, "key"));
    }
    return croft_members_hold(&call->read, g_variant_dict_end(&answer));
}

/* getHost() makes no request, so every port is hosted up front, if the caller may publish ports. */
static GVariant *host_all_ports(CroftE2bCall *call, GVariant *sandbox, gboolean public,
                                GError **error)
{
    GVariant *hosting = croft_e2b_call_sandbox(
        call, id_of(call, sandbox), "HostPort",
        g_variant_new_parsed("{'port': <0>, 'public': <%b>, 'localhost': <true>}", public), error);

    if (hosting == NULL && !g_error_matches(*error, CROFT_ERROR, CROFT_ERROR_FORBIDDEN))
        return NULL;
    g_clear_error(error);
    return describe_access(call, sandbox, hosting, error);
}

/* Deletes a sandbox whose id the caller will never learn, and so could not delete. */
static void delete_unannounced(CroftE2bCall *call, GVariant *sandbox)
{
    if (!croft_members_flag(&call->read, sandbox, "replayed", FALSE))
        croft_e2b_call_sandbox(call, id_of(call, sandbox), "Delete", NULL, NULL);
}

static gboolean check_supported(CroftE2bCall *call, GError **error)
{
    CroftMembers *read = &call->read;

    if (croft_members_any(read, call->body, "mcp") != NULL)
        return croft_e2b_fail_unsupported(error, _("MCP gateway"),
                                          _("start the server as a command"));
    if (croft_members_any(read, call->body, "iam") != NULL)
        return croft_e2b_fail_unsupported(error, "iam", _("use \"croft secret add\""));
    if (croft_members_count(croft_members_array(read, call->body, "volumeMounts")) > 0)
        return croft_e2b_fail_unsupported(error, "volumeMounts", _("start from a snapshot"));
    if (croft_members_flag(read, croft_members_object(read, call->body, "autoResume"), "enabled",
                           FALSE))
        return croft_e2b_fail_unsupported(error, "autoResume", _("resume with connect()"));
    if (croft_members_any(read, call->body, "pausedRetentionSeconds") != NULL)
        return croft_e2b_fail_unsupported(error, "pausedRetentionSeconds",
                                          _("kill a paused sandbox when it is no longer needed"));
    if (!croft_members_flag(read, call->body, "autoPauseMemory", TRUE))
        return croft_e2b_fail_unsupported(error, "onTimeout.keepMemory=false",
                                          _("leave it out, or call pause() with it"));
    return croft_members_check(read, error);
}

static GVariant *make_labels(CroftE2bCall *call, GVariant *metadata, const char *template,
                             gboolean pauses, GError **error)
{
    g_auto(GVariantBuilder) labels = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a{ss}"));

    for (gsize i = 0; i < croft_members_count(metadata); i++) {
        const char *key, *value;

        g_variant_get_child(metadata, i, "{&s&s}", &key, &value);
        if (g_str_has_prefix(key, CROFT_E2B_LABEL_PREFIX)) {
            croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                       _("Keys that start with \"%s\" are reserved: rename that in \"metadata\""),
                       CROFT_E2B_LABEL_PREFIX);
            return NULL;
        }
        g_variant_builder_add(&labels, "{ss}", key, value);
    }
    g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_FORMAT, CROFT_E2B_FORMAT);
    g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_TEMPLATE, template);
    g_variant_builder_add(&labels, "{ss}", CROFT_E2B_LABEL_ON_TIMEOUT, pauses ? "pause" : "kill");
    return croft_members_hold(&call->read, g_variant_builder_end(&labels));
}

static gboolean read_options(CroftE2bCall *call, GVariantDict *options, GError **error)
{
    CroftMembers *read = &call->read;
    const char *template = croft_members_need_text(read, call->body, "templateID");
    gboolean pauses = croft_members_flag(read, call->body, "autoPause", FALSE);
    gboolean internet = croft_members_flag(read, call->body, "allow_internet_access", TRUE);
    GVariant *network = croft_members_object(read, call->body, "network");
    GVariant *metadata = croft_members_map(read, call->body, "metadata");
    GVariant *variables = croft_members_map(read, call->body, "envVars");
    gint64 cpus = croft_members_integer(read, call->body, "cpuCount", 1, CROFT_CPUS_MAX, 0);
    gint64 mib = croft_members_integer(read, call->body, "memoryMB", CROFT_MEMORY_MIN / CROFT_MIB,
                                       CROFT_MEMORY_MAX / CROFT_MIB, 0);
    const char *key = croft_http_request_header(call->request, "Idempotency-Key");
    GVariant *labels, *egress;

    g_variant_dict_insert(options, timer_of(pauses), "x", read_timeout(call, TIMEOUT_SECONDS));
    if (!check_supported(call, error) ||
        (egress = croft_e2b_rules_to_egress(read, network, internet, error)) == NULL ||
        (labels = make_labels(call, metadata, template, pauses, error)) == NULL)
        return FALSE;

    g_variant_dict_insert(options, "wait", "b", TRUE);
    g_variant_dict_insert(options, "isolated", "b", TRUE);
    g_variant_dict_insert(options, "idleStopMinutes", "i", 0);
    g_variant_dict_insert_value(options, "labels", labels);
    if (variables != NULL)
        g_variant_dict_insert_value(options, "env", variables);
    /* Without network rules in the request, a snapshot's own egress policy applies. */
    if (!g_variant_is_of_type(egress, G_VARIANT_TYPE_STRING) ||
        !g_str_equal(g_variant_get_string(egress, NULL), "open"))
        g_variant_dict_insert_value(options, "egress", egress);
    if (key != NULL)
        g_variant_dict_insert_value(options, "idempotencyKey",
                                    g_variant_new_take_string(g_utf8_make_valid(key, -1)));
    if (!croft_e2b_add_source(call, template, options, error))
        return FALSE;
    /* Last, so that they override a template's. */
    if (cpus > 0)
        g_variant_dict_insert(options, "cpus", "x", cpus);
    if (mib > 0)
        g_variant_dict_insert(options, "memory", "x", mib * CROFT_MIB);
    return TRUE;
}

gboolean croft_e2b_create(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    gboolean public =
        croft_members_flag(&call->read, croft_members_object(&call->read, call->body, "network"),
                           "allowPublicTraffic", TRUE);

    if (!read_options(call, &options, error))
        return FALSE;

    GVariant *sandbox =
        croft_e2b_call_fleet(call, "CreateSandbox", "", g_variant_dict_end(&options), error);
    if (sandbox == NULL)
        return FALSE;

    GVariant *answer = host_all_ports(call, sandbox, public, error);
    if (answer == NULL)
        delete_unannounced(call, sandbox);
    return answer != NULL && croft_e2b_reply(call, SOUP_STATUS_CREATED, answer);
}

gboolean croft_e2b_connect(CroftE2bCall *call, GError **error)
{
    gint64 seconds = read_timeout(call, TIMEOUT_SECONDS);
    gboolean memory = croft_members_flag(&call->read, call->body, "memory", TRUE);
    GVariant *sandbox =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;

    if (sandbox == NULL)
        return FALSE;

    const char *id = id_of(call, sandbox);
    gboolean paused = croft_e2b_is_paused(call, sandbox);
    gboolean must_boot =
        paused && !memory && croft_members_flag(&call->read, sandbox, "hasSavedMemory", FALSE);

    /* In this order, so that a sandbox which cannot be resumed is not deleted for that. */
    if ((paused && croft_e2b_call_sandbox(call, id, "Resume", NULL, error) == NULL) ||
        ((paused || seconds > seconds_left(call, sandbox)) &&
         !set_timer(call, sandbox, seconds, error)) ||
        (must_boot && croft_e2b_call_sandbox(call, id, "Reboot", NULL, error) == NULL))
        return FALSE;

    GVariant *answer = describe_access(call, sandbox, croft_e2b_find_hosting(call, id), error);
    return answer != NULL &&
           croft_e2b_reply(call, paused ? SOUP_STATUS_CREATED : SOUP_STATUS_OK, answer);
}

gboolean croft_e2b_set_timeout(CroftE2bCall *call, GError **error)
{
    gint64 seconds = read_timeout(call, -1);

    if (!croft_members_check(&call->read, error))
        return FALSE;
    if (seconds < 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"timeout\" must be given"));

    GVariant *sandbox = croft_e2b_describe(call, error);
    if (sandbox != NULL && croft_e2b_is_paused(call, sandbox))
        return croft_fail(error, CROFT_ERROR_WRONG_STATE,
                          _("A paused sandbox has no timeout: give one to connect()"));
    return sandbox != NULL && set_timer(call, sandbox, seconds, error) &&
           croft_e2b_reply_empty(call);
}

gboolean croft_e2b_pause(CroftE2bCall *call, GError **error)
{
    gboolean memory = croft_members_flag(&call->read, call->body, "memory", TRUE);
    GVariant *sandbox =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;

    if (sandbox == NULL)
        return FALSE;

    /* First, or the timeout could run out while the memory is being saved. */
    gint64 left = seconds_left(call, sandbox);
    if (!croft_e2b_pauses_on_timeout(call, sandbox) && !set_timer(call, sandbox, 0, error))
        return FALSE;
    if (croft_e2b_is_paused(call, sandbox) &&
        g_strcmp0(croft_members_text(&call->read, sandbox, "state"), "stopped") == 0)
        return croft_fail(error, CROFT_ERROR_NAME_TAKEN, _("The sandbox is paused already"));
    if (croft_e2b_call_sandbox(call, id_of(call, sandbox), "Stop",
                               g_variant_new_parsed("{'cold': <%b>}", !memory), error) != NULL)
        return croft_e2b_reply_empty(call);
    set_timer(call, sandbox, left, NULL);
    return FALSE;
}

gboolean croft_e2b_fork(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantBuilder) results = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("aa{sv}"));
    gint64 seconds = read_timeout(call, TIMEOUT_SECONDS);
    gint64 count =
        croft_members_integer(&call->read, call->body, "count", 1, CROFT_FORK_COUNT_MAX, 1);
    GVariant *parent =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;

    if (parent == NULL)
        return FALSE;

    const char *id = id_of(call, parent);
    gboolean public =
        croft_members_flag(&call->read, croft_e2b_find_hosting(call, id), "public", FALSE);
    GVariant *copies = croft_e2b_call_sandbox(
        call, id, "Fork",
        g_variant_new_parsed("{'count': <%x>, %s: <%x>}", count,
                             timer_of(croft_e2b_pauses_on_timeout(call, parent)), seconds),
        error);

    for (gsize i = 0; i < croft_members_count(copies); i++) {
        GVariant *answer =
            host_all_ports(call, croft_members_item(&call->read, copies, i), public, error);

        if (answer == NULL) {
            for (gsize j = 0; j < croft_members_count(copies); j++)
                delete_unannounced(call, croft_members_item(&call->read, copies, j));
            return FALSE;
        }
        g_variant_builder_add_parsed(&results, "{'sandbox': %v}", answer);
    }
    return copies != NULL &&
           croft_e2b_reply(call, SOUP_STATUS_CREATED, g_variant_builder_end(&results));
}

gboolean croft_e2b_kill(CroftE2bCall *call, GError **error)
{
    GVariant *sandbox = croft_e2b_describe(call, error);

    return sandbox != NULL &&
           croft_e2b_call_sandbox(call, id_of(call, sandbox), "Delete", NULL, error) != NULL &&
           croft_e2b_reply_empty(call);
}

gboolean croft_e2b_set_network(CroftE2bCall *call, GError **error)
{
    gboolean internet = croft_members_flag(&call->read, call->body, "allow_internet_access", TRUE);
    GVariant *egress = croft_e2b_rules_to_egress(&call->read, call->body, internet, error);
    GVariant *sandbox = egress != NULL ? croft_e2b_describe(call, error) : NULL;

    return sandbox != NULL &&
           croft_e2b_call_sandbox(call, id_of(call, sandbox), "SetEgress",
                                  g_variant_new_parsed("{'egress': %v}", egress), error) != NULL &&
           croft_e2b_reply_empty(call);
}
