/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Resets the hosted connections that come over the NIC, once the host has dropped them. */
#pragma once

#include "agent/transport/stream.h"

bool hosted_connections_track(Stream *stream, CroftFields request, Failure *failure);
