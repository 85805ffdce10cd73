/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Turns a guest's output into lines that are safe to store and to show. */
#pragma once

#include <glib.h>

/* Starts as zeros. */
typedef struct {
    GString *line; /* the unfinished one */
    gboolean after_return;
} CroftLines;

void croft_lines_clear(CroftLines *lines);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftLines, croft_lines_clear)

/*
 * Returns the lines that these bytes finish, and with @at_end the rest too. Each is UTF-8 without
 * control characters but tabs, from at most CROFT_BUILD_LINE_BYTES_MAX bytes. As on a terminal, a
 * carriage return starts its line again.
 */
GPtrArray *croft_lines_feed(CroftLines *lines, const void *bytes, gsize length, gboolean at_end);

/* The same for a step or a message, which keeps its line breaks and is cut to a few lines' length.
 */
char *croft_lines_clean(const char *text);
