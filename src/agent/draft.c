/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "agent/io.h"

/* Shorter writes are not worth a wait for the disk. */
#define DIRECT_RUN_MIN (128 * 1024)
#define TEMPORARY_PREFIX ".croft-"
#define CREATE_FLAGS (O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC)

void draft_make_temporary_name(char *name)
{
    uint64_t random;

    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = getpid();
    snprintf(name, DRAFT_TEMPORARY_SIZE, TEMPORARY_PREFIX "%016" PRIx64, random);
}

bool draft_is_temporary_name(const char *name)
{
    return text_starts_with(name, TEMPORARY_PREFIX) &&
           strspn(name + strlen(TEMPORARY_PREFIX), "0123456789abcdef") == 16;
}

bool draft_begin(Draft *draft, int dir, const char *name, bool quick)
{
    *draft = (Draft){.fd = -1, .dir = dir, .name = name, .direct_from = IO_DIRECT_THRESHOLD};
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

static void set_direct(Draft *draft, bool direct)
{
    if (direct == draft->is_direct)
        return;
    if (fcntl(draft->fd, F_SETFL, direct ? O_DIRECT : 0) == 0)
        draft->is_direct = direct;
    else
        draft->direct_failed = true;
}

static bool write_run(Draft *draft, int64_t offset, const uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        bool aligned = (((uintptr_t)data + done) | (offset + done) | size) % IO_BLOCK == 0;

        set_direct(draft, aligned && !draft->direct_failed && offset >= draft->direct_from &&
                              size >= DIRECT_RUN_MIN);
        ssize_t n = pwrite(draft->fd, data + done, size - done, offset + done);
        if (n < 0 && errno == EINVAL && draft->is_direct && !draft->direct_failed) {
            draft->direct_failed = true;
            continue;
        }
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

bool draft_write_pages(Draft *draft, int64_t offset, const uint8_t *data, size_t size)
{
    size_t run = 0;

    for (size_t at = 0, piece; at < size; at += piece) {
        piece = CROFT_MIN(size - at, IO_BLOCK - (offset + at) % IO_BLOCK);
        if (!is_zero(data + at, piece))
            continue;
        if (!write_run(draft, offset + run, data + run, at - run))
            return false;
        run = at + piece;
    }
    return write_run(draft, offset + run, data + run, size - run);
}

static bool flush_batch(Draft *draft)
{
    size_t size = draft->batch_size;

    draft->batch_size = 0;
    return size == 0 || draft_write_pages(draft, draft->batch_offset, draft->batch, size);
}

static uint8_t *get_room(Draft *draft, int64_t offset, size_t *size)
{
    if (draft->batch == NULL)
        draft->batch = aligned_alloc(IO_BLOCK, IO_DIRECT_STEP);
    if (draft->batch == NULL)
        abort();
    if (draft->batch_size == 0)
        draft->batch_offset = offset;
    *size = IO_DIRECT_STEP - draft->batch_offset % IO_BLOCK - draft->batch_size;
    return draft->batch + draft->batch_size;
}

bool draft_write(Draft *draft, int64_t offset, const uint8_t *data, size_t size)
{
    if (draft->batch == NULL && offset < draft->direct_from)
        return draft_write_pages(draft, offset, data, size);
    if (offset != draft->batch_offset + (int64_t)draft->batch_size && !flush_batch(draft))
        return false;

    for (size_t done = 0, room; done < size;) {
        uint8_t *to = get_room(draft, offset + done, &room);
        size_t part = CROFT_MIN(room, size - done);

        memcpy(to, data + done, part);
        draft->batch_size += part;
        done += part;
        if (part == room && !flush_batch(draft))
            return false;
    }
    return true;
}

bool draft_set_size(Draft *draft, int64_t size)
{
    return flush_batch(draft) && (draft->written == size || ftruncate(draft->fd, size) == 0);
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
    free(draft->batch);
}
