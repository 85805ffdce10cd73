/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Listing, making and moving. Each runs in a worker. */
#pragma once

#include "agent/transport/stream.h"

bool file_list(Stream *stream, CroftFields request, Failure *failure);
bool file_mkdir(Stream *stream, CroftFields request, Failure *failure);
bool file_move(Stream *stream, CroftFields request, Failure *failure);
