/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A cell's messages, as the JSON Lines of E2B's /execute. */
#pragma once

#include "common/code-reader.h"

/* CROFT_CODE_NONE is a keepalive. */
void croft_e2b_lines_append(GString *lines, CroftCodeType type, GVariant *value);

/* Ends the lines of a cell that could not be followed to its end. */
void croft_e2b_lines_append_failure(GString *lines, const GError *error);
