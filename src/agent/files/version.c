/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/version.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#define VERSION_SIZE 80

static void format(const struct stat *status, char text[VERSION_SIZE])
{
    snprintf(text, VERSION_SIZE, "%jx-%jx-%jx-%lx", (uintmax_t)status->st_ino,
             (uintmax_t)status->st_size, (uintmax_t)status->st_mtim.tv_sec,
             (unsigned long)status->st_mtim.tv_nsec);
}

void version_describe(const struct stat *status, CroftBuffer *fields)
{
    char text[VERSION_SIZE];

    format(status, text);
    croft_buffer_add_field(fields, "version", text);
}

static bool is_version(int dir, const char *path, const char *wanted)
{
    struct stat status;
    char text[VERSION_SIZE];

    if (fstatat(dir, path, &status, AT_EMPTY_PATH) < 0)
        return false;
    format(&status, text);
    return strcmp(text, wanted) == 0;
}

int version_lock(const char *path, const char *wanted, Failure *failure)
{
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

    if (fd < 0) {
        fail_errno(failure, "read", path);
        return -1;
    }
    /* The name is looked up again, since the lock's last holder may have replaced the file. */
    if ((flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK) && is_version(fd, "", wanted) &&
        is_version(AT_FDCWD, path, wanted))
        return fd;
    close(fd);
    fail(failure, "wrong_state", "\"%.512s\" has changed or is locked: read it again", path);
    return -1;
}

/* The kernel's own times move in steps of milliseconds, and it uses inode numbers again. */
void version_advance(const char *path)
{
    struct timespec times[2] = {{.tv_nsec = UTIME_OMIT}};

    clock_gettime(CLOCK_REALTIME, &times[1]);
    utimensat(AT_FDCWD, path, times, 0);
}
