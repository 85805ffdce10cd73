/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/sandbox/idle.h"

#include <time.h>

#include "machine/node/guest.h"
#include "machine/records/sandbox-status.h"

/* A guest is busy if it takes this much processor time within one sample. */
#define SAMPLE_SPAN (5 * G_TIME_SPAN_SECOND)
#define BUSY_TIME (1 * G_TIME_SPAN_SECOND)

static GTimeSpan read_processor_time(CroftMachine *machine)
{
    struct timespec time;
    clockid_t clock;

    if (machine->pidfd < 0 || clock_getcpuclockid(machine->pid, &clock) != 0 ||
        clock_gettime(clock, &time) < 0)
        return 0;
    return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

static gint monotonic_seconds(void)
{
    return (gint)(g_get_monotonic_time() / G_USEC_PER_SEC);
}

void croft_idle_sample(const GPtrArray *machines)
{
    gint64 now = g_get_monotonic_time();

    for (guint i = 0; i < machines->len; i++) {
        CroftMachine *machine = machines->pdata[i];
        CroftLoad *load = &machine->load;
        GTimeSpan used = read_processor_time(machine);

        if (load->used > 0 && used - load->used >= BUSY_TIME)
            g_atomic_int_set(&load->busy_at, monotonic_seconds());
        else if (now - load->sampled_at < SAMPLE_SPAN)
            continue;
        if (load->sampled_at > 0)
            g_atomic_int_set(&load->is_unknown, FALSE);
        load->sampled_at = now;
        load->used = used;
    }
}

static gboolean has_computed_within(CroftMachine *machine, GTimeSpan span)
{
    gint busy_at = g_atomic_int_get(&machine->load.busy_at);

    return g_atomic_int_get(&machine->load.is_unknown) ||
           (busy_at > 0 &&
            (monotonic_seconds() - busy_at) * G_TIME_SPAN_SECOND <= MAX(span, SAMPLE_SPAN));
}

/* Streams and jobs are known to the link alone. */
static gboolean is_unused_for(CroftSandbox *sandbox, CroftMachine *machine, GTimeSpan span,
                              gint64 *jobs)
{
    CroftGuestActivity activity = {.idle = span};
    g_autoptr(GError) error = NULL;

    if (croft_queues_have_call(sandbox->host->queues, sandbox->id) ||
        (sandbox->state == CROFT_RUNNING && machine != NULL &&
         (!croft_guest_get_activity(machine, &activity, NULL) || activity.streams > 0))) {
        croft_sandbox_touch(sandbox);
        return FALSE;
    }
    *jobs = activity.jobs;
    if (activity.jobs > 0 || activity.idle >= span)
        return TRUE;
    if (!croft_sandbox_note_activity(sandbox, g_get_real_time() - activity.idle, &error))
        g_debug("Activity was not noted: %s", error->message);
    return FALSE;
}

gboolean croft_sandbox_lease_is_over(CroftSandbox *sandbox)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    gint64 jobs = 0;

    return sandbox->lease > 0 &&
           MAX(sandbox->last_activity, sandbox->lease_from) + sandbox->lease <= g_get_real_time() &&
           is_unused_for(sandbox, machine, sandbox->lease, &jobs);
}

gboolean croft_sandbox_is_idle(CroftSandbox *sandbox, gboolean ask_guest)
{
    g_autoptr(CroftMachine) machine = croft_machines_find(sandbox->host, sandbox->machine);
    GTimeSpan span = sandbox->idle_stop;
    gint64 jobs = 0;

    if (machine == NULL || span == 0 || sandbox->last_activity + span > g_get_real_time() ||
        sandbox->state == CROFT_STARTING || sandbox->state == CROFT_STOPPING ||
        has_computed_within(machine, span) || !is_unused_for(sandbox, machine, span, &jobs))
        return FALSE;
    /* A guest that has hung never reports that its jobs have ended. */
    if (jobs == 0 || !ask_guest || !croft_guest_answers(machine))
        return TRUE;
    croft_sandbox_touch(sandbox);
    return FALSE;
}
