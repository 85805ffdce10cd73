/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What the two exec routes share: starting the command that a request's fields describe. */
#pragma once

#include "gateway/guest.h"

#define CROFT_COMMAND_FIELDS                                                                       \
    "command, commandEncoding, user, cwd, env, timeoutSeconds, terminal, rows, columns"

/* Takes "command" and "commandEncoding", and passes on the other fields. */
CroftGuest *croft_command_start(CroftRequest *request, GError **error);

/* The bytes of a string field, s or ay, decoded if @is_base64. */
GBytes *croft_command_decode(const char *name, GVariant *value, gboolean is_base64, GError **error);

/* Fails unless @end tells how the command ended: a guest's silence must not read as success. */
CROFT_MUST_USE gboolean croft_command_check_end(const CroftRecord *end, gboolean detached,
                                                GError **error);
