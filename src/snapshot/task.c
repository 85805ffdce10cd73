/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "snapshot/task.h"

#include <errno.h>
#include <fcntl.h>
#include <gio/gunixsocketaddress.h>
#include <glib/gi18n.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "common/file.h"
#include "common/paths.h"
#include "common/settings.h"
#include "job/sparse.h"
#include "snapshot/item.h"

#define ERROR_BYTES_MAX 1000

struct CroftTask {
    int job;
    GVariantDict fields;
    GUnixFDList *fds;
    GCancellable *cancellable;
    GError *error;
};

gint64 croft_disk_reserve(void)
{
    CroftSettings settings;

    /* croft-machined reports a bad file. Storage goes on working, so that room can be made. */
    if (!croft_settings_load(&settings, NULL))
        croft_settings_init(&settings);
    return settings.disk_reserve;
}

gboolean croft_copy_within_reserve(int from, int to, GError **error)
{
    struct stat info;

    if (fstat(from, &info) < 0)
        return croft_fail_errno(error, "Cannot copy");
    return ioctl(to, FICLONE, from) == 0 ||
           (croft_room_check(to, info.st_blocks * S_BLKSIZE, croft_disk_reserve(), error) &&
            croft_fd_copy(from, to, error));
}

static void begin_request(CroftTask *task)
{
    g_clear_object(&task->fds);
    task->fds = g_unix_fd_list_new();
    g_variant_dict_init(&task->fields, NULL);
    croft_task_set(task, "reserve", g_variant_new_int64(croft_disk_reserve()));
}

CroftTask *croft_task_new(const char *name)
{
    CroftTask *task = g_new0(CroftTask, 1);

    task->job = -1;
    begin_request(task);
    croft_task_set(task, "version", g_variant_new_int64(CROFT_JOB_VERSION));
    croft_task_set(task, "task", g_variant_new_string(name));
    return task;
}

void croft_task_free(CroftTask *task)
{
    croft_fd_clear(&task->job);
    g_variant_dict_clear(&task->fields);
    g_object_unref(task->fds);
    g_clear_error(&task->error);
    g_free(task);
}

void croft_task_set(CroftTask *task, const char *name, GVariant *value)
{
    g_variant_dict_insert_value(&task->fields, name, value);
}

void croft_task_add_fd(CroftTask *task, const char *name, int fd)
{
    if (task->error != NULL)
        return;

    g_autoptr(GVariant) earlier = g_variant_dict_lookup_value(&task->fields, name, NULL);
    GVariantBuilder handles = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("ah"));
    for (gsize i = 0; earlier != NULL && i < g_variant_n_children(earlier); i++) {
        g_autoptr(GVariant) handle = g_variant_get_child_value(earlier, i);
        g_variant_builder_add_value(&handles, handle);
    }
    g_variant_builder_add(&handles, "h", g_unix_fd_list_append(task->fds, fd, &task->error));
    croft_task_set(task, name, g_variant_builder_end(&handles));
}

void croft_task_add_file(CroftTask *task, const char *name, const char *path, int flags)
{
    if (task->error != NULL)
        return;

    croft_autofd int fd = croft_file_open(path, flags, 0600, &task->error);
    croft_task_add_fd(task, name, fd);
}

void croft_task_add_item_file(CroftTask *task, const char *name, const CroftItem *item,
                              const char *file, int flags)
{
    g_autofree char *path = croft_item_path(item, file);

    croft_task_add_file(task, name, path, flags);
}

void croft_task_add_chain(CroftTask *task, const CroftItem *item, const CroftItem *end)
{
    if (!g_variant_dict_contains(&task->fields, "size"))
        croft_task_set(task, "size", g_variant_new_int64(item->size));
    for (; item != NULL && item != end; item = item->parent) {
        g_autofree char *path = croft_item_disk_path(item);
        croft_task_add_file(task, item->parent == NULL ? "base" : "layers", path, O_RDONLY);
    }
}

/* Under $CROFT_ROOT there is no systemd to start the job, so we start the one beside us. */
static int spawn_job(GError **error)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", error);
    int pair[2];

    if (self == NULL)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) < 0) {
        croft_fail_errno(error, "Cannot make a socket");
        return -1;
    }

    croft_autofd int ours = pair[0];
    g_autofree char *directory = g_path_get_dirname(self);
    g_autofree char *program = g_build_filename(directory, "croft-job", NULL);
    g_autoptr(GSubprocessLauncher) launcher = g_subprocess_launcher_new(G_SUBPROCESS_FLAGS_NONE);
    g_subprocess_launcher_take_stdin_fd(launcher, pair[1]);

    g_autoptr(GSubprocess) job = g_subprocess_launcher_spawn(launcher, error, program, NULL);
    return job != NULL ? g_steal_fd(&ours) : -1;
}

static int connect_to_job(GError **error)
{
    g_autoptr(GSocketAddress) address = g_unix_socket_address_new(CROFT_RUN_DIR "/job.sock");
    struct sockaddr_storage native;
    croft_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (!g_socket_address_to_native(address, &native, sizeof native, error))
        return -1;
    if (fd < 0 ||
        connect(fd, (struct sockaddr *)&native, g_socket_address_get_native_size(address)) < 0) {
        croft_fail(error, CROFT_ERROR_UNAVAILABLE,
                   _("Cannot start a storage job (%s): start croft-job.socket"), g_strerror(errno));
        return -1;
    }
    return g_steal_fd(&fd);
}

void croft_task_set_cancellable(CroftTask *task, GCancellable *cancellable)
{
    task->cancellable = cancellable;
}

static gboolean await_answer(int job, GCancellable *cancellable, GError **error)
{
    GPollFD fds[] = {{job, G_IO_IN}, {g_cancellable_get_fd(cancellable), G_IO_IN}};

    while (g_poll(fds, G_N_ELEMENTS(fds), -1) < 0 && errno == EINTR)
        continue;
    if (fds[1].fd >= 0)
        g_cancellable_release_fd(cancellable);
    return !g_cancellable_set_error_if_cancelled(cancellable, error);
}

GVariant *croft_task_run(CroftTask *task, GError **error)
{
    if (task->error != NULL) {
        g_propagate_error(error, g_steal_pointer(&task->error));
        return NULL;
    }

    if (task->job < 0)
        task->job = g_getenv("CROFT_ROOT") != NULL ? spawn_job(error) : connect_to_job(error);
    if (task->job < 0 ||
        !croft_message_send(task->job, g_variant_dict_end(&task->fields), task->fds, error) ||
        !await_answer(task->job, task->cancellable, error))
        return NULL;

    g_autoptr(GVariant) answer = croft_message_receive(task->job, NULL, error);
    if (answer != NULL && g_variant_lookup(answer, "asks", "b", NULL))
        begin_request(task);
    if (answer == NULL || croft_vardict_text(answer, "error") == NULL)
        return g_steal_pointer(&answer);

    const char *message = croft_vardict_text(answer, "message");
    croft_fail(error, croft_error_from_code(croft_vardict_text(answer, "error")), "%.*s",
               ERROR_BYTES_MAX, message != NULL ? message : "");
    return NULL;
}
