/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the agent sends on a volume's stream: messages, each a header and a payload. The host sends
 * FUSE's replies and notifications as they are. docs/channel.md has the rules.
 */
#pragma once

#include <stdint.h>

/* The host speaks FUSE 7 of this minor version. */
#define CROFT_FUSE_MINOR 31
/* Of one read or write. */
#define CROFT_FUSE_DATA_MAX (1024 * 1024)
#define CROFT_FUSE_MESSAGE_MAX (CROFT_FUSE_DATA_MAX + 4096)

/* After a sandbox's id, this names the empty file in a volume's folder that keeps its locks. */
#define CROFT_VOLUME_SAVED_SUFFIX ".saved"

typedef enum {
    CROFT_VOLUME_REQUEST = 1, /* a FUSE request */
    CROFT_VOLUME_REPEAT,      /* one that was sent on an earlier stream, and not answered */
    CROFT_VOLUME_OPEN_FILES,  /* CroftVolumeOpenFile, many */
    CROFT_VOLUME_LOCKS,       /* the body of the last CROFT_FUSE_NOTIFY_LOCKS for a file */
} CroftVolumeMessageKind;

typedef struct {
    uint32_t kind;
    uint32_t size;    /* of the payload */
    uint64_t session; /* random. With a request's "unique", it names that request */
} CroftVolumeHeader;

typedef struct {
    uint64_t inode;
    uint64_t count;
} CroftVolumeOpenFile;

/* A notification for the agent, and not its kernel: an inode, then each of its CroftVolumeLock. */
#define CROFT_FUSE_NOTIFY_LOCKS 1000

typedef struct {
    uint64_t owner, handle;
    uint64_t start, end; /* both included */
    uint32_t pid;
    uint16_t type;
    uint16_t is_flock;
} CroftVolumeLock;
