/* SPDX-License-Identifier: LGPL-2.1-or-later */
#include "machine/node/guest.h"

#include <errno.h>
#include <glib/gi18n.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "common/file.h"
#include "machine/base/operation.h"
#include "machine/node/capacity.h"
#include "machine/node/files.h"
#include "machine/node/headroom.h"
#include "machine/node/identity.h"
#include "machine/node/link.h"

#define LINK_TIMEOUT (20 * G_TIME_SPAN_SECOND)
#define LINK_POLL (2 * G_TIME_SPAN_MILLISECOND)
/* Long enough to write out a large guest's dirty pages on a busy, emulating host. */
#define AGENT_TIMEOUT (120 * G_TIME_SPAN_SECOND)
#define BOOT_TIMEOUT (600 * G_TIME_SPAN_SECOND)
#define SHUTDOWN_TIMEOUT (100 * G_TIME_SPAN_SECOND)
/* Each has a thread. Past this many, a request is waited for. */
#define UNANSWERED_MAX 16
#define GROWTH_POLL (20 * G_TIME_SPAN_MILLISECOND)
/* The time in a request that took longer has left the guest's clock behind. */
#define STALE_AFTER (2 * G_TIME_SPAN_SECOND)

GQuark croft_guest_error_quark(void)
{
    return g_quark_from_static_string("croft-guest-error");
}

void croft_error_translate(GError *error)
{
    if (error->domain == CROFT_OPERATION_ERROR)
        error->code = CROFT_ERROR_INTERRUPTED;
    else if (error->domain != CROFT_GUEST_ERROR)
        return;
    else if (croft_error_lookup(error->code)->retryable)
        error->code = CROFT_ERROR_INTERNAL;
    error->domain = CROFT_ERROR;
}

static gint64 after(GTimeSpan span)
{
    return g_get_monotonic_time() + span;
}

static int connect_channel(CroftMachine *machine, GError **error)
{
    g_autofree char *path = croft_machine_files_channel(machine->id);
    struct sockaddr_un address = {AF_UNIX};
    croft_autofd int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    g_strlcpy(address.sun_path, path, sizeof address.sun_path);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return g_steal_fd(&fd);
    if (croft_machine_is_alive(machine))
        croft_fail_errno(error, "Cannot connect to %s", path);
    else
        croft_fail(error, CROFT_ERROR_INTERRUPTED, _("The virtual machine has ended"));
    return -1;
}

static gboolean attach(CroftMachine *machine, gboolean is_new, GError **error)
{
    g_autofree char *link = croft_machine_files_link(machine->id);
    g_autoptr(GByteArray) request = croft_request_new("link.attach");
    croft_autofd int channel = connect_channel(machine, error);
    gint64 deadline = after(LINK_TIMEOUT);

    /* systemd may not have made the link's socket yet. */
    while (channel >= 0) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(CroftRecord) end = croft_stream_call(link, request, channel, deadline, &failure);

        if (end != NULL)
            return TRUE;
        /*
         * Links are ordered before croft-sandboxes.service so that they outlast its saving at
         * shutdown. So none can start while that unit stops, and its stop waits for us.
         */
        if (is_new && !croft_capacity_check_no_shutdown(machine->host, error))
            return FALSE;
        if (g_get_monotonic_time() >= deadline)
            return croft_fail(error, CROFT_ERROR_UNAVAILABLE, "croft-link@%s does not answer: %s",
                              machine->id, failure->message);
        g_usleep(LINK_POLL);
    }
    return FALSE;
}

gboolean croft_guest_attach(CroftMachine *machine, GError **error)
{
    return attach(machine, TRUE, error);
}

static gboolean restart_link(CroftMachine *machine, GError **error)
{
    if (!croft_link_unit_start(machine->host, machine->id, error) || !attach(machine, FALSE, error))
        return FALSE;
    machine->host->on_link_restarted(machine->host, machine->id);
    return TRUE;
}

int croft_guest_open_stream(CroftMachine *machine, const GByteArray *request, GError **error)
{
    g_autofree char *link = croft_machine_files_link(machine->id);
    g_autoptr(GError) failure = NULL;
    int stream = croft_stream_open(link, request, -1, after(LINK_TIMEOUT), &failure);

    if (stream >= 0)
        return stream;
    if (failure->domain == CROFT_ERROR && failure->code != CROFT_ERROR_UNAVAILABLE &&
        failure->code != CROFT_ERROR_INTERRUPTED) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return -1;
    }
    if (!restart_link(machine, error))
        return -1;
    return croft_stream_open(link, request, -1, after(LINK_TIMEOUT), error);
}

static gboolean fail_silent(GError **error)
{
    g_set_error_literal(
        error, CROFT_GUEST_ERROR, CROFT_ERROR_INTERNAL,
        _("The guest does not answer: \"croft logs\" shows its console, and \"croft "
          "reboot\" starts it afresh"));
    return FALSE;
}

typedef struct {
    gint64 since;
    gint64 deadline;
    GCancellable *exiting; /* or NULL, if the service waits for this before it exits */
    gboolean holds_lock;   /* then it can be interrupted; if not, it ends with its caller */
    CroftMachine *growing; /* or NULL: the wait ends once it has more than @memory_max */
    gint64 memory_max;
} Wait;

static Wait wait_with_lock(GTimeSpan timeout, GCancellable *exiting)
{
    return (Wait){g_get_monotonic_time(), after(timeout), exiting, TRUE};
}

static gboolean is_within_limits(const Wait *wait)
{
    return g_get_monotonic_time() < wait->deadline &&
           (wait->growing == NULL || croft_headroom_used_by(wait->growing) <= wait->memory_max);
}

static gboolean may_wait(const Wait *wait, GError **error)
{
    return !g_cancellable_set_error_if_cancelled(wait->exiting, error) &&
           (wait->holds_lock ? croft_operation_may_wait(wait->since, error)
                             : croft_operation_check_caller(error)) &&
           (is_within_limits(wait) || fail_silent(error));
}

/* The limits are checked also when there is input, or a guest could delay the end by sending. */
static gboolean await_input(const Wait *wait, int fd, GError **error)
{
    int poll_ms = (wait->growing != NULL ? GROWTH_POLL : CROFT_INTERRUPT_POLL) / 1000;

    while (may_wait(wait, error)) {
        if (poll(&(struct pollfd){fd, POLLIN}, 1, poll_ms) > 0)
            return TRUE;
    }
    return FALSE;
}

CroftRecord *croft_guest_receive(CroftHost *host, int stream, gint64 deadline, GError **error)
{
    if (!await_input(&(Wait){.deadline = deadline, .exiting = host->exiting}, stream, error))
        return NULL;
    return croft_record_receive(stream, after(LINK_TIMEOUT), error);
}

static gboolean read_end(const Wait *wait, int stream, GError **error)
{
    while (await_input(wait, stream, error)) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(CroftRecord) record = croft_record_receive(stream, after(LINK_TIMEOUT), &failure);

        if (record == NULL || !croft_record_check_end(record, &failure)) {
            failure->domain = CROFT_GUEST_ERROR;
            g_propagate_error(error, g_steal_pointer(&failure));
            break;
        }
        if (record->type == CROFT_RECORD_END)
            return TRUE;
    }
    return FALSE;
}

static gboolean finish(CroftMachine *machine, int stream, const GByteArray *request, Wait wait,
                       GError **error)
{
    g_autoptr(GError) failure = NULL;

    if (read_end(&wait, stream, &failure))
        return TRUE;
    if (!g_error_matches(failure, CROFT_GUEST_ERROR, CROFT_ERROR_INTERRUPTED)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }

    croft_autofd int again = croft_guest_open_stream(machine, request, error);
    return again >= 0 && read_end(&wait, again, error);
}

static gboolean call(CroftMachine *machine, const GByteArray *request, Wait wait, GError **error)
{
    croft_autofd int stream = croft_guest_open_stream(machine, request, error);

    return stream >= 0 && finish(machine, stream, request, wait, error);
}

gboolean croft_guest_await_end(CroftMachine *machine, int stream, const GByteArray *request,
                               GError **error)
{
    return stream >= 0 &&
           finish(machine, stream, request, wait_with_lock(AGENT_TIMEOUT, NULL), error);
}

gboolean croft_guest_call(CroftMachine *machine, const GByteArray *request, GError **error)
{
    return call(machine, request, wait_with_lock(AGENT_TIMEOUT, NULL), error);
}

int croft_guest_run_with(CroftMachine *machine, const GByteArray *request, GError **error)
{
    croft_autofd int stream = croft_guest_open_stream(machine, request, error);

    return stream >= 0 && croft_machine_run(machine, error) ? g_steal_fd(&stream) : -1;
}

gboolean croft_guest_await_boot(CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("boot.wait");

    return call(machine, request, wait_with_lock(BOOT_TIMEOUT, machine->host->exiting), error);
}

gboolean croft_guest_answers(CroftMachine *machine)
{
    g_autoptr(GByteArray) request = croft_request_new("boot.wait");
    g_autoptr(GError) error = NULL;

    return call(machine, request, wait_with_lock(CROFT_GUEST_SHORT_TIMEOUT, machine->host->exiting),
                &error) ||
           error->domain != CROFT_GUEST_ERROR;
}

static gboolean freeze(CroftMachine *machine, gboolean sync, Wait wait, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("freeze");

    croft_fields_add_flag(request, "sync", sync);
    return call(machine, request, wait, error);
}

gboolean croft_guest_freeze(CroftMachine *machine, gboolean sync, GError **error)
{
    return freeze(machine, sync, wait_with_lock(AGENT_TIMEOUT, NULL), error);
}

gboolean croft_guest_freeze_soon(CroftMachine *machine, gint64 growth_max, GError **error)
{
    Wait wait = wait_with_lock(CROFT_GUEST_SHORT_TIMEOUT, NULL);

    if (growth_max > 0) {
        wait.growing = machine;
        wait.memory_max = croft_headroom_used_by(machine) + growth_max;
    }
    return freeze(machine, TRUE, wait, error);
}

gboolean croft_guest_continue(CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    croft_identity_add_time(request);
    croft_autofd int stream = croft_guest_open_stream(machine, request, NULL);
    /* The machine runs even if its link cannot be restarted. */
    if (!croft_machine_run(machine, error))
        return FALSE;
    return stream >= 0 ? croft_guest_await_end(machine, stream, request, error)
                       : croft_guest_call(machine, request, error);
}

typedef struct {
    CroftMachine *machine;
    int stream;
} Unanswered;

static gboolean watch(gpointer data, GError **unused)
{
    g_autofree Unanswered *request = data;
    g_autoptr(CroftMachine) machine = request->machine;
    croft_autofd int stream = request->stream;
    Wait wait = {g_get_monotonic_time(), after(AGENT_TIMEOUT), machine->host->exiting};
    g_autoptr(GError) error = NULL;

    croft_operation_set(NULL);

    gboolean is_lost = !read_end(&wait, stream, &error) &&
                       g_error_matches(error, CROFT_GUEST_ERROR, CROFT_ERROR_INTERRUPTED);
    /* Asking again from here, without the lock, could undo a later freeze. */
    if (is_lost || g_get_monotonic_time() - wait.since > STALE_AFTER)
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
    g_atomic_int_add(&machine->unanswered, -1);
    return TRUE;
}

gboolean croft_guest_watch(CroftMachine *machine, int stream, GError **error)
{
    if (g_atomic_int_add(&machine->unanswered, 1) >= UNANSWERED_MAX) {
        Wait wait = wait_with_lock(CROFT_GUEST_SHORT_TIMEOUT, NULL);
        croft_autofd int taken = stream;

        g_atomic_int_add(&machine->unanswered, -1);
        return read_end(&wait, taken, error);
    }

    Unanswered request = {croft_machine_ref(machine), stream};
    return croft_host_run_for(machine->host, 0, watch, g_memdup2(&request, sizeof request), error);
}

gboolean croft_guest_send(CroftMachine *machine, const GByteArray *request, GError **error)
{
    int stream = croft_guest_open_stream(machine, request, error);

    return stream >= 0 && croft_guest_watch(machine, stream, error);
}

gboolean croft_guest_continue_nowait(CroftMachine *machine, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("identity");

    croft_identity_add_time(request);
    int stream = croft_guest_run_with(machine, request, NULL);
    return stream >= 0 ? croft_guest_watch(machine, stream, error)
                       : croft_guest_continue(machine, error);
}

gboolean croft_guest_send_to_link(CroftMachine *machine, const GByteArray *request, GError **error)
{
    g_autofree char *link = croft_machine_files_link(machine->id);
    croft_autofd int stream = croft_stream_open(link, request, -1, after(LINK_TIMEOUT), error);

    return stream >= 0;
}

static CroftRecord *ask_link(CroftMachine *machine, const char *operation, GError **error)
{
    g_autofree char *link = croft_machine_files_link(machine->id);
    g_autoptr(GByteArray) request = croft_request_new(operation);

    return croft_stream_call(link, request, -1, after(LINK_TIMEOUT), error);
}

void croft_guest_close_streams(CroftMachine *machine)
{
    /* A link that does not answer has no streams. */
    CroftRecord *end = ask_link(machine, "link.cut", NULL);

    if (end != NULL)
        croft_record_free(end);
}

static gboolean sync_and_thaw(CroftMachine *machine, Wait wait, GError **error)
{
    g_autoptr(GByteArray) thaw = croft_request_new("identity");

    croft_identity_add_time(thaw);
    return freeze(machine, TRUE, wait, error) && call(machine, thaw, wait, error);
}

gboolean croft_guest_shut_down(CroftMachine *machine, gboolean soon, GError **error)
{
    g_autoptr(GByteArray) request = croft_request_new("shutdown");
    g_autoptr(GError) failure = NULL;

    /* Synced first, so that nothing is lost even if the guest has to be ended. */
    if (sync_and_thaw(machine,
                      wait_with_lock(soon ? CROFT_GUEST_SHORT_TIMEOUT : AGENT_TIMEOUT, NULL),
                      &failure)) {
        Wait wait = wait_with_lock(soon ? CROFT_GUEST_SHORT_TIMEOUT : SHUTDOWN_TIMEOUT, NULL);
        croft_autofd int stream = croft_guest_open_stream(machine, request, &failure);

        if (stream >= 0 && await_input(&wait, machine->pidfd, &failure))
            return TRUE;
    } else if (croft_error_is_interruption(failure)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return FALSE;
    }
    if (croft_machine_is_alive(machine))
        g_message("Machine %s did not shut down, so it is ended: %s", machine->id,
                  failure->message);
    if (!croft_machine_pause(machine, NULL))
        croft_machine_kill(machine);
    return TRUE;
}

gboolean croft_guest_get_activity(CroftMachine *machine, CroftGuestActivity *activity,
                                  GError **error)
{
    g_autoptr(CroftRecord) status = ask_link(machine, "link.status", NULL);

    if (status == NULL || !croft_fields_get_flag(status->fields, "attached")) {
        /* A new link has yet to hear of the guest's jobs, so its start counts as activity. */
        *activity = (CroftGuestActivity){0};
        g_atomic_int_set(&machine->needs_reconcile, TRUE);
        return status != NULL;
    }
    activity->streams = croft_fields_get_number(status->fields, "streams", 0);
    activity->jobs = croft_fields_get_number(status->fields, "jobs", 0);
    activity->idle = croft_fields_get_number(status->fields, "idleMs", 0) * G_TIME_SPAN_MILLISECOND;
    return TRUE;
}
