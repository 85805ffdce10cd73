/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What files.c shares with folders.c. */
#pragma once

#include "gateway/backend/guest-stream.h"

/* Opens an operation that needs "path", in the sandbox or the volume that the URL names. */
CroftGuestStream *croft_files_open(CroftHttpRequest *request, const char *operation,
                                   GError **error);

/* A record's mode, in four octal digits. */
char *croft_files_format_mode(const CroftRecord *record);
