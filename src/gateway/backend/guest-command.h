/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Runs the command that a request's fields describe, for both exec routes. */
#pragma once

#include "gateway/backend/guest-stream.h"

/* Takes "command" and "commandEncoding", and passes on the other fields. */
CroftGuestStream *croft_guest_command_start(CroftHttpRequest *request, GError **error);

/*
 * Sends @input, unless it is NULL, and waits for the outcome: an a{sv} that can be sent over D-Bus.
 * It has only pid (x) if @detached, or else exitCode and perhaps signal (x), timedOut, outOfMemory
 * and truncated (b), and stdout and stderr (ay). @started is set at the guest's first record.
 */
GVariant *croft_guest_command_collect(CroftGuestStream *guest, GBytes *input, gboolean detached,
                                      gboolean *started, GError **error);

/* Starts the command and waits for its outcome. */
GVariant *croft_guest_command_run(CroftHttpRequest *request, GBytes *input, GError **error);

/* The bytes of a string field, s or ay, decoded if @is_base64. */
GBytes *croft_guest_command_decode(const char *name, GVariant *value, gboolean is_base64,
                                   GError **error);

/* Fails unless @end says how the command ended: a missing status must not count as success. */
CROFT_MUST_USE gboolean croft_guest_command_check_end(const CroftRecord *end, gboolean detached,
                                                      GError **error);
