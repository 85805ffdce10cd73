/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds what looks like a password or a token in a command line. It cannot know every form. */
#pragma once

#include <glib.h>

#define CROFT_REDACTED "***"

/*
 * The words in the first @most bytes of @argv, where each counts one more for its end, with
 * CROFT_REDACTED in place of each secret. They are valid UTF-8.
 */
GStrv croft_redact_command(const char *const *argv, gsize most, gboolean *truncated);
