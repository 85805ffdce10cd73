/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A command under an Idempotency-Key. croft-machined lets one request claim the key and keeps the
 * outcome. The guest runs the command as an errand, which outlives its stream, so the claim of a
 * gateway that died is taken over by the retry.
 */
#pragma once

#include "gateway/backend/guest-command.h"

/* As croft_guest_command_run(). It uses request->state, and goes on if the client leaves. */
GVariant *croft_idempotent_command_run(CroftHttpRequest *request, const char *key, GBytes *input,
                                       GError **error);
