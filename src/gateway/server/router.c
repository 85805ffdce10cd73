/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/server/router.h"

#include <glib/gi18n.h>

typedef struct {
    const char *start, *end;
} Span;

/* On a match, @spans has what each wildcard matched. One trailing slash is allowed. */
static gboolean match(const char *pattern, const char *path, Span *spans)
{
    for (; *pattern != '\0'; pattern++) {
        if (g_str_equal(pattern, "**")) {
            *spans = (Span){path, path + strlen(path)};
            return TRUE;
        }
        if (*pattern == '*') {
            if (*path == '/' || *path == '\0')
                return FALSE;
            *spans = (Span){path, strchrnul(path, '/')};
            path = spans++->end;
        } else if (*pattern != *path++) {
            return FALSE;
        }
    }
    return *path == '\0' || g_str_equal(path, "/");
}

static gboolean capture(CroftHttpRequest *request, const Span *spans, GError **error)
{
    for (gsize i = 0; i < CROFT_HTTP_CAPTURES_MAX && spans[i].start != NULL; i++) {
        request->captures[i] = g_uri_unescape_segment(spans[i].start, spans[i].end, NULL);
        if (request->captures[i] == NULL || !g_utf8_validate(request->captures[i], -1, NULL))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("The URL's path must be percent-encoded UTF-8, without a NUL"));
    }
    return TRUE;
}

static const CroftSite *find_site(const CroftSite *const *sites, CroftHttpRequest *request,
                                  const char *path)
{
    while ((*sites)->matches != NULL && !(*sites)->matches(request, path))
        sites++;
    return *sites;
}

gboolean croft_router_match(const CroftSite *const *sites, CroftHttpRequest *request,
                            GError **error)
{
    const char *method = soup_server_message_get_method(request->message);
    const char *path = g_uri_get_path(soup_server_message_get_uri(request->message));
    const CroftSite *site = request->site = find_site(sites, request, path);
    const char *base = site->base != NULL ? site->base : "";
    g_autoptr(GString) allowed = g_string_new(NULL);

    for (const CroftHttpRoute *route = site->routes;
         route->method != NULL && g_str_has_prefix(path, base); route++) {
        Span spans[CROFT_HTTP_CAPTURES_MAX] = {{NULL}};

        if (!match(route->pattern, path + strlen(base), spans))
            continue;
        if (g_str_equal(route->method, method) || g_str_equal(route->method, "*")) {
            request->route = route;
            return capture(request, spans, error);
        }
        /* Several patterns may match one path. */
        if (!soup_header_contains(allowed->str, route->method))
            g_string_append_printf(allowed, "%s%s", allowed->len > 0 ? ", " : "", route->method);
    }

    g_autofree char *quoted = croft_quote(path);
    if (allowed->len == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no route %s: start from %s/sandboxes"), quoted,
                          CROFT_REST_BASE);
    request->allowed_methods = g_strdup(allowed->str);
    return croft_fail(error, CROFT_ERROR_METHOD_NOT_ALLOWED, _("%s takes only %s"), quoted,
                      allowed->str);
}
