/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The named sizes of a sandbox, and the limits of the others. */
#pragma once

#include "api/limits.h"
#include "common/quantity.h"

typedef struct {
    gint64 cpus;
    gint64 memory; /* bytes */
    gint64 disk;   /* bytes */
} CroftSize;

CROFT_MUST_USE gboolean croft_size_from_name(const char *name, CroftSize *size, GError **error);

/* "custom" if no named size matches. */
const char *croft_size_name(const CroftSize *size);

char **croft_size_names(void);
