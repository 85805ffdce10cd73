/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "gateway/routes.h"

#include "gateway/command.h"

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
    {NULL},
};

const CroftSite croft_rest_site = {.routes = routes, .base = CROFT_REST_BASE};
