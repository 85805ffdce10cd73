/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One line of "croftctl doctor". */
#pragma once

#include <glib.h>

/* Adds to an aa{sv}. @level is "ok", "warning" or "error", and the last two have a @fix. */
void croft_finding_add(GVariantBuilder *findings, const char *check, const char *level,
                       const char *fix, const char *format, ...) G_GNUC_PRINTF(5, 6);

/* Adds all of another aa{sv}. */
void croft_findings_add_all(GVariantBuilder *findings, GVariant *more);
