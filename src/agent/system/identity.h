/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Gives a copy of a guest its own randomness, clock, names, keys, addresses and variables. */
#pragma once

#include "agent/transport/stream.h"

bool identity_apply(Stream *stream, CroftFields request, Failure *failure);
