/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The REST routes of docs/api.md. */
#pragma once

#include "gateway/site.h"

#define CROFT_REST_BASE "/api/v1"

extern const CroftSite croft_rest_site;

/* route-sandboxes.c */
gboolean croft_route_manager(CroftRequest *request, GError **error);
gboolean croft_route_sandbox(CroftRequest *request, GError **error);
gboolean croft_route_create(CroftRequest *request, GError **error);
gboolean croft_route_stop(CroftRequest *request, GError **error);
gboolean croft_route_resume(CroftRequest *request, GError **error);
gboolean croft_route_accept(CroftRequest *request, GError **error);

/* route-exec.c and route-session.c */
gboolean croft_route_exec(CroftRequest *request, GError **error);
gboolean croft_route_session(CroftRequest *request, GError **error);

/* route-processes.c */
gboolean croft_route_process_list(CroftRequest *request, GError **error);
gboolean croft_route_process_status(CroftRequest *request, GError **error);
gboolean croft_route_process_kill(CroftRequest *request, GError **error);
gboolean croft_route_process_output(CroftRequest *request, GError **error);

/* route-files.c */
gboolean croft_route_file_stat(CroftRequest *request, GError **error);
gboolean croft_route_file_read(CroftRequest *request, GError **error);
gboolean croft_route_file_write(CroftRequest *request, GError **error);
gboolean croft_route_file_remove(CroftRequest *request, GError **error);
gboolean croft_route_archive_read(CroftRequest *request, GError **error);
gboolean croft_route_archive_write(CroftRequest *request, GError **error);

/* route-transfer.c */
gboolean croft_route_export(CroftRequest *request, GError **error);
gboolean croft_route_import(CroftRequest *request, GError **error);
