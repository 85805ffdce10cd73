/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The handlers of routes.c, and the few helpers that they share. */
#pragma once

#include "gateway/e2b/call.h"

/* create.c */
gboolean croft_e2b_create(CroftE2bCall *call, GError **error);
gboolean croft_e2b_fork(CroftE2bCall *call, GError **error);

/* lifecycle.c */
gboolean croft_e2b_connect(CroftE2bCall *call, GError **error);
gboolean croft_e2b_set_timeout(CroftE2bCall *call, GError **error);
gboolean croft_e2b_pause(CroftE2bCall *call, GError **error);
gboolean croft_e2b_refresh(CroftE2bCall *call, GError **error);
gboolean croft_e2b_set_retention(CroftE2bCall *call, GError **error);
gboolean croft_e2b_kill(CroftE2bCall *call, GError **error);
gboolean croft_e2b_set_network(CroftE2bCall *call, GError **error);

/* info.c */
gboolean croft_e2b_get_info(CroftE2bCall *call, GError **error);
gboolean croft_e2b_list(CroftE2bCall *call, GError **error);
gboolean croft_e2b_get_health(CroftE2bCall *call, GError **error);
/* What every answer about a sandbox has. */
void croft_e2b_add_identity(CroftE2bCall *call, GVariant *sandbox, GVariantDict *answer);
/* The entry of ListPorts that stands for every port, or NULL. */
CROFT_MUST_USE gboolean croft_e2b_find_hosting(CroftE2bCall *call, const char *id,
                                               GVariant **hosting, GError **error);
/* When the timeout runs out, as RFC 3339, or NULL. */
const char *croft_e2b_end_of(CroftE2bCall *call, GVariant *sandbox);
gboolean croft_e2b_pauses_on_timeout(CroftE2bCall *call, GVariant *sandbox);

/* metrics.c */
gboolean croft_e2b_get_metrics(CroftE2bCall *call, GError **error);
gboolean croft_e2b_list_metrics(CroftE2bCall *call, GError **error);

/* logs.c */
gboolean croft_e2b_get_logs(CroftE2bCall *call, GError **error);

/* snapshots.c */
gboolean croft_e2b_snapshot(CroftE2bCall *call, GError **error);
gboolean croft_e2b_list_snapshots(CroftE2bCall *call, GError **error);
gboolean croft_e2b_delete_snapshot(CroftE2bCall *call, GError **error);
/* Adds the image or the snapshot that @template stands for to the options of Create. */
CROFT_MUST_USE gboolean croft_e2b_add_source(CroftE2bCall *call, const char *template,
                                             GVariantDict *options, GError **error);

/* templates.c */
gboolean croft_e2b_get_templates(CroftE2bCall *call, GError **error);
gboolean croft_e2b_get_template(CroftE2bCall *call, GError **error);
gboolean croft_e2b_get_builds(CroftE2bCall *call, GError **error);
gboolean croft_e2b_get_alias(CroftE2bCall *call, GError **error);
gboolean croft_e2b_update_template(CroftE2bCall *call, GError **error);
gboolean croft_e2b_delete_template(CroftE2bCall *call, GError **error);

/* templates-build.c */
gboolean croft_e2b_request_build(CroftE2bCall *call, GError **error);
gboolean croft_e2b_start_build(CroftE2bCall *call, GError **error);
gboolean croft_e2b_get_build_status(CroftE2bCall *call, GError **error);

/* templates-tags.c */
gboolean croft_e2b_get_tags(CroftE2bCall *call, GError **error);
gboolean croft_e2b_assign_tags(CroftE2bCall *call, GError **error);
gboolean croft_e2b_remove_tags(CroftE2bCall *call, GError **error);

/* templates-upload.c */
#define CROFT_E2B_UPLOAD_PATH "/templates/files"
gboolean croft_e2b_get_upload_link(CroftE2bCall *call, GError **error);
gboolean croft_e2b_upload_files(CroftE2bCall *call, GError **error);

/* process.c */
gboolean croft_e2b_process_start(CroftE2bCall *call, GError **error);
gboolean croft_e2b_process_connect(CroftE2bCall *call, GError **error);
gboolean croft_e2b_process_list(CroftE2bCall *call, GError **error);
gboolean croft_e2b_process_update(CroftE2bCall *call, GError **error);
gboolean croft_e2b_process_send_signal(CroftE2bCall *call, GError **error);

/* process-input.c */
gboolean croft_e2b_process_send_input(CroftE2bCall *call, GError **error);
gboolean croft_e2b_process_stream_input(CroftE2bCall *call, GError **error);
gboolean croft_e2b_process_close_stdin(CroftE2bCall *call, GError **error);

/* filesystem.c */
gboolean croft_e2b_stat(CroftE2bCall *call, GError **error);
gboolean croft_e2b_make_dir(CroftE2bCall *call, GError **error);
gboolean croft_e2b_move(CroftE2bCall *call, GError **error);
gboolean croft_e2b_list_dir(CroftE2bCall *call, GError **error);
gboolean croft_e2b_remove(CroftE2bCall *call, GError **error);

/* watch.c */
gboolean croft_e2b_watch_dir(CroftE2bCall *call, GError **error);
gboolean croft_e2b_create_watcher(CroftE2bCall *call, GError **error);
gboolean croft_e2b_get_watcher_events(CroftE2bCall *call, GError **error);
gboolean croft_e2b_remove_watcher(CroftE2bCall *call, GError **error);

/* transfer.c */
gboolean croft_e2b_download(CroftE2bCall *call, GError **error);
gboolean croft_e2b_upload(CroftE2bCall *call, GError **error);

/* volumes.c */
gboolean croft_e2b_create_volume(CroftE2bCall *call, GError **error);
gboolean croft_e2b_list_volumes(CroftE2bCall *call, GError **error);
gboolean croft_e2b_get_volume(CroftE2bCall *call, GError **error);
gboolean croft_e2b_delete_volume(CroftE2bCall *call, GError **error);
/* Adds the body's volumeMounts to the options of Create, and a sandbox's to @answer. */
CROFT_MUST_USE gboolean croft_e2b_read_mounts(CroftE2bCall *call, GVariantDict *options,
                                              GError **error);
void croft_e2b_describe_mounts(CroftE2bCall *call, GVariant *sandbox, GVariantDict *answer);

/* volumes-content.c */
gboolean croft_e2b_volume_stat(CroftE2bCall *call, GError **error);
gboolean croft_e2b_volume_change(CroftE2bCall *call, GError **error);
gboolean croft_e2b_volume_remove(CroftE2bCall *call, GError **error);
gboolean croft_e2b_volume_list_dir(CroftE2bCall *call, GError **error);
gboolean croft_e2b_volume_make_dir(CroftE2bCall *call, GError **error);
gboolean croft_e2b_volume_read(CroftE2bCall *call, GError **error);
gboolean croft_e2b_volume_write(CroftE2bCall *call, GError **error);
