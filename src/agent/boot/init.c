/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/boot/init.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/fs.h>
#include <linux/module.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/reboot.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "agent/boot/standalone.h"
#include "agent/net/launcher.h"
#include "agent/process/environment.h"
#include "agent/process/login.h"
#include "agent/system/hosts.h"
#include "agent/system/systemd.h"

/* <sys/mount.h> and <linux/fs.h> cannot both be included in every glibc. */
#define mount(...) syscall(SYS_mount, __VA_ARGS__)
#define EXT4_IOC_RESIZE_FS _IOW('f', 16, uint64_t)

#define BALLOON_MODULE "/kernel/drivers/virtio/virtio_balloon.ko*"
#define FUSE_MODULE "/kernel/fs/fuse/fuse.ko*"
#define DISK "/dev/vda"
#define DISK_WAIT_STEP_US 5000
#define DISK_WAIT_STEPS 4000
#define NEW_ROOT "/sysroot"
#define PROGRAM_MAX_BYTES (64 * 1024 * 1024)

/* In the root slice, so that freezing the other slices leaves it running. */
static const char unit[] = "[Unit]\n"
                           "Description=Croft agent\n"
                           "DefaultDependencies=no\n"
                           "IgnoreOnIsolate=yes\n"
                           "Conflicts=shutdown.target\n"
                           "Before=shutdown.target\n"
                           "StartLimitIntervalSec=0\n"
                           "\n"
                           "[Service]\n"
                           "ExecStart=" AGENT_PROGRAM " --serve\n"
                           "Slice=-.slice\n"
                           "Restart=always\n"
                           "OOMScoreAdjust=" AGENT_OOM_SCORE "\n"
                           "LimitNOFILE=524288\n"
                           "TasksMax=infinity\n"
                           "TimeoutStopSec=10\n";

static void warn_cannot(const char *action, const char *subject)
{
    fprintf(stderr, "croft-agent: cannot %s %s: %s\n", action, subject, strerror(errno));
}

static _Noreturn void die(const char *action, const char *subject)
{
    warn_cannot(action, subject);
    sync();
    reboot(RB_POWER_OFF);
    _exit(1);
}

static void require(bool done, const char *action, const char *subject)
{
    if (!done)
        die(action, subject);
}

static void mount_devices(void)
{
    mkdir("/dev", 0755);
    require(mount("devtmpfs", "/dev", "devtmpfs", MS_NOSUID, "mode=755") == 0, "mount", "/dev");

    /* The kernel opens the console for us only if the initrd has a node for it. */
    while (fcntl(STDERR_FILENO, F_GETFD) < 0) {
        if (open("/dev/console", O_RDWR | O_NOCTTY) < 0 && open("/dev/null", O_RDWR) < 0)
            break;
    }
}

static void load_modules(void)
{
    glob_t modules;

    if (glob("/modules/*.ko", 0, NULL, &modules) != 0)
        return;
    for (size_t i = 0; i < modules.gl_pathc; i++) {
        AUTO_FD fd = open(modules.gl_pathv[i], O_RDONLY | O_CLOEXEC);

        if (syscall(SYS_finit_module, fd, "", 0) < 0 && errno != EEXIST && errno != ENODEV)
            warn_cannot("load", modules.gl_pathv[i]);
        /* The initrd's files stay in memory until they are removed. */
        unlink(modules.gl_pathv[i]);
    }
    globfree(&modules);
}

static void mount_disk(void)
{
    for (int i = 0; i < DISK_WAIT_STEPS && access(DISK, F_OK) < 0; i++)
        usleep(DISK_WAIT_STEP_US);
    mkdir(NEW_ROOT, 0755);
    /* Zeroing inode tables in the background would fill every sandbox's overlay, and access times
     * would make one that only reads write to its disk. */
    require(mount(DISK, NEW_ROOT, "ext4", MS_NOATIME, "noinit_itable") == 0, "mount", DISK);
}

static void grow_filesystem(void)
{
    AUTO_FD disk = open(DISK, O_RDONLY | O_CLOEXEC);
    AUTO_FD root = open(NEW_ROOT, O_RDONLY | O_CLOEXEC);
    struct statfs filesystem;
    uint64_t bytes;

    if (ioctl(disk, BLKGETSIZE64, &bytes) < 0 || fstatfs(root, &filesystem) < 0 ||
        ioctl(root, EXT4_IOC_RESIZE_FS, &(uint64_t){bytes / filesystem.f_bsize}) < 0)
        warn_cannot("grow the filesystem on", DISK);
}

static void switch_root(void)
{
    mkdir(NEW_ROOT "/dev", 0755);
    mkdir(NEW_ROOT "/run", 0755);
    require(mount("/dev", NEW_ROOT "/dev", NULL, MS_MOVE, NULL) == 0, "move", "/dev");
    require(chdir(NEW_ROOT) == 0 && mount(".", "/", NULL, MS_MOVE, NULL) == 0 && chroot(".") == 0,
            "switch to", DISK);
    require(mount("tmpfs", "/run", "tmpfs", MS_NOSUID | MS_NODEV,
                  "mode=755,size=20%,nr_inodes=800k") == 0,
            "mount", "/run");
}

/*
 * The balloon driver tells the host which pages are free, and FUSE is for volumes. They come from
 * the disk, since the initrds of stored images lack them, and we load them, since an image need not
 * have udev. A guest runs without either.
 */
static void load_from_disk(const char *module)
{
    struct utsname system;
    CROFT_AUTO_BUFFER(pattern);
    glob_t found;

    uname(&system);
    if (glob(text_join(&pattern, "/lib/modules/", system.release, module, NULL), 0, NULL, &found) !=
        0)
        return;

    AUTO_FD fd = open(found.gl_pathv[0], O_RDONLY | O_CLOEXEC);
    int flags = text_ends_with(found.gl_pathv[0], ".ko") ? 0 : MODULE_INIT_COMPRESSED_FILE;
    if (syscall(SYS_finit_module, fd, "", flags) < 0 && errno != EEXIST)
        warn_cannot("load", found.gl_pathv[0]);
    globfree(&found);
}

static void install_program(const CroftBuffer *program)
{
    require(io_make_folders(AGENT_RUN_DIR) &&
                io_overwrite(AGENT_PROGRAM, program->data, program->size, 0755) &&
                io_overwrite(ENVIRONMENT_FILE, "", 0, 0644),
            "install", AGENT_PROGRAM);
}

static void install_service(void)
{
    require(io_make_folders(SYSTEMD_RUN_UNITS "/sysinit.target.wants") &&
                io_overwrite(SYSTEMD_RUN_UNITS "/" AGENT_UNIT, unit, strlen(unit), 0644) &&
                symlink("../" AGENT_UNIT, SYSTEMD_RUN_UNITS "/sysinit.target.wants/" AGENT_UNIT) ==
                    0,
            "install", AGENT_UNIT);
}

/* This and the next two are all that is added to the image. They only warn: a full disk must boot.
 */
static void link_environment(void)
{
    if (!io_make_folders("/etc/croft") ||
        (symlink(ENVIRONMENT_FILE, "/etc/croft/env") < 0 && errno != EEXIST))
        warn_cannot("make", "/etc/croft/env");
    if (!login_install())
        warn_cannot("write in", "/etc/profile.d");
}

/* Files that a container's image expects its runtime to provide. */
static void complete_etc(void)
{
    if (!hosts_complete(HOSTS_FILE))
        warn_cannot("write", HOSTS_FILE);
    if (symlink("../proc/self/mounts", "/etc/mtab") < 0 && errno != EEXIST)
        warn_cannot("make", "/etc/mtab");
}

/* An image's own croft stays. */
static void link_command(void)
{
    if (mkdir(LAUNCHER_CACHE, 0) < 0 || chmod(LAUNCHER_CACHE, S_ISVTX | ACCESSPERMS) < 0 ||
        !io_make_folders("/usr/local/bin") ||
        (symlink(LAUNCHER_LINK, LAUNCHER_ON_PATH) < 0 && errno != EEXIST))
        warn_cannot("make", LAUNCHER_ON_PATH);
}

void init_run(void)
{
    CroftBuffer program = {0};

    umask(022);
    mount_devices();
    require(io_read_file(AT_FDCWD, "/init", &program, PROGRAM_MAX_BYTES), "read", "/init");
    unlink("/init");
    load_modules();
    mount_disk();
    grow_filesystem();
    switch_root();
    load_from_disk(BALLOON_MODULE);
    load_from_disk(FUSE_MODULE);
    install_program(&program);
    croft_buffer_free(&program);
    link_environment();
    complete_etc();
    link_command();

    /* Not /sbin/init: another kind of init would not start the agent. */
    const char *systemd = access("/lib/systemd/systemd", X_OK) == 0 ? "/lib/systemd/systemd"
                                                                    : "/usr/lib/systemd/systemd";
    if (access(systemd, X_OK) < 0)
        standalone_run();
    install_service();
    systemd_hold_units();
    execl(systemd, systemd, NULL);
    die("run", systemd);
}
