/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define READ_STEP 4096

void io_close(int *fd)
{
    int cause = errno;

    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = cause;
}

void io_close_dir(DIR **dir)
{
    int cause = errno;

    if (*dir != NULL)
        closedir(*dir);
    errno = cause;
}

struct dirent *io_next_entry(DIR *dir)
{
    struct dirent *entry;

    do {
        errno = 0;
        entry = readdir(dir);
    } while (entry != NULL &&
             (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    return entry;
}

bool io_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size - done));
        if (n < 0)
            return false;
        done += n;
    }
    return true;
}

bool io_read_all(int fd, CroftBuffer *contents, size_t limit)
{
    while (contents->size <= limit) {
        size_t step = CROFT_MAX(contents->size, READ_STEP);
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, croft_buffer_reserve(contents, step), step));

        if (n <= 0)
            return n == 0;
        contents->size += n;
    }
    errno = EFBIG;
    return false;
}

bool io_read_file(int dir, const char *path, CroftBuffer *contents, size_t limit)
{
    AUTO_FD fd = openat(dir, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    return fd >= 0 && io_read_all(fd, contents, limit);
}

bool io_overwrite(const char *path, const void *data, size_t size, mode_t mode)
{
    AUTO_FD fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | O_NOCTTY, mode);

    if (fd < 0 || !io_write_all(fd, data, size))
        return false;
    /* Truncating is slow on ext4, even to the same size. */
    return lseek(fd, 0, SEEK_END) == (off_t)size || ftruncate(fd, size) == 0;
}

bool io_update(const char *path, const char *text, mode_t mode)
{
    CROFT_AUTO_BUFFER(old);

    return (io_read_file(AT_FDCWD, path, &old, strlen(text)) &&
            strcmp(croft_buffer_text(&old), text) == 0) ||
           io_overwrite(path, text, strlen(text), mode);
}

bool io_replace(const char *path, const void *data, size_t size, mode_t mode)
{
    CROFT_AUTO_BUFFER(temporary);
    const char *beside = text_join(&temporary, path, ".new", NULL);

    if (io_overwrite(beside, data, size, mode) && rename(beside, path) == 0)
        return true;

    int cause = errno;
    unlink(beside);
    errno = cause;
    return false;
}

bool io_write_setting(int dir, const char *path, const char *value)
{
    AUTO_FD fd = openat(dir, path, O_WRONLY | O_CLOEXEC);

    return fd >= 0 && io_write_all(fd, value, strlen(value));
}

bool io_make_folders(const char *path)
{
    CROFT_AUTO_BUFFER(copy);
    char *start = text_join(&copy, path, "/", NULL);

    for (char *slash = strchr(start + 1, '/'); slash != NULL; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(start, 0777) < 0 && errno != EEXIST)
            return false;
        *slash = '/';
    }
    return true;
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);

    return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

char *text_join(CroftBuffer *buffer, ...)
{
    va_list parts;

    croft_buffer_consume(buffer, buffer->size);
    va_start(parts, buffer);
    for (const char *part; (part = va_arg(parts, const char *)) != NULL;)
        croft_buffer_append(buffer, part, strlen(part));
    va_end(parts);
    return croft_buffer_text(buffer);
}
