/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A volume's folder on the host, and the croft-volume@ that serves it. */
#pragma once

#include "channel/stream.h"
#include "machine/base/host.h"

char *croft_volume_folder_get_path(const char *id);

CROFT_MUST_USE gboolean croft_volume_folder_create(const char *id, GError **error);

/* Stops its server first. */
CROFT_MUST_USE gboolean croft_volume_folder_remove(CroftHost *host, const char *id, GError **error);

/* While a sandbox is marked as saved, the locks that it had when its stream ended are kept. */
CROFT_MUST_USE gboolean croft_volume_mark_saved(const char *id, const char *sandbox,
                                                gboolean is_saved, GError **error);

/* The ids of the sandboxes that are. */
GStrv croft_volume_list_saved(const char *id);

/* Fails while the volume is between two hosts. No server is started then. */
CROFT_MUST_USE gboolean croft_volume_check_settled(CroftHost *host, const char *id, GError **error);

/*
 * Starts the server if need be, and returns a stream on which it has accepted @request, or -1.
 * @passed_fd goes along, unless it is -1.
 */
CROFT_MUST_USE int croft_volume_server_open(CroftHost *host, const char *id,
                                            const GByteArray *request, int passed_fd,
                                            GError **error);

/* These return when all is on the disk. */
CROFT_MUST_USE gboolean croft_volume_server_stop(CroftHost *host, const char *id, GError **error);
CROFT_MUST_USE gboolean croft_volume_servers_stop(CroftHost *host, GError **error);
