/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A line on the terminal that shows progress, once the work has taken half a second. */
#pragma once

#include "croft/cli.h"

typedef struct CroftProgress CroftProgress;

/* NULL, and nothing shown, unless the output is a terminal. Bytes moved are shown if there are any.
 */
CroftProgress *croft_progress_start(const CroftCli *cli, const char *activity);
void croft_progress_stop(CroftProgress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftProgress, croft_progress_stop)
