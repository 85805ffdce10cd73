/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Short texts from the user's files and terminal. */
#pragma once

#include "common/error.h"

/* Up to @bytes_max, decoded by croft_text_decode(). @path may be a pipe, or "-". */
char *croft_input_read_file(const char *path, gsize bytes_max, GError **error);

/* A line typed at the terminal, without the blanks around it. */
char *croft_input_read_line(const char *prompt, gsize bytes_max, GError **error);

/* A line typed without echo or, without a terminal, all of stdin. Drops the final line ending. */
char *croft_input_read_secret(const char *prompt, gsize bytes_max, GError **error);
