/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Changes a sandbox's labels and times. */
#pragma once

#include "machine/records/sandbox-spec.h"

/* It needs no lock. */
CROFT_MUST_USE gboolean croft_sandbox_update(CroftHost *host, const char *id,
                                             const CroftChanges *changes, GError **error);
