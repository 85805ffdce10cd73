/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/server/access-log.h"

#include <unistd.h>

#include "common/names.h"

#define FIELDS_MAX 12

/* Of a URL only the route's pattern and a sandbox's id are known to hold no secret. */
static char *describe_route(const CroftHttpRequest *request)
{
    const CroftHttpRoute *route = request->route;

    if (route == NULL)
        return g_strdup("(no route)");
    return g_strconcat(soup_server_message_get_method(request->message), " ",
                       request->site->base != NULL ? request->site->base : "", route->pattern,
                       NULL);
}

static char *describe_caller(const CroftHttpRequest *request)
{
    const char *owner = "", *id;

    if (request->endpoint == CROFT_HTTP_ENDPOINT_LOCAL)
        return g_strdup_printf("uid %u", request->peer.uid);
    if (request->caller == NULL)
        return g_strdup("nobody");
    g_variant_lookup(request->caller, "owner", "&s", &owner);
    if (g_variant_lookup(request->caller, "key", "&s", &id))
        return g_strdup_printf("%s (key %s)", owner, id);
    if (g_variant_lookup(request->caller, "sandbox", "&s", &id))
        return g_strdup_printf("%s (sandbox %s)", owner, id);
    return g_strdup(owner);
}

static void append_outcome(GString *text, const CroftHttpRequest *request)
{
    const GError *failure = request->failure;

    if (g_atomic_int_get(&request->revoked)) {
        g_string_append(text, ", cut off: the key was revoked or has expired");
    } else if (failure != NULL) {
        const CroftErrorInfo *info = croft_error_info(failure);

        /* A 4xx message quotes what the client sent, which may be a misplaced key. */
        g_string_append_printf(text, ", %s", info->code);
        if (info->http_status >= SOUP_STATUS_INTERNAL_SERVER_ERROR)
            g_string_append_printf(text, ": %s", failure->message);
    }
}

static gboolean has_journal(void)
{
    return g_log_writer_is_journald(STDERR_FILENO);
}

void croft_access_log_write(const CroftHttpRequest *request)
{
    gboolean is_fault = g_error_matches(request->failure, CROFT_ERROR, CROFT_ERROR_INTERNAL);

    /*
     * Empty connections and successful anonymous requests, such as health checks, are not logged.
     */
    if (request->route == NULL
            ? request->status == 0
            : request->route->keyless && request->caller == NULL && request->failure == NULL)
        return;

    g_autofree char *route = describe_route(request);
    g_autofree char *caller = describe_caller(request);
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s by %s: %u in %" G_GINT64_FORMAT " ms", route, caller, request->status,
                    (g_get_monotonic_time() - request->began) / G_TIME_SPAN_MILLISECOND);
    append_outcome(text, request);

    GLogField fields[FIELDS_MAX] = {
        {"MESSAGE", text->str, -1},
        {"PRIORITY", is_fault ? "5" : "6", -1},
        {"SYSLOG_IDENTIFIER", "croft-gatewayd", -1},
        {"CROFT_REQUEST_ID", request->id, -1},
    };
    gsize count = 4;
    if (request->captures[0] != NULL && strstr(route, "/sandboxes/*") != NULL &&
        croft_id_is_valid(request->captures[0]))
        fields[count++] = (GLogField){"CROFT_SANDBOX", request->captures[0], -1};
    if (*croft_http_request_address(request) != '\0')
        fields[count++] = (GLogField){"CROFT_ADDRESS", croft_http_request_address(request), -1};

    if (has_journal())
        g_log_writer_journald(G_LOG_LEVEL_INFO, fields, count, NULL);
    else
        g_log_structured_array(is_fault ? G_LOG_LEVEL_MESSAGE : G_LOG_LEVEL_INFO, fields, count);
}
