/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reads and builds an a{sv}: a row of a database, or a reply. */
#pragma once

#include "common/error.h"

void croft_vardict_add_flag(GVariantBuilder *fields, const char *name, gboolean flag);
/* A NULL @text adds nothing. */
void croft_vardict_add_text(GVariantBuilder *fields, const char *name, const char *text);
void croft_vardict_add_number(GVariantBuilder *fields, const char *name, gint64 number);
void croft_vardict_add_time(GVariantBuilder *fields, const char *name, gint64 time);
void croft_vardict_add_time_unless_0(GVariantBuilder *fields, const char *name, gint64 time);

/* Rounded to millionths, so that sums do not show their binary remainders. */
void croft_vardict_add_real(GVariantBuilder *fields, const char *name, double value);

/* NULL and 0 stand for a field that is absent, or not of type s or x. */
const char *croft_vardict_text(GVariant *fields, const char *name);
gint64 croft_vardict_number(GVariant *fields, const char *name);
