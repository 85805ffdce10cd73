/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/agent.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "agent/base/paths.h"
#include "agent/base/priority.h"
#include "agent/commands/command.h"
#include "agent/commands/idempotent.h"
#include "agent/operations.h"
#include "agent/process/cgroup.h"
#include "agent/process/environment.h"
#include "agent/system/cache.h"
#include "agent/system/freezer.h"
#include "agent/system/pressure.h"
#include "agent/transport/port.h"
#include "agent/transport/stream.h"
#include "agent/volumes/volumes.h"

/* How long commands have to exit when the guest goes down. */
#define STOP_GRACE_MS 3000
#define STOP_CHECK_MS 10
/* Volumes are served for longer, for services that are stopping too. Our unit has 10 seconds. */
#define STOP_VOLUMES_MS 8000
#define STOP_MESSAGE "The sandbox is shutting down or restarting"

static Watch signals;

static void watch_signals(void)
{
    sigset_t handled;

    sigemptyset(&handled);
    sigaddset(&handled, SIGCHLD);
    sigaddset(&handled, SIGTERM);
    sigprocmask(SIG_BLOCK, &handled, NULL);
    signal(SIGPIPE, SIG_IGN);
    watch_open(&signals, signalfd(-1, &handled, SFD_CLOEXEC), EPOLLIN);
}

/* False if we are to stop. */
static bool take_signals(void)
{
    struct signalfd_siginfo received[2];
    ssize_t n = watch_read(&signals, received, sizeof received);
    int status;

    if (n <= 0)
        return true;
    /* Only two signals are handled, so another read would find nothing. */
    signals.readable = false;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        commands_note_exit(pid, status);
    for (size_t i = 0; i < n / sizeof received[0]; i++) {
        if (received[i].ssi_signo == SIGTERM)
            return false;
    }
    return true;
}

static bool refuse(Stream *stream, CroftFields request, Failure *failure)
{
    return fail(failure, "interrupted", STOP_MESSAGE);
}

static void pump_while_stopping(void)
{
    loop_wake_at(loop_now() + STOP_CHECK_MS);
    loop_wait();
    take_signals();
    commands_pump();
    if (volumes_exist()) {
        port_receive();
        volumes_pump();
        streams_pump();
    }
    port_flush();
}

/* Streams fail first, so that no caller mistakes our SIGTERM for its command's own exit. */
static void stop(void)
{
    int64_t started = loop_now();

    commands_terminate();
    streams_interrupt(STOP_MESSAGE);
    streams_init(refuse);
    freezer_thaw();
    port_flush();
    while (loop_now() < started + STOP_GRACE_MS &&
           (!port_is_flushed() || cgroups_are_populated())) {
        pump_while_stopping();
        if (!agent_is_in_guest())
            break;
    }
    cgroups_kill();
    while (loop_now() < started + STOP_VOLUMES_MS && volumes_are_busy())
        pump_while_stopping();
}

static void begin_epoch(void)
{
    streams_abandon();
    idempotent_kill_all();
}

void agent_serve(int channel, const char *root)
{
    static const PortHandler port_handler = {begin_epoch, streams_receive};

    agent_set_test_root(root);
    umask(022);
    /* So that nothing is left of a killed tree, not even zombies, when its END is sent. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    loop_init();
    watch_signals();
    if (agent_is_in_guest()) {
        /* Writes the image's script now, for logins that do not come through the agent. */
        environment_of_image();
        cgroups_init();
        priority_init();
        pressure_watch();
    }
    streams_init(operation_start);
    port_open(channel, &port_handler);

    for (;;) {
        loop_wait();
        /* In a guest, a closed channel is normal: the host's next HELLO ends the old streams. */
        if (!take_signals() || (!port_receive() && !agent_is_in_guest()))
            break;
        commands_pump();
        volumes_pump();
        streams_pump();
        port_flush();
        commands_free_finished();
        priority_pump(freezer_is_frozen());
        pressure_pump();
        if (agent_is_in_guest())
            cache_pump();
    }
    stop();
}
