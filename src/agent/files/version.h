/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* File versions for conditional writes, like HTTP's ETag and If-Match. */
#pragma once

#include <sys/stat.h>

#include "agent/base/failure.h"
#include "channel/buffer.h"

void version_describe(const struct stat *status, CroftBuffer *fields);

/* Locks the file if it has that version. Returns the descriptor that holds the lock, or -1. */
int version_lock(const char *path, const char *wanted, Failure *failure);

/* Gives the file a new version. Call it after the write, while the lock is held. */
void version_advance(const char *path);
