/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/files/entry.h"
#include "agent/process/worker.h"
#include "agent/transport/request.h"
#include "api/limits.h"

typedef struct {
    CroftBuffer path;
    unsigned count;
    Failure *failure;
} Listing;

static bool list_folder(Listing *listing, DIR *folder, int64_t depth);

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* An entry that has gone is left out, and so is what lies behind a link or a closed folder. */
static bool list_entry(Listing *listing, int dir, const char *name, int64_t depth)
{
    CROFT_AUTO_BUFFER(fields);
    struct stat status;

    if (!entry_stat(dir, name, &status))
        return true;
    croft_buffer_append(&listing->path, "/", 1);
    croft_buffer_append(&listing->path, name, strlen(name));
    entry_describe(dir, name, croft_buffer_text(&listing->path), &status, &fields);
    if (!worker_send_info(&fields))
        return false;
    if (depth == 1 || !S_ISDIR(status.st_mode))
        return true;

    int fd = openat(dir, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    AUTO_DIR inner = fd >= 0 ? fdopendir(fd) : NULL;
    return inner == NULL || list_folder(listing, inner, depth - 1);
}

static bool list_folder(Listing *listing, DIR *folder, int64_t depth)
{
    size_t length = listing->path.size, count = 0;
    CROFT_AUTO_BUFFER(text);
    bool going = true;

    for (struct dirent *entry; (entry = io_next_entry(folder)) != NULL; count++) {
        if (++listing->count > CROFT_LIST_ENTRIES_MAX)
            return fail(listing->failure, "too_large",
                        "The folder has more than %d entries: list less of it",
                        CROFT_LIST_ENTRIES_MAX);
        croft_buffer_append(&text, entry->d_name, strlen(entry->d_name) + 1);
    }

    const char **names = croft_allocate(count * sizeof *names);
    for (size_t i = 0, at = 0; i < count; at += strlen(names[i++]) + 1)
        names[i] = (const char *)text.data + at;
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 0; going && i < count; i++) {
        listing->path.size = length;
        going = list_entry(listing, dirfd(folder), names[i], depth);
    }
    free(names);
    return going;
}

static bool list(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path");
    Listing listing = {.failure = failure};
    int64_t depth = 1;

    if (!request_get_number(request, "depth", 1, CROFT_LIST_DEPTH_MAX, &depth, failure))
        return false;
    AUTO_DIR folder = opendir(path);
    if (folder == NULL)
        return fail_errno(failure, "list", path);
    text_join(&listing.path, path, NULL);
    bool done = list_folder(&listing, folder, depth);
    croft_buffer_free(&listing.path);
    return done;
}

static bool describe(const char *path, CroftBuffer *result, Failure *failure)
{
    struct stat status;

    if (!entry_stat(AT_FDCWD, path, &status))
        return fail_errno(failure, "find", path);
    entry_describe(AT_FDCWD, path, path, &status, result);
    return true;
}

static bool is_folder(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool make(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path");

    if (is_folder(path))
        croft_buffer_add_number(result, "existed", 1);
    else if (!io_make_folders(path))
        return fail_errno(failure, "make the folder", path);
    else if (!is_folder(path))
        return fail(failure, "invalid_request", "\"%.512s\" is there, and is not a folder", path);
    return describe(path, result, failure);
}

static bool make_parents(const char *path)
{
    CROFT_AUTO_BUFFER(copy);
    char *text = text_join(&copy, path, NULL);

    while (copy.size > 0 && text[copy.size - 1] == '/')
        copy.size--;
    char *slash = strrchr(croft_buffer_text(&copy), '/');
    if (slash == NULL || slash == text)
        return true;
    *slash = '\0';
    return io_make_folders(text);
}

static bool move(CroftFields request, CroftBuffer *result, Failure *failure)
{
    const char *path = entry_path(request, "path"), *to = entry_path(request, "to");
    struct stat status;

    if (lstat(path, &status) < 0)
        return fail_errno(failure, "move", path);
    if (rename(path, to) == 0 || (errno == ENOENT && make_parents(to) && rename(path, to) == 0))
        return describe(to, result, failure);
    if (errno == EXDEV)
        return fail(failure, "invalid_request",
                    "\"%.512s\" is on another filesystem: move it there with mv", to);
    return fail_errno(failure, "move it to", to);
}

bool file_list(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, list, WORKER_READS, failure);
}

bool file_mkdir(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, make, WORKER_READS, failure);
}

bool file_move(Stream *stream, CroftFields request, Failure *failure)
{
    return request_need_path(request, "to", failure) &&
           worker_start_on_path(stream, request, move, WORKER_READS, failure);
}
