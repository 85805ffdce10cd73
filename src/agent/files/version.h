/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Versions of files, with which a writer replaces only what it has read. */
#pragma once

#include <sys/stat.h>

#include "agent/base/failure.h"
#include "channel/buffer.h"

void version_describe(const struct stat *status, CroftBuffer *fields);

/* Returns a descriptor that keeps other such writers out until it is closed, or -1. */
int version_hold(const char *path, const char *wanted, Failure *failure);

/* Follows the write, while that descriptor is open. */
void version_advance(const char *path);
