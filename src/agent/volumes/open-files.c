/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/volumes/open-files.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "channel/volume.h"

typedef struct {
    CroftVolumeOpenFile open;
    CroftBuffer locks; /* the last notice, unless that had none */
} File;

static void file_free(void *data)
{
    File *file = data;

    croft_buffer_free(&file->locks);
    free(file);
}

void open_files_clear(OpenFiles *files)
{
    tdestroy(files->tree, file_free);
    files->tree = NULL;
}

static int compare(const void *a, const void *b)
{
    const File *one = a, *other = b;

    return (one->open.inode > other->open.inode) - (one->open.inode < other->open.inode);
}

static File *find(const OpenFiles *files, uint64_t inode)
{
    File *const *found = tfind(&(File){{inode}}, &files->tree, compare);

    return found != NULL ? *found : NULL;
}

void open_files_count(OpenFiles *files, uint64_t inode, int change)
{
    File *file = find(files, inode);

    if (file == NULL) {
        file = croft_allocate(sizeof *file);
        file->open.inode = inode;
        if (tsearch(file, &files->tree, compare) == NULL)
            abort();
    }
    if ((int64_t)(file->open.count += change) <= 0) {
        tdelete(file, &files->tree, compare);
        file_free(file);
    }
}

void open_files_note_locks(OpenFiles *files, const uint8_t *notice, size_t size)
{
    uint64_t inode = 0;

    memcpy(&inode, notice, CROFT_MIN(size, sizeof inode));

    File *file = find(files, inode);
    if (file == NULL)
        return;
    croft_buffer_free(&file->locks);
    if (size > sizeof inode)
        croft_buffer_append(&file->locks, notice, size);
}

static void add_message(CroftBuffer *messages, CroftVolumeMessageKind kind, const void *payload,
                        size_t size)
{
    CroftVolumeHeader header = {kind, size};

    croft_buffer_append(messages, &header, sizeof header);
    croft_buffer_append(messages, payload, size);
}

static void declare(const void *node, VISIT order, void *messages)
{
    const File *file = *(File *const *)node;

    if (order != postorder && order != leaf)
        return;
    add_message(messages, CROFT_VOLUME_OPEN_FILES, &file->open, sizeof file->open);
    if (file->locks.size > 0)
        add_message(messages, CROFT_VOLUME_LOCKS, file->locks.data, file->locks.size);
}

void open_files_declare(const OpenFiles *files, CroftBuffer *messages)
{
    twalk_r(files->tree, declare, messages);
}
