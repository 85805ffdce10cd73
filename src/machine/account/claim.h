/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Idempotent commands. The gateway claims one, runs it, and reports the result, since only it sees
 * the output.
 */
#pragma once

#include "api/limits.h"
#include "machine/account/idempotency.h"

#define CROFT_CLAIM_LENGTH 32

/* A floating a{sv}, as BeginExec gives it. @sender is the caller's name on the bus. */
GVariant *croft_claim_begin(CroftIdempotency *idempotency, const char *claim, const char *sender,
                            GError **error);

CROFT_MUST_USE gboolean croft_claim_finish(CroftHost *host, const char *claim, const char *sender,
                                           GVariant *result, GError **error);
