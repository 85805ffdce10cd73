/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A line on the terminal that shows work going on, once it has lasted long enough to wonder. */
#pragma once

#include "croft/cli.h"

typedef struct CroftProgress CroftProgress;

/* NULL, and nothing shown, unless a person is watching. Bytes moved are shown if there are any. */
CroftProgress *croft_progress_start(const CroftCli *cli, const char *activity);
void croft_progress_stop(CroftProgress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftProgress, croft_progress_stop)
