/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Sends a file's bytes to the caller. It blocks, so it is for workers. */
#pragma once

#include <stdint.h>

#include "agent/base/failure.h"

/* Files of /proc and /sys claim at most a page, whatever they hold, so they are read first. */
#define DOWNLOAD_UNTRUSTED_SIZE_MAX 4096
#define DOWNLOAD_MEASURED_SIZE_MAX (64 * 1024 * 1024)

/* @name is for messages. Fails if the file has become too short. */
bool download_range(int fd, int64_t offset, int64_t size, int out, const char *name,
                    Failure *failure);
bool download_fail_shrunk(Failure *failure, const char *name);
