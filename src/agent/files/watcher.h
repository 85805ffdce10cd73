/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Reports the changes in a folder, from a worker, with inotify. */
#pragma once

#include "agent/transport/stream.h"

bool file_watch(Stream *stream, CroftFields request, Failure *failure);

/* The rest is for a worker, which watches one tree. This takes the fields of one change. */
typedef bool (*WatcherSink)(const CroftBuffer *fields);

/* Returns a descriptor that is readable when there are changes, or -1. @failure is kept. */
int watcher_open(CroftFields request, WatcherSink sink, Failure *failure);

/* Gives the sink some of the changes that are waiting. After false, the watch is over. */
bool watcher_take_events(void);
