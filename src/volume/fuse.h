/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* The FUSE operations. All that a request holds is hostile. */
#pragma once

#include <linux/fuse.h>

#include "volume/fs.h"

typedef struct {
    CroftFsClient *client;
    /* The version of each file when the guest was last told its attributes, and last opened it. */
    GHashTable *described, *opened;

    guint64 session; /* of the message */
    struct fuse_in_header header;
    const guint8 *input; /* what is left of the request */
    gsize input_size;
    GByteArray *output; /* the reply's body is appended */

    /* For the session to act on. */
    guint64 inode_to_hold, inode_to_sync;
    guint64 stale_inode; /* whose attributes the guest must drop */
    gboolean has_changed_locks;
    gboolean syncs_names;
} CroftFuseCall;

typedef enum {
    CROFT_FUSE_CHANGES = 1 << 0,  /* refused to a client that only reads */
    CROFT_FUSE_ROWS = 1 << 1,     /* runs in a transaction */
    CROFT_FUSE_ONCE = 1 << 2,     /* must not run twice */
    CROFT_FUSE_UNLOCKED = 1 << 3, /* takes the mutex itself */
    CROFT_FUSE_LOCKS = 1 << 4,    /* waits for the grace period after a crash */
} CroftFuseFlags;

typedef struct {
    int (*run)(CroftFuseCall *call);
    CroftFuseFlags flags;
} CroftFuseOperation;

/* NULL for one that is not served. */
const CroftFuseOperation *croft_fuse_find_operation(guint32 opcode);

/* The inode that a stored reply to CREATE opened, or 0. */
guint64 croft_fuse_get_created(const guint8 *body, gsize size);
