/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The REST routes of docs/api.md and openapi.json. */
#pragma once

#include "gateway/site.h"

#define CROFT_REST_BASE "/api/v1"

extern const CroftSite croft_rest_site;

/* route-sandboxes.c */
gboolean croft_route_manager(CroftRequest *request, GError **error);
gboolean croft_route_sandbox(CroftRequest *request, GError **error);
gboolean croft_route_fleet(CroftRequest *request, GError **error);
gboolean croft_route_copy(CroftRequest *request, GError **error);
gboolean croft_route_create(CroftRequest *request, GError **error);
gboolean croft_route_stop(CroftRequest *request, GError **error);
gboolean croft_route_resume(CroftRequest *request, GError **error);
gboolean croft_route_accept(CroftRequest *request, GError **error);
gboolean croft_route_add_secret(CroftRequest *request, GError **error);
gboolean croft_route_grant(CroftRequest *request, GError **error);
gboolean croft_route_unhost(CroftRequest *request, GError **error);
gboolean croft_route_revoke(CroftRequest *request, GError **error);

/* route-lists.c: those that croft-machined pages, those that it gives whole, and history */
gboolean croft_route_long_list(CroftRequest *request, GError **error);
gboolean croft_route_short_list(CroftRequest *request, GError **error);
gboolean croft_route_history(CroftRequest *request, GError **error);

/* route-events.c and route-host.c */
gboolean croft_route_events(CroftRequest *request, GError **error);
gboolean croft_route_health(CroftRequest *request, GError **error);
gboolean croft_route_openapi(CroftRequest *request, GError **error);
gboolean croft_route_metrics(CroftRequest *request, GError **error);

/* route-exec.c, route-session.c and route-tunnel.c */
gboolean croft_route_exec(CroftRequest *request, GError **error);
gboolean croft_route_session(CroftRequest *request, GError **error);
gboolean croft_route_tunnel(CroftRequest *request, GError **error);

/* route-processes.c */
gboolean croft_route_process_input(CroftRequest *request, GError **error);
gboolean croft_route_process_resize(CroftRequest *request, GError **error);
gboolean croft_route_process_list(CroftRequest *request, GError **error);
gboolean croft_route_process_status(CroftRequest *request, GError **error);
gboolean croft_route_process_kill(CroftRequest *request, GError **error);
gboolean croft_route_process_output(CroftRequest *request, GError **error);

/* route-folders.c */
gboolean croft_route_file_entry(CroftRequest *request, GError **error);
gboolean croft_route_file_list(CroftRequest *request, GError **error);
gboolean croft_route_file_watch(CroftRequest *request, GError **error);

/* route-files.c */
gboolean croft_route_file_read(CroftRequest *request, GError **error);
gboolean croft_route_file_write(CroftRequest *request, GError **error);
gboolean croft_route_file_remove(CroftRequest *request, GError **error);
gboolean croft_route_archive_read(CroftRequest *request, GError **error);
gboolean croft_route_archive_write(CroftRequest *request, GError **error);

/* route-transfer.c */
gboolean croft_route_export(CroftRequest *request, GError **error);
gboolean croft_route_import(CroftRequest *request, GError **error);
