/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Watchers that outlive their stream, and keep their changes until they are asked for them. */
#pragma once

#include "agent/transport/stream.h"

bool polled_watcher_create(Stream *stream, CroftFields request, Failure *failure);
bool polled_watcher_read(Stream *stream, CroftFields request, Failure *failure);
bool polled_watcher_remove(Stream *stream, CroftFields request, Failure *failure);
