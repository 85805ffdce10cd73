/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A file's bytes on their way out. For workers: it waits. */
#pragma once

#include <stdint.h>

#include "agent/failure.h"

/* @name is for messages. Fails if the file has become too short. */
bool download_range(int fd, int64_t offset, int64_t size, int out, const char *name,
                    Failure *failure);
bool download_fail_shrunk(Failure *failure, const char *name);
