/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Deletes sandboxes. A deletion goes ahead of what is queued, and interrupts what is under way. */
#pragma once

#include "machine/records/sandboxes.h"

CROFT_MUST_USE gboolean croft_sandbox_delete(CroftHost *host, const char *id, GError **error);

/* Its two halves. The first reconciles nothing, since whatever was half done goes with the rest. */
CroftSandbox *croft_sandbox_lock_for_delete(CroftHost *host, const char *id, GError **error);
CROFT_MUST_USE gboolean croft_sandbox_remove(CroftSandbox *sandbox, GError **error);
