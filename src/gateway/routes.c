/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/routes.h"

#include <glib/gi18n.h>

#include "gateway/command.h"

#define BASE "/api/v1"
#define CREATED SOUP_STATUS_CREATED
#define SIZE "size, cpus, memory, disk"
#define TIMES "idleStopMinutes, ttlSeconds, deleteAfterSeconds"

static const CroftRoute routes[] = {
    {"POST", "/sandboxes",
     "name, " SIZE ", image, fromSnapshot, fromLabels, isolated, noEnv, env, labels, " TIMES
     ", leaseSeconds, networks, egress",
     croft_route_create, .status = CREATED},
    {"GET", "/sandboxes", "labels, allOwners", croft_route_manager, "ListSandboxes", "sandboxes"},
    {"GET", "/sandboxes/*", "", croft_route_sandbox, "Describe"},
    {"PATCH", "/sandboxes/*", "labels, " TIMES, croft_route_sandbox, "Update"},
    {"DELETE", "/sandboxes/*", "", croft_route_sandbox, "Delete"},
    {"GET", "/sandboxes/*/logs", "", croft_route_sandbox, "GetLogs", "logs"},
    {"GET", "/sandboxes/*/history", "limit, before", croft_route_manager, "GetHistory", "history"},

    {"POST", "/sandboxes/*/exec", CROFT_COMMAND_FIELDS ", stdin, stdinEncoding, encoding, detach",
     croft_route_exec},
    {"GET", "/sandboxes/*/exec", "", croft_route_session},
    {"GET", "/sandboxes/*/processes", "", croft_route_process_list},
    {"GET", "/sandboxes/*/processes/*", "", croft_route_process_status},
    {"DELETE", "/sandboxes/*/processes/*", "signal", croft_route_process_kill},
    {"GET", "/sandboxes/*/processes/*/output", "offset, encoding", croft_route_process_output},

    {"GET", "/sandboxes/*/files", "path, user", croft_route_file_read},
    {"PUT", "/sandboxes/*/files", "path, user, mode", croft_route_file_write, .takes_bytes = TRUE},
    {"DELETE", "/sandboxes/*/files", "path, user, recursive", croft_route_file_remove},
    {"GET", "/sandboxes/*/files/stat", "path, user", croft_route_file_stat},
    {"GET", "/sandboxes/*/archive", "path, user", croft_route_archive_read},
    {"PUT", "/sandboxes/*/archive", "path, user", croft_route_archive_write, .takes_bytes = TRUE},

    {"POST", "/sandboxes/*/suspend", "", croft_route_sandbox, "Suspend"},
    {"POST", "/sandboxes/*/stop", "cold, noWait", croft_route_stop},
    {"POST", "/sandboxes/*/resume", SIZE, croft_route_resume},
    {"POST", "/sandboxes/*/reboot", "", croft_route_sandbox, "Reboot"},
    {"POST", "/sandboxes/*/fork", "name, count, diskOnly, isolated, noEnv", croft_route_sandbox,
     "Fork", "sandboxes", CREATED},
    {"POST", "/sandboxes/*/rollback", "snapshot", croft_route_sandbox, "Rollback"},
    {"POST", "/sandboxes/*/snapshots", "name, memory, labels", croft_route_sandbox, "Snapshot",
     .status = CREATED},

    {"GET", "/sandboxes/*/networks", "", croft_route_sandbox, "GetNetworks"},
    {"PUT", "/sandboxes/*/networks", "networks", croft_route_sandbox, "SetNetworks"},
    {"GET", "/sandboxes/*/egress", "", croft_route_sandbox, "GetEgress"},
    {"PUT", "/sandboxes/*/egress", "egress", croft_route_sandbox, "SetEgress"},

    {"GET", "/snapshots", "labels", croft_route_manager, "ListSnapshots", "snapshots"},
    {"POST", "/snapshots/import", "name", croft_route_import, .takes_bytes = TRUE},
    {"POST", "/snapshots/accept", "code, name", croft_route_accept, .status = CREATED},
    {"GET", "/snapshots/*", "", croft_route_manager, "DescribeSnapshot"},
    {"DELETE", "/snapshots/*", "", croft_route_manager, "DeleteSnapshot"},
    {"GET", "/snapshots/*/export", "", croft_route_export},
    {"POST", "/snapshots/*/share", "", croft_route_manager, "ShareSnapshot"},
    {"DELETE", "/snapshots/*/share", "", croft_route_manager, "UnshareSnapshot"},

    {"GET", "/images", "", croft_route_manager, "ListImages", "images"},
};

/* On a match, @starts has where each star's segment begins. One slash may trail. */
static gboolean match(const char *pattern, const char *path, const char **starts)
{
    for (; *pattern != '\0'; pattern++) {
        if (*pattern == '*' && *path != '/' && *path != '\0') {
            *starts++ = path;
            path = strchrnul(path, '/');
        } else if (*pattern != *path++) {
            return FALSE;
        }
    }
    return *path == '\0' || g_str_equal(path, "/");
}

static gboolean capture(CroftRequest *request, const char *const *starts, GError **error)
{
    for (gsize i = 0; i < CROFT_REQUEST_CAPTURES_MAX && starts[i] != NULL; i++) {
        request->captures[i] = g_uri_unescape_segment(starts[i], strchrnul(starts[i], '/'), NULL);
        if (request->captures[i] == NULL || !g_utf8_validate(request->captures[i], -1, NULL))
            return croft_fail(error, CROFT_ERROR_INVALID_REQUEST,
                              _("The URL's path must be percent-encoded UTF-8, without a NUL"));
    }
    return TRUE;
}

gboolean croft_route_find(CroftRequest *request, GError **error)
{
    const char *method = soup_server_message_get_method(request->message);
    const char *path = g_uri_get_path(soup_server_message_get_uri(request->message));
    g_autoptr(GString) allowed = g_string_new(NULL);

    for (gsize i = 0; i < G_N_ELEMENTS(routes) && g_str_has_prefix(path, BASE); i++) {
        const char *starts[CROFT_REQUEST_CAPTURES_MAX] = {NULL};

        if (!match(routes[i].pattern, path + strlen(BASE), starts))
            continue;
        if (g_str_equal(routes[i].method, method)) {
            request->route = &routes[i];
            return capture(request, starts, error);
        }
        g_string_append_printf(allowed, "%s%s", allowed->len > 0 ? ", " : "", routes[i].method);
    }

    g_autofree char *quoted = croft_quote(path);
    if (allowed->len == 0)
        return croft_fail(error, CROFT_ERROR_NOT_FOUND,
                          _("There is no route %s: start from %s/sandboxes"), quoted, BASE);
    request->allowed_methods = g_strdup(allowed->str);
    return croft_fail(error, CROFT_ERROR_METHOD_NOT_ALLOWED, _("%s takes only %s"), quoted,
                      allowed->str);
}
