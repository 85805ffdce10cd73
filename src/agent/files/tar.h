/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Folders as tar streams. libarchive and what it needs would make the agent several times larger,
 * in every guest's memory. GNU's format is written, because it takes names as bytes; ustar, GNU
 * and pax are read, with each one's way of storing sparse files.
 */
#pragma once

#include "agent/base/failure.h"
#include "channel/buffer.h"

#define TAR_BLOCK 512
#define TAR_DEPTH_MAX 1024
#define TAR_EXTENTS_MAX (1024 * 1024)
/* Of a long name, or a pax header. */
#define TAR_METADATA_MAX (16 * 1024 * 1024)

typedef struct {
    char offset[12], size[12];
} TarSlot;

typedef struct {
    char name[100], mode[8], uid[8], gid[8], size[12], mtime[12], checksum[8];
    char type;
    char link[100], magic[8], user[32], group[32], major[8], minor[8];
    union {
        char prefix[167];
        struct {
            char unused[41];
            TarSlot slots[4];
            char continued;
            char real_size[12];
        } gnu;
    };
} TarHeader;

/* Follows a GNU sparse header that is continued. */
typedef struct {
    TarSlot slots[21];
    char continued;
    char unused[7];
} TarSlotBlock;

_Static_assert(sizeof(TarHeader) == TAR_BLOCK && sizeof(TarSlotBlock) == TAR_BLOCK, "one block");

typedef struct {
    int64_t offset, size;
} TarExtent;

typedef enum {
    TAR_END = 0,
    TAR_FILE = '0',
    TAR_HARD_LINK = '1',
    TAR_SYMLINK = '2',
    TAR_DEVICE = '3',
    TAR_FOLDER = '5',
    TAR_FIFO = '6',
} TarType;

typedef struct {
    TarType type;
    CroftBuffer name, link;
    int64_t mode, mtime;
    int64_t size;        /* of the file, holes included */
    CroftBuffer extents; /* TarExtent: where its stored bytes go, in rising order */
} TarEntry;

/* Gives the next piece of an archive, which is empty at its end. NULL on failure. */
typedef const uint8_t *(*TarSource)(size_t *size, Failure *failure);

/* All zeros but for the source is a new one. */
typedef struct {
    TarSource source;
    CroftBuffer buffer;
    int64_t unread; /* of the current entry's bytes and their padding */
    bool started;
    TarEntry entry;
} TarReader;

#define TAR_MUST_USE __attribute__((warn_unused_result))

/* Fills reader->entry, skipping what was not taken of the one before. */
TAR_MUST_USE bool tar_reader_next(TarReader *reader, Failure *failure);

/* Takes between 1 and @limit of the entry's stored bytes. NULL on failure. */
const uint8_t *tar_reader_take(TarReader *reader, int64_t limit, size_t *size, Failure *failure);
void tar_reader_clear(TarReader *reader);

/* Writes the contents of @dir, without sockets and devices. */
TAR_MUST_USE bool tar_pack(int dir, int out, Failure *failure);

/* Writes an archive of one regular file, which keeps its holes off the channel. */
TAR_MUST_USE bool tar_pack_file(int fd, const char *name, int out, Failure *failure);

/* Reads up to the archive's end marker. Nothing outside @dir is touched, whatever it holds. */
TAR_MUST_USE bool tar_unpack(TarSource source, int dir, Failure *failure);
