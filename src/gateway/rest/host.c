/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The host's own routes. Monitoring expects two of them also without /api/v1. */
#include "gateway/backend/backend.h"
#include "gateway/http/assets.h"
#include "gateway/rest/routes.h"

gboolean croft_route_health(CroftHttpRequest *request, GError **error)
{
    CroftBusCall call = {CROFT_MANAGER_PATH, "GetHealth", .is_fleet = TRUE, .is_own = TRUE};
    g_autoptr(GVariant) health = croft_backend_call(request, &call, NULL, error);
    gboolean ok = FALSE;

    if (health == NULL)
        return FALSE;
    g_variant_lookup(health, "ok", "b", &ok);
    croft_http_request_reply(request, ok ? SOUP_STATUS_OK : SOUP_STATUS_SERVICE_UNAVAILABLE,
                             health);
    return TRUE;
}

gboolean croft_route_metrics(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GVariant) metrics = croft_backend_call_fleet(request, "GetHostMetrics", NULL, error);
    gsize length;

    if (metrics == NULL)
        return FALSE;

    const char *text = g_variant_get_string(metrics, &length);
    croft_http_request_reply_bytes(request, SOUP_STATUS_OK,
                                   "text/plain; version=0.0.4; charset=utf-8", text, length);
    return TRUE;
}

gboolean croft_route_openapi(CroftHttpRequest *request, GError **error)
{
    croft_assets_reply(request, "openapi.json", "application/json");
    return TRUE;
}

static gboolean matches(CroftHttpRequest *request, const char *path)
{
    /* With that header, these paths belong to E2B's protocol. */
    return (g_str_equal(path, "/health") || g_str_equal(path, "/metrics")) &&
           croft_http_request_header(request, "E2b-Sandbox-Id") == NULL;
}

static const CroftHttpRoute routes[] = {
    {"GET", "/health", croft_params_none, croft_route_health, .keyless = TRUE},
    {"HEAD", "/health", croft_params_none, croft_route_health, .keyless = TRUE},
    {"GET", "/metrics", croft_params_none, croft_route_metrics},
    {NULL},
};

const CroftSite croft_monitoring_site = {matches, routes};
