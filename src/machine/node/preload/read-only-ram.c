/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * Preloaded into QEMU, which opens a memory file for writing even to map it privately, and punches
 * holes in it when the guest frees memory. With its own readonly=on it frees nothing. This makes it
 * ask for reading only, and go on to drop its private pages. It protects nothing itself: the file's
 * mode does, and this lets QEMU live with that mode.
 */
#include <linux/fcntl.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int open64(const char *path, int flags, ...);
int __open64_2(const char *path, int flags);
int fallocate64(int fd, int mode, int64_t offset, int64_t length);

/* QEMU keeps it open until it exits. */
static int ram_fd = -1;

static int open_file(const char *path, int flags, int mode)
{
    const char *ram = getenv("CROFT_READ_ONLY_RAM");

    if (ram == NULL || strcmp(path, ram) != 0)
        return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
    ram_fd = (int)syscall(SYS_openat, AT_FDCWD, path, (flags & ~O_ACCMODE) | O_RDONLY, mode);
    return ram_fd;
}

int open64(const char *path, int flags, ...)
{
    int mode = 0;
    va_list args;

    va_start(args, flags);
    if (flags & (O_CREAT | __O_TMPFILE))
        mode = va_arg(args, int);
    va_end(args);
    return open_file(path, flags, mode);
}

/* What a call without a mode becomes in a fortified build. */
int __open64_2(const char *path, int flags)
{
    return open_file(path, flags, 0);
}

int fallocate64(int fd, int mode, int64_t offset, int64_t length)
{
    return fd >= 0 && fd == ram_fd ? 0 : (int)syscall(SYS_fallocate, fd, mode, offset, length);
}
