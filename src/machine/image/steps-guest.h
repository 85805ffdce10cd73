/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What a template's build asks of its sandbox, mostly through steps.sh. */
#pragma once

#include "machine/image/build.h"
#include "machine/image/steps-parse.h"
#include "machine/node/store.h"

/* Once for each boot in which steps run. */
CROFT_MUST_USE gboolean croft_steps_enter(CroftBuild *build, GError **error);

/* Unpacks an upload where the COPY that follows looks for it. */
CROFT_MUST_USE gboolean croft_steps_send_files(CroftBuild *build, const CroftStoreItem *upload,
                                               GError **error);

/* Its output goes to the log, and the end of that into the error. */
CROFT_MUST_USE gboolean croft_steps_run(CroftBuild *build, const CroftStep *step, GError **error);

/* Runs the start command that the last step left on the disk, and waits until it is ready. */
CROFT_MUST_USE gboolean croft_steps_start_program(CroftBuild *build, GError **error);
