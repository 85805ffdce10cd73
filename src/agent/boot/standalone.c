/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/boot/standalone.h"

#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/paths.h"
#include "agent/process/cgroup.h"
#include "agent/system/systemd.h"

#define OPEN_FILES_MAX 524288
#define ALL_OPEN_FILES_MAX "9223372036854775807"
#define RESTART_PAUSE_US 100000
#define STOP_STEP_US 10000
#define AGENT_STOP_STEPS 1000
#define OTHERS_STOP_STEPS 300
#define PLAIN (MS_NOSUID | MS_NODEV | MS_NOEXEC)

static void mount_all(void)
{
    static const struct {
        const char *path, *type;
        unsigned long flags;
        const char *options;
    } mounts[] = {
        {"/proc", "proc", PLAIN},
        {"/sys", "sysfs", PLAIN},
        {CGROUP_ROOT, "cgroup2", PLAIN},
        {"/dev/pts", "devpts", MS_NOSUID | MS_NOEXEC, "mode=620,gid=5,ptmxmode=666"},
        {"/dev/shm", "tmpfs", MS_NOSUID | MS_NODEV, "mode=1777"},
    };
    static const char *const links[][2] = {{"/proc/self/fd", "/dev/fd"},
                                           {"/proc/self/fd/0", "/dev/stdin"},
                                           {"/proc/self/fd/1", "/dev/stdout"},
                                           {"/proc/self/fd/2", "/dev/stderr"}};

    for (size_t i = 0; i < CROFT_COUNT(mounts); i++) {
        mkdir(mounts[i].path, 0755);
        if (mount(mounts[i].type, mounts[i].path, mounts[i].type, mounts[i].flags,
                  mounts[i].options) < 0)
            fprintf(stderr, "croft-agent: cannot mount %s: %s\n", mounts[i].path, strerror(errno));
    }
    for (size_t i = 0; i < CROFT_COUNT(links); i++) {
        if (symlink(links[i][0], links[i][1]) < 0)
            fprintf(stderr, "croft-agent: cannot make %s: %s\n", links[i][1], strerror(errno));
    }
}

static void bring_loopback_up(void)
{
    AUTO_FD control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

    ioctl(control, SIOCSIFFLAGS, &(struct ifreq){.ifr_name = "lo", .ifr_flags = IFF_UP});
}

/* As systemd does. Here, because PAM gives its sessions the limits of process 1. */
static void raise_file_limits(void)
{
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){OPEN_FILES_MAX, OPEN_FILES_MAX});
    io_write_setting(AT_FDCWD, "/proc/sys/fs/file-max", ALL_OPEN_FILES_MAX);
}

/* With the settings that its unit has under systemd. */
static pid_t start_agent(void)
{
    pid_t pid = fork();
    sigset_t none;

    if (pid != 0)
        return pid;
    setsid();
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    io_write_setting(AT_FDCWD, "/proc/self/oom_score_adj", AGENT_OOM_SCORE);
    execl(AGENT_PROGRAM, AGENT_PROGRAM, "--serve", NULL);
    _exit(1);
}

/* @which is as for kill() and waitpid(). */
static void end_processes(pid_t which, int signal, int steps)
{
    kill(which, signal);
    for (pid_t pid; steps > 0 && (pid = waitpid(which, NULL, WNOHANG)) >= 0;) {
        if (pid == 0) {
            usleep(STOP_STEP_US);
            steps--;
        }
    }
}

static _Noreturn void shut_down(pid_t agent, int how)
{
    if (agent > 0)
        end_processes(agent, SIGTERM, AGENT_STOP_STEPS);
    end_processes(-1, SIGTERM, OTHERS_STOP_STEPS);
    end_processes(-1, SIGKILL, OTHERS_STOP_STEPS);
    sync();
    mount(NULL, "/", NULL, MS_REMOUNT | MS_RDONLY, NULL);
    reboot(how);
    _exit(1);
}

void standalone_run(void)
{
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SYSTEMD_SIGNAL_POWER_OFF);
    /* What BusyBox's reboot, halt and poweroff send. */
    sigaddset(&handled, SIGTERM);
    sigaddset(&handled, SIGUSR1);
    sigaddset(&handled, SIGUSR2);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    mount_all();
    bring_loopback_up();
    raise_file_limits();

    for (pid_t agent = start_agent();;) {
        int signal = agent > 0 ? sigwaitinfo(&handled, NULL) : SIGCHLD;

        if (signal > 0 && signal != SIGCHLD)
            shut_down(agent, signal == SIGTERM ? RB_AUTOBOOT : RB_POWER_OFF);
        for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
            agent = pid == agent ? -1 : agent;
        if (agent < 0) {
            usleep(RESTART_PAUSE_US);
            agent = start_agent();
        }
    }
}
