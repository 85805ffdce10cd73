/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "agent/files/metadata.h"
#include "agent/process/worker.h"

#define NAMES_FILE_MAX (16 * 1024 * 1024)

/* A file like /etc/passwd, and the last name that was found in it. */
typedef struct {
    const char *file;
    unsigned id;
    char name[LOGIN_NAME_MAX];
} Names;

const char *entry_path(CroftFields request, const char *field)
{
    /* A worker serves one request. */
    static CroftBuffer paths[2];
    CroftBuffer *joined = &paths[strcmp(field, "to") == 0];
    const char *path = croft_fields_get(request, field);

    if (path[0] != '~' || (path[1] != '/' && path[1] != '\0'))
        return path;
    path += 1 + strspn(path + 1, "/");
    /* With the dot, the home itself cannot be removed or moved. */
    if (joined->size == 0)
        text_join(joined, worker_home(), "/", path[0] != '\0' ? path : ".", NULL);
    return (const char *)joined->data;
}

bool entry_stat(int dir, const char *name, struct stat *status)
{
    return fstatat(dir, name, status, 0) == 0 ||
           fstatat(dir, name, status, AT_SYMLINK_NOFOLLOW) == 0;
}

static const char *name_of(Names *names, unsigned id)
{
    CROFT_AUTO_BUFFER(text);

    if (names->name[0] != '\0' && names->id == id)
        return names->name;
    names->id = id;
    snprintf(names->name, sizeof names->name, "%u", id);
    io_read_file(AT_FDCWD, agent_path(names->file), &text, NAMES_FILE_MAX);

    char *rest = croft_buffer_text(&text);
    for (char *line; (line = strsep(&rest, "\n")) != NULL;) {
        const char *name = strsep(&line, ":");

        strsep(&line, ":");
        if (line != NULL && strcmp(strsep(&line, ":"), names->name) == 0) {
            snprintf(names->name, sizeof names->name, "%s", name);
            break;
        }
    }
    return names->name;
}

/* ".." stays, since what it means depends on links. */
static void append_parts(CroftBuffer *absolute, const char *path)
{
    for (size_t length; *path != '\0'; path += length + (path[length] == '/')) {
        length = strcspn(path, "/");
        if (length == 0 || (length == 1 && path[0] == '.'))
            continue;
        croft_buffer_append(absolute, "/", 1);
        croft_buffer_append(absolute, path, length);
    }
}

static void add_name_and_path(const char *path, CroftBuffer *fields)
{
    static char folder[PATH_MAX];
    CROFT_AUTO_BUFFER(absolute);

    if (path[0] != '/' && (folder[0] != '\0' || getcwd(folder, sizeof folder) != NULL))
        append_parts(&absolute, folder);
    append_parts(&absolute, path);

    const char *text = absolute.size > 0 ? croft_buffer_text(&absolute) : "/";
    croft_buffer_add_field(fields, "name", basename(text));
    croft_buffer_add_field(fields, "path", text);
}

void entry_describe(int dir, const char *name, const char *path, const struct stat *status,
                    CroftBuffer *fields)
{
    static Names users = {"/etc/passwd"}, groups = {"/etc/group"};
    const char *type = S_ISDIR(status->st_mode) ? "directory" : "other";
    int64_t seconds = CROFT_MAX(CROFT_MIN(status->st_mtim.tv_sec, INT64_MAX / 2000000), -INT32_MAX);
    char target[PATH_MAX + 1];
    ssize_t length = readlinkat(dir, name, target, PATH_MAX);

    add_name_and_path(path, fields);
    croft_buffer_add_field(fields, "type", S_ISREG(status->st_mode) ? "file" : type);
    croft_buffer_add_number(fields, "size", status->st_size);
    croft_buffer_add_number(fields, "mode", status->st_mode & ALLPERMS);
    croft_buffer_add_number(fields, "modifiedAt",
                            seconds * 1000000 + status->st_mtim.tv_nsec / 1000);
    croft_buffer_add_field(fields, "owner", name_of(&users, status->st_uid));
    croft_buffer_add_field(fields, "group", name_of(&groups, status->st_gid));
    metadata_describe(path, fields);
    if (length > 0) {
        target[length] = '\0';
        croft_buffer_add_field(fields, "target", target);
        if (realpath(path, target) != NULL)
            croft_buffer_add_field(fields, "resolved", target);
    }
}
