/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The host's own routes. Monitoring expects two of them also without /api/v1. */
#include "gateway/assets.h"
#include "gateway/machined.h"
#include "gateway/routes.h"

gboolean croft_route_health(CroftRequest *request, GError **error)
{
    CroftBusCall call = {CROFT_MANAGER_PATH, "GetHealth", .is_fleet = TRUE, .is_own = TRUE};
    g_autoptr(GVariant) health = croft_machined_call(request, &call, NULL, error);
    gboolean ok = FALSE;

    if (health == NULL)
        return FALSE;
    g_variant_lookup(health, "ok", "b", &ok);
    croft_request_reply(request, ok ? SOUP_STATUS_OK : SOUP_STATUS_SERVICE_UNAVAILABLE, health);
    return TRUE;
}

gboolean croft_route_metrics(CroftRequest *request, GError **error)
{
    g_autoptr(GVariant) metrics = croft_machined_call_fleet(request, "GetHostMetrics", NULL, error);
    gsize length;

    if (metrics == NULL)
        return FALSE;

    const char *text = g_variant_get_string(metrics, &length);
    croft_request_reply_bytes(request, SOUP_STATUS_OK, "text/plain; version=0.0.4; charset=utf-8",
                              text, length);
    return TRUE;
}

gboolean croft_route_openapi(CroftRequest *request, GError **error)
{
    croft_assets_reply(request, "openapi.json", "application/json");
    return TRUE;
}

static gboolean claims(CroftRequest *request, const char *path)
{
    /* With that header they are a sandbox's, in E2B's protocol. */
    return (g_str_equal(path, "/health") || g_str_equal(path, "/metrics")) &&
           croft_request_header(request, "E2b-Sandbox-Id") == NULL;
}

static const CroftRoute routes[] = {
    {"GET", "/health", "", croft_route_health, .keyless = TRUE},
    {"HEAD", "/health", "", croft_route_health, .keyless = TRUE},
    {"GET", "/metrics", "", croft_route_metrics},
    {NULL},
};

static const CroftSite host_site = {claims, routes};
CROFT_SITE_REGISTER(host_site)
