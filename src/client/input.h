/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Short texts from the user's files and terminal. */
#pragma once

#include "common/error.h"

/* Past a byte-order mark, if there is one. */
const char *croft_input_skip_mark(const char *text);

/* UTF-8 text of up to @bytes_max, without its byte-order mark. @path may be a pipe, or "-". */
char *croft_input_read_file(const char *path, gsize bytes_max, GError **error);

/* A line typed unseen after @prompt or, without a terminal, all of stdin; less its line ending. */
char *croft_input_read_secret(const char *prompt, gsize bytes_max, GError **error);
