/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* A call of the API on a volume's files. It speaks the records of docs/channel.md. */
#pragma once

#include "channel/stream.h"
#include "volume/path.h"

/* The owner of what the API makes: the user of Croft's own images. */
#define CROFT_VOLUME_USER 1000
#define CROFT_VOLUME_CHUNK_BYTES CROFT_RECORD_PAYLOAD_MAX

typedef struct {
    CroftFsClient *client;
    int socket;
    CroftFields request;
    const char *path;
    GByteArray *result; /* the fields of the END */
} CroftVolumeCall;

/* Returns FALSE, with the error that @cause, an errno, means. @action is a translated "Cannot …".
 */
gboolean croft_volume_fail(int cause, const char *action, const char *path, GError **error);

CROFT_MUST_USE gboolean croft_volume_send(CroftVolumeCall *call, CroftRecordType type,
                                          const void *payload, gsize size, GError **error);

/* The caller's next bytes, which are empty at its EOF. */
GBytes *croft_volume_receive(CroftVolumeCall *call, GError **error);

/* A new inode's attributes: @mode, and the owner that the request names. */
CroftFsInode croft_volume_new_inode(const CroftVolumeCall *call, mode_t mode);

/* Adds the fields of file.stat for @inode, which is at @path. It takes the lock. */
void croft_volume_add_entry(CroftVolumeCall *call, const char *path, const CroftFsInode *inode,
                            GByteArray *fields);

/* A regular file that the call has open. All of these take the lock. */
typedef struct {
    CroftFsClient *client;
    CroftFsInode inode;
} CroftVolumeFile;

int croft_volume_file_open(CroftVolumeFile *file, CroftFsClient *client, guint64 id);
/* It has no name, and is gone when it is closed without one. */
int croft_volume_file_make(CroftVolumeFile *file, CroftFsClient *client, CroftFsInode inode);
int croft_volume_file_write(CroftVolumeFile *file, guint64 offset, const void *data, gsize size);
void croft_volume_file_close(CroftVolumeFile *file);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CroftVolumeFile, croft_volume_file_close)
