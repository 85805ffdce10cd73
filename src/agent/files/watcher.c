/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/files/watcher.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/files/entry.h"
#include "agent/files/temp-file.h"
#include "agent/process/worker.h"

#define FOLDERS_MAX 8192
#define WATCHED                                                                                    \
    (IN_CREATE | IN_MODIFY | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_DELETE_SELF | IN_MOVE_SELF |     \
     IN_ONLYDIR | IN_EXCL_UNLINK)

typedef struct {
    int id;
    char *prefix; /* its path under the top one, with a slash; or empty */
} Folder;

/* A worker watches one tree, and exits. */
static struct {
    int fd;
    const char *top;
    bool recursive, with_entries;
    WatcherSink sink;
    Folder folders[FOLDERS_MAX]; /* the top one is first */
    size_t count;
    Failure *failure;
} tree;

static bool send_event(const char *event, const char *name)
{
    CROFT_AUTO_BUFFER(fields);
    CROFT_AUTO_BUFFER(buffer);
    struct stat status;

    croft_buffer_add_field(&fields, "event", event);
    croft_buffer_add_field(&fields, "name", name);
    /* What has the name of something that went away is another file. */
    if (tree.with_entries && strcmp(event, "remove") != 0 && strcmp(event, "rename") != 0) {
        const char *path = text_join(&buffer, tree.top, "/", name, NULL);

        if (entry_stat(AT_FDCWD, path, &status))
            entry_describe(AT_FDCWD, path, path, &status, &fields);
    }
    return tree.sink(&fields);
}

static Folder *find_folder(int id)
{
    for (size_t i = 0; i < tree.count; i++) {
        if (tree.folders[i].id == id)
            return &tree.folders[i];
    }
    return NULL;
}

static bool fail_too_many(void)
{
    return fail(tree.failure, "limit_reached",
                "There are too many folders to watch (at most %d): watch less", FOLDERS_MAX);
}

static bool add_folder(const char *prefix, bool is_new);

/* What was put in a new folder before it was watched is reported now. */
static bool add_contents(const char *path, const char *prefix, bool is_new)
{
    AUTO_DIR folder = opendir(path);
    CROFT_AUTO_BUFFER(name);

    for (struct dirent *entry; folder != NULL && (entry = io_next_entry(folder)) != NULL;) {
        if (is_new && !send_event("create", text_join(&name, prefix, entry->d_name, NULL)))
            return false;
        if ((entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN) &&
            !add_folder(text_join(&name, prefix, entry->d_name, "/", NULL), is_new))
            return false;
    }
    return true;
}

/* One below the top that has gone, is closed to the user or is too deep to name is left out. */
static bool add_folder(const char *prefix, bool is_new)
{
    bool is_top = prefix[0] == '\0';
    CROFT_AUTO_BUFFER(buffer);
    char *path = text_join(&buffer, tree.top, "/", prefix, NULL);

    /* A slash at the end would follow a link. */
    path[buffer.size - 1] = '\0';
    int id = inotify_add_watch(tree.fd, path, WATCHED | (is_top ? 0 : IN_DONT_FOLLOW));
    if (id < 0 && errno == ENOSPC)
        return fail_too_many();
    if (id < 0)
        return !is_top || fail_errno(tree.failure, "watch", tree.top);
    if (find_folder(id) != NULL)
        return true;
    if (tree.count == FOLDERS_MAX)
        return fail_too_many();

    size_t size = strlen(prefix) + 1;
    tree.folders[tree.count++] = (Folder){id, memcpy(croft_allocate(size), prefix, size)};
    return !tree.recursive || add_contents(path, prefix, is_new);
}

static void drop_folders(const char *prefix)
{
    for (size_t i = tree.count - 1; i > 0; i--) {
        if (!text_starts_with(tree.folders[i].prefix, prefix))
            continue;
        inotify_rm_watch(tree.fd, tree.folders[i].id);
        free(tree.folders[i].prefix);
        tree.folders[i] = tree.folders[--tree.count];
    }
}

static const char *name_event(uint32_t mask)
{
    if (mask & (IN_CREATE | IN_MOVED_TO))
        return "create";
    if (mask & IN_DELETE)
        return "remove";
    if (mask & IN_MOVED_FROM)
        return "rename";
    return mask & IN_MODIFY ? "write" : "chmod";
}

/* The kernel calls a file that has no name yet "#INODE". */
static bool is_temp_file(const Folder *folder, const struct inotify_event *event)
{
    const char *name = event->name;
    CROFT_AUTO_BUFFER(path);

    return temp_file_name_matches(name) ||
           ((event->mask & (IN_MODIFY | IN_ATTRIB)) && name[0] == '#' &&
            name[1 + strspn(name + 1, "0123456789")] == '\0' &&
            access(text_join(&path, tree.top, "/", folder->prefix, name, NULL), F_OK) < 0);
}

static bool take_event(const struct inotify_event *event)
{
    const Folder *folder = find_folder(event->wd);
    CROFT_AUTO_BUFFER(name);

    if (event->mask & IN_Q_OVERFLOW)
        return fail(tree.failure, "limit_reached",
                    "Changes came faster than they were read, and some are lost: watch again");
    if (folder == tree.folders && (event->mask & (IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT)))
        return fail(tree.failure, "not_found", "The folder \"%.512s\" has gone", tree.top);
    if (folder == NULL || event->len == 0 || is_temp_file(folder, event))
        return true;
    if (!send_event(name_event(event->mask), text_join(&name, folder->prefix, event->name, NULL)))
        return false;
    if (!tree.recursive || !(event->mask & IN_ISDIR))
        return true;

    croft_buffer_append(&name, "/", 1);
    if (event->mask & (IN_DELETE | IN_MOVED_FROM))
        drop_folders(croft_buffer_text(&name));
    return !(event->mask & (IN_CREATE | IN_MOVED_TO)) ||
           add_folder(croft_buffer_text(&name), event->mask & IN_CREATE);
}

/* The kernel reports only the changes that this guest makes to one. */
static bool is_on_network(const char *path)
{
    static const uint32_t kinds[] = {NFS_SUPER_MAGIC,  SMB_SUPER_MAGIC,  CIFS_SUPER_MAGIC,
                                     SMB2_SUPER_MAGIC, FUSE_SUPER_MAGIC, V9FS_MAGIC};
    struct statfs filesystem = {0};
    bool found = false;

    statfs(path, &filesystem);
    for (size_t i = 0; i < CROFT_COUNT(kinds); i++)
        found |= (uint32_t)filesystem.f_type == kinds[i];
    return found;
}

int watcher_open(CroftFields request, WatcherSink sink, Failure *failure)
{
    tree.top = entry_path(request, "path");
    tree.recursive = croft_fields_get_flag(request, "recursive");
    tree.with_entries = croft_fields_get_flag(request, "entries");
    tree.sink = sink;
    tree.failure = failure;
    if (croft_fields_get_flag(request, "localOnly") && is_on_network(tree.top)) {
        fail(failure, "invalid_request",
             "\"%.512s\" is on a network mount, where changes by others are not seen: to watch it "
             "anyway, set allowNetworkMounts",
             tree.top);
        return -1;
    }
    tree.fd = inotify_init1(IN_CLOEXEC);
    if (tree.fd < 0)
        fail_errno(failure, "watch", tree.top);
    return tree.fd >= 0 && add_folder("", false) ? tree.fd : -1;
}

bool watcher_take_events(void)
{
    _Alignas(struct inotify_event) char events[16 * (sizeof(struct inotify_event) + NAME_MAX + 1)];
    ssize_t n = TEMP_FAILURE_RETRY(read(tree.fd, events, sizeof events));

    if (n < 0)
        return fail_errno(tree.failure, "watch", tree.top);
    for (const char *at = events; at < events + n;) {
        const struct inotify_event *event = (const struct inotify_event *)at;

        if (!take_event(event))
            return false;
        at += sizeof *event + event->len;
    }
    return true;
}

static bool watch(CroftFields request, CroftBuffer *result, Failure *failure)
{
    int fd = watcher_open(request, worker_send_info, failure);
    CROFT_AUTO_BUFFER(ready);

    croft_buffer_add_number(&ready, "watching", 1);
    if (fd < 0 || !worker_send_info(&ready))
        return false;
    while (worker_await(fd) && watcher_take_events())
        continue;
    return false;
}

bool file_watch(Stream *stream, CroftFields request, Failure *failure)
{
    return worker_start_on_path(stream, request, watch, WORKER_READS, failure);
}
