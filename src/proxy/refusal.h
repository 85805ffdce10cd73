/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The response for each way that a visit can fail. A visitor may be a stranger, so none repeats
 * what croft-machined or the guest said.
 */
#pragma once

#include "proxy/request.h"

/* For a request that is malformed (NULL), or names no port. */
char *croft_refusal_of_request(const CroftRequest *request);

/* For an error on the way to the sandbox. */
char *croft_refusal_of_visit(const CroftRequest *request, const GError *error);

/* For an error of croft_relay(). */
char *croft_refusal_of_answer(const CroftRequest *request, const GError *error);
