/* SPDX-License-Identifier: LGPL-2.1-or-later */
/* Each file is an item's stream of its own, whose facts place it. One without a name ends them. */
#include "machine/node/volume-copy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "job/item-stream.h"
#include "job/message.h"
#include "machine/node/volume-server.h"

#define CONTENTS "files"

typedef struct {
    CroftHost *host;
    int socket;
    uid_t user;
    gid_t group;
} Copy;

/* The folder is the server's, which must not get this service to read anything else. */
static gboolean send_file(const Copy *copy, const char *folder, const char *name,
                          gboolean is_contents, GError **error)
{
    g_autoptr(CroftItemStream) stream = croft_item_stream_new(copy->socket, copy->host->exiting);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    croft_autofd int fd = croft_file_open(path, O_RDONLY | O_NONBLOCK, 0, error);
    struct stat info;

    if (fd < 0)
        return FALSE;
    if (fstat(fd, &info) < 0 || !S_ISREG(info.st_mode) ||
        (info.st_uid != copy->user && info.st_size > 0) || !croft_memory_file_name_is_valid(name))
        return croft_fail(error, CROFT_ERROR_INTERNAL, "%s has a file that is no volume's", folder);
    return croft_item_stream_write_facts(
               stream,
               g_variant_new_parsed(
                   "{'name': <%s>, 'isContents': <%b>, 'seconds': <%x>, 'nanoseconds': <%x>}", name,
                   is_contents, (gint64)info.st_mtim.tv_sec, (gint64)info.st_mtim.tv_nsec),
               error) &&
           croft_item_stream_write_file(stream, name, fd, error) &&
           croft_item_stream_write_end(stream, error);
}

static gboolean send_folder(const Copy *copy, const char *path, gboolean is_contents,
                            GError **error)
{
    croft_autofd int fd = croft_file_open(path, O_RDONLY | O_DIRECTORY, 0, error);
    g_autoptr(GDir) folder = fd >= 0 ? g_dir_open(path, 0, error) : NULL;

    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *inner = g_build_filename(path, name, NULL);

        if (!(!is_contents && g_str_equal(name, CONTENTS)
                  ? send_folder(copy, inner, TRUE, error)
                  : send_file(copy, path, name, is_contents, error)))
            return FALSE;
    }
    return folder != NULL;
}

static gboolean begin(Copy *copy, const char *folder, GError **error)
{
    struct stat info;

    if (lstat(folder, &info) < 0)
        return croft_fail_errno(error, "Cannot read %s", folder);
    copy->user = info.st_uid;
    copy->group = info.st_gid;
    return TRUE;
}

gboolean croft_volume_folder_send(CroftHost *host, const char *id, int socket, GError **error)
{
    g_autofree char *folder = croft_volume_folder_get_path(id);
    g_autoptr(CroftItemStream) end = croft_item_stream_new(socket, host->exiting);
    Copy copy = {host, socket};

    return begin(&copy, folder, error) && send_folder(&copy, folder, FALSE, error) &&
           croft_item_stream_write_facts(end, g_variant_new("a{sv}", NULL), error) &&
           croft_item_stream_write_end(end, error);
}

static gboolean finish_file(const Copy *copy, const char *folder, GVariant *facts, GError **error)
{
    const char *name = croft_vardict_text(facts, "name");
    g_autofree char *path = g_build_filename(folder, name, NULL);
    struct timespec times[] = {
        {.tv_nsec = UTIME_OMIT},
        {croft_vardict_number(facts, "seconds"), croft_vardict_number(facts, "nanoseconds")}};

    if (!croft_memory_file_name_is_valid(name))
        return croft_fail(error, CROFT_ERROR_INTERNAL, "A volume's file has a bad name");
    return (utimensat(AT_FDCWD, path, times, 0) == 0 &&
            chown(path, copy->user, copy->group) == 0) ||
           croft_fail_errno(error, "Cannot write %s", path);
}

gboolean croft_volume_folder_receive(CroftHost *host, const char *id, int socket, GError **error)
{
    g_autofree char *top = croft_volume_folder_get_path(id);
    g_autofree char *contents = g_build_filename(top, CONTENTS, NULL);
    Copy copy = {host, socket};

    if (!begin(&copy, top, error))
        return FALSE;
    for (gboolean has_more = TRUE; has_more;) {
        g_autoptr(CroftItemStream) stream = croft_item_stream_new(socket, host->exiting);
        g_autoptr(GVariant) facts = croft_item_stream_read_facts(stream, error);
        gboolean is_contents = FALSE;

        if (facts == NULL)
            return FALSE;
        has_more = croft_vardict_text(facts, "name") != NULL;
        g_variant_lookup(facts, "isContents", "b", &is_contents);
        if (is_contents && mkdir(contents, 0700) == 0 && chown(contents, copy.user, copy.group) < 0)
            return croft_fail_errno(error, "Cannot make %s", contents);

        const char *folder = is_contents ? contents : top;
        if (!croft_item_stream_read_files(stream, folder, host->settings.disk_reserve, error) ||
            (has_more && !finish_file(&copy, folder, facts, error)))
            return FALSE;
    }

    croft_autofd int fd = croft_file_open(top, O_RDONLY | O_DIRECTORY, 0, error);
    return fd >= 0 && (syncfs(fd) == 0 || croft_fail_errno(error, "Cannot flush %s", top));
}
