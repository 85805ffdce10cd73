/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What exec and run share: the command after --, and the flags that say how to run it. */
#pragma once

#include "client/capture.h"
#include "croft/cli.h"

extern const GOptionEntry croft_command_flags[];

CROFT_MUST_USE gboolean croft_command_add(const CroftCli *cli, GVariantDict *body, GError **error);

/* Runs it on our own streams or, with --json, into an object, and takes its status. */
CROFT_MUST_USE gboolean croft_command_run(CroftCli *cli, const char *sandbox, GVariantDict *body,
                                          GError **error);

/* Takes the status from a command's result, and says why it was killed. @capture may be NULL. */
void croft_command_set_result(CroftCli *cli, GVariant *result, const CroftCapture *capture);
