/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * A command with an Idempotency-Key. croft-machined lets one request claim the key, and stores the
 * outcome in an idempotency record. In the guest the command outlives its stream, so if a gateway
 * dies, the retry takes over its claim and reattaches. The channel calls the command's id "errand".
 */
#pragma once

#include "gateway/backend/guest-command.h"

/* As croft_guest_command_run(). It uses request->state, and survives the client's disconnect. */
GVariant *croft_idempotent_command_run(CroftHttpRequest *request, const char *key, GBytes *input,
                                       GError **error);
