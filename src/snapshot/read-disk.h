/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Files out of a disk whose guest is not running. */
#pragma once

#include "snapshot/store.h"

/* Returns a socket on which a job answers, or -1. Later writes to the disk do not show in it. */
CROFT_MUST_USE int croft_read_disk_start(CroftStore *store, const char *id, const char *operation,
                                         const char *path, const char *user, GError **error);
