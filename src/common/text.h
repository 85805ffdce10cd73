/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The text in users' files, which editors and shells may begin with a byte-order mark. */
#pragma once

#include "common/error.h"

/* Past the mark at the start of UTF-8 @text, if there is one. It copies and checks nothing. */
const char *croft_text_skip_bom(const char *text, gsize length);

/*
 * Decodes UTF-8, or UTF-16 that has its mark, to valid UTF-8 without the mark. Anything else is an
 * error that names the cause and quotes nothing; @line is then set to where it is.
 */
char *croft_text_decode(const char *bytes, gsize length, guint *line, GError **error);
