/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "network/namespace.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "common/file.h"

#define KEPT_NAME "FDNAME=namespace"

int croft_namespace_open(GError **error)
{
    return croft_file_open(CROFT_NAMESPACE_PATH, O_RDONLY, 0, error);
}

gboolean croft_namespace_is_current(int netns)
{
    struct stat held, named;

    return fstat(netns, &held) == 0 && stat(CROFT_NAMESPACE_PATH, &named) == 0 &&
           held.st_dev == named.st_dev && held.st_ino == named.st_ino;
}

int croft_namespace_take_kept(void)
{
    return sd_listen_fds(FALSE) > 0 ? SD_LISTEN_FDS_START : -1;
}

void croft_namespace_keep(int netns)
{
    sd_notify(FALSE, "FDSTOREREMOVE=1\n" KEPT_NAME);
    sd_pid_notify_with_fds(0, FALSE, "FDSTORE=1\nFDPOLL=0\n" KEPT_NAME, &netns, 1);
}

/* Moves only this thread. Sets @home to its previous namespace, if it has moved. */
static gboolean enter(int netns, int *home, GError **error)
{
    if (netns == CROFT_NAMESPACE_HOST)
        return TRUE;

    croft_autofd int here = open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    if (here < 0 || setns(netns, CLONE_NEWNET) < 0)
        return croft_fail_errno(error, "Cannot enter the network namespace");
    *home = g_steal_fd(&here);
    return TRUE;
}

static void leave(int *home)
{
    if (*home >= 0 && setns(*home, CLONE_NEWNET) < 0)
        g_error("Cannot return to the host's network namespace: %s", g_strerror(errno));
    croft_fd_clear(home);
}

int croft_namespace_socket(int netns, int family, int type, int protocol, GError **error)
{
    __attribute__((cleanup(leave))) int home = -1;

    if (!enter(netns, &home, error))
        return -1;

    int fd = socket(family, type | SOCK_CLOEXEC, protocol);
    if (fd < 0)
        croft_fail_errno(error, "Cannot make a socket");
    return fd;
}

gboolean croft_namespace_set(int netns, const char *name, const char *value, GError **error)
{
    __attribute__((cleanup(leave))) int home = -1;
    g_autofree char *path = g_strconcat("/proc/sys/net/", name, NULL);

    if (!enter(netns, &home, error))
        return FALSE;

    croft_autofd int fd = open(path, O_WRONLY | O_CLOEXEC);
    return (fd >= 0 && write(fd, value, strlen(value)) >= 0) ||
           croft_fail_errno(error, "Cannot set %s", path);
}
