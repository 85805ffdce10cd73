/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "agent/base/priority.h"

#include <fcntl.h>
#include <sched.h>
#include <string.h>

#include "agent/base/io.h"
#include "agent/base/loop.h"
#include "agent/base/paths.h"

#define LOWERED_MS 1000

/* systemd's autogroup. Unlike its own nice value, this one is not inherited by its services. */
static int session = -1;
static int64_t lowered_until;

static void set_nice(const char *value)
{
    io_write_all(session, value, strlen(value));
}

void priority_init(void)
{
    session = open("/proc/1/autogroup", O_WRONLY | O_CLOEXEC);
    /* An agent that crashed may have left it lowered. */
    set_nice("0");
}

void priority_lower_systemd(void)
{
    if (session < 0)
        return;
    if (lowered_until == 0)
        set_nice("19");
    lowered_until = loop_now() + LOWERED_MS;
}

void priority_pump(bool frozen)
{
    if (lowered_until == 0 || frozen)
        return;
    if (loop_now() < lowered_until) {
        loop_wake_at(lowered_until);
        return;
    }
    set_nice("0");
    lowered_until = 0;
}

void priority_set_realtime(bool realtime)
{
    if (agent_is_in_guest())
        sched_setscheduler(0, realtime ? SCHED_FIFO : SCHED_OTHER, &(struct sched_param){realtime});
}
