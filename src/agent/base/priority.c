/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/base/priority.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "agent/base/io.h"
#include "agent/base/loop.h"
#include "agent/base/paths.h"

#define MOMENT_MS 1000

/* The nice value of its session, which unlike its own does not pass to the services it starts. */
static int session = -1;
static int64_t last_until;

static void set_nice(const char *value)
{
    io_write_all(session, value, strlen(value));
}

void priority_init(void)
{
    session = open("/proc/1/autogroup", O_WRONLY | O_CLOEXEC);
    /* An agent that crashed may have left it. */
    set_nice("0");
}

void priority_lower_systemd(void)
{
    if (session < 0)
        return;
    if (last_until == 0)
        set_nice("19");
    last_until = loop_now() + MOMENT_MS;
}

void priority_pump(bool frozen)
{
    if (last_until == 0 || frozen)
        return;
    if (loop_now() < last_until) {
        loop_wake_at(last_until);
        return;
    }
    set_nice("0");
    last_until = 0;
}

void priority_set_realtime(bool hold)
{
    if (agent_is_in_guest())
        sched_setscheduler(0, hold ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){hold});
}
