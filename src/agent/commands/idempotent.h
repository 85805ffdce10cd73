/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An idempotent command is an attached one with a token, the request's field "errand". It outlives
 * its caller, so that a retry of the request gets the first one's answer. Its output is kept in
 * memory, and only for a short while.
 */
#pragma once

#include "agent/commands/command.h"
#include "api/limits.h"

#define IDEMPOTENT_TOKEN_LENGTH 32
#define IDEMPOTENT_RUNNING_MAX 1024
/* Of stdout, and of stderr: one more than a reply holds, which shows that it was cut. */
#define IDEMPOTENT_OUTPUT_MAX (CROFT_COMMAND_OUTPUT_MAX + 1)
/* Past these, the oldest finished ones go. Past the last, a running one loses its output. */
#define IDEMPOTENT_ANSWERED_MAX 16
#define IDEMPOTENT_ANSWERED_BYTES_MAX (8 * 1024 * 1024)
#define IDEMPOTENT_UNANSWERED_MAX 256
#define IDEMPOTENT_BYTES_MAX (64 * 1024 * 1024)

bool idempotent_admit(const char *token, Failure *failure);

/* Records @command, which is attached, under a token that was admitted. */
void idempotent_record(Command *command, const char *token);

/* The operation process.rejoin. */
bool idempotent_rejoin(Stream *stream, CroftFields request, Failure *failure);

/* At a new epoch: a copy of the guest must not carry on its parent's commands. */
void idempotent_kill_all(void);
