/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/rest/routes.h"

#include "gateway/backend/guest-command.h"

#define CREATED SOUP_STATUS_CREATED
#define SIZE "size, cpus, memory, disk"
#define PAGE "limit, cursor"
#define TIMES "idleStopMinutes, ttlSeconds, deleteAfterSeconds"

static const CroftHttpRoute routes[] = {
    {"POST", "/sandboxes",
     "name, " SIZE ", image, fromSnapshot, fromLabels, isolated, noEnv, env, labels, " TIMES
     ", leaseSeconds, networks, egress, access, secrets",
     croft_route_create, .status = CREATED, .idempotent = TRUE},
    {"GET", "/sandboxes", "labels, state, allOwners, newestFirst, " PAGE, croft_route_long_list,
     "ListSandboxes", "sandboxes"},
    {"GET", "/sandboxes/*", "", croft_route_sandbox, "Describe"},
    {"PATCH", "/sandboxes/*", "labels, " TIMES, croft_route_sandbox, "Update"},
    {"DELETE", "/sandboxes/*", "", croft_route_sandbox, "Delete"},
    {"GET", "/sandboxes/*/logs", "", croft_route_sandbox, "GetLogs", "logs"},
    {"GET", "/sandboxes/*/history", "before, " PAGE, croft_route_history, .list_name = "history"},
    {"GET", "/sandboxes/*/metrics", "", croft_route_fleet, "GetSandboxMetrics"},

    {"POST", "/sandboxes/*/exec",
     CROFT_COMMAND_FIELDS ", stdin, stdinEncoding, encoding, detach, keepStdin, tag",
     croft_route_exec, .idempotent = TRUE},
    {"GET", "/sandboxes/*/exec", "", croft_route_exec_websocket},
    {"GET", "/sandboxes/*/processes", PAGE, croft_route_process_list, .list_name = "processes"},
    {"GET", "/sandboxes/*/processes/*", "", croft_route_process_status},
    {"DELETE", "/sandboxes/*/processes/*", "signal", croft_route_process_kill},
    {"GET", "/sandboxes/*/processes/*/output", "offset, encoding", croft_route_process_output},
    {"POST", "/sandboxes/*/processes/*/input", "close", croft_route_process_input,
     .takes_bytes = TRUE},
    {"POST", "/sandboxes/*/processes/*/resize", "rows, columns", croft_route_process_resize},

    {"GET", "/sandboxes/*/files", "path, user", croft_route_file_read},
    {"PUT", "/sandboxes/*/files", "path, user, mode, ifVersion", croft_route_file_write,
     .takes_bytes = TRUE},
    {"DELETE", "/sandboxes/*/files", "path, user, recursive", croft_route_file_remove},
    {"GET", "/sandboxes/*/files/stat", "path, user", croft_route_file_entry, "file.stat"},
    {"GET", "/sandboxes/*/files/list", "path, user, depth, " PAGE, croft_route_file_list,
     .list_name = "entries"},
    {"POST", "/sandboxes/*/files/mkdir", "path, user", croft_route_file_entry, "file.mkdir"},
    {"POST", "/sandboxes/*/files/move", "path, to, user", croft_route_file_entry, "file.move"},
    {"GET", "/sandboxes/*/files/watch", "path, user, recursive", croft_route_file_watch},
    {"GET", "/sandboxes/*/archive", "path, user", croft_route_archive_read},
    {"PUT", "/sandboxes/*/archive", "path, user", croft_route_archive_write, .takes_bytes = TRUE},

    {"POST", "/sandboxes/*/suspend", "", croft_route_sandbox, "Suspend"},
    {"POST", "/sandboxes/*/stop", "cold, noWait", croft_route_stop},
    {"POST", "/sandboxes/*/resume", SIZE, croft_route_resume},
    {"POST", "/sandboxes/*/reboot", "", croft_route_sandbox, "Reboot"},
    {"POST", "/sandboxes/*/fork",
     "name, count, diskOnly, isolated, noEnv, ttlSeconds, deleteAfterSeconds", croft_route_copy,
     "Fork", "sandboxes", CREATED, .idempotent = TRUE},
    {"POST", "/sandboxes/*/rollback", "snapshot", croft_route_sandbox, "Rollback"},
    {"POST", "/sandboxes/*/snapshots", "name, memory, labels", croft_route_copy, "Snapshot",
     .status = CREATED, .idempotent = TRUE},

    {"GET", "/sandboxes/*/networks", "", croft_route_sandbox, "GetNetworks"},
    {"PUT", "/sandboxes/*/networks", "networks", croft_route_sandbox, "SetNetworks"},
    {"GET", "/sandboxes/*/egress", "", croft_route_sandbox, "GetEgress"},
    {"PUT", "/sandboxes/*/egress", "egress", croft_route_sandbox, "SetEgress"},

    {"POST", "/sandboxes/*/ports", "port, public, localhost, rotate", croft_route_sandbox,
     "HostPort", .status = CREATED},
    {"GET", "/sandboxes/*/ports", PAGE, croft_route_short_list, "ListPorts", "ports"},
    {"DELETE", "/sandboxes/*/ports/*", "", croft_route_unhost, "UnhostPort"},
    {"GET", "/sandboxes/*/tunnel", "port, ssh, publicKey, listen, accept", croft_route_tunnel},
    {"PUT", "/sandboxes/*/secrets/*", "", croft_route_grant, "GrantSecret"},
    {"DELETE", "/sandboxes/*/secrets/*", "", croft_route_grant, "RevokeSecret"},

    {"GET", "/snapshots", "labels, newestFirst, " PAGE, croft_route_long_list, "ListSnapshots",
     "snapshots"},
    {"POST", "/snapshots/import", "name", croft_route_import, .status = CREATED,
     .takes_bytes = TRUE},
    {"POST", "/snapshots/accept", "code, name", croft_route_accept, "AcceptSnapshot",
     .status = CREATED},
    {"GET", "/snapshots/*", "", croft_route_manager, "DescribeSnapshot"},
    {"DELETE", "/snapshots/*", "", croft_route_manager, "DeleteSnapshot"},
    {"GET", "/snapshots/*/export", "", croft_route_export},
    {"POST", "/snapshots/*/share", "", croft_route_manager, "ShareSnapshot"},
    {"DELETE", "/snapshots/*/share", "", croft_route_manager, "UnshareSnapshot"},

    {"GET", "/images", PAGE, croft_route_short_list, "ListImages", "images"},

    {"GET", "/whoami", "", croft_route_manager, "DescribeCaller"},
    {"POST", "/keys",
     "name, scopes, sandbox, isolated, expiresInSeconds, sshKey, audience, allSandboxes, owner",
     croft_route_manager, "CreateKey", .status = CREATED},
    {"GET", "/keys", "owner, " PAGE, croft_route_short_list, "ListKeys", "keys"},
    {"DELETE", "/keys/*", "", croft_route_revoke, "RevokeKey"},
    {"GET", "/env", "", croft_route_manager, "GetVariables"},
    {"PATCH", "/env", "env", croft_route_manager, "SetVariables"},
    {"DELETE", "/env/*", "", croft_route_manager, "DeleteVariable"},
    {"POST", "/secrets", "name, upstream, header, prefix, value, replace", croft_route_add_secret,
     "AddSecret", .status = CREATED},
    {"GET", "/secrets", PAGE, croft_route_short_list, "ListSecrets", "secrets"},
    {"DELETE", "/secrets/*", "", croft_route_manager, "DeleteSecret"},

    {"GET", "/limits", "", croft_route_fleet, "GetLimits"},
    {"GET", "/usage", "from, to, by, label, labels, sandbox, allOwners, " PAGE, croft_route_fleet,
     "GetUsage"},
    {"GET", "/events", "after, sandbox, newest, allOwners, follow, " PAGE, croft_route_events,
     "ListEvents"},
    {"GET", "/metrics", "", croft_route_metrics},
    {"GET", "/health", "", croft_route_health, .keyless = TRUE},
    {"GET", "/openapi.json", "", croft_route_openapi, .keyless = TRUE},
    {NULL},
};

const CroftSite croft_rest_site = {.routes = routes, .base = CROFT_REST_BASE};
