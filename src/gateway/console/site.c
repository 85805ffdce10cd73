/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Serves the console's static files. They hold no owner's data, so they need no key. */
#include "gateway/console/site.h"

#include <glib/gi18n.h>

#include "common/paths.h"
#include "gateway/http/request.h"

#define CONSOLE_DIR PKGDATADIR "/console"
/* Debian 12's libjs-xterm has only a stub of the script, and node-xterm has its modules. */
#define XTERM_DIR "/usr/share/nodejs/xterm/lib"
#define XTERM_STYLE "/usr/share/nodejs/xterm/css/xterm.css"
#define XTERM_3_STYLE "/usr/share/javascript/xterm/xterm.css"
#define XTERM_DEPTH_MAX 4
#define SCRIPT_TYPE "text/javascript; charset=utf-8"
#define STYLE_TYPE "text/css; charset=utf-8"
/* xterm.js 5 needs inline styles. Trusted Types forbid markup, so only a script can add one. */
#define POLICY                                                                                     \
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self'; "    \
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "            \
    "require-trusted-types-for 'script'; trusted-types 'none'"

static void reply(CroftHttpRequest *request, const char *type, const char *bytes, gsize size)
{
    croft_http_request_set_header(request, "Content-Security-Policy", POLICY);
    croft_http_request_set_header(request, "Referrer-Policy", "no-referrer");
    croft_http_request_set_header(request, "Cross-Origin-Opener-Policy", "same-origin");
    croft_http_request_set_header(request, "Cross-Origin-Resource-Policy", "same-origin");
    croft_http_request_reply_bytes(request, SOUP_STATUS_OK, type, bytes, size);
}

static gboolean reply_file(CroftHttpRequest *request, const char *type, const char *path)
{
    g_autofree char *bytes = NULL;
    gsize size;

    if (!g_file_get_contents(path, &bytes, &size, NULL))
        return FALSE;
    reply(request, type, bytes, size);
    return TRUE;
}

/* NULL unless the name is a plain word with a known extension, and so cannot leave the folder. */
static const char *type_of(const char *name)
{
    static const char *const types[][2] = {{".html", "text/html; charset=utf-8"},
                                           {".js", SCRIPT_TYPE},
                                           {".css", STYLE_TYPE},
                                           {".svg", "image/svg+xml"}};
    const char *ending = name + strspn(name, "abcdefghijklmnopqrstuvwxyz-");

    for (gsize i = 0; i < G_N_ELEMENTS(types); i++) {
        if (g_str_equal(ending, types[i][0]))
            return types[i][1];
    }
    return NULL;
}

static gboolean serve_file(CroftHttpRequest *request, GError **error)
{
    const char *name = request->captures[0] != NULL ? request->captures[0] : "index.html";
    const char *type = type_of(name);
    g_autofree char *path = croft_path(CONSOLE_DIR "/%s", name);

    return (type != NULL && reply_file(request, type, path)) ||
           croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("The console has no such file: start from /console/"));
}

static gboolean fail_without_xterm(GError **error)
{
    return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                      _("The terminal needs xterm.js: install the package node-xterm on the host"));
}

static gboolean serve_xterm_style(CroftHttpRequest *request, GError **error)
{
    g_autofree char *path = croft_path(XTERM_STYLE), *older = croft_path(XTERM_3_STYLE);

    return reply_file(request, STYLE_TYPE, path) || reply_file(request, STYLE_TYPE, older) ||
           fail_without_xterm(error);
}

/* Wraps each CommonJS module under @folder in a function. Returns how many there are. */
static guint append_modules(GString *script, const char *folder, int depth)
{
    g_autofree char *folder_path = croft_path(XTERM_DIR "%s", folder);
    g_autoptr(GDir) dir = depth < XTERM_DEPTH_MAX ? g_dir_open(folder_path, 0, NULL) : NULL;
    guint count = 0;

    for (const char *entry; dir != NULL && (entry = g_dir_read_name(dir)) != NULL;) {
        g_autofree char *name = g_strconcat(folder, "/", entry, NULL);
        g_autofree char *path = g_build_filename(folder_path, entry, NULL);
        g_autofree char *source = NULL;

        if (strchr(entry, '.') == NULL && !g_str_equal(entry, "addons")) {
            count += append_modules(script, name, depth + 1);
        } else if (g_strcmp0(strchr(entry, '.'), ".js") == 0 &&
                   g_file_get_contents(path, &source, NULL, NULL)) {
            g_string_append_printf(script, "\"%s\"(module, exports, require) {\n%s\n},\n", name,
                                   source);
            count++;
        }
    }
    return count;
}

/* As one ES module, since the page's CSP forbids eval. */
static gboolean serve_xterm(CroftHttpRequest *request, GError **error)
{
    g_autoptr(GString) script = g_string_new("export default {\n");

    if (append_modules(script, "", 0) == 0)
        return fail_without_xterm(error);
    g_string_append(script, "};\n");
    reply(request, SCRIPT_TYPE, script->str, script->len);
    return TRUE;
}

/* Relative, as all of the console's URLs are, so that it works under a proxy's prefix. */
static gboolean redirect(CroftHttpRequest *request, GError **error)
{
    croft_http_request_set_header(request, "Location", "console/");
    croft_http_request_reply_bytes(request, SOUP_STATUS_FOUND, "text/plain", "console/\n", 9);
    return TRUE;
}

static gboolean matches(CroftHttpRequest *request, const char *path)
{
    return request->endpoint != CROFT_HTTP_ENDPOINT_GUEST &&
           (g_str_equal(path, "/") || g_str_equal(path, "/console") ||
            g_str_has_prefix(path, "/console/"));
}

static const CroftHttpRoute routes[] = {
    {"GET", "/console/xterm.js", NULL, serve_xterm, .keyless = TRUE},
    {"GET", "/console/xterm.css", NULL, serve_xterm_style, .keyless = TRUE},
    {"GET", "/console/*", NULL, serve_file, .keyless = TRUE},
    {"GET", "/console/", NULL, serve_file, .keyless = TRUE},
    {"GET", "/console", NULL, redirect, .keyless = TRUE},
    {"GET", "/", NULL, redirect, .keyless = TRUE},
    {NULL},
};

const CroftSite croft_console_site = {matches, routes};
