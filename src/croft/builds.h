/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Following a pull or a build, which runs on the host whatever becomes of us. */
#pragma once

#include "croft/progress.h"

typedef enum {
    CROFT_BUILD_LOG_HIDDEN,
    CROFT_BUILD_LOG_TO_STDERR,
    CROFT_BUILD_LOG_TO_STDOUT, /* as JSON, unless that is a terminal */
} CroftBuildLog;

/*
 * From now on Ctrl-C waits for croft_build_wait() to cancel the build, and a second one ends us.
 * Call it before the request that starts a build is complete, so that none is left running.
 */
void croft_build_catch_interrupt(void);

/*
 * Shows the log and the progress of @build until it ends, across lost connections, and returns it
 * as it then is. @progress may be NULL.
 */
GVariant *croft_build_follow(const CroftCli *cli, GVariant *build, CroftBuildLog log,
                             CroftProgress *progress, GError **error);

/* Prints the log as far as it goes, and returns the build. */
GVariant *croft_build_print_log(const CroftCli *cli, const char *id, GError **error);

/* Fails with the step and the cause, unless @build is ready. A message may go on with the step's
 * output, which @is_brief leaves out. */
CROFT_MUST_USE gboolean croft_build_check_outcome(GVariant *build, gboolean is_brief,
                                                  GError **error);

/*
 * Follows a build that we started, and returns its image. That is NULL also if @build is, so this
 * can take the answer to the request. It undoes croft_build_catch_interrupt().
 */
GVariant *croft_build_wait(const CroftCli *cli, GVariant *build, CroftBuildLog log,
                           CroftProgress *progress, GError **error);
