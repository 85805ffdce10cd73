/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A line on the terminal that shows progress, once the work has taken half a second. */
#pragma once

#include "croft/cli.h"

typedef struct CroftProgress CroftProgress;

/* NULL, and nothing shown, unless the output is a terminal. Bytes moved are shown if there are any.
 */
CroftProgress *croft_progress_start(const CroftCli *cli, const char *activity);
/* The same for work that may take minutes: it is enough that standard error is a terminal. */
CroftProgress *croft_progress_start_long(const CroftCli *cli, const char *activity);
gboolean croft_progress_shows_long(const CroftCli *cli);
void croft_progress_stop(CroftProgress *progress);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftProgress, croft_progress_stop)

/* These take a NULL @progress, and text that has been made safe. */
void croft_progress_set_detail(CroftProgress *progress, const char *detail); /* for the bytes */
void croft_progress_print(CroftProgress *progress, FILE *stream, const char *line); /* above it */
