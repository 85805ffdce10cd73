/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reports the changes in a folder, from a worker, with inotify. */
#pragma once

#include "agent/transport/stream.h"

bool file_watch(Stream *stream, CroftFields request, Failure *failure);
