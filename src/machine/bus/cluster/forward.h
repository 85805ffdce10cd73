/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Passes a call of the API to another host, with the rights that this one found for its caller. */
#pragma once

#include "machine/bus/methods.h"
#include "machine/cluster/remote.h"

#define CROFT_FORWARD_OPERATION "forward"

/* The arguments of that operation, floating. @options, unless NULL, replace the call's. */
GVariant *croft_forward_pack(const CroftBusRequest *request, GVariant *options, GError **error);

/* The call's reply, from the operation's result. */
GVariant *croft_forward_unpack(GVariant *result, GError **error);

GVariant *croft_forward_answer(CroftRemoteCall *call, GError **error);
