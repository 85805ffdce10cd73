/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/io.h"

/* Shorter writes are not worth a wait for the disk. */
#define DIRECT_RUN_MIN (128 * 1024)
#define TEMPORARY_PREFIX ".croft-"
#define CREATE_FLAGS (O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC)
#define NAMELESS_FLAGS (O_TMPFILE | O_RDWR | O_CLOEXEC)
#define SPARE_FOLDER "/var/tmp"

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

/* If there is none, errno still says why the draft could not take the name. */
static int open_old_file(const Draft *draft)
{
    int cause = errno;
    struct stat status;

    if (fstatat(draft->dir, draft->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode)) {
        errno = cause;
        return -1;
    }
    return openat(draft->dir, draft->name,
                  O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool begin_elsewhere(Draft *draft)
{
    AUTO_FD old = open_old_file(draft);

    if (old < 0)
        return false;
    draft->is_elsewhere = true;
    draft->temporary[0] = '\0';
    draft->fd = open(SPARE_FOLDER, NAMELESS_FLAGS, 0600);
    if (draft->fd < 0)
        draft->fd = memfd_create("draft", MFD_CLOEXEC);
    return draft->fd >= 0;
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
    draft->fd = openat(dir, ".", NAMELESS_FLAGS, 0600);
    if (draft->fd < 0 && errno == EOPNOTSUPP) {
        draft_make_temporary_name(draft->temporary);
        draft->fd = openat(dir, draft->temporary, CREATE_FLAGS, 0600);
    }
    return draft->fd >= 0 || begin_elsewhere(draft);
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

static bool take_name(Draft *draft)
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

static bool copy_contents(int from, int to)
{
    CROFT_AUTO_BUFFER(buffer);
    uint8_t *bytes = croft_buffer_reserve(&buffer, IO_DIRECT_STEP);

    for (off_t at = 0;;) {
        ssize_t n = pread(from, bytes, IO_DIRECT_STEP, at);

        if (n <= 0 || !io_write_all(to, bytes, n))
            return n == 0;
        at += n;
    }
}

static bool copy_into_old_file(Draft *draft)
{
    AUTO_FD old = open_old_file(draft);
    struct stat wanted, status;

    if (old < 0)
        return false;
    set_direct(draft, false);
    if (fstat(draft->fd, &wanted) < 0 || fstat(old, &status) < 0)
        return false;
    /* Room first, so that a full disk leaves the old contents. */
    if (fallocate(old, FALLOC_FL_KEEP_SIZE, 0, wanted.st_size) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return false;
    if (!copy_contents(draft->fd, old) ||
        (status.st_size > wanted.st_size && ftruncate(old, wanted.st_size) < 0))
        return false;
    /* As far as the user may. */
    if (wanted.st_mode != status.st_mode)
        fchmod(old, wanted.st_mode & ALLPERMS);
    futimens(old, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, wanted.st_mtim});
    return true;
}

bool draft_commit(Draft *draft)
{
    if (draft->is_elsewhere)
        return copy_into_old_file(draft);
    /* Another's file in a sticky folder, or one that is a mount point. */
    return take_name(draft) || ((errno == EPERM || errno == EBUSY) && copy_into_old_file(draft));
}

void draft_drop(Draft *draft)
{
    if (draft->fd >= 0 && (draft->in_place || draft->temporary[0] != '\0'))
        unlinkat(draft->dir, draft->in_place ? draft->name : draft->temporary, 0);
    io_close(&draft->fd);
    free(draft->batch);
}
