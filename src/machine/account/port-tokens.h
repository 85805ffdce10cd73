/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Tells the tokens of hosted ports from an application's own, so that it never sees another's. */
#pragma once

#include "machine/cluster/remote.h"

#define CROFT_PORT_TOKENS_OPERATION "network.findTokens"

/*
 * Those of @candidates, an as, that are no port's token on any host, as a floating as. One that
 * could be the token of a host that does not answer is left out.
 */
GVariant *croft_port_tokens_list_unknown(CroftHost *host, GVariant *candidates, GError **error);

/* Handles that operation. It takes "candidates", and answers with those that are "unknown" here. */
GVariant *croft_port_tokens_answer(CroftRemoteCall *call, GError **error);
