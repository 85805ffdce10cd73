/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * The kernel resolves each entry's folder and refuses to leave the target. The last part of a name
 * is never followed: whatever has that name is replaced.
 */
#include "agent/files/tar.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/files/temp-file.h"

/* Of the folders whose mode and time are set last. Further ones stay writable. */
#define FOLDER_NOTES_MAX (64 * 1024 * 1024)
#define RESOLVE_TRIES 100

/* Follows its path in the notes, so that they can be read backwards. */
typedef struct {
    int64_t mode, mtime;
    size_t path_size;
} FolderNote;

typedef struct {
    TarReader reader;
    int root;
    int parent; /* the last entry's folder, which is often the next one's too */
    CroftBuffer parent_path, path, notes;
    Failure *failure;
} Unpacker;

static int open_beneath(int root, const char *path, int flags)
{
    struct open_how how = {flags | O_DIRECTORY | O_CLOEXEC, 0, RESOLVE_BENEATH};
    int fd, tries = 0;

    /* A rename anywhere on the system makes the kernel unsure of a ".." in a link. */
    do
        fd = syscall(SYS_openat2, root, path[0] != '\0' ? path : ".", &how, sizeof how);
    while (fd < 0 && errno == EAGAIN && ++tries < RESOLVE_TRIES);
    return fd;
}

/* Archives need not list their folders. */
static int make_beneath(int root, char *path)
{
    int fd = open_beneath(root, path, O_PATH);

    if (fd >= 0 || errno != ENOENT || path[0] == '\0')
        return fd;

    char *slash = strrchr(path, '/');
    if (slash != NULL)
        *slash = '\0';
    AUTO_FD parent = slash != NULL ? make_beneath(root, path) : open_beneath(root, "", O_PATH);
    if (slash != NULL)
        *slash = '/';
    if (parent < 0 ||
        (mkdirat(parent, slash != NULL ? slash + 1 : path, 0777) < 0 && errno != EEXIST))
        return -1;
    return open_beneath(root, path, O_PATH);
}

static bool fail_outside(Unpacker *unpacker)
{
    return fail(unpacker->failure, "invalid_request",
                "The archive's entry \"%.512s\" leads outside the folder",
                croft_buffer_text(&unpacker->reader.entry.name));
}

static bool fail_on_entry(Unpacker *unpacker)
{
    if (errno == EXDEV)
        return fail_outside(unpacker);
    return fail_errno(unpacker->failure, "unpack", croft_buffer_text(&unpacker->reader.entry.name));
}

/* Drops empty parts and ".", and so a leading slash. False if there is a "..". */
static bool normalize(CroftBuffer *name, CroftBuffer *path)
{
    croft_buffer_consume(path, path->size);
    for (const char *part = croft_buffer_text(name), *end; *part != '\0';
         part = end + (*end != '\0')) {
        end = strchrnul(part, '/');
        size_t length = end - part;

        if (length == 2 && memcmp(part, "..", 2) == 0)
            return false;
        if (length == 0 || (length == 1 && *part == '.'))
            continue;
        if (path->size > 0)
            croft_buffer_append(path, "/", 1);
        croft_buffer_append(path, part, length);
    }
    return true;
}

/* Puts the folder of @path in @folder, and returns the last part. */
static const char *split(CroftBuffer *path, CroftBuffer *folder)
{
    const char *text = croft_buffer_text(path);
    const char *slash = strrchr(text, '/');

    croft_buffer_append(folder, text, slash != NULL ? slash - text : 0);
    return slash != NULL ? slash + 1 : text;
}

static const char *enter_parent(Unpacker *unpacker)
{
    CROFT_AUTO_BUFFER(folder);
    const char *name = split(&unpacker->path, &folder);
    char *wanted = croft_buffer_text(&folder);

    if (unpacker->parent < 0 || strcmp(wanted, croft_buffer_text(&unpacker->parent_path)) != 0) {
        io_close(&unpacker->parent);
        unpacker->parent = make_beneath(unpacker->root, wanted);
        text_join(&unpacker->parent_path, wanted, NULL);
    }
    return unpacker->parent >= 0 ? name : NULL;
}

#define TIMES(mtime) ((struct timespec[]){{.tv_nsec = UTIME_OMIT}, {.tv_sec = (mtime)}})

static bool unpack_file(Unpacker *unpacker, const char *name)
{
    const TarEntry *entry = &unpacker->reader.entry;
    const TarExtent *extents = (const TarExtent *)entry->extents.data;
    AUTO_TEMP_FILE(temp);

    if (!temp_file_begin(&temp, unpacker->parent, name, true))
        return fail_on_entry(unpacker);
    for (size_t i = 0; i < entry->extents.size / sizeof *extents; i++) {
        size_t size;

        for (int64_t done = 0; done < extents[i].size; done += size) {
            const uint8_t *data = tar_reader_take(&unpacker->reader, extents[i].size - done, &size,
                                                  unpacker->failure);

            if (data == NULL)
                return false;
            if (!temp_file_write(&temp, extents[i].offset + done, data, size))
                return fail_on_entry(unpacker);
        }
    }
    /* Without set-id bits, since the file now has another owner. */
    return (temp_file_set_size(&temp, entry->size) &&
            fchmod(temp.fd, entry->mode & ACCESSPERMS) == 0 &&
            futimens(temp.fd, TIMES(entry->mtime)) == 0 && temp_file_commit(&temp)) ||
           fail_on_entry(unpacker);
}

static bool unpack_folder(Unpacker *unpacker, const char *name)
{
    const TarEntry *entry = &unpacker->reader.entry;
    FolderNote note = {entry->mode & (ALLPERMS & ~S_ISUID), entry->mtime, unpacker->path.size + 1};
    const char *path = croft_buffer_text(&unpacker->path);

    if (mkdirat(unpacker->parent, name, note.mode | S_IRWXU) < 0) {
        AUTO_FD existing = errno == EEXIST ? open_beneath(unpacker->root, path, O_RDONLY) : -1;
        struct stat status;

        if (existing < 0 || fstat(existing, &status) < 0)
            return fail_on_entry(unpacker);
        /* It may be a read-only one that an earlier copy left. */
        if ((status.st_mode & S_IRWXU) != S_IRWXU)
            fchmod(existing, status.st_mode | S_IRWXU);
    }
    if (unpacker->notes.size < FOLDER_NOTES_MAX) {
        croft_buffer_append(&unpacker->notes, path, note.path_size);
        croft_buffer_append(&unpacker->notes, &note, sizeof note);
    }
    return true;
}

/* Children first. A folder that is another's keeps what it has. */
static void finish_folders(Unpacker *unpacker)
{
    FolderNote note;

    for (size_t end = unpacker->notes.size; end > 0;) {
        memcpy(&note, unpacker->notes.data + end - sizeof note, sizeof note);
        end -= sizeof note + note.path_size;

        AUTO_FD fd = open_beneath(unpacker->root, (const char *)unpacker->notes.data + end,
                                  O_RDONLY | O_NOFOLLOW);
        if (fd >= 0 && fchmod(fd, note.mode) == 0)
            futimens(fd, TIMES(note.mtime));
    }
}

static bool make_hard_link(Unpacker *unpacker, const char *name)
{
    CROFT_AUTO_BUFFER(path);
    CROFT_AUTO_BUFFER(folder);

    if (!normalize(&unpacker->reader.entry.link, &path)) {
        errno = EXDEV;
        return false;
    }
    const char *source = split(&path, &folder);
    AUTO_FD dir = open_beneath(unpacker->root, croft_buffer_text(&folder), O_PATH);
    return dir >= 0 && linkat(dir, source, unpacker->parent, name, 0) == 0;
}

static bool make_node(Unpacker *unpacker, const char *name)
{
    TarEntry *entry = &unpacker->reader.entry;

    if (entry->type == TAR_HARD_LINK)
        return make_hard_link(unpacker, name);
    if ((entry->type == TAR_FIFO
             ? mkfifoat(unpacker->parent, name, entry->mode & ACCESSPERMS)
             : symlinkat(croft_buffer_text(&entry->link), unpacker->parent, name)) < 0)
        return false;
    utimensat(unpacker->parent, name, TIMES(entry->mtime), AT_SYMLINK_NOFOLLOW);
    return true;
}

static bool unpack_node(Unpacker *unpacker, const char *name)
{
    char temporary[TEMP_FILE_NAME_SIZE];

    if (make_node(unpacker, name))
        return true;
    if (errno != EEXIST)
        return fail_on_entry(unpacker);

    temp_file_make_name(temporary);
    bool replaced = (make_node(unpacker, temporary) &&
                     renameat(unpacker->parent, temporary, unpacker->parent, name) == 0) ||
                    fail_on_entry(unpacker);
    /* Renaming a file onto another name of itself leaves both. */
    unlinkat(unpacker->parent, temporary, 0);
    return replaced;
}

static bool unpack_entry(Unpacker *unpacker)
{
    TarEntry *entry = &unpacker->reader.entry;

    if (!normalize(&entry->name, &unpacker->path))
        return fail_outside(unpacker);
    /* The target keeps its own mode. */
    if (entry->type == TAR_DEVICE || (entry->type == TAR_FOLDER && unpacker->path.size == 0))
        return true;

    const char *name = enter_parent(unpacker);
    if (name == NULL)
        return fail_on_entry(unpacker);
    if (name[0] == '\0')
        return fail(unpacker->failure, "invalid_request",
                    "The archive has an entry without a name");
    if (entry->type == TAR_FILE)
        return unpack_file(unpacker, name);
    return entry->type == TAR_FOLDER ? unpack_folder(unpacker, name) : unpack_node(unpacker, name);
}

bool tar_unpack(TarSource source, int dir, Failure *failure)
{
    Unpacker unpacker = {.reader.source = source, .root = dir, .parent = -1, .failure = failure};
    bool valid;

    do
        valid = tar_reader_next(&unpacker.reader, failure) &&
                (unpacker.reader.entry.type == TAR_END || unpack_entry(&unpacker));
    while (valid && unpacker.reader.entry.type != TAR_END);
    finish_folders(&unpacker);

    io_close(&unpacker.parent);
    tar_reader_clear(&unpacker.reader);
    croft_buffer_free(&unpacker.parent_path);
    croft_buffer_free(&unpacker.path);
    croft_buffer_free(&unpacker.notes);
    return valid;
}
