/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Makes a guest's bytes into text that a model can read, and edits files by what it has read. */
#pragma once

#include "common/error.h"

/*
 * Valid UTF-8 of at most @max bytes, which is 128 or more. A terminal's sequences are dropped, and
 * other control characters but tabs and line ends replaced. Of too much, the middle is left out.
 */
char *croft_mcp_text_fit(const void *bytes, gsize size, gsize max);

/* Appends a @part that is not empty as whole lines, after "[@heading]" if that is not NULL. */
void croft_mcp_text_append_part(GString *text, const char *heading, const char *part);

/* The length without a last character that is not whole. */
gsize croft_mcp_text_whole(const void *bytes, gsize size);

typedef struct {
    gsize start, end; /* in bytes */
    gint64 count;     /* of lines that it touches */
} CroftMcpLines;

/* Up to @count whole lines from line @first, which is 1 or more; or a start of one long line. */
CroftMcpLines croft_mcp_text_lines(const GString *text, gint64 first, gint64 count, gsize max);

/*
 * Replaces @old, which must occur once unless @all. In a file with CRLF, it may be given with LF.
 * Returns how often, or 0. The result may have up to @max bytes.
 */
gsize croft_mcp_text_replace(GString *text, const char *old, const char *new, gboolean all,
                             gsize max, GError **error);
