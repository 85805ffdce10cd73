/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/volumes/mount.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "agent/base/io.h"

/* Each request costs a trip to the host, so the kernel's 128 KiB is too little. */
#define READ_AHEAD_KIB "4096"

void mount_remove_dead(const char *path)
{
    struct statfs status;

    while (statfs(path, &status) < 0 && (errno == ENOTCONN || errno == ECONNABORTED) &&
           umount2(path, MNT_DETACH) == 0)
        continue;
}

static void widen_read_ahead(const char *path)
{
    struct statx status;
    char setting[64];

    if (statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) < 0)
        return;
    snprintf(setting, sizeof setting, "/sys/class/bdi/%u:%u/read_ahead_kb", status.stx_dev_major,
             status.stx_dev_minor);
    io_write_setting(AT_FDCWD, setting, READ_AHEAD_KIB);
}

bool mount_volume(int device, const char *name, const char *path, bool read_only, Failure *failure)
{
    char options[128];

    snprintf(options, sizeof options,
             "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other,default_permissions", device);
    mount_remove_dead(path);
    if (!io_make_folders(path) ||
        mount(name, path, "fuse.croft",
              MS_NOSUID | MS_NODEV | MS_NOATIME | (read_only ? MS_RDONLY : 0), options) < 0)
        return fail_errno(failure, "mount a volume at", path);
    widen_read_ahead(path);
    return true;
}
