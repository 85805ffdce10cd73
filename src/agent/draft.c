/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/io.h"

#define BLOCK 4096
#define CREATE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

void draft_make_temporary_name(char *name)
{
    uint64_t random;

    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = getpid();
    snprintf(name, DRAFT_TEMPORARY_SIZE, ".croft-%016" PRIx64, random);
}

bool draft_begin(Draft *draft, int dir, const char *name, bool quick)
{
    *draft = (Draft){.fd = -1, .dir = dir, .name = name};
    if (quick) {
        draft->fd = openat(dir, name, CREATE_FLAGS, 0600);
        draft->in_place = draft->fd >= 0;
        if (draft->in_place || errno != EEXIST)
            return draft->in_place;
    }
    /* Without a name, nothing is left of it even if the guest crashes. */
    draft->fd = openat(dir, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, 0600);
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        draft_make_temporary_name(draft->temporary);
        draft->fd = openat(dir, draft->temporary, CREATE_FLAGS, 0600);
    }
    return draft->fd >= 0;
}

static bool write_run(Draft *draft, int64_t offset, const uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = pwrite(draft->fd, data + done, size - done, offset + done);

        if (n < 0)
            return false;
        done += n;
        draft->written = offset + done;
    }
    return true;
}

/* By words: an emulator runs memcmp's vector instructions far more slowly. */
static bool is_zero(const uint8_t *data, size_t size)
{
    uint64_t words[4];

    for (; size >= sizeof words; data += sizeof words, size -= sizeof words) {
        for (size_t i = 0; i < CROFT_COUNT(words); i++)
            memcpy(&words[i], data + i * sizeof words[0], sizeof words[0]);
        if ((words[0] | words[1] | words[2] | words[3]) != 0)
            return false;
    }
    while (size > 0 && data[size - 1] == 0)
        size--;
    return size == 0;
}

bool draft_write(Draft *draft, int64_t offset, const uint8_t *data, size_t size)
{
    size_t run = 0;

    for (size_t at = 0, piece; at < size; at += piece) {
        piece = CROFT_MIN(size - at, BLOCK - (offset + at) % BLOCK);
        if (!is_zero(data + at, piece))
            continue;
        if (!write_run(draft, offset + run, data + run, at - run))
            return false;
        run = at + piece;
    }
    return write_run(draft, offset + run, data + run, size - run);
}

bool draft_set_size(Draft *draft, int64_t size)
{
    return draft->written == size || ftruncate(draft->fd, size) == 0;
}

static bool link_as(const Draft *draft, const char *name)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", draft->fd);
    return linkat(AT_FDCWD, path, draft->dir, name, AT_SYMLINK_FOLLOW) == 0;
}

bool draft_commit(Draft *draft)
{
    if (!draft->in_place && draft->temporary[0] == '\0' && !link_as(draft, draft->name)) {
        if (errno != EEXIST)
            return false;
        draft_make_temporary_name(draft->temporary);
        if (!link_as(draft, draft->temporary))
            return false;
    }
    if (draft->temporary[0] != '\0' &&
        renameat(draft->dir, draft->temporary, draft->dir, draft->name) < 0)
        return false;
    io_close(&draft->fd);
    return true;
}

void draft_drop(Draft *draft)
{
    if (draft->fd >= 0 && (draft->in_place || draft->temporary[0] != '\0'))
        unlinkat(draft->dir, draft->in_place ? draft->name : draft->temporary, 0);
    io_close(&draft->fd);
}
