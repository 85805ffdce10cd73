/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/files.h"

#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/file.h"
#include "common/names.h"
#include "common/paths.h"
#include "machine/node/hypervisor.h"

char *croft_machine_files_folder(const char *machine)
{
    return croft_path(CROFT_STATE_DIR "/machines/%s", machine);
}

char *croft_machine_files_channel(const char *machine)
{
    return croft_path(CROFT_RUN_DIR "/channels/%s.sock", machine);
}

char *croft_machine_files_link(const char *machine)
{
    return croft_path(CROFT_RUN_DIR "/links/%s.sock", machine);
}

char *croft_machine_files_console(const char *machine)
{
    return croft_path(CROFT_STATE_DIR "/logs/machine-%s.log", machine);
}

char *croft_machine_files_devices(const char *machine)
{
    return croft_path(CROFT_RUN_DIR "/devices/%s", machine);
}

gboolean croft_machine_files_create(const char *machine, uid_t user, GError **error)
{
    g_autofree char *folder = croft_machine_files_folder(machine);
    g_autofree char *devices = croft_machine_files_devices(machine);

    /* By user, not by group: every QEMU is in the group of /dev/kvm. */
    if (mkdir(folder, 0500) < 0 || chown(folder, user, -1) < 0)
        return croft_fail_errno(error, "Cannot make %s", folder);

    croft_autofd int fd = croft_file_open(devices, O_WRONLY | O_CREAT | O_EXCL, 0600, error);
    return fd >= 0 &&
           (fchown(fd, user, -1) == 0 || croft_fail_errno(error, "Cannot make %s", devices));
}

char *croft_machine_files_add(const char *machine, const char *file, const char *name,
                              GError **error)
{
    g_autofree char *folder = croft_machine_files_folder(machine);
    g_autofree char *path = g_build_filename(folder, name, NULL);

    if (link(file, path) == 0)
        return g_steal_pointer(&path);
    croft_fail_errno(error, "Cannot link %s into %s", file, folder);
    return NULL;
}

char *croft_machine_files_add_copy(const char *machine, const char *file, const char *name,
                                   GError **error)
{
    g_autofree char *folder = croft_machine_files_folder(machine);
    g_autofree char *path = g_build_filename(folder, name, NULL);
    croft_autofd int from = croft_file_open(file, O_RDONLY, 0, error);
    croft_autofd int to =
        from >= 0 ? croft_file_open(path, O_WRONLY | O_CREAT | O_EXCL, 0400, error) : -1;

    return to >= 0 && croft_fd_copy(from, to, error) ? g_steal_pointer(&path) : NULL;
}

static char *needs_path(const char *machine)
{
    return croft_path(CROFT_STATE_DIR "/machines/%s/hardware", machine);
}

gboolean croft_machine_files_write_needs(const char *machine, GVariant *needs, GError **error)
{
    g_autofree char *path = needs_path(machine);
    g_autofree char *text = g_variant_print(needs, FALSE);
    croft_autofd int fd = croft_file_open(path, O_WRONLY | O_CREAT | O_EXCL, 0400, error);

    /* Not flushed: it matters only while the machine runs. */
    return fd >= 0 && croft_fd_write_at(fd, text, strlen(text), 0, error);
}

GVariant *croft_machine_files_read_needs(const char *machine)
{
    g_autofree char *path = needs_path(machine);
    g_autofree char *text = NULL;

    if (!g_file_get_contents(path, &text, NULL, NULL))
        return NULL;
    return g_variant_parse(G_VARIANT_TYPE("a{ss}"), text, NULL, NULL, NULL);
}

uid_t croft_machine_files_user(const char *machine)
{
    g_autofree char *folder = croft_machine_files_folder(machine);
    struct stat info;

    return lstat(folder, &info) == 0 ? info.st_uid : 0;
}

gboolean croft_machine_files_is_of_this_boot(const char *machine)
{
    g_autofree char *devices = croft_machine_files_devices(machine);

    return g_file_test(devices, G_FILE_TEST_EXISTS);
}

static char *libvirt_file(const char *machine, const char *extension)
{
    return croft_path("/run/libvirt/qemu/" CROFT_DOMAIN_PREFIX "%s.%s", machine, extension);
}

pid_t croft_machine_files_pid(const char *machine)
{
    g_autofree char *path = libvirt_file(machine, "pid");
    g_autofree char *text = NULL;
    gint64 pid = 0;

    if (g_file_get_contents(path, &text, NULL, NULL))
        g_ascii_string_to_signed(g_strstrip(text), 10, 2, G_MAXINT32, &pid, NULL);
    return (pid_t)pid;
}

void croft_machine_files_remove_stale_status(const char *machine)
{
    g_autofree char *path = libvirt_file(machine, "xml");
    g_autofree char *status = NULL;

    if (g_file_get_contents(path, &status, NULL, NULL) &&
        g_regex_match_simple("<domstatus [^>]*pid='0'", status, 0, 0))
        unlink(path);
}

static void remove_matches(char *pattern)
{
    glob_t found = {0};

    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (gsize i = 0; i < found.gl_pathc; i++)
        unlink(found.gl_pathv[i]);
    globfree(&found);
    g_free(pattern);
}

gboolean croft_machine_files_remove(const char *machine, GError **error)
{
    g_autofree char *folder = croft_machine_files_folder(machine);

    remove_matches(croft_machine_files_devices(machine));
    remove_matches(croft_path(CROFT_RUN_DIR "/channels/%s.*", machine));
    remove_matches(croft_path(CROFT_STATE_DIR "/logs/machine-%s.log*", machine));
    /* Left by a daemon that died during the start. */
    remove_matches(libvirt_file(machine, "pid"));
    /* libvirt would keep this for ever, and names are never used again. */
    remove_matches(croft_path("/var/log/libvirt/qemu/" CROFT_DOMAIN_PREFIX "%s.log*", machine));
    return croft_file_remove_tree(folder, error);
}

void croft_machine_files_remove_stray_logs(void)
{
    g_autofree char *prefix = croft_path("/var/log/libvirt/qemu/" CROFT_DOMAIN_PREFIX);
    g_autofree char *pattern = g_strconcat(prefix, "*.log*", NULL);
    glob_t found = {0};

    glob(pattern, GLOB_NOSORT, NULL, &found);
    for (gsize i = 0; i < found.gl_pathc; i++) {
        const char *name = found.gl_pathv[i] + strlen(prefix);
        g_autofree char *machine = g_strndup(name, strcspn(name, "."));

        if (croft_id_is_valid(machine) && !croft_machine_files_is_of_this_boot(machine))
            unlink(found.gl_pathv[i]);
    }
    globfree(&found);
}

GPtrArray *croft_machine_files_list(GError **error)
{
    g_autofree char *path = croft_path(CROFT_STATE_DIR "/machines");
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);

    if (folder == NULL)
        return NULL;

    GPtrArray *ids = g_ptr_array_new_with_free_func(g_free);
    for (const char *name; (name = g_dir_read_name(folder)) != NULL;) {
        if (croft_id_is_valid(name))
            g_ptr_array_add(ids, g_strdup(name));
    }
    return ids;
}
