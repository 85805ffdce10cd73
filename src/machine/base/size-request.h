/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A size as callers give it: a name, with numbers over it. */
#pragma once

#include "common/options.h"
#include "common/sizes.h"

typedef struct {
    const char *name;
    CroftSize numbers; /* each 0 unless given */
} CroftSizeRequest;

/* Entries for a table of CroftOption. */
/* clang-format off */
#define CROFT_SIZE_OPTIONS(request)                                                                \
    {"size", CROFT_OPTION_STRING, &(request).name},                                                \
    {"cpus", CROFT_OPTION_INTEGER, &(request).numbers.cpus, 1, CROFT_CPUS_MAX},                    \
    {"memory", CROFT_OPTION_BYTES, &(request).numbers.memory, CROFT_MEMORY_MIN, CROFT_MEMORY_MAX}, \
    {"disk", CROFT_OPTION_BYTES, &(request).numbers.disk, CROFT_DISK_MIN, CROFT_DISK_MAX}
/* clang-format on */

/* Changes @size as asked, in whole MiB. To ask for less than @disk_min is an error. */
CROFT_MUST_USE gboolean croft_size_request_apply(const CroftSizeRequest *request, gint64 disk_min,
                                                 CroftSize *size, GError **error);

gboolean croft_size_equal(const CroftSize *a, const CroftSize *b);
