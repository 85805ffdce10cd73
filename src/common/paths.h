/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Where Croft keeps things. $CROFT_ROOT goes in front of each path, so that tests need no root. */
#pragma once

#include <glib.h>

#define CROFT_STATE_DIR "/var/lib/croft"
#define CROFT_RUN_DIR "/run/croft"
#define CROFT_CONFIG_DIR "/etc/croft"

char *croft_path(const char *format, ...) G_GNUC_PRINTF(1, 2);
