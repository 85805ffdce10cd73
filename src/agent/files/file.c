/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/file.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/files/download.h"
#include "agent/files/entry.h"
#include "agent/files/metadata.h"
#include "agent/files/tar.h"
#include "agent/files/temp-file.h"
#include "agent/files/version.h"
#include "agent/process/worker.h"
#include "agent/transport/request.h"

#define LINKS_MAX 40
#define REMOVE_OPEN_FOLDERS 64

static bool stat_file(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path");
    struct stat status;

    if (!entry_stat(AT_FDCWD, path, &status))
        return fail_errno(failure, "find", path);
    entry_describe(AT_FDCWD, path, path, &status, result);
    version_describe(&status, result);
    return true;
}

static bool check_regular(const struct stat *status, const char *path, Failure *failure)
{
    return S_ISREG(status->st_mode) ||
           fail(failure, "invalid_request", "\"%.512s\" is %s", path,
                S_ISDIR(status->st_mode) ? "a folder, not a file" : "not a regular file");
}

static bool read_file(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path");
    AUTO_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    CROFT_AUTO_BUFFER(contents);
    CROFT_AUTO_BUFFER(info);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(failure, "read", path);
    if (!check_regular(&status, path, failure))
        return false;

    bool measured = status.st_size <= DOWNLOAD_UNTRUSTED_SIZE_MAX;
    if (measured && !io_read_all(fd, &contents, DOWNLOAD_MEASURED_SIZE_MAX))
        return fail_errno(failure, "read", path);
    if (measured)
        status.st_size = contents.size;
    entry_describe(AT_FDCWD, path, path, &status, &info);
    worker_send_info(&info);
    if (measured)
        return io_write_all(STDOUT_FILENO, contents.data, contents.size);
    return download_range(fd, 0, status.st_size, STDOUT_FILENO, path, failure);
}

/* Writing to a link writes to what it points at, even if that is not there yet. */
static bool follow_links(CroftBuffer *path)
{
    char target[PATH_MAX];

    for (int i = 0; i < LINKS_MAX; i++) {
        char *text = croft_buffer_text(path);
        ssize_t length = readlink(text, target, sizeof target);

        if (length <= 0)
            return true;
        const char *slash = strrchr(text, '/');
        path->size = target[0] == '/' || slash == NULL ? 0 : slash + 1 - text;
        croft_buffer_append(path, target, length);
    }
    errno = ELOOP;
    return false;
}

static int open_or_make_folder(const char *path)
{
    int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (fd < 0 && errno == ENOENT && io_make_folders(path))
        fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return fd;
}

/* Cuts @path in two, and returns its folder. */
static int open_parent(char *path, const char **name)
{
    char *slash = strrchr(path, '/');

    *name = slash != NULL ? slash + 1 : path;
    if (**name == '\0') {
        errno = EISDIR;
        return -1;
    }
    if (slash == NULL || slash == path)
        return open_or_make_folder(slash == NULL ? "." : "/");
    *slash = '\0';
    return open_or_make_folder(path);
}

static bool receive_contents(TempFile *temp, const char *path, int64_t expected, Failure *failure)
{
    int64_t size = 0;

    if (expected > IO_DIRECT_THRESHOLD)
        temp->direct_from = 0;
    for (;;) {
        size_t n;
        const uint8_t *data = worker_take_input(&n, failure);

        if (data == NULL)
            return false;
        if (n == 0)
            break;
        if (!temp_file_write_pages(temp, size, data, n))
            return fail_errno(failure, "write", path);
        size += n;
        if (expected >= 0 && size > expected)
            return fail(failure, "invalid_request",
                        "The upload is longer than the %" PRId64 " bytes announced", expected);
    }
    if (size < expected)
        return fail(failure, "invalid_request",
                    "The upload ended after %" PRId64 " of %" PRId64 " bytes", size, expected);
    return temp_file_set_size(temp, size) || fail_errno(failure, "write", path);
}

/* As far as the user may: only root can give a file away. */
static bool inherit_owner(int fd, const struct stat *old)
{
    return fchown(fd, old->st_uid, old->st_gid) == 0 || fchown(fd, -1, old->st_gid) == 0;
}

static bool write_file(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path"), *name = NULL;
    CROFT_AUTO_BUFFER(resolved);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    int64_t mode = exists ? status.st_mode & ALLPERMS : 0644, size = -1;

    if (!request_get_number(request, "mode", 0, ALLPERMS, &mode, failure) ||
        !request_get_number(request, "size", 0, INT64_MAX, &size, failure) ||
        (exists && !check_regular(&status, path, failure)))
        return false;
    /* A rename needs only the folder's permission, but another user's file must be writable too. */
    if (exists && status.st_uid != geteuid() && access(path, W_OK) < 0)
        return fail_errno(failure, "write", path);

    text_join(&resolved, path, NULL);
    AUTO_FD dir = follow_links(&resolved) ? open_parent(croft_buffer_text(&resolved), &name) : -1;
    AUTO_TEMP_FILE(temp);
    if (dir < 0 || !temp_file_begin(&temp, dir, name, false))
        return fail_errno(failure, "write", path);
    if (!metadata_write(temp.fd, croft_fields_get(request, "metadata"), path, failure) ||
        !receive_contents(&temp, path, size, failure))
        return false;
    if (exists &&
        (croft_fields_get_flag(request, "privileged") || !inherit_owner(temp.fd, &status)))
        mode &= ~(S_ISUID | S_ISGID);
    if (fchmod(temp.fd, mode) < 0 || fstat(temp.fd, &status) < 0 || !temp_file_commit(&temp))
        return fail_errno(failure, "write", path);
    /* The temporary file is still open if it was copied into the old one, which keeps its owner.
     */
    if (temp.fd >= 0)
        fstatat(dir, name, &status, AT_SYMLINK_NOFOLLOW);
    /* Setting only this time makes inotify report a write, which a link or a rename does not. */
    utimensat(dir, name, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim},
              AT_SYMLINK_NOFOLLOW);
    entry_describe(AT_FDCWD, path, path, &status, result);
    return true;
}

static bool write_file_if_unchanged(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path");
    AUTO_FD lock = version_lock(path, croft_fields_get(request, "ifVersion"), failure);

    if (lock < 0 || !write_file(request, result, failure))
        return false;
    version_advance(path);
    return true;
}

static Failure *removal_failure;

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *position)
{
    return remove(path) == 0 || errno == ENOENT ? 0 : !fail_errno(removal_failure, "remove", path);
}

static bool remove_file(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path");

    if (remove(path) == 0)
        return true;
    if (errno != ENOTEMPTY || text_ends_with(path, "/..") || strcmp(path, "..") == 0)
        return fail_errno(failure, "remove", path);
    if (!croft_fields_get_flag(request, "recursive"))
        return fail(failure, "invalid_request",
                    "The folder \"%.512s\" is not empty: remove it recursively", path);

    removal_failure = failure;
    int outcome = nftw(path, remove_entry, REMOVE_OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    removal_failure = NULL;
    return outcome < 0 ? fail_errno(failure, "remove", path) : outcome == 0;
}

static bool read_archive(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path");
    AUTO_FD fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    if (fd < 0 || fstat(fd, &status) < 0)
        return fail_errno(failure, "read", path);
    if (S_ISDIR(status.st_mode))
        return tar_pack(fd, STDOUT_FILENO, failure);
    return check_regular(&status, path, failure) &&
           tar_pack_file(fd, basename(path), STDOUT_FILENO, failure);
}

static bool write_archive(CroftFields request, CroftBuffer *result, Failure *failure)
{
    AUTO_FD dir = open_or_make_folder(entry_path(request, "path"));

    if (dir < 0)
        return fail_errno(failure, "make the folder", entry_path(request, "path"));
    if (!tar_unpack(worker_take_input, dir, failure))
        return false;
    for (size_t padding = 1; padding > 0;) {
        if (worker_take_input(&padding, failure) == NULL)
            return false;
    }
    return true;
}

bool file_stat(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, stat_file, WORKER_READS, failure);
}

bool file_read(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, read_file, WORKER_READS, failure);
}

bool file_write(Stream *stream, CroftFields request, Failure *failure)
{
    bool is_conditional = croft_fields_get(request, "ifVersion") != NULL;

    return worker_start_on_path(stream, request,
                                is_conditional ? write_file_if_unchanged : write_file,
                                WORKER_WRITES, failure);
}

bool file_remove(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, remove_file, WORKER_READS, failure);
}

bool archive_read(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, read_archive, WORKER_READS, failure);
}

bool archive_write(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, write_archive, WORKER_WRITES, failure);
}
