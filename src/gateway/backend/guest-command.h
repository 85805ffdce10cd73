/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the two exec routes share: starting the command that a request's fields describe. */
#pragma once

#include "gateway/backend/guest-stream.h"

/* Of stdout and of stderr. The command goes on, and the rest is dropped. */
#define CROFT_COMMAND_OUTPUT_MAX (10 * 1024 * 1024)

#define CROFT_COMMAND_FIELDS                                                                       \
    "command, commandEncoding, user, cwd, env, timeoutSeconds, terminal, rows, columns"

/* Takes "command" and "commandEncoding", and passes on the other fields. */
CroftGuestStream *croft_guest_command_start(CroftHttpRequest *request, GError **error);

/*
 * Sends @input, unless it is NULL, and waits for the outcome: an a{sv} that can cross the bus. It
 * has pid (x) alone if @detached, or else exitCode and perhaps signal (x), timedOut, outOfMemory
 * and truncated (b), and stdout and stderr (ay). @started is set once the guest has spoken of it.
 */
GVariant *croft_guest_command_collect(CroftGuestStream *guest, GBytes *input, gboolean detached,
                                      gboolean *started, GError **error);

/* Starts the command and collects it. */
GVariant *croft_guest_command_run(CroftHttpRequest *request, GBytes *input, GError **error);

/* The bytes of a string field, s or ay, decoded if @is_base64. */
GBytes *croft_guest_command_decode(const char *name, GVariant *value, gboolean is_base64,
                                   GError **error);

/* Fails unless @end tells how the command ended: a guest's silence must not read as success. */
CROFT_MUST_USE gboolean croft_guest_command_check_end(const CroftRecord *end, gboolean detached,
                                                      GError **error);
