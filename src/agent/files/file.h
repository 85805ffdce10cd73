/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The operations on one file, and on archives. Each runs in a worker. */
#pragma once

#include "agent/transport/stream.h"

bool file_stat(Stream *stream, CroftFields request, Failure *failure);
bool file_read(Stream *stream, CroftFields request, Failure *failure);
bool file_write(Stream *stream, CroftFields request, Failure *failure);
bool file_remove(Stream *stream, CroftFields request, Failure *failure);
bool archive_read(Stream *stream, CroftFields request, Failure *failure);
bool archive_write(Stream *stream, CroftFields request, Failure *failure);
