/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The exec operation: starts a command as an attached, an idempotent or a detached one. */
#pragma once

#include "agent/transport/stream.h"

bool exec_start(Stream *stream, CroftFields request, Failure *failure);
