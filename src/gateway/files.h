/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What route-files.c shares with route-folders.c. */
#pragma once

#include "gateway/guest.h"

/* Opens an operation that needs "path". */
CroftGuest *croft_files_open(CroftRequest *request, const char *operation, GError **error);

/* A record's mode, in four octal digits. */
char *croft_files_format_mode(const CroftRecord *record);
