/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The table of the operations in docs/channel.md. */
#pragma once

#include "agent/transport/stream.h"

/* Starts the one that the request's op names. */
bool operation_start(Stream *stream, CroftFields request, Failure *failure);
