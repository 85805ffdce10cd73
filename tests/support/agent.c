/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "support/agent.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/agent.h"

#define CHANNEL_FD 3

static int host_end;
static pid_t agent;

void croft_test_shell(const char *script)
{
    const char *argv[] = {"/bin/sh", "-ec", script, NULL};
    g_autofree char *out = NULL, *err = NULL;
    int status;

    ck_assert(g_spawn_sync(NULL, (char **)argv, NULL, 0, NULL, NULL, &out, &err, &status, NULL));
    ck_assert_msg(status == 0, "%.1000s: %.1000s%.1000s", script, out, err);
}

void croft_test_agent_set_up(void)
{
    int ends[2];

    croft_test_link_set_up();
    ck_assert_int_eq(chdir(test_link.folder), 0);
    croft_test_shell("mkdir -p etc run/croft var/tmp\n"
                     "echo \"user:x:$(id -u):$(id -g)::$PWD:/bin/sh\" >etc/passwd");

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    agent = fork();
    if (agent == 0) {
        /* Check's handler would end the test if a command were signalled before its exec. */
        signal(SIGTERM, SIG_DFL);
        dup3(ends[1], CHANNEL_FD, O_CLOEXEC);
        closefrom(CHANNEL_FD + 1);
        agent_serve(CHANNEL_FD, test_link.folder);
        exit(EXIT_SUCCESS);
    }
    close(ends[1]);
    host_end = ends[0];
    croft_test_link_attach(host_end);
}

void croft_test_agent_tear_down(void)
{
    int status;

    shutdown(host_end, SHUT_RDWR);
    ck_assert_int_eq(waitpid(agent, &status, 0), agent);
    ck_assert_int_eq(status, 0);
    close(host_end);
    croft_test_link_tear_down();
}

void croft_test_agent_reattach(void)
{
    croft_test_link_attach(host_end);
}

void croft_test_agent_relink(void)
{
    croft_test_link_restart();
    croft_test_link_attach(host_end);
}
