/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Pausing, resuming and ending sandboxes. E2B's one timeout is our deleteAfterSeconds or, if it is
 * to pause the sandbox, our ttlSeconds. A paused sandbox has neither.
 */
#include "gateway/e2b/lifecycle.h"

#include <glib/gi18n.h>

#include "api/limits.h"
#include "common/quantity.h"
#include "gateway/e2b/guest-access.h"
#include "gateway/e2b/handlers.h"

#define TIMEOUT_SECONDS_MAX (CROFT_TTL_MAX / G_TIME_SPAN_SECOND)
#define REFRESH_SECONDS_MIN 15

gint64 croft_e2b_read_timeout(CroftE2bCall *call, gint64 fallback)
{
    gint64 seconds =
        croft_members_integer(&call->read, call->body, "timeout", 0, TIMEOUT_SECONDS_MAX, fallback);

    return seconds == 0 ? 1 : seconds;
}

gint64 croft_e2b_read_retention(CroftE2bCall *call)
{
    return croft_members_integer(&call->read, call->body, "pausedRetentionSeconds", 1,
                                 CROFT_RETENTION_MAX / G_TIME_SPAN_SECOND, 0);
}

void croft_e2b_read_size(CroftE2bCall *call, GVariantDict *options)
{
    CroftMembers *read = &call->read;
    gint64 cpus = croft_members_integer(read, call->body, "cpuCount", 1, CROFT_CPUS_MAX, 0);
    gint64 mib = croft_members_integer(read, call->body, "memoryMB", CROFT_MEMORY_MIN / CROFT_MIB,
                                       CROFT_MEMORY_MAX / CROFT_MIB, 0);

    if (cpus > 0)
        g_variant_dict_insert(options, "cpus", "x", cpus);
    if (mib > 0)
        g_variant_dict_insert(options, "memory", "x", mib * CROFT_MIB);
}

const char *croft_e2b_timer_of(gboolean pauses)
{
    return pauses ? "ttlSeconds" : "deleteAfterSeconds";
}

static const char *id_of(CroftE2bCall *call, GVariant *sandbox)
{
    return croft_members_text(&call->read, sandbox, "id");
}

static gboolean set_timer(CroftE2bCall *call, GVariant *sandbox, gint64 seconds, GError **error)
{
    const char *timer = croft_e2b_timer_of(croft_e2b_pauses_on_timeout(call, sandbox));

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

GVariant *croft_e2b_describe_access(CroftE2bCall *call, GVariant *sandbox, GVariant *hosting,
                                    GError **error)
{
    g_auto(GVariantDict) answer = G_VARIANT_DICT_INIT(NULL);
    const char *access_token = NULL;

    croft_e2b_add_identity(call, sandbox, &answer);
    /* At the other endpoints the connection itself identifies the caller. */
    if (call->request->endpoint == CROFT_HTTP_ENDPOINT_EDGE) {
        GVariant *key =
            croft_e2b_call_sandbox(call, id_of(call, sandbox), "DeriveKey", NULL, error);

        if (key == NULL)
            return NULL;
        access_token = croft_e2b_text(call, key, "key");
        g_variant_dict_insert(&answer, "envdAccessToken", "s", access_token);
    }

    g_autofree char *traffic_token =
        croft_e2b_make_traffic_token(croft_e2b_text(call, hosting, "token"), access_token);
    if (traffic_token != NULL)
        g_variant_dict_insert(&answer, "trafficAccessToken", "s", traffic_token);
    return croft_members_hold(&call->read, g_variant_dict_end(&answer));
}

static gboolean is_resize(CroftE2bCall *call, GVariant *sandbox, GVariant *size)
{
    gint64 cpus = croft_e2b_number(call, size, "cpus");
    gint64 memory = croft_e2b_number(call, size, "memory");

    return (cpus > 0 && cpus != croft_e2b_number(call, sandbox, "cpus")) ||
           (memory > 0 && memory != croft_e2b_number(call, sandbox, "memory"));
}

static gboolean check_resume(CroftE2bCall *call, GVariant *sandbox, GVariant *size, GError **error)
{
    if (croft_members_flag(&call->read, call->body, "autoPause", FALSE) &&
        !croft_e2b_pauses_on_timeout(call, sandbox))
        return croft_e2b_fail_unsupported(error, _("autoPause at a resume"),
                                          _("give it when you make the sandbox"));
    if (is_resize(call, sandbox, size) &&
        (croft_members_flag(&call->read, call->body, "memory", TRUE) ||
         !croft_e2b_is_paused(call, sandbox)))
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                          _("Another cpuCount or memoryMB needs a paused sandbox, and a reboot "
                            "on resume"));
    return croft_members_check(&call->read, error);
}

gboolean croft_e2b_connect(CroftE2bCall *call, GError **error)
{
    g_auto(GVariantDict) options = G_VARIANT_DICT_INIT(NULL);
    gint64 seconds = croft_e2b_read_timeout(call, CROFT_E2B_TIMEOUT_SECONDS);
    gboolean memory = croft_members_flag(&call->read, call->body, "memory", TRUE);

    croft_e2b_read_size(call, &options);

    GVariant *size = croft_members_hold(&call->read, g_variant_dict_end(&options));
    GVariant *sandbox =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;
    if (sandbox == NULL || !check_resume(call, sandbox, size, error))
        return FALSE;

    const char *id = id_of(call, sandbox);
    gboolean paused = croft_e2b_is_paused(call, sandbox);
    GVariant *resumed = paused ? croft_e2b_call_sandbox(call, id, "Resume", size, error) : sandbox;
    gboolean must_boot =
        paused && !memory && croft_members_flag(&call->read, resumed, "memoryRestored", FALSE);

    /* In this order, so that a sandbox which cannot be resumed is not deleted for that. */
    if (resumed == NULL ||
        ((paused || seconds > seconds_left(call, sandbox)) &&
         !set_timer(call, sandbox, seconds, error)) ||
        (must_boot && croft_e2b_call_sandbox(call, id, "Reboot", NULL, error) == NULL))
        return FALSE;

    GVariant *hosting;
    GVariant *answer = croft_e2b_find_hosting(call, id, &hosting, error)
                           ? croft_e2b_describe_access(call, resumed, hosting, error)
                           : NULL;
    return answer != NULL &&
           croft_e2b_reply(call, paused ? SOUP_STATUS_CREATED : SOUP_STATUS_OK, answer);
}

static GVariant *describe_running(CroftE2bCall *call, GError **error)
{
    GVariant *sandbox =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;

    if (sandbox == NULL || !croft_e2b_is_paused(call, sandbox))
        return sandbox;
    croft_fail(error, CROFT_ERROR_WRONG_STATE,
               _("A paused sandbox has no timeout: give one to connect()"));
    return NULL;
}

gboolean croft_e2b_set_timeout(CroftE2bCall *call, GError **error)
{
    gint64 seconds = croft_e2b_read_timeout(call, -1);

    if (!croft_members_check(&call->read, error))
        return FALSE;
    if (seconds < 0)
        return croft_fail(error, CROFT_ERROR_INVALID_REQUEST, _("\"timeout\" must be given"));

    GVariant *sandbox = describe_running(call, error);
    return sandbox != NULL && set_timer(call, sandbox, seconds, error) &&
           croft_e2b_reply_empty(call);
}

gboolean croft_e2b_refresh(CroftE2bCall *call, GError **error)
{
    gint64 asked =
        croft_members_integer(&call->read, call->body, "duration", 0, TIMEOUT_SECONDS_MAX, 0);
    gint64 seconds = MAX(asked, REFRESH_SECONDS_MIN);
    GVariant *sandbox = describe_running(call, error);

    return sandbox != NULL &&
           (seconds <= seconds_left(call, sandbox) || set_timer(call, sandbox, seconds, error)) &&
           croft_e2b_reply_empty(call);
}

gboolean croft_e2b_set_retention(CroftE2bCall *call, GError **error)
{
    gint64 seconds = croft_e2b_read_retention(call);
    GVariant *sandbox =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;

    return sandbox != NULL &&
           croft_e2b_call_sandbox(call, id_of(call, sandbox), "Update",
                                  g_variant_new_parsed("{'retentionSeconds': <%x>}", seconds),
                                  error) != NULL &&
           croft_e2b_reply_empty(call);
}

gboolean croft_e2b_pause(CroftE2bCall *call, GError **error)
{
    gboolean memory = croft_members_flag(&call->read, call->body, "memory", TRUE);
    GVariant *sandbox =
        croft_members_check(&call->read, error) ? croft_e2b_describe(call, error) : NULL;

    if (sandbox == NULL)
        return FALSE;

    gboolean is_stopped = croft_e2b_is_paused(call, sandbox) &&
                          g_strcmp0(croft_e2b_text(call, sandbox, "state"), "stopped") == 0;
    gboolean is_retained =
        is_stopped && croft_members_any(&call->read, sandbox, "retentionSeconds") != NULL;
    gint64 left = seconds_left(call, sandbox);

    /* First, or the timeout could run out while the memory is being saved. */
    if (!croft_e2b_pauses_on_timeout(call, sandbox) && !is_retained &&
        !set_timer(call, sandbox, 0, error))
        return FALSE;
    if (is_stopped)
        return croft_fail(error, CROFT_ERROR_NAME_TAKEN, _("The sandbox is paused already"));
    if (croft_e2b_call_sandbox(call, id_of(call, sandbox), "Stop",
                               g_variant_new_parsed("{'cold': <%b>}", !memory), error) != NULL)
        return croft_e2b_reply_empty(call);
    set_timer(call, sandbox, left, NULL);
    return FALSE;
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
