/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The whole HTTP response for each way that a hosted request can fail. The client may be a
 * stranger, so none repeats what croft-machined or the guest said.
 */
#pragma once

#include "proxy/hosted/request.h"

/* For a request that is malformed (NULL), or names no port. */
char *croft_error_page_for_request(const CroftHostedRequest *request);

/* For an error on the way to the sandbox. */
char *croft_error_page_for_access(const CroftHostedRequest *request, const GError *error);

/* For an error of croft_relay(). */
char *croft_error_page_for_relay(const CroftHostedRequest *request, const GError *error);
