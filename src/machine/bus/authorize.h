/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Every call passes here: who is calling, whether they may, and whether the sandbox is theirs. */
#pragma once

#include "machine/bus/methods.h"

/*
 * Fills in @caller and the rest of @request, and sets this thread's actor. The request's options
 * are the caller's to free, also after a failure.
 */
CROFT_MUST_USE gboolean croft_bus_authenticate(CroftBusRequest *request, CroftCaller *caller,
                                               GError **error);

/* Checks what the call is about, and runs its handler. The reply is not floating. */
GVariant *croft_bus_answer(CroftBusRequest *request, GError **error);
