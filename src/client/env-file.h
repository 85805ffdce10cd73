/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Files of NAME=value lines, as croft(1) describes them. Nothing in a value is ever expanded. */
#pragma once

#include "common/error.h"

#define CROFT_ENV_FILE_BYTES_MAX (4 * 1024 * 1024)

/* Adds to @variables, a table that owns its strings. An error names the line, never its value. */
CROFT_MUST_USE gboolean croft_env_file_parse(const char *bytes, gsize length, GHashTable *variables,
                                             GError **error);

/* @path may be a pipe. */
CROFT_MUST_USE gboolean croft_env_file_read(const char *path, GHashTable *variables,
                                            GError **error);
