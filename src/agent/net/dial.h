/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Connects to a port of this guest, for a forwarded or hosted port. */
#pragma once

#include "agent/transport/stream.h"

bool dial_start(Stream *stream, CroftFields request, Failure *failure);
