/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/download.h"

#include <fcntl.h>
#include <unistd.h>

#include "agent/base/io.h"

#define COPY_STEP (128 * 1024)

bool download_fail_shrunk(Failure *failure, const char *name)
{
    return fail(failure, "interrupted", "\"%.512s\" shrank while it was being read", name);
}

static bool empty_pipe(int from, int out, size_t size)
{
    for (ssize_t n; size > 0; size -= n) {
        n = splice(from, NULL, out, NULL, size, 0);
        if (n <= 0)
            return false;
    }
    return true;
}

/*
 * Moves @offset as far as the disk can send without a copy. The pages pass through a pipe of our
 * own because the kernel locks a pipe while it fills it, and the agent must never wait for a disk.
 */
static bool splice_blocks(int fd, off_t *offset, off_t end, int out)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) < 0)
        return true;
    AUTO_FD from = ends[0];
    AUTO_FD to = ends[1];
    bool sent = true;

    fcntl(to, F_SETPIPE_SZ, IO_DIRECT_STEP);
    if (fcntl(fd, F_SETFL, O_DIRECT) < 0)
        return true;
    while (sent && end - *offset >= IO_BLOCK) {
        size_t step = CROFT_MIN((end - *offset) / IO_BLOCK * IO_BLOCK, IO_DIRECT_STEP);
        ssize_t n = splice(fd, offset, to, NULL, step, 0);

        if (n <= 0)
            break;
        sent = empty_pipe(from, out, n);
    }
    return fcntl(fd, F_SETFL, 0) == 0 && sent;
}

bool download_range(int fd, int64_t offset, int64_t size, int out, const char *name,
                    Failure *failure)
{
    static uint8_t bytes[COPY_STEP];
    off_t at = offset, end = offset + size;

    if (size > IO_DIRECT_THRESHOLD && !splice_blocks(fd, &at, end, out))
        return fail_errno(failure, "send", name);
    for (ssize_t n; at < end; at += n) {
        n = pread(fd, bytes, CROFT_MIN(end - at, COPY_STEP), at);
        if (n <= 0)
            return n < 0 ? fail_errno(failure, "read", name) : download_fail_shrunk(failure, name);
        if (!io_write_all(out, bytes, n))
            return fail_errno(failure, "send", name);
    }
    return true;
}
