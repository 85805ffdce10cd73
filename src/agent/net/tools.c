/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/net/tools.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/base/io.h"
#include "agent/base/loop.h"
#include "agent/net/bundle.h"
#include "agent/net/listener.h"
#include "agent/process/spawn.h"

/* One copy serves all users, since only root can write it. */
#define FOLDER AGENT_RUN_DIR "/tools"
#define PRELOAD "croft-tools-preload.so"

/* OpenSSH has sshd-session from 9.8 on, and sshd-auth from 10.0. */
static const char *const programs[] = {TOOLS_BIN "/rsync",         TOOLS_BIN "/scp",
                                       TOOLS_LIBEXEC "/sshd",      TOOLS_LIBEXEC "/sshd-session",
                                       TOOLS_LIBEXEC "/sshd-auth", TOOLS_SFTP_SERVER};

/* A pipe from the child that fetches, which writes only why it failed. */
static Watch fetcher;
static Failure last_failure;

static bool are_ready(void)
{
    AUTO_FD folder = open(agent_path(FOLDER), O_PATH | O_CLOEXEC);

    return folder >= 0 && bundle_is_ready(folder);
}

static bool make_link(const char *path, Failure *failure)
{
    return symlink(AGENT_PROGRAM, agent_path(path)) == 0 || errno == EEXIST ||
           fail_errno(failure, "make", path);
}

static bool install(int host, Failure *failure)
{
    if (!io_make_folders(agent_path(TOOLS_BIN)) || !io_make_folders(agent_path(TOOLS_LIBEXEC)) ||
        !io_make_folders(agent_path(FOLDER)))
        return fail_errno(failure, "make a folder in", AGENT_RUN_DIR);
    for (size_t i = 0; i < CROFT_COUNT(programs); i++) {
        if (!make_link(programs[i], failure))
            return false;
    }

    AUTO_FD folder = open(agent_path(FOLDER), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return make_link(TOOLS_SHELL, failure) && bundle_fetch(host, folder, failure);
}

static _Noreturn void run_fetcher(int host, int report)
{
    Failure failure;

    dup2(host, STDIN_FILENO);
    dup2(report, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    if (!install(STDIN_FILENO, &failure))
        io_write_all(STDOUT_FILENO, failure.message, strlen(failure.message));
    _exit(0);
}

void tools_fetch(void)
{
    int ends[2] = {-1, -1};

    if (tools_are_coming() || are_ready())
        return;

    AUTO_FD host = listener_call(&croft_host_services[CROFT_HOST_SERVICE_TOOLS]);
    pid_t pid = host >= 0 && pipe2(ends, O_CLOEXEC) == 0 ? spawn_fork(NULL) : -1;
    if (pid == 0)
        run_fetcher(host, ends[1]);
    fail(&last_failure, "unavailable", "%s", pid < 0 ? strerror(errno) : "The transfer was killed");
    if (pid > 0)
        watch_open(&fetcher, ends[0], EPOLLIN);
    else
        io_close(&ends[0]);
    io_close(&ends[1]);
}

bool tools_are_coming(void)
{
    char message[sizeof last_failure.message];
    ssize_t n = fetcher.open ? watch_read(&fetcher, message, sizeof message) : -1;

    if (n > 0)
        fail(&last_failure, "unavailable", "%.*s", (int)n, message);
    if (n >= 0)
        watch_close(&fetcher);
    return fetcher.open;
}

bool tools_check(const char *name, Failure *failure)
{
    CROFT_AUTO_BUFFER(path);

    if (!are_ready())
        return fail(failure, "unavailable",
                    "The sandbox has no %s, and could not get the host's. %.512s", name,
                    last_failure.message);
    return access(agent_path(text_join(&path, FOLDER "/", name, NULL)), F_OK) == 0 ||
           fail(failure, "not_found",
                "The sandbox has no %s, and the host's Croft was built without one: install it in "
                "the sandbox",
                name);
}

void tools_run(char **argv)
{
    const char *name = basename(argv[0]);

    for (size_t i = 0; i < CROFT_COUNT(programs); i++) {
        if (strcmp(basename(programs[i]), name) != 0)
            continue;
        /* The image's settings may name modules for another OpenSSL. */
        setenv("OPENSSL_CONF", "/dev/null", true);
        bundle_run(FOLDER, name, PRELOAD, argv);
        fprintf(stderr, "croft: cannot run the host's %s: %s\n", name, strerror(errno));
        _exit(SPAWN_CANNOT_RUN);
    }
}
