/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* One sandbox's use of the volume: takes what its agent sends, and makes the replies. */
#pragma once

#include "volume/fs.h"

typedef struct CroftFuseSession CroftFuseSession;

CroftFuseSession *croft_fuse_session_new(CroftFs *fs, const char *sandbox, gboolean read_only);
void croft_fuse_session_free(CroftFuseSession *session);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CroftFuseSession, croft_fuse_session_free)

void croft_fuse_session_feed(CroftFuseSession *session, const void *data, gsize size);

typedef enum {
    CROFT_FUSE_ANSWERED,
    CROFT_FUSE_NEEDS_INPUT,
    CROFT_FUSE_MALFORMED, /* for good */
} CroftFuseStep;

/* Carries out the next message, and appends what is to be sent to @output. */
CroftFuseStep croft_fuse_session_step(CroftFuseSession *session, GByteArray *output);
