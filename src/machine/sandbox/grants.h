/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Changes which secrets a sandbox may use, and tells its guest. Both need the sandbox's lock. */
#pragma once

#include "machine/records/sandboxes.h"

CROFT_MUST_USE gboolean croft_grant_give(CroftSandbox *sandbox, const char *name, GError **error);
CROFT_MUST_USE gboolean croft_grant_withdraw(CroftSandbox *sandbox, const char *name,
                                             GError **error);
