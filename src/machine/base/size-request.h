/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A size as callers give it: a name, with numbers over it. */
#pragma once

#include "common/error.h"
#include "common/sizes.h"

typedef struct {
    const char *name;
    CroftSize numbers; /* each 0 unless given */
} CroftSizeRequest;

/* Changes @size as asked, in whole MiB. To ask for less than @disk_min is an error. */
CROFT_MUST_USE gboolean croft_size_request_apply(const CroftSizeRequest *request, gint64 disk_min,
                                                 CroftSize *size, GError **error);

gboolean croft_size_equal(const CroftSize *a, const CroftSize *b);
