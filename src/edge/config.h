/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What HAProxy is told, as a function of the settings. */
#pragma once

#include "common/paths.h"
#include "common/settings.h"

#define CROFT_EDGE_DIR CROFT_RUN_DIR "/edge"
/* The files that HAProxy uses. */
#define CROFT_EDGE_CURRENT_DIR CROFT_EDGE_DIR "/current"
#define CROFT_EDGE_CONFIG_NAME "haproxy.cfg"
#define CROFT_EDGE_CERTIFICATE_NAME "certificate.pem"

/* Refuses settings that would serve the API, or tokens, in the clear beyond this host. */
CROFT_MUST_USE gboolean croft_edge_check_settings(const CroftSettings *settings, GError **error);

/*
 * From the names of files to their texts: the configuration, and the files that it names.
 * The certificate belongs beside them. Without @ipv6, ::1 and :: are not listened on.
 */
GHashTable *croft_edge_files(const CroftSettings *settings, gboolean ipv6);
