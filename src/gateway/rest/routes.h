/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The REST routes of docs/api.md and openapi.json. */
#pragma once

#include "gateway/http/request.h"

extern const CroftSite croft_rest_site;
/* /health and /metrics, without the base. */
extern const CroftSite croft_monitoring_site;

/* sandboxes.c */
gboolean croft_route_manager(CroftHttpRequest *request, GError **error);
gboolean croft_route_sandbox(CroftHttpRequest *request, GError **error);
gboolean croft_route_fleet(CroftHttpRequest *request, GError **error);
gboolean croft_route_copy(CroftHttpRequest *request, GError **error);
gboolean croft_route_create(CroftHttpRequest *request, GError **error);
gboolean croft_route_stop(CroftHttpRequest *request, GError **error);
gboolean croft_route_resume(CroftHttpRequest *request, GError **error);
gboolean croft_route_accept(CroftHttpRequest *request, GError **error);
gboolean croft_route_add_secret(CroftHttpRequest *request, GError **error);
gboolean croft_route_grant(CroftHttpRequest *request, GError **error);
gboolean croft_route_unhost(CroftHttpRequest *request, GError **error);
gboolean croft_route_revoke(CroftHttpRequest *request, GError **error);

/* lists.c: those that croft-machined pages, those that it gives whole, and history */
gboolean croft_route_long_list(CroftHttpRequest *request, GError **error);
gboolean croft_route_short_list(CroftHttpRequest *request, GError **error);
gboolean croft_route_history(CroftHttpRequest *request, GError **error);

/* events.c and host.c */
gboolean croft_route_events(CroftHttpRequest *request, GError **error);
gboolean croft_route_health(CroftHttpRequest *request, GError **error);
gboolean croft_route_openapi(CroftHttpRequest *request, GError **error);
gboolean croft_route_metrics(CroftHttpRequest *request, GError **error);

/* exec.c, exec-websocket.c and tunnel.c */
gboolean croft_route_exec(CroftHttpRequest *request, GError **error);
gboolean croft_route_exec_websocket(CroftHttpRequest *request, GError **error);
gboolean croft_route_tunnel(CroftHttpRequest *request, GError **error);

/* processes.c */
gboolean croft_route_process_input(CroftHttpRequest *request, GError **error);
gboolean croft_route_process_resize(CroftHttpRequest *request, GError **error);
gboolean croft_route_process_list(CroftHttpRequest *request, GError **error);
gboolean croft_route_process_status(CroftHttpRequest *request, GError **error);
gboolean croft_route_process_kill(CroftHttpRequest *request, GError **error);
gboolean croft_route_process_output(CroftHttpRequest *request, GError **error);

/* folders.c */
gboolean croft_route_file_entry(CroftHttpRequest *request, GError **error);
gboolean croft_route_file_list(CroftHttpRequest *request, GError **error);
gboolean croft_route_file_watch(CroftHttpRequest *request, GError **error);

/* files.c */
gboolean croft_route_file_read(CroftHttpRequest *request, GError **error);
gboolean croft_route_file_write(CroftHttpRequest *request, GError **error);
gboolean croft_route_file_remove(CroftHttpRequest *request, GError **error);
gboolean croft_route_archive_read(CroftHttpRequest *request, GError **error);
gboolean croft_route_archive_write(CroftHttpRequest *request, GError **error);

/* transfer.c */
gboolean croft_route_export(CroftHttpRequest *request, GError **error);
gboolean croft_route_import(CroftHttpRequest *request, GError **error);
