/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* CSV (RFC 4180) that a spreadsheet shows and never runs. */
#pragma once

#include <glib.h>

/* Appends one cell of UTF-8 @text, without a separator. */
void croft_csv_append_text(GString *csv, const char *text);
