/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Cells and contexts. The guest's interpreter keeps all their state. */
#pragma once

#include "machine/node/interpreter.h"

/* These fill in the request's guest. They are croft_interpreter_open() and _call() for a sandbox.
 */
CROFT_MUST_USE int croft_sandbox_open_code(const char *id, CroftCodeRequest request,
                                           GError **error);
GVariant *croft_sandbox_call_code(const char *id, CroftCodeRequest request, GError **error);
