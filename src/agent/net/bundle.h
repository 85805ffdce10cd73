/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Programs from the host, with their loader and libraries: they run whatever C library we have. */
#pragma once

#include "agent/base/failure.h"

/* Unpacks the tar that the socket @host brings. It blocks, and if it fails leaves @folder empty. */
bool bundle_fetch(int host, int folder, Failure *failure);

/* Whether a fetch into @folder has finished. */
bool bundle_is_ready(int folder);

/* Replaces this process. @preload is a library in @folder, or NULL. Returns with errno set. */
void bundle_run(const char *folder, const char *program, const char *preload, char **argv);
