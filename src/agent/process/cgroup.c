/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/process/cgroup.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/base/io.h"

#define COMMANDS "croft-commands"
#define TEXT_MAX (16 * 1024 * 1024)

struct Cgroup {
    Cgroup *next;
    int parent, fd;
    char name[16];
    bool killed;
};

static int commands = -1, internal_commands = -1;
/* Making a group costs more than the rest of starting a command, so clean ones are used again. */
static Cgroup *spare;
static Cgroup *lingering, *workers;

static int make_tree(const char *path)
{
    mkdir(path, 0755);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    io_write_setting(fd, "cgroup.subtree_control", "+memory");
    return fd;
}

static Cgroup *cgroup_new(int parent)
{
    static unsigned last_number;
    Cgroup made = {.parent = parent};
    int result;

    /* An agent that crashed may have left some. */
    do {
        snprintf(made.name, sizeof made.name, "%u", ++last_number);
        result = mkdirat(parent, made.name, 0755);
    } while (result < 0 && errno == EEXIST);
    made.fd = openat(parent, made.name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (made.fd < 0)
        return NULL;
    return memcpy(croft_allocate(sizeof made), &made, sizeof made);
}

void cgroups_init(void)
{
    if (access(CGROUP_ROOT "/cgroup.controllers", F_OK) < 0)
        return;
    io_write_setting(AT_FDCWD, CGROUP_ROOT "/cgroup.subtree_control", "+memory");
    commands = make_tree(CGROUP_ROOT "/" COMMANDS);
    internal_commands = make_tree(CGROUP_ROOT "/" CGROUP_INTERNAL);
    workers = cgroup_new(commands);
    spare = cgroup_new(commands);
}

/* Whether a file of "KEY NUMBER" lines has @prefix with anything but 0 after it. */
static bool has_count(int dir, const char *file, const char *prefix)
{
    CROFT_AUTO_BUFFER(text);

    if (!io_read_file(dir, file, &text, TEXT_MAX))
        return false;
    const char *found = strstr(croft_buffer_text(&text), prefix);
    return found != NULL && found[strlen(prefix)] != '0';
}

bool cgroups_are_populated(void)
{
    return commands >= 0 && has_count(commands, "cgroup.events", "populated ");
}

bool cgroup_is_populated(const Cgroup *cgroup)
{
    return cgroup != NULL && has_count(cgroup->fd, "cgroup.events", "populated ");
}

bool cgroup_ran_out_of_memory(const Cgroup *cgroup)
{
    return cgroup != NULL && has_count(cgroup->fd, "memory.events", "oom_kill ");
}

static void signal_members(int dir, const char *procs_file, int signal)
{
    CROFT_AUTO_BUFFER(text);

    if (!io_read_file(dir, procs_file, &text, TEXT_MAX))
        return;
    char *rest = croft_buffer_text(&text);
    for (long pid; (pid = strtol(rest, &rest, 10)) > 0;)
        kill(pid, signal);
}

void cgroup_signal(Cgroup *cgroup, int signal)
{
    if (cgroup == NULL)
        return;
    cgroup->killed |= signal == SIGKILL;
    if (signal != SIGKILL || !io_write_setting(cgroup->fd, "cgroup.kill", "1"))
        signal_members(cgroup->fd, "cgroup.procs", signal);
}

void cgroups_signal(int signal)
{
    AUTO_DIR groups = commands >= 0 ? opendir(CGROUP_ROOT "/" COMMANDS) : NULL;
    CROFT_AUTO_BUFFER(path);

    for (struct dirent *entry; groups != NULL && (entry = io_next_entry(groups)) != NULL;) {
        if (entry->d_type == DT_DIR)
            signal_members(commands, text_join(&path, entry->d_name, "/cgroup.procs", NULL),
                           signal);
    }
}

void cgroups_kill(void)
{
    if (commands >= 0)
        io_write_setting(commands, "cgroup.kill", "1");
}

static int64_t number_after(const char *text, const char *prefix)
{
    const char *found = strstr(text, prefix);

    return found != NULL ? strtoll(found + strlen(prefix), NULL, 10) : 0;
}

int64_t cgroups_count_unused_cache(void)
{
    CROFT_AUTO_BUFFER(contents);

    if (commands < 0 || !io_read_file(commands, "memory.stat", &contents, TEXT_MAX))
        return 0;
    const char *text = croft_buffer_text(&contents);
    return number_after(text, "\ninactive_file ") - number_after(text, "\nfile_dirty ");
}

bool cgroups_reclaim(int64_t bytes)
{
    char amount[24];

    snprintf(amount, sizeof amount, "%lld", (long long)bytes);
    return io_write_setting(commands, "memory.reclaim", amount);
}

Cgroup *cgroup_acquire(bool internal)
{
    Cgroup *cgroup = spare;

    if (commands < 0)
        return NULL;
    if (internal || cgroup == NULL)
        return cgroup_new(internal ? internal_commands : commands);
    spare = NULL;
    return cgroup;
}

static void remove_empty_groups(void)
{
    for (Cgroup **link = &lingering, *cgroup; (cgroup = *link) != NULL;) {
        if (unlinkat(cgroup->parent, cgroup->name, AT_REMOVEDIR) < 0 && errno == EBUSY) {
            link = &cgroup->next;
        } else {
            *link = cgroup->next;
            free(cgroup);
        }
    }
}

void cgroup_release(Cgroup *cgroup)
{
    if (cgroup == NULL)
        return;
    bool clean =
        !cgroup->killed && !cgroup_is_populated(cgroup) && !cgroup_ran_out_of_memory(cgroup);
    if (clean && spare == NULL && cgroup->parent == commands) {
        spare = cgroup;
        return;
    }
    io_close(&cgroup->fd);
    cgroup->next = lingering;
    lingering = cgroup;
    remove_empty_groups();
}

Cgroup *cgroup_for_workers(void)
{
    return workers;
}

pid_t cgroup_fork(Cgroup *cgroup)
{
    if (cgroup != NULL) {
        struct clone_args args = {
            .flags = CLONE_INTO_CGROUP, .exit_signal = SIGCHLD, .cgroup = cgroup->fd};
        pid_t pid = syscall(SYS_clone3, &args, sizeof args);

        /* Root in the guest may have removed the group. That must not stop commands for good. */
        if (pid >= 0 || errno == EAGAIN || errno == ENOMEM)
            return pid;
        cgroup->killed = true;
    }
    return fork();
}
