/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Detached commands: what is remembered of them, during and after. */
#pragma once

#include "agent/base/failure.h"
#include "agent/commands/command.h"
#include "api/limits.h"
#include "channel/buffer.h"

#define JOBS_RUNNING_MAX 1024
/* Past either, the oldest finished ones are forgotten. */
#define JOBS_FINISHED_MAX 256
#define JOBS_FINISHED_BYTES_MAX (1024 * 1024 * 1024)
/* Of what is shown of the arguments, and of the folder and variables. Together they fit a frame. */
#define JOB_ARGUMENTS_MAX (16 * 1024)
#define JOB_SETTINGS_MAX (12 * 1024)

typedef struct Job Job;

bool jobs_admit(CroftFields request, Failure *failure);

/* Records @command from now on. */
Job *job_new(Command *command, CroftFields request);
/* Makes @stream a reader of all its output. */
void job_follow(Job *job, Stream *stream);

/* The operations on detached commands. */
bool job_list(Stream *stream, CroftFields request, Failure *failure);
bool job_status(Stream *stream, CroftFields request, Failure *failure);
bool job_attach(Stream *stream, CroftFields request, Failure *failure);
bool job_kill(Stream *stream, CroftFields request, Failure *failure);
bool job_input(Stream *stream, CroftFields request, Failure *failure);
bool job_resize(Stream *stream, CroftFields request, Failure *failure);
