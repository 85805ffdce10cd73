/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* How a worker names and describes what is in the filesystem. */
#pragma once

#include <sys/stat.h>

#include "channel/buffer.h"

/* The path in a field that is there. "~" is the user's home. */
const char *entry_path(CroftFields request, const char *field);

/* Follows a link, unless it leads nowhere. Sets errno. */
bool entry_stat(int dir, const char *name, struct stat *status);

/* Adds the fields of file.stat for @name in @dir, which the caller knows as @path. */
void entry_describe(int dir, const char *name, const char *path, const struct stat *status,
                    CroftBuffer *fields);
