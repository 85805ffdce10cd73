/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * An errand is an attached command that outlives its caller, so that a request which is sent again
 * gets the first one's answer. Its output is kept in memory, and only for a short while.
 */
#pragma once

#include "agent/command.h"

#define ERRAND_TOKEN_LENGTH 32
#define ERRANDS_RUNNING_MAX 1024
/* Of stdout, and of stderr: one more than a reply holds, which shows that it was cut. */
#define ERRAND_OUTPUT_MAX (10 * 1024 * 1024 + 1)
/* Past these, the oldest finished ones are forgotten; past the last, also one that goes on. */
#define ERRANDS_ANSWERED_MAX 16
#define ERRANDS_ANSWERED_BYTES_MAX (8 * 1024 * 1024)
#define ERRANDS_UNANSWERED_MAX 256
#define ERRANDS_BYTES_MAX (64 * 1024 * 1024)

typedef struct Errand Errand;

bool errands_admit(const char *token, Failure *failure);
Errand *errand_new(Command *command, const char *token);

/* Whether more output of that type would be kept. */
bool errand_has_room(const Errand *errand, CroftRecordType type);
void errand_add_output(Errand *errand, CroftRecordType type, const uint8_t *data, size_t size);

/* The command has no more to do with @errand after either. The second leaves no trace. */
void errand_finish(Errand *errand, const CroftBuffer *result, bool answered);
void errand_abandon(Errand *errand);

/* At a new epoch: a copy of the guest must not carry on its parent's errands. */
void errands_kill(void);
