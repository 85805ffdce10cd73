/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/temp-file.h"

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

#include "agent/base/io.h"

/* Shorter writes are not worth a wait for the disk. */
#define DIRECT_RUN_MIN (128 * 1024)
#define TEMPORARY_PREFIX ".croft-"
#define CREATE_FLAGS (O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC)
#define UNNAMED_FLAGS (O_TMPFILE | O_RDWR | O_CLOEXEC)
#define SPARE_FOLDER "/var/tmp"

void temp_file_make_name(char *name)
{
    uint64_t random;

    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = getpid();
    snprintf(name, TEMP_FILE_NAME_SIZE, TEMPORARY_PREFIX "%016" PRIx64, random);
}

bool temp_file_name_matches(const char *name)
{
    return text_starts_with(name, TEMPORARY_PREFIX) &&
           strspn(name + strlen(TEMPORARY_PREFIX), "0123456789abcdef") == 16;
}

/* If there is none, errno still says why the temporary file could not take the name. */
static int open_old_file(const TempFile *temp)
{
    int cause = errno;
    struct stat status;

    if (fstatat(temp->dir, temp->name, &status, AT_SYMLINK_NOFOLLOW) < 0 ||
        !S_ISREG(status.st_mode)) {
        errno = cause;
        return -1;
    }
    return openat(temp->dir, temp->name, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool begin_outside_dir(TempFile *temp)
{
    AUTO_FD old = open_old_file(temp);

    if (old < 0)
        return false;
    temp->is_outside_dir = true;
    temp->temp_name[0] = '\0';
    temp->fd = open(SPARE_FOLDER, UNNAMED_FLAGS, 0600);
    if (temp->fd < 0)
        temp->fd = memfd_create("croft-temp", MFD_CLOEXEC);
    return temp->fd >= 0;
}

bool temp_file_begin(TempFile *temp, int dir, const char *name, bool quick)
{
    *temp = (TempFile){.fd = -1, .dir = dir, .name = name, .direct_from = IO_DIRECT_THRESHOLD};
    if (quick) {
        temp->fd = openat(dir, name, CREATE_FLAGS, 0600);
        temp->in_place = temp->fd >= 0;
        if (temp->in_place || errno != EEXIST)
            return temp->in_place;
    }
    /* Without a name, nothing is left of it even if the guest crashes. */
    temp->fd = openat(dir, ".", UNNAMED_FLAGS, 0600);
    if (temp->fd < 0 && errno == EOPNOTSUPP) {
        temp_file_make_name(temp->temp_name);
        temp->fd = openat(dir, temp->temp_name, CREATE_FLAGS, 0600);
    }
    return temp->fd >= 0 || begin_outside_dir(temp);
}

static void set_direct(TempFile *temp, bool direct)
{
    if (direct == temp->is_direct)
        return;
    if (fcntl(temp->fd, F_SETFL, direct ? O_DIRECT : 0) == 0)
        temp->is_direct = direct;
    else
        temp->direct_failed = true;
}

static bool write_run(TempFile *temp, int64_t offset, const uint8_t *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        bool aligned = (((uintptr_t)data + done) | (offset + done) | size) % IO_BLOCK == 0;

        set_direct(temp, aligned && !temp->direct_failed && offset >= temp->direct_from &&
                             size >= DIRECT_RUN_MIN);
        ssize_t n = pwrite(temp->fd, data + done, size - done, offset + done);
        if (n < 0 && errno == EINVAL && temp->is_direct && !temp->direct_failed) {
            temp->direct_failed = true;
            continue;
        }
        if (n < 0)
            return false;
        done += n;
        temp->written = offset + done;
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

bool temp_file_write_pages(TempFile *temp, int64_t offset, const uint8_t *data, size_t size)
{
    size_t run = 0;

    for (size_t at = 0, piece; at < size; at += piece) {
        piece = CROFT_MIN(size - at, IO_BLOCK - (offset + at) % IO_BLOCK);
        if (!is_zero(data + at, piece))
            continue;
        if (!write_run(temp, offset + run, data + run, at - run))
            return false;
        run = at + piece;
    }
    return write_run(temp, offset + run, data + run, size - run);
}

static bool flush_batch(TempFile *temp)
{
    size_t size = temp->batch_size;

    temp->batch_size = 0;
    return size == 0 || temp_file_write_pages(temp, temp->batch_offset, temp->batch, size);
}

static uint8_t *get_room(TempFile *temp, int64_t offset, size_t *size)
{
    if (temp->batch == NULL)
        temp->batch = aligned_alloc(IO_BLOCK, IO_DIRECT_STEP);
    if (temp->batch == NULL)
        abort();
    if (temp->batch_size == 0)
        temp->batch_offset = offset;
    *size = IO_DIRECT_STEP - temp->batch_offset % IO_BLOCK - temp->batch_size;
    return temp->batch + temp->batch_size;
}

bool temp_file_write(TempFile *temp, int64_t offset, const uint8_t *data, size_t size)
{
    if (temp->batch == NULL && offset < temp->direct_from)
        return temp_file_write_pages(temp, offset, data, size);
    if (offset != temp->batch_offset + (int64_t)temp->batch_size && !flush_batch(temp))
        return false;

    for (size_t done = 0, room; done < size;) {
        uint8_t *to = get_room(temp, offset + done, &room);
        size_t part = CROFT_MIN(room, size - done);

        memcpy(to, data + done, part);
        temp->batch_size += part;
        done += part;
        if (part == room && !flush_batch(temp))
            return false;
    }
    return true;
}

bool temp_file_set_size(TempFile *temp, int64_t size)
{
    return flush_batch(temp) && (temp->written == size || ftruncate(temp->fd, size) == 0);
}

static bool link_as(const TempFile *temp, const char *name)
{
    char path[32];

    snprintf(path, sizeof path, "/proc/self/fd/%d", temp->fd);
    return linkat(AT_FDCWD, path, temp->dir, name, AT_SYMLINK_FOLLOW) == 0;
}

static bool take_name(TempFile *temp)
{
    if (!temp->in_place && temp->temp_name[0] == '\0' && !link_as(temp, temp->name)) {
        if (errno != EEXIST)
            return false;
        temp_file_make_name(temp->temp_name);
        if (!link_as(temp, temp->temp_name))
            return false;
    }
    if (temp->temp_name[0] != '\0' &&
        renameat(temp->dir, temp->temp_name, temp->dir, temp->name) < 0)
        return false;
    io_close(&temp->fd);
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

static bool copy_into_old_file(TempFile *temp)
{
    AUTO_FD old = open_old_file(temp);
    struct stat wanted, status;

    if (old < 0)
        return false;
    set_direct(temp, false);
    if (fstat(temp->fd, &wanted) < 0 || fstat(old, &status) < 0)
        return false;
    /* Room first, so that a full disk leaves the old contents. */
    if (fallocate(old, FALLOC_FL_KEEP_SIZE, 0, wanted.st_size) < 0 &&
        (errno == ENOSPC || errno == EDQUOT))
        return false;
    if (!copy_contents(temp->fd, old) ||
        (status.st_size > wanted.st_size && ftruncate(old, wanted.st_size) < 0))
        return false;
    /* As far as the user may. */
    if (wanted.st_mode != status.st_mode)
        fchmod(old, wanted.st_mode & ALLPERMS);
    futimens(old, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, wanted.st_mtim});
    return true;
}

bool temp_file_commit(TempFile *temp)
{
    if (temp->is_outside_dir)
        return copy_into_old_file(temp);
    /* Another user's file in a sticky folder, or one that is a mount point. */
    return take_name(temp) || ((errno == EPERM || errno == EBUSY) && copy_into_old_file(temp));
}

void temp_file_drop(TempFile *temp)
{
    if (temp->fd >= 0 && (temp->in_place || temp->temp_name[0] != '\0'))
        unlinkat(temp->dir, temp->in_place ? temp->name : temp->temp_name, 0);
    io_close(&temp->fd);
    free(temp->batch);
}
