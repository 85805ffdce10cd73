/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A connection to the interpreter, which the host has started as the image's user. */
#pragma once

#include "agent/transport/stream.h"

bool interpreter_connect(Stream *stream, CroftFields request, Failure *failure);
