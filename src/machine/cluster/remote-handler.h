/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* What answers one operation of remote.h. */
#pragma once

#include "machine/base/host.h"

/* What a handler gets, on a thread of its own. Streams do not depend on either croft-machined. */
typedef struct {
    CroftHost *host;
    const char *origin;
    GVariant *arguments;
    GCancellable *caller_left;
    int stream;       /* or -1; closed afterwards, unless the handler steals it */
    int reply_stream; /* the handler may put a socket here, which is taken */
} CroftRemoteCall;

typedef struct {
    const char *name;
    GVariant *(*handle)(CroftRemoteCall *call, GError **error); /* floating or not */
} CroftRemoteOperation;
