/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Mounts and unmounts. These block, and may cross a volume that the agent serves: call them in a
 * child. */
#pragma once

#include "agent/base/failure.h"

#define MOUNT_DEVICE "/dev/fuse"

/* Removes the mounts at @path whose device has been closed. */
void mount_remove_dead(const char *path);

/* Makes the folder if it is missing. */
bool mount_volume(int device, const char *name, const char *path, bool read_only, Failure *failure);
