/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Finds the command that a call's member "process" names, by its pid or its tag. */
#pragma once

#include "gateway/e2b/call.h"

/* The pid, or 0 on failure. */
gint64 croft_e2b_select_process(CroftE2bCall *call, GError **error);

/* E2B forgets a command when it ends. Returns its status, and leaves the field "pid". */
CroftRecord *croft_e2b_select_running(CroftE2bCall *call, GError **error);
