/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A file's metadata: pairs of text in the extended attributes where E2B's programs look for them.
 */
#pragma once

#include "agent/base/failure.h"
#include "channel/buffer.h"

/* @lines are KEY=VALUE, or NULL. @path is for the message. */
bool metadata_write(int fd, const char *lines, const char *path, Failure *failure);

/* Adds a field "metadata" for each pair. */
void metadata_describe(const char *path, CroftBuffer *fields);
